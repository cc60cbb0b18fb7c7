"""Packing of a dataset into a reproducible zip, whose bytes depend only on the dataset."""

import hashlib
import stat
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from blender_scenes.errors import UserError
from synthgen.dataset.archive import find_size_violation
from synthgen.dataset.coco_json import generate_coco_json, get_category_ids, to_compact_json
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import ANNOTATIONS_FILE
from synthgen.dataset.statistics import DatasetStatistics
from synthgen.importing import open_any
from synthgen.sharing.card import CARD_FILE, render_dataset_card
from synthgen.sharing.checksums import CHECKSUMS_FILE, format_checksum_lines
from synthgen.utils.outputs import check_output_file, open_output_file
from synthgen.utils.progress import show_progress

_ARCHIVE_SUFFIXES = (".zip",)
_METADATA_FILES = (CARD_FILE, ANNOTATIONS_FILE, CHECKSUMS_FILE)
_ZIP_SYSTEM_UNIX = 3
_ZIP_EPOCH = (1980, 1, 1, 0, 0, 0)


def pack(
    dataset: Path | str, out: Path | str, *, licence: str | None = None, progress: bool = True
) -> DatasetStatistics:
    """Write `dataset` as a zip, with checksums and a dataset card.

    Args:
        dataset: A directory or archive in any supported format.
        out: The zip to write, which must not exist.
        licence: The licence to state in the card and the annotations.
        progress: Whether to show a progress bar.
    """
    check_output_file(Path(out), _ARCHIVE_SUFFIXES)
    source = open_any(dataset)
    if licence:
        source = replace(source, info={**source.info, "licence": licence})
    file_names = list(dict.fromkeys(name for frame in source.frames for name in frame.file_names))
    _check_size_limits(entry_count=len(file_names) + len(_METADATA_FILES))
    with (
        open_output_file(Path(out), _ARCHIVE_SUFFIXES) as file,
        zipfile.ZipFile(file, "w") as archive,
        show_progress("Packing", len(file_names), enabled=progress) as advance,
    ):
        digests = {}
        card = render_dataset_card(source).encode(errors="replace")
        digests[CARD_FILE] = _write_entry(archive, CARD_FILE, [card])
        annotation_chunks = map(str.encode, _generate_annotations_json(source))
        digests[ANNOTATIONS_FILE] = _write_entry(archive, ANNOTATIONS_FILE, annotation_chunks)
        for name in file_names:
            digests[name] = _write_entry(archive, name, [source.read_without_metadata(name)])
            advance(1)
        _write_entry(archive, CHECKSUMS_FILE, map(str.encode, format_checksum_lines(digests)))
        _check_size_limits(total_bytes=file.tell())
    return DatasetStatistics.from_dataset(source)


def _generate_annotations_json(dataset: Dataset) -> Iterator[str]:
    category_ids = get_category_ids(dataset.categories)
    images = (to_compact_json(frame.to_coco()) for frame in dataset.frames)
    annotations = (
        (frame.id, annotation.to_coco(category_ids))
        for frame in dataset.frames
        for annotation in frame.annotations
    )
    return generate_coco_json(dataset.info, dataset.categories, images, annotations)


def _write_entry(archive: zipfile.ZipFile, name: str, chunks: Iterable[bytes]) -> str:
    """Write one entry, and return its hexadecimal SHA-256 digest."""
    # Entries are not deflated: images barely compress, and the output would depend on zlib's version.
    entry = zipfile.ZipInfo(name, date_time=_ZIP_EPOCH)
    entry.create_system = _ZIP_SYSTEM_UNIX
    entry.external_attr = (stat.S_IFREG | 0o644) << 16
    digest = hashlib.sha256()
    entry_bytes = 0
    with archive.open(entry, "w") as file:
        for chunk in chunks:
            entry_bytes += len(chunk)
            _check_size_limits(entry_bytes=entry_bytes)
            file.write(chunk)
            digest.update(chunk)
    return digest.hexdigest()


def _check_size_limits(entry_count: int = 0, total_bytes: int = 0, entry_bytes: int = 0) -> None:
    if violation := find_size_violation(entry_count, total_bytes, entry_bytes):
        raise UserError(f"The archive would contain {violation}. Split the dataset, and pack each subset.")
