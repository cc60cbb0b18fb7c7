"""Validating and identifying the model and the footage of one `train predict` job."""

import hashlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from blender_scenes.errors import UserError
from synthgen.dataset.provenance import compute_digest
from synthgen.dataset.provenance_sources import compute_video_digest
from synthgen.media.images import open_image, verify_decodable
from synthgen.media.videos import is_video, read_video_frames
from synthgen.utils.formatting import format_truncated_list
from synthgen.utils.parallel import map_in_threads
from train.inference.backends import is_onnx_path
from train.run_files import MODEL_CONFIG_FILE, WEIGHTS_FILE


def validate_footage(files: Sequence[Path], per_second: float | None) -> None:
    """Raise one UserError that names every unreadable file, without decoding JPEG or PNG files in full.

    This precedes the job, because replacing a file or correcting `per_second` makes it a different job.
    """
    results = map_in_threads(partial(_find_read_error, per_second), files)
    errors = list(dict.fromkeys(filter(None, results)))
    if errors:
        raise UserError(format_truncated_list(errors))


def compute_model_digest(model: Path) -> str:
    """Return a digest of an ONNX file, or of a run directory's model config and weights."""
    files = [model] if is_onnx_path(model) else [model / MODEL_CONFIG_FILE, model / WEIGHTS_FILE]
    return compute_digest([_compute_file_digest(file) for file in files])


def compute_footage_digest(files: Sequence[Path], source: Path) -> str:
    """Return a digest of the contents of `files` and of their names within `source`."""
    names = [file.relative_to(source).as_posix() if source.is_dir() else file.name for file in files]
    return compute_digest(list(zip(names, map_in_threads(_compute_file_digest, files), strict=True)))


def _compute_file_digest(path: Path) -> str:
    if is_video(path):
        return compute_video_digest(path)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _find_read_error(per_second: float | None, file: Path) -> str | None:
    try:
        if is_video(file):
            next(read_video_frames(file, per_second))
        else:
            with open_image(file, file) as image:
                if image.format == "PNG":
                    image.verify()
                else:
                    verify_decodable(image)
    except UserError as error:
        return str(error)
    return None
