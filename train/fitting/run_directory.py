"""Creating and locking a run directory, and deciding whether a job may resume it."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from blender_scenes.errors import DISK_FULL_ERRNOS, UserError, create_temp_disk_full_error
from synthgen.utils.atomic_io import write_atomically
from synthgen.utils.job_identity import check_same_job
from synthgen.utils.outputs import OutputWriteError, check_output_directory, lock_output
from train.checkpoints import read_model_config
from train.data.training_record import TrainingRecord
from train.model_config import FORMAT_VERSION, ModelConfig, check_format_version
from train.run_files import CHECKPOINT_FILE, JOB_FILE, MODEL_CONFIG_FILE, TRAINING_RECORD_FILE, WEIGHTS_FILE

_LOCK_FILE = ".lock"


def is_run_directory(path: Path) -> bool:
    """Return whether `lock_run_directory` created `path`."""
    if (path / JOB_FILE).is_file():
        return True
    # A fit that was killed before it wrote job.json leaves only hidden files.
    return (path / _LOCK_FILE).is_file() and not any(path.glob("[!.]*"))


def has_checkpoint(run_directory: Path) -> bool:
    """Return whether training has written a checkpoint or weights."""
    return (run_directory / CHECKPOINT_FILE).exists() or (run_directory / WEIGHTS_FILE).exists()


def load_cached_result(
    run_directory: Path, model_config: ModelConfig, inputs: Mapping[str, Any]
) -> dict[str, Any] | None:
    """Return the stored result if the job with `model_config` and `inputs` has finished, and otherwise None.

    Raises:
        UserError: If `run_directory` holds unrelated files, or the weights of a different job.
    """
    job_path = run_directory / JOB_FILE
    if not job_path.is_file():
        check_output_directory(run_directory, is_resumable=is_run_directory)
        return None
    try:
        job = json.loads(job_path.read_bytes())
        check_format_version(job["format_version"], job_path)
        # The stored inputs lack "labels" until they are generated, and "contents" if release 0.1 wrote them.
        stored = {**inputs, **job["inputs"]}
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{job_path} is corrupt. Restore it, or choose another --out.") from None
    requested = dict(inputs)
    if (run_directory / MODEL_CONFIG_FILE).exists():
        stored |= read_model_config(run_directory).recipe.model_dump()
        requested |= model_config.recipe.model_dump()
    if has_checkpoint(run_directory) or job.get("result"):
        advice = f"`train fit --start {run_directory}` fine-tunes its weights."
        check_same_job(run_directory, "run", stored, requested, advice)
    return job.get("result")


@contextmanager
def lock_run_directory(
    run_directory: Path, model_config: ModelConfig, inputs: Mapping[str, Any]
) -> Iterator[None]:
    """Lock `run_directory` for the block, and write job.json and model.json. OSError becomes UserError."""
    try:
        with lock_output(run_directory / _LOCK_FILE, run_directory):
            # Check again under the lock, because another fit may have run while this one read its data.
            if load_cached_result(run_directory, model_config, inputs):
                raise UserError(
                    f"Another fit has just finished the same job in {run_directory}. Use that run."
                )
            write_job(run_directory, inputs)
            _write_text(run_directory / MODEL_CONFIG_FILE, model_config.model_dump_json(indent=2))
            yield
    except OSError as error:
        # The target images are cached in temporary files, so either file system may be the full one.
        if error.errno in DISK_FULL_ERRNOS and _has_less_free_space(tempfile.gettempdir(), run_directory):
            raise create_temp_disk_full_error(tempfile.gettempdir()) from error
        raise OutputWriteError(run_directory, error, is_resumable=True) from error


def _has_less_free_space(directory: str, other_directory: Path) -> bool:
    return (
        other_directory.is_dir()
        and shutil.disk_usage(directory).free < shutil.disk_usage(other_directory).free
    )


def write_training_record(run_directory: Path, record: TrainingRecord) -> None:
    """Write the digests of the training frames, which `train evaluate` checks for leakage."""
    _write_text(run_directory / TRAINING_RECORD_FILE, record.serialize_json())


def write_job(
    run_directory: Path, inputs: Mapping[str, Any], result: Mapping[str, Any] | None = None
) -> None:
    """Write job.json. A `result` marks the run as finished."""
    job = {"format_version": FORMAT_VERSION, "inputs": inputs, "result": result}
    _write_text(run_directory / JOB_FILE, json.dumps(job, indent=2))


def _write_text(path: Path, text: str) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")
