"""Detection of each imported frame's subset (train, val or test), and selection of one subset."""

import re
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path, PurePosixPath

from blender_scenes.errors import UserError
from synthgen.importing.image_matching import PathParts, get_path_suffixes
from synthgen.importing.raw_labels import RawDataset, RawFrame
from synthgen.importing.source import ImportSource, parse_subset_name
from synthgen.media.images import is_image

_LIST_FILE_STEM = re.compile(r"train(ing)?|val(id|idation)?|test(ing)?", re.IGNORECASE)

type _SubsetIndex = dict[tuple[str, PathParts], str]
"""The subset of each listed image, by its stem and by every suffix of its directory."""


def select_subset(source: ImportSource, raw_dataset: RawDataset, use_file_stems: bool) -> None:
    """Record each frame's subset. If `options.subset` is set, remove the frames and errors of the others.

    Args:
        source: The import source.
        raw_dataset: The labels, which are modified in place.
        use_file_stems: Whether a label file's stem, as in instances_val.json, can give its subset.
    """
    subset_index = _read_subset_lists(source)
    for raw_frame in raw_dataset.frames:
        if raw_frame.image_path and (subset := _find_subset(source, raw_frame.image_path, subset_index)):
            raw_frame.metadata.setdefault("subset", subset)
    subsets = sorted({frame.metadata["subset"] for frame in raw_dataset.frames if "subset" in frame.metadata})

    if not source.options.subset:
        if len(subsets) > 1:
            source.diagnostics.add_warning(
                f"The source has the subsets {', '.join(subsets)}; `synthgen import --subset` selects one"
            )
        return
    selected_subset = parse_subset_name([source.options.subset])
    if selected_subset not in subsets:
        raise UserError(
            f"{source.path} has no subset {source.options.subset!r}. It has: {', '.join(subsets) or 'none'}."
        )
    raw_dataset.frames = [
        frame for frame in raw_dataset.frames if frame.metadata.get("subset") == selected_subset
    ]

    excluded_locations = set()
    for path in source.files:
        stem_subset = parse_subset_name([path.stem]) if use_file_stems else None
        if (stem_subset or _find_subset(source, path, subset_index)) not in (selected_subset, None):
            excluded_locations.add(source.get_location(path))

    def is_error_in_subset(location: str, raw_frames: Sequence[RawFrame]) -> bool:
        if raw_frames and all(frame.image_path for frame in raw_frames):
            return any(frame.metadata.get("subset") == selected_subset for frame in raw_frames)
        # A location is "FILE" or "FILE, RECORD", and a file name may contain ", " too, so try every prefix.
        return excluded_locations.isdisjoint(accumulate(location.split(", "), "{}, {}".format))

    source.diagnostics.filter_errors(is_error_in_subset)


def _read_subset_lists(source: ImportSource) -> _SubsetIndex:
    """Read the files, such as val.txt, in which Darknet, VOC and CVAT list each subset's images."""
    subset_index: _SubsetIndex = {}
    for list_path in source.list_label_files(".txt"):
        subset = parse_subset_name([list_path.stem]) if _LIST_FILE_STEM.fullmatch(list_path.stem) else None
        if subset is None:
            continue
        for line in list_path.read_text(encoding="utf-8-sig", errors="replace").splitlines():
            listed_path = PurePosixPath(line.strip().replace("\\", "/"))
            if is_image(Path(listed_path)):
                listed_path = listed_path.with_suffix("")
            for suffix in get_path_suffixes(listed_path.parent):
                key = listed_path.name, suffix
                subset_index[key] = max(subset, subset_index.get(key, subset))
    return subset_index


def _find_subset(source: ImportSource, path: Path, subset_index: _SubsetIndex) -> str | None:
    """Return the subset that the directories of `path` name, or else the one that lists it."""
    if subset := source.get_subset(path):
        return subset
    # Images in several directories may have one stem, so the entry with the longest path suffix is used.
    keys = ((path.stem, suffix) for suffix in get_path_suffixes(path.parent))
    return next((subset_index[key] for key in keys if key in subset_index), None)
