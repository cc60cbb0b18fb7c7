"""The reader of semantic masks: binary, index, palette or color.

A key is a mask's pixel value or packed color; see `class_tables`.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np
from PIL import ImageOps

from blender_scenes.errors import UserError
from synthgen.dataset.class_ids import get_class_ids
from synthgen.dataset.classes import NON_SHIP_CLASSES, build_semantic_classes, rename_semantic_classes
from synthgen.dataset.records import IGNORE_INDEX, Annotation
from synthgen.dataset.rle import find_connected_components
from synthgen.importing.class_mapping import ImportClassMapping
from synthgen.importing.class_tables import (
    ClassTable,
    find_class_table,
    format_key,
    pack_color_key,
    parse_key,
)
from synthgen.importing.class_vocabulary import find_semantic_class
from synthgen.importing.image_matching import ImageMatcher
from synthgen.importing.raw_labels import RawAnnotation, RawDataset, RawFrame
from synthgen.importing.source import MASK_STEM_SUFFIX, ImportSource
from synthgen.media.images import open_image
from synthgen.utils.parallel import map_in_threads

_MASTR1325_CLASSES = {0: "obstacle", 1: "water", 2: "sky", 4: "ignore", 255: "ignore"}
_BLACK_KEY = pack_color_key(0, 0, 0)
# VOC's instance masks and LabelMe's overlays are not semantic masks.
_EXCLUDED_PATH_WORDS = ("SegmentationObject", "Visualization")


def find_mask_files(source: ImportSource) -> list[Path]:
    """Return the source's semantic masks."""
    return [
        path
        for path in source.masks
        if not any(word in str(source.get_relative_path(path)) for word in _EXCLUDED_PATH_WORDS)
    ]


def read_mask_labels(source: ImportSource, mask_files: list[Path]) -> RawDataset:
    """Parse semantic masks. Each connected component of a ship class becomes one annotation."""
    table = find_class_table(source) or _infer_class_table(source, mask_files)
    names_by_key = _map_class_names(source, table)
    class_names = list(dict.fromkeys(filter(None, names_by_key.values())))
    categories = [name for name in class_names if name not in NON_SHIP_CLASSES]
    semantic_classes = build_semantic_classes(categories or ["ship"], class_names)
    class_ids = get_class_ids(semantic_classes)
    class_ids_by_key = {key: class_ids[name] if name else IGNORE_INDEX for key, name in names_by_key.items()}
    ignore_region_keys = _find_ignore_region_keys(source, table, names_by_key) if categories else []
    matcher = ImageMatcher(source)

    def read_frame(path: Path) -> RawFrame:
        location = source.get_location(path)
        load_semantic = partial(_read_semantic_mask, path, table, class_ids_by_key)
        raw_frame = RawFrame(location, load_semantic=load_semantic)
        with source.diagnostics.collect_errors(location, raw_frame):
            raw_frame.image_path = matcher.find_by_stem(path, _find_image_stem(path, matcher))
            semantic = load_semantic()
            raw_frame.size_wh = semantic.shape[1], semantic.shape[0]
            for category in categories:
                raw_frame.annotations += _extract_instances(
                    location, semantic == class_ids[category], category
                )
            if ignore_region_keys:
                ignore_mask = np.isin(_read_keys(path, table), ignore_region_keys)
                raw_frame.annotations += _extract_instances(
                    location, ignore_mask, categories[0], iscrowd=True
                )
            if not categories:
                raw_frame.metadata["ships_labelled"] = False
        return raw_frame

    raw_frames = list(map_in_threads(read_frame, mask_files))
    return RawDataset(raw_frames, categories, {"semantic_classes": semantic_classes})


def _find_image_stem(mask_path: Path, matcher: ImageMatcher) -> str:
    """Return the image stem for a mask named like a.png, a_mask.png, am.png (MaSTr1325) or a.jpg.png."""
    stem = mask_path.stem
    candidates = (stem, MASK_STEM_SUFFIX.sub("", stem), stem.removesuffix("m"), Path(stem).stem)
    return next(filter(matcher.has_stem, candidates), stem)


def _map_class_names(source: ImportSource, table: ClassTable) -> dict[int, str | None]:
    """Return the dataset's class name for each key, or None if its pixels are ignored."""
    source_names = table.names_by_key
    distinct_names = list(dict.fromkeys(source_names.values()))
    mapping = ImportClassMapping.from_options(distinct_names, source.options, is_semantic=True)
    for message in mapping.format_warnings(
        [name for name in distinct_names if not find_semantic_class(name)]
    ):
        source.diagnostics.add_warning(message)
    new_names = rename_semantic_classes(source_names.values(), mapping.renames)
    return dict(zip(source_names, new_names, strict=True)) | dict.fromkeys(_parse_void_keys(source))


def _find_ignore_region_keys(
    source: ImportSource, table: ClassTable, names_by_key: Mapping[int, str | None]
) -> list[int]:
    """Return the keys of ignored object classes. Void pixels, which often outline ships, are excluded."""
    void_keys = _parse_void_keys(source)
    return [
        key
        for key, name in table.names_by_key.items()
        if names_by_key[key] is None and key not in void_keys and not find_semantic_class(name)
    ]


def _parse_void_keys(source: ImportSource) -> list[int]:
    try:
        return [] if source.options.ignore_value is None else [parse_key(source.options.ignore_value)]
    except ValueError as error:
        raise UserError(f"--ignore-value: {error}.") from None


def _read_keys(path: Path, table: ClassTable) -> np.ndarray:
    """Return the (H, W) int32 keys of a mask: colors if the file or table has colors, or else values."""
    with open_image(path, path) as image:
        if image.format == "JPEG":
            raise UserError(
                f"{path} is a JPEG, whose compression changes class ids. Export the masks as PNG."
            )
        ImageOps.exif_transpose(image, in_place=True)
        if len(image.getbands()) == 1 and (table.names_by_id or not table.names_by_color):
            return np.asarray(image.convert("L") if image.mode == "1" else image).astype(np.int32)
        red, green, blue, alpha = np.moveaxis(np.asarray(image.convert("RGBA"), np.int32), 2, 0)
    color_keys = pack_color_key(red, green, blue)
    if alpha.min() == 0 and np.ptp(color_keys) == 0:  # Only the alpha channel holds the mask.
        return alpha
    is_gray = not table.names_by_color and (red == green).all() and (red == blue).all()
    return np.where(alpha > 0, red, 0) if is_gray else np.where(alpha > 0, color_keys, _BLACK_KEY)


def _read_semantic_mask(path: Path, table: ClassTable, class_ids_by_key: Mapping[int, int]) -> np.ndarray:
    """Return the (H, W) uint8 class ids of a mask."""
    keys = _read_keys(path, table)
    semantic = np.empty(keys.shape, np.uint8)
    for key in np.unique(keys).tolist():
        if key not in class_ids_by_key:
            raise ValueError(
                f"the mask value {format_key(key)} is not in {table.location}; add it, or use --ignore-value"
            )
        semantic[keys == key] = class_ids_by_key[key]
    return semantic


def _extract_instances(
    location: str, mask: np.ndarray, category: str, iscrowd: bool = False
) -> Iterator[RawAnnotation]:
    """Yield one annotation for each connected component of the (H, W) boolean `mask`."""
    for component in find_connected_components(mask):
        rle = Annotation.from_rle(category, component.to_rle()).segmentation
        yield RawAnnotation(location, category, rle=rle, iscrowd=iscrowd)


def _infer_class_table(source: ImportSource, mask_files: list[Path]) -> ClassTable:
    """Infer the table of binary masks or of MaSTr1325's. No other convention is safe to assume."""
    table = ClassTable("the inferred class table")

    def summarize_mask(path: Path) -> tuple[list[int], list[int], list[int]]:
        try:
            keys = _read_keys(path, table)
        except UserError:  # The error is recorded when the frame is read.
            return [], [], []
        return np.unique(keys).tolist(), keys[0].tolist(), keys[-1].tolist()

    used_keys: set[int] = set()
    top_counts: Counter[int] = Counter()
    bottom_counts: Counter[int] = Counter()
    for unique_keys, top_row, bottom_row in map_in_threads(summarize_mask, mask_files):
        used_keys.update(unique_keys)
        top_counts.update(top_row)
        bottom_counts.update(bottom_row)
    used_keys -= set(_parse_void_keys(source))
    foreground_keys = used_keys - {0, _BLACK_KEY}

    is_sky_over_water = _is_majority(top_counts, 2) and _is_majority(bottom_counts, 1)
    is_foreground_sky_or_water = any(
        _is_majority(counts, key) for counts in (top_counts, bottom_counts) for key in foreground_keys
    )
    if used_keys <= set(_MASTR1325_CLASSES) and is_sky_over_water:
        names_by_key = _MASTR1325_CLASSES
    elif len(foreground_keys) <= 1 and not is_foreground_sky_or_water:
        names_by_key = {0: "background", **dict.fromkeys(foreground_keys or [255], "ship")}
    else:
        example = ",".join(f"{format_key(key)}=NAME" for key in sorted(used_keys)[:12])
        raise UserError(
            f"The masks in {source.path} have {len(used_keys)} values and no class table. "
            f"Give --classes '{example}', where a NAME is sky, sea, land, obstacle, background, ignore or a "
            "ship class, or put those rows in a classes.txt beside the masks."
        )
    table_text = ",".join(
        f"{format_key(key)}={name}" for key, name in names_by_key.items() if key in used_keys
    )
    source.diagnostics.add_warning(f"The masks have no class table, and are read as --classes {table_text}")
    table.names_by_id = names_by_key | ({_BLACK_KEY: "background"} if _BLACK_KEY in used_keys else {})
    return table


def _is_majority(counts: Counter[int], key: int) -> bool:
    return counts[key] > counts.total() / 2
