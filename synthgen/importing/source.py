"""The files of an import source, classified as images, masks and label files."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cache, cached_property
from itertools import takewhile
from pathlib import Path

from blender_scenes.errors import UserError
from synthgen.dataset.archive import list_entry_names, read_entry
from synthgen.dataset.naming import fold_name
from synthgen.dataset.records import ANNOTATIONS_FILE
from synthgen.importing.diagnostics import ImportDiagnostics
from synthgen.importing.options import ImportOptions
from synthgen.media.images import is_image
from synthgen.utils.filesystem import list_visible_files
from synthgen.utils.outputs import is_generated_image

MASK_STEM_SUFFIX = re.compile(r"[-_. ](masks?|labels?|gt|seg)$", re.IGNORECASE)
_MASK_DIRECTORY_NAME = re.compile(
    r"(.*[-_ ])?(masks?|labels?|annotations?|ann(_dir)?|gt|ground[-_ ]?truth|seg(mentations?)?)([-_ ].*)?"
    r"|segmentation(class|object).*",
    re.IGNORECASE,
)
_IMAGE_DIRECTORY_NAME = re.compile(r"(jpeg)?images?|imgs?", re.IGNORECASE)
_INDEX_SUFFIXES = (".yaml", ".yml", ".data", ".names")
_SUBSET_NAME = re.compile(r"(?<![a-z])(train|val|test)(id|idation|ing)?(?![a-z])", re.IGNORECASE)


class ImportSource:
    """The input of one import, with its options and diagnostics.

    Attributes:
        path: A directory, a zip, or one file.
        root: The directory to search: `path`, the extracted zip, or the dataset directory of the file.
        selected_file: `path`, if it is a file other than a zip.
        is_single_label_file: Whether only `selected_file` is read. False for an index such as data.yaml.
    """

    def __init__(self, path: Path, options: ImportOptions, output_directory: Path | None = None) -> None:
        self.path = path
        self.options = options
        self.diagnostics = ImportDiagnostics()
        self.is_zip = path.is_file() and path.suffix.lower() == ".zip"
        self.selected_file = path if path.is_file() and not self.is_zip else None
        self.is_single_label_file = bool(self.selected_file) and path.suffix.lower() not in _INDEX_SUFFIXES
        self.root = _extract_archive(path) if self.is_zip else _get_root_directory(path)
        self._output_directory = output_directory.resolve() if output_directory else None
        if options.images and not options.images.is_dir():
            raise UserError(
                f"{options.images} is not a directory. Give --images the directory of the images."
            )

    @cached_property
    def files(self) -> list[Path]:
        """The files under `root`, except generated previews and the output directory."""
        # The directory of a selected file may also contain other users' unreadable directories.
        visible_paths = list_visible_files(self.root, skip_unreadable=bool(self.selected_file))
        paths = [path for path in visible_paths if not is_generated_image(path)]
        if self._output_directory and self.root.resolve() in self._output_directory.parents:
            excluded_directory = self.root / self._output_directory.relative_to(self.root.resolve())
            return [path for path in paths if excluded_directory not in path.parents]
        return paths

    @cached_property
    def masks(self) -> list[Path]:
        """The image files whose name or directory marks them as masks. Empty if that is all of them."""
        paths_by_directory: dict[Path, list[Path]] = defaultdict(list)
        for path in filter(is_image, self.files):
            paths_by_directory[path.parent].append(path)
        explicit_images = set(list_visible_files(self.options.images)) if self.options.images else set()
        label_directories = {path.parent for path in self.files if path.suffix.lower() in (".json", ".xml")}
        # The name of a directory that contains every image does not distinguish masks from photographs.
        common_depth = _count_common_parts(paths_by_directory, len(self.root.parts))

        candidates = []
        for directory, paths in paths_by_directory.items():
            is_mask_directory = bool(explicit_images) or _is_mask_directory(directory.parts[common_depth:])
            for path in paths:
                if path in explicit_images or not (is_mask_directory or _has_mask_name(path)):
                    continue
                # A JPEG beside its labels is a photograph, whatever the name of its directory.
                if _is_jpeg(path) and (directory in label_directories or path.with_suffix(".txt").exists()):
                    continue
                candidates.append(path)
        if explicit_images:
            return candidates

        photographs = {path for paths in paths_by_directory.values() for path in paths} - set(candidates)
        if not photographs:
            return []
        # A candidate with its own label file is a photograph too, unless a photograph has the same stem.
        photograph_stems = {fold_name(path.stem) for path in photographs}
        return [
            path for path in candidates if fold_name(path.stem) in photograph_stems or not _has_labels(path)
        ]

    @cached_property
    def images(self) -> list[Path]:
        """The image files in `options.images`, or else those under `root` that are not masks."""
        if self.options.images:
            return list(filter(is_image, list_visible_files(self.options.images)))
        masks = set(self.masks)
        return [path for path in self.files if is_image(path) and path not in masks]

    def list_label_files(self, suffix: str) -> list[Path]:
        """Return the files to read that have the lower-case `suffix`."""
        paths = [self.path] if self.is_single_label_file else self.files
        return [path for path in paths if path.suffix.lower() == suffix]

    def get_relative_path(self, path: Path) -> Path:
        """Return `path` relative to the source. A dataset records no more of a path than this."""
        for root in (self.options.images, self.root):
            if root and path.is_relative_to(root):
                return path.relative_to(root)
        return Path(path.name)

    def get_location(self, path: Path) -> str:
        """Return the name of `path` for messages. A file of a zip is named by its path in the zip."""
        return str(self.path / self.get_relative_path(path) if self.is_zip else path)

    def get_subset(self, path: Path) -> str | None:
        """Return "train", "val" or "test", if a directory of `path` within the source is so named."""
        return parse_subset_name(self.get_relative_path(path).parent.parts)


def get_input_paths(*sources: Path | str | None) -> list[Path]:
    """Return the path that is read for each dataset argument. An index such as data.yaml gives its root."""
    paths = [Path(source) for source in sources if source]
    return [_get_root_directory(path) if _is_dataset_index(path) else path for path in paths]


def parse_subset_name(names: Iterable[str]) -> str | None:
    """Return "train", "val" or "test" from the last of `names` that contains such a word, or else None."""
    subsets = [match[1].lower() for name in names if (match := _SUBSET_NAME.search(name))]
    return subsets[-1] if subsets else None


def create_temporary_directory() -> Path:
    """Create an empty directory that exists until the process exits, since a `Dataset` reads it lazily."""
    return Path(tempfile.mkdtemp(dir=_get_temporary_root().name))


@cache
def _get_temporary_root() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="synthgen-")


def _count_common_parts(directories: Collection[Path], min_count: int) -> int:
    """Return the length of the common prefix of `directories`, which share their first `min_count` parts."""
    count = min_count
    while True:
        next_parts = {directory.parts[count : count + 1] for directory in directories}
        if len(next_parts) != 1 or () in next_parts:
            return count
        count += 1


def _is_mask_directory(parts: Sequence[str]) -> bool:
    # The parts above an image directory do not count, as in ship-seg/images.
    inner_parts = takewhile(lambda part: not _IMAGE_DIRECTORY_NAME.fullmatch(part), reversed(parts))
    return any(map(_MASK_DIRECTORY_NAME.fullmatch, inner_parts)) or any(
        part.lower() == "masks" for part in parts
    )


def _has_mask_name(path: Path) -> bool:
    return bool(MASK_STEM_SUFFIX.search(path.stem)) and not _is_jpeg(path)


def _has_labels(path: Path) -> bool:
    label_paths = (path.with_suffix(suffix) for suffix in (".txt", ".json", ".xml"))
    return not _has_mask_name(path) and any(label_path.exists() for label_path in label_paths)


def _is_jpeg(path: Path) -> bool:
    return path.suffix.lower() in (".jpg", ".jpeg")


def _is_dataset_index(path: Path) -> bool:
    """Return whether the name of `path` shows that it is part of a dataset directory."""
    return (
        path.name in (ANNOTATIONS_FILE, "_annotations.coco.json")
        or path.suffix.lower() in _INDEX_SUFFIXES
        or (path.suffix.lower() == ".json" and path.parent.name.lower() == "annotations")
    )


def _get_root_directory(path: Path) -> Path:
    if path.is_dir():
        return path
    return path.parent.parent if path.parent.name.lower() == "annotations" else path.parent


def _extract_archive(archive_path: Path) -> Path:
    directory = create_temporary_directory()
    for name in list_entry_names(archive_path):
        if not name.endswith(("/", "\\")):
            path = directory / name.replace("\\", "/")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(read_entry(archive_path, name))
    return directory
