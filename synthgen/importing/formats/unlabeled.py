"""The reader of unlabelled images and videos."""

from pathlib import Path

from synthgen.footage import filter_footage
from synthgen.importing.raw_labels import RawDataset, RawFrame
from synthgen.importing.source import ImportSource


def read_unlabeled_frames(source: ImportSource, _label_files: list[Path]) -> RawDataset:
    """Return one frame for each image, and one for each video, which `VideoSampler` later expands."""
    paths = filter_footage([source.selected_file] if source.selected_file else source.files, source.path)
    return RawDataset([create_unlabeled_frame(source, path) for path in paths], [])


def create_unlabeled_frame(source: ImportSource, path: Path) -> RawFrame:
    """Return a frame for the image or video `path`, in which the absence of annotations means nothing."""
    return RawFrame(source.get_location(path), path, metadata={"ships_labelled": False})
