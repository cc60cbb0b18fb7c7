"""Matching of label files and records to their images."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePath, PurePosixPath

from synthgen.dataset.naming import fold_name
from synthgen.importing.raw_labels import RawFrame
from synthgen.importing.source import ImportSource, parse_subset_name

type PathParts = tuple[str, ...]


class MissingImageError(ValueError):
    """No image matches a label."""


class ImageMatcher:
    """An index of a source's images by stem and by directory.

    Every sequence may have its own 000001.jpg, so a scan of the images with one stem would make matching
    quadratic. Lookups therefore go through the directory indexes.

    The find methods raise MissingImageError if no image matches, and ValueError if two match equally well.
    """

    def __init__(self, source: ImportSource) -> None:
        self._source = source
        self._image_by_path = {posixpath.normpath(path.as_posix()): path for path in source.images}
        self._images_by_stem: dict[str, dict[Path, list[Path]]] = defaultdict(lambda: defaultdict(list))
        for path in source.images:
            self._images_by_stem[fold_name(path.stem)][path.parent].append(path)

        image_by_directory = {path.parent: path for path in source.images}
        self._directories = set(image_by_directory)
        self._directory_names = {fold_name(directory.name) for directory in self._directories}
        self._directories_by_key: dict[PathParts, set[Path]] = defaultdict(set)
        self._directories_by_suffix: dict[PathParts, set[Path]] = defaultdict(set)
        self._directories_by_part: dict[str, set[Path]] = defaultdict(set)
        for directory, path in image_by_directory.items():
            parts = self._get_directory_parts(path)
            for key in _compute_similarity_keys(parts):
                self._directories_by_key[key].add(directory)
            for suffix in get_path_suffixes(directory):
                self._directories_by_suffix[suffix].add(directory)
            for part in parts:
                self._directories_by_part[part].add(directory)

    def has_stem(self, stem: str) -> bool:
        """Return whether any image has `stem`, ignoring case."""
        return fold_name(stem) in self._images_by_stem

    def find_by_stem(self, label_path: Path, stem: str | None = None) -> Path:
        """Return the image that has `stem`, or by default the stem of `label_path`.

        If the label's directory has images, only it is searched. Otherwise the search covers the directories
        whose paths differ from it by one part, and then the subdirectories of those.
        """
        stem = stem or label_path.stem
        subset = self._source.get_subset(label_path)
        parts = self._get_directory_parts(label_path)
        is_beside_images = label_path.parent in self._directories
        max_distance = 0 if is_beside_images else 1
        directory_sets = self._find_similar_directories(parts)
        if is_beside_images:
            directory_sets = directory_sets[:1]

        ranks: dict[Path, tuple[int, ...]] = {}
        for path in self._find_candidates(stem, subset, directory_sets):
            distance = self._compute_directory_distance(label_path, path)
            if distance <= max_distance:
                ranks[path] = (-distance, path.stem == stem)
        if not ranks and not is_beside_images:
            ranks = {path: (path.stem == stem,) for path in self._find_nested_candidates(stem, subset, parts)}
        qualifier = " in a directory that corresponds to the label's" if self.has_stem(stem) else ""
        return self._select_best_image(ranks, f"no image is named {stem}{qualifier}")

    def find_by_name(self, label_path: Path, file_name: object) -> Path:
        """Return the image that a label refers to as `file_name`, which may be another machine's path."""
        if not isinstance(file_name, str) or not file_name.strip():
            raise MissingImageError("the image file name is missing")
        declared_path = PurePosixPath(file_name.strip().replace("\\", "/"))
        exact_path = posixpath.normpath(f"{label_path.parent.as_posix()}/{declared_path}")
        if exact_path in self._image_by_path:
            return self._image_by_path[exact_path]

        subset = parse_subset_name(declared_path.parent.parts[-2:]) or self._source.get_subset(label_path)
        if not subset and label_path.stem != declared_path.stem:
            subset = parse_subset_name([label_path.stem])
        ranks = {
            path: (
                self._source.get_subset(path) == subset,
                -self._compute_directory_distance(label_path, path),
                path.parent.name in label_path.stem,  # instances_default.json labels images/default/.
                path.name == declared_path.name,
            )
            for path in self._find_longest_suffix_matches(label_path, declared_path, subset)
        }
        return self._select_best_image(ranks, f"the image {file_name} is missing")

    def _find_longest_suffix_matches(
        self, label_path: Path, declared_path: PurePosixPath, subset: str | None
    ) -> list[Path]:
        """Return the images with the longest suffix of `declared_path`, preferring those near the label."""

        def find_named_images(directory_sets: Iterable[set[Path]]) -> list[Path]:
            return [
                path
                for path in self._find_candidates(declared_path.stem, subset, directory_sets)
                if fold_name(path.name) == fold_name(declared_path.name)
                and not self._has_conflicting_directory(declared_path, path)
            ]

        parts = self._get_directory_parts(label_path)
        nearby_paths = find_named_images(
            [
                *self._find_similar_directories(parts),
                *self._find_similar_directories((*parts, label_path.stem)),
            ]
        )
        for suffix in get_path_suffixes(declared_path.parent):
            directories = self._directories_by_suffix.get(suffix, set())
            preferred_paths = [
                path
                for path in nearby_paths
                if path.parent in directories and self._source.get_subset(path) == subset
            ]
            if matches := preferred_paths or find_named_images([directories]):
                return matches
        return []

    def _find_nested_candidates(self, stem: str, subset: str | None, parts: PathParts) -> list[Path]:
        """Return the images whose directories have all but at most one of `parts`.

        So labels/a.txt matches images/cam1/a.jpg, but labels/cam2/a.txt does not.
        """
        directory_sets = [
            self._directories_by_part[part] for part in parts if part in self._directories_by_part
        ]
        if len(parts) - len(directory_sets) > 1:
            return []
        smallest_set = min(directory_sets, key=len, default=self._directories)
        candidates = self._find_candidates(stem, subset, [smallest_set])
        return [
            path for path in candidates if all(path.parent in directories for directories in directory_sets)
        ]

    def _has_conflicting_directory(self, declared_path: PurePosixPath, image_path: Path) -> bool:
        """Return whether the declared directory exists in the source, and `image_path` is outside it.

        If cam1/ exists, a missing cam1/7.jpg must not match cam2/7.jpg.
        """
        name = fold_name(declared_path.parent.name)
        return (
            bool(name)
            and name in self._directory_names
            and name not in map(fold_name, image_path.parent.parts)
        )

    def _find_similar_directories(self, parts: PathParts) -> list[set[Path]]:
        return [self._directories_by_key.get(key, set()) for key in _compute_similarity_keys(parts)]

    def _find_candidates(
        self, stem: str, subset: str | None, directory_sets: Iterable[set[Path]]
    ) -> list[Path]:
        """Return the images with `stem` in any of `directory_sets`, except those of another subset."""
        images_by_directory = self._images_by_stem.get(fold_name(stem), {})
        matched_directories = {
            directory
            for directories in directory_sets
            for directory in images_by_directory.keys() & directories
        }
        paths = [path for directory in sorted(matched_directories) for path in images_by_directory[directory]]
        return [path for path in paths if not subset or self._source.get_subset(path) in (subset, None)]

    def _get_directory_parts(self, path: Path) -> PathParts:
        return self._source.get_relative_path(path).parts[:-1]

    def _compute_directory_distance(self, label_path: Path, image_path: Path) -> int:
        """Return the number of parts, in any order, by which the two files' directories differ."""
        label_parts = Counter(self._get_directory_parts(label_path))
        image_parts = Counter(self._get_directory_parts(image_path))
        return max((label_parts - image_parts).total(), (image_parts - label_parts).total())

    def _select_best_image(self, ranks: Mapping[Path, tuple[int, ...]], missing_message: str) -> Path:
        if not ranks:
            hint = "" if self._source.images else "; give the image directory with --images"
            raise MissingImageError(missing_message + hint)
        best_rank = max(ranks.values())
        best_paths = [path for path, rank in ranks.items() if rank == best_rank]
        if len(best_paths) > 1:
            first, second = map(self._source.get_location, best_paths[:2])
            raise ValueError(f"the label matches both {first} and {second}; rename one")
        return best_paths[0]


def find_unlabeled_images(source: ImportSource, raw_frames: list[RawFrame]) -> list[Path]:
    """Return the images that no frame refers to, except those with the stem of an unmatched label file."""
    labeled_paths = {raw_frame.image_path for raw_frame in raw_frames}
    unmatched_stems = {
        fold_name(Path(raw_frame.location).stem) for raw_frame in raw_frames if raw_frame.image_path is None
    }
    return [
        path
        for path in source.images
        if path not in labeled_paths and fold_name(path.stem) not in unmatched_stems
    ]


def get_path_suffixes(path: PurePath) -> list[PathParts]:
    """Return every suffix of the case-folded parts of `path`, from the whole path to the empty tuple."""
    parts = tuple(map(fold_name, path.parts))
    return [parts[start:] for start in range(len(parts) + 1)]


def _compute_similarity_keys(parts: PathParts) -> list[PathParts]:
    """Return the sorted parts, and then those with each part deleted.

    Two paths that differ by at most one part have a key in common.
    """
    sorted_parts = tuple(sorted(parts))
    deletions = [sorted_parts[:index] + sorted_parts[index + 1 :] for index in range(len(sorted_parts))]
    return [sorted_parts, *deletions]
