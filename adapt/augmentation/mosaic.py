"""Mosaic augmentation, which tiles four samples into one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from adapt.sample import Instance, Sample
from synthgen.dataset.records import IGNORE_INDEX


def build_mosaic(samples: Sequence[Sample], rng: np.random.Generator) -> Sample:
    """Tile four samples into one of the first sample's size.

    Each quadrant is a crop of one sample around a random instance, at half scale or more.
    """
    height, width = samples[0].image.shape[:2]
    seam_x, seam_y = (round(side * rng.uniform(0.3, 0.7)) for side in (width, height))
    quadrants = [
        (rows, columns)
        for rows in (slice(0, seam_y), slice(seam_y, height))
        for columns in (slice(0, seam_x), slice(seam_x, width))
    ]
    image = np.empty_like(samples[0].image)
    semantic = np.full((height, width), IGNORE_INDEX, np.uint8)
    instances: list[Instance] = []
    for sample, quadrant_index in zip(samples, rng.permutation(4), strict=True):
        quadrant = quadrants[quadrant_index]
        tile = _sample_tile(sample, np.array(image[quadrant].shape[1::-1]), width, rng)
        image[quadrant] = tile.image
        if tile.semantic is not None:
            semantic[quadrant] = tile.semantic
        for instance in tile.instances:
            mask = instance.box_mask.translate(quadrant[1].start, quadrant[0].start, (height, width))
            rows, columns = mask.window
            touches_seam = seam_y in (rows.start, rows.stop) or seam_x in (columns.start, columns.stop)
            instances.append(replace(instance, box_mask=mask).mark_truncated(touches_seam))
    has_semantic = any(sample.semantic is not None for sample in samples)
    provenances = [sample.provenance for sample in samples if sample.provenance]
    provenance = provenances[0].add_tiles(provenances[1:]) if provenances else None
    return Sample(
        image, semantic if has_semantic else None, tuple(instances), _merge_details(samples), provenance
    )


def _merge_details(samples: Sequence[Sample]) -> dict[str, Any]:
    """Return the details that hold for the whole mosaic, which has no single camera or environment."""
    details = {key: value for key, value in samples[0].details.items() if key == "subset"}
    if not all(sample.details.get("ships_labelled", True) for sample in samples):
        details["ships_labelled"] = False  # One unlabelled quadrant may hold ships.
    if any(sample.details.get("model_labelled") for sample in samples):
        details["model_labelled"] = True  # In pseudo-labels, annotations take precedence over the mask.
    return details


def _sample_tile(
    sample: Sample, tile_size_wh: np.ndarray, mosaic_width: int, rng: np.random.Generator
) -> Sample:
    source_size_wh = np.array(sample.image.shape[1::-1])
    scale = max(rng.uniform(0.5, 1) * mosaic_width / source_size_wh[0], *(tile_size_wh / source_size_wh))
    center_xy = source_size_wh * rng.random(2)
    if sample.instances:
        bbox_xywh = np.array(sample.instances[rng.integers(len(sample.instances))].box)
        center_xy = bbox_xywh[:2] + bbox_xywh[2:] / 2
    origin_xy = center_xy * scale - tile_size_wh * rng.uniform(0.2, 0.8, 2)
    left, top = np.clip(origin_xy, 0, np.rint(source_size_wh * scale) - tile_size_wh)
    return sample.scale_and_translate(scale, (-int(left), -int(top)), *tile_size_wh.tolist())
