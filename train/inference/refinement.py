"""A second pass on upscaled crops, since small detections have poor boxes and may be waves."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from synthgen.dataset.records import SHIP_SCORE_THRESHOLD
from train import boxes
from train.inference.detections import Detection, DetectionIndex, extract_detections
from train.inference.level_outputs import LevelOutputs
from train.inference.limits import scale_limit
from train.inference.pyramid import PyramidLevel, compute_zoom_level

_SMALL_SHIP_PX = 72
_MIN_REFINED_SCORE = 0.1
_CROPS_PER_FULL_HD = 16
_MIN_OVERLAP_FRACTION = 0.5
_SECOND_PASS_WEIGHT = 0.6


def refine_small_detections(
    detections: Sequence[Detection],
    run_level: Callable[[PyramidLevel], LevelOutputs],
    frame_shape: tuple[int, int],
) -> list[Detection]:
    """Replace the best small detections with their second-pass boxes, and average both scores.

    `run_level` runs the network on one level of the frame.
    """
    unchanged = DetectionIndex(len(detections))
    refined = DetectionIndex(len(detections))
    remaining_crop_count = scale_limit(_CROPS_PER_FULL_HD, frame_shape)
    for detection in sorted(detections, key=lambda detection: -detection.score):
        if boxes.compute_sizes(detection.box).max() > _SMALL_SHIP_PX or any(
            _is_nested_detection(detection, other) for other in unchanged.find_overlapping(detection.box)
        ):
            unchanged.add_detection(detection)
        elif not any(_is_overlapping(detection, other) for other in refined.find_overlapping(detection.box)):
            if remaining_crop_count and detection.score >= _MIN_REFINED_SCORE:
                remaining_crop_count -= 1
                detection = _refine_detection(detection, run_level)
            refined.add_detection(detection)
    return unchanged.detections + refined.detections


def _refine_detection(detection: Detection, run_level: Callable[[PyramidLevel], LevelOutputs]) -> Detection:
    height, width = detection.level_outputs.frame_shape
    zoomed = extract_detections(run_level(compute_zoom_level(detection.box, (width, height))))
    best = max(
        (other for other in zoomed if _is_overlapping(detection, other)),
        key=lambda other: other.score,
        default=None,
    )
    score = (1 - _SECOND_PASS_WEIGHT) * detection.score + _SECOND_PASS_WEIGHT * (best.score if best else 0)
    return replace(best or detection, score=score)


def _is_nested_detection(small: Detection, other: Detection) -> bool:
    """Return whether `small` is part of the ship `other`. Upscaled, a funnel would resemble a boat."""
    return (
        other.score >= SHIP_SCORE_THRESHOLD
        and boxes.compute_areas(other.box) > 9 * boxes.compute_areas(small.box)
        and _is_overlapping(small, other)
    )


def _is_overlapping(first: Detection, second: Detection) -> bool:
    return boxes.is_nested(first.box, second.box, _MIN_OVERLAP_FRACTION)
