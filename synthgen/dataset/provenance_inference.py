"""Inferring the provenance of frames that store none: release 0.1's, and those written from Python."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from synthgen.dataset.provenance import Domain, Provenance, compute_digest
from synthgen.dataset.provenance_sources import (
    RenderProvenance,
    compute_image_digest,
    compute_video_name_group,
    create_image_provenances,
)
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import Frame
from synthgen.utils.parallel import map_in_threads

_RENDERED_STEM = re.compile(r"(?:^|-)(\d{6,18})(?:~+\d+)*$")  # Merging adds a prefix, and --copies a suffix.


def add_missing_provenance(dataset: Dataset) -> Dataset:
    """Return `dataset` with a provenance on every frame. Reads the real images that have none."""
    frames_without_provenance = [frame for frame in dataset.frames if frame.provenance is None]
    if not frames_without_provenance:
        return dataset
    inferred = dict(_infer_rendered_provenances(dataset.info, frames_without_provenance))
    remaining_frames = [frame for frame in frames_without_provenance if frame.id not in inferred]
    digests = list(
        map_in_threads(
            lambda frame: compute_image_digest(dataset.files.read(frame.file_name)), remaining_frames
        )
    )
    names = [frame.details.get("source_file", frame.file_name) for frame in remaining_frames]
    for frame, provenance in zip(remaining_frames, create_image_provenances(names, digests), strict=True):
        if "video" in frame.details:
            provenance = replace(provenance, group=compute_video_name_group(frame.details["video"]["name"]))
        elif "id" in (environment := frame.details.get("environment", {})):
            rendered = RenderProvenance({}).create_provenance(frame.id, environment)
            provenance = replace(rendered, source_digest=provenance.source_digest)
        elif "source_file" in frame.details and "adapted" in dataset.info:  # Copies differ in their pixels.
            provenance = replace(provenance, group=compute_digest(frame.details["source_file"]))
        inferred[frame.id] = provenance
    frames = [replace(frame, provenance=frame.provenance or inferred[frame.id]) for frame in dataset.frames]
    return replace(dataset, frames=frames)


def _infer_rendered_provenances(
    info: Mapping[str, Any], frames: list[Frame]
) -> Iterator[tuple[int, Provenance]]:
    """Yield the id and provenance of each render or adapted render. Its stem is its id in the render job."""
    sources = info.get("sources")
    source_infos = {None: info, **(sources if isinstance(sources, dict) else {})}
    jobs = {
        name: RenderProvenance(source_info)
        for name, source_info in source_infos.items()
        if isinstance(source_info, dict) and "recipe" in source_info
    }
    for frame in frames:
        job = jobs.get(str(frame.details.get("merged_from"))) or jobs.get(None)
        if job and (stem := _RENDERED_STEM.search(frame.stem)):
            environment = frame.details.get("environment", {})
            provenance = job.create_provenance(int(stem[1]), environment if "id" in environment else None)
            if "id" not in environment:  # Compositing and mosaics remove the environment record.
                provenance = replace(provenance, domain=Domain.COMPOSITE)
            yield frame.id, provenance
