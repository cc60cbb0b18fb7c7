"""Merging of datasets by class name, and of the shards of one render job."""

import posixpath
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from blender_scenes.errors import UserError
from synthgen.dataset.classes import unify_classes
from synthgen.dataset.files import DerivedFiles
from synthgen.dataset.naming import create_unique_stems
from synthgen.dataset.provenance_inference import add_missing_provenance
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import FORMAT_VERSION, Frame
from synthgen.dataset.saving import DIGEST_KEY, save_dataset
from synthgen.dataset.shards import SHARD_KEY, remove_shard_key
from synthgen.dataset.statistics import DatasetStatistics
from synthgen.dataset.writer import check_dataset_output
from synthgen.importing import open_any
from synthgen.importing.source import get_input_paths
from synthgen.utils.formatting import format_truncated_list


def merge(datasets: Sequence[Path | str], out: Path | str, *, progress: bool = True) -> DatasetStatistics:
    """Write the frames of all `datasets`, in order, to the dataset directory `out`.

    If every dataset is a shard, they must be all the shards of one job, and the result is that job's dataset.
    """
    check_dataset_output(Path(out), get_input_paths(*datasets))
    paths = [Path(dataset).resolve() for dataset in datasets]
    if len(set(paths)) < len(paths) or not paths:
        raise UserError("Give each dataset to merge once.")
    sources = [add_missing_provenance(open_any(dataset)) for dataset in datasets]
    if all(SHARD_KEY in source.info for source in sources):
        _validate_shards(sources)
        merged = _merge_shards(sources)
    else:
        stems = [path.name if path.is_dir() else path.stem for path in paths]
        names = create_unique_stems(stems, [path.parent.name for path in paths])
        merged = _merge_datasets(dict(zip(names, unify_classes(sources), strict=True)))
    save_dataset(merged, Path(out), progress=progress)
    return DatasetStatistics.from_dataset(merged)


def _merge_datasets(sources_by_name: dict[str, Dataset]) -> Dataset:
    """Concatenate datasets that have the same classes, with new frame ids and unique stems."""
    named_frames = [(name, frame) for name, source in sources_by_name.items() for frame in source.frames]
    stems = create_unique_stems([frame.stem for _, frame in named_frames], [name for name, _ in named_frames])
    environment_ids: dict[tuple[str, Any], int] = {}
    loaders: dict[str, Callable[[], bytes]] = {}
    frames = []
    for frame_id, ((source_name, source_frame), stem) in enumerate(zip(named_frames, stems, strict=True), 1):
        frame = replace(
            source_frame,
            id=frame_id,
            file_name=f"images/{stem}{posixpath.splitext(source_frame.file_name)[1]}",
            mask_file_name=source_frame.mask_file_name and f"masks/{stem}.png",
            details=_build_frame_metadata(source_frame, source_name, environment_ids),
        )
        for new_name, old_name in zip(frame.file_names, source_frame.file_names, strict=True):
            loaders[new_name] = partial(sources_by_name[source_name].files.read, old_name)
        frames.append(frame)

    sources = list(sources_by_name.values())
    info: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "description": f"Merged from {', '.join(sources_by_name)}",
    }
    # Each source has either the common table or none.
    if semantic_classes := max(source.semantic_classes for source in sources):
        info["semantic_classes"] = semantic_classes
    info["sources"] = {name: _get_source_info(source) for name, source in sources_by_name.items()}
    return Dataset(sources[0].root, info, sources[0].categories, frames, DerivedFiles(loaders))


def _build_frame_metadata(
    frame: Frame, source_name: str, environment_ids: dict[tuple[str, Any], int]
) -> dict[str, Any]:
    """Return the frame's metadata with `source_name` and a new id, recorded in `environment_ids`."""
    metadata = {**frame.details, "merged_from": source_name}
    environment = metadata.get("environment", {})
    if "id" in environment:
        new_id = environment_ids.setdefault((source_name, environment["id"]), len(environment_ids) + 1)
        metadata["environment"] = {"original_id": environment["id"], **environment, "id": new_id}
    return metadata


def _get_source_info(source: Dataset) -> dict[str, Any]:
    return {key: value for key, value in source.info.items() if key not in ("semantic_classes", DIGEST_KEY)}


def _validate_shards(shards: list[Dataset]) -> None:
    """Raise UserError unless `shards` are all the shards of one job, each given once."""
    first_job = _get_job_identity(shards[0])
    for shard in shards[1:]:
        job = _get_job_identity(shard)
        differing_keys = [key for key in first_job | job if first_job.get(key) != job.get(key)]
        if differing_keys:
            raise UserError(
                f"{shards[0].root} and {shard.root} are shards of jobs that differ in: "
                f"{', '.join(differing_keys)}. Merge each job's shards separately."
            )
    frame_ids = [frame.id for shard in shards for frame in shard.frames]
    if len(set(frame_ids)) < len(frame_ids):
        raise UserError("Some of these shards have the same frames. Give each shard of one job once.")
    shard_count = shards[0].info[SHARD_KEY][1]
    present_shards = [shard.info[SHARD_KEY] for shard in shards]
    missing_shards = [
        f"{index}/{shard_count}"
        for index in range(1, shard_count + 1)
        if [index, shard_count] not in present_shards
    ]
    if missing_shards:
        raise UserError(
            f"The job is incomplete without these shards:\n{format_truncated_list(missing_shards)}\n"
            "Give them too."
        )


def _get_job_identity(shard: Dataset) -> dict[str, Any]:
    """Return the values that all the shards of one job have in common."""
    shard_count = shard.info[SHARD_KEY][1]
    return {**shard.info, SHARD_KEY: shard_count, DIGEST_KEY: None, "categories": shard.categories}


def _merge_shards(shards: list[Dataset]) -> Dataset:
    frames = sorted((frame for shard in shards for frame in shard.frames), key=lambda frame: frame.id)
    loaders = {
        name: partial(shard.files.read, name)
        for shard in shards
        for frame in shard.frames
        for name in frame.file_names
    }
    info = remove_shard_key(shards[0].info)
    return Dataset(shards[0].root, info, shards[0].categories, frames, DerivedFiles(loaders))
