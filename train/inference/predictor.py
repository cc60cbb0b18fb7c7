"""Predicting the ships in one image, for `train predict`, `train evaluate` and validation."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from blender_scenes.errors import UserError
from synthgen.dataset.class_ids import get_class_ids
from synthgen.dataset.records import SHIP_SCORE_THRESHOLD, Annotation
from train.defaults import DETAIL_PX
from train.inference.backends import InferenceBackend, load_backend
from train.inference.detections import extract_detections
from train.inference.instances import PredictedInstance, assign_instance_masks
from train.inference.level_outputs import LevelOutputs
from train.inference.pyramid import PyramidLevel, compute_pyramid_levels
from train.inference.refinement import refine_small_detections
from train.inference.tiling import run_network, split_axis


@dataclass(frozen=True)
class Prediction:
    """The prediction for one frame.

    Attributes:
        candidates: All instances by descending score, including those of low confidence.
        semantic: (H, W) uint8 indices into the model's semantic classes, or None.
    """

    candidates: tuple[Annotation, ...]
    semantic: np.ndarray | None = None

    @property
    def ships(self) -> list[Annotation]:
        """The confident candidates."""
        return [candidate for candidate in self.candidates if not candidate.is_low_confidence]


class Predictor:
    """Predicts the ships in frames of any size. It is thread-safe.

    Frames keep their full resolution. `detail_px` limits their longer side, which trades recall for speed.
    """

    def __init__(self, backend: InferenceBackend, detail_px: int | None = DETAIL_PX) -> None:
        self.backend = backend
        self.model_config = backend.model_config
        self.detail_px = detail_px

    @classmethod
    def open(cls, model: Path | str, detail_px: int | None = DETAIL_PX, threads: int = 0) -> Self:
        """Load a run directory or an ONNX file. `threads` applies to ONNX; 0 means one per core."""
        return cls(load_backend(Path(model), threads), detail_px)

    def __call__(self, image: np.ndarray, ships_only: bool = False) -> Prediction:
        """Predict an (H, W, 3) uint8 RGB `image`. `ships_only` skips the semantic map, to save time."""
        if image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size:
            raise UserError(f"The frame is {image.dtype} of shape {image.shape}. Give (H, W, 3) uint8 RGB.")
        height, width = image.shape[:2]
        shape = height, width
        data_recipe = self.model_config.recipe.data
        levels = compute_pyramid_levels(
            (width, height), (data_recipe.width, data_recipe.height), self.detail_px
        )
        pyramid: list[LevelOutputs] = []
        for level in reversed(levels):
            pyramid.insert(0, self._run_level(image, level, pyramid[0] if pyramid else None))
        detections = [detection for outputs in pyramid for detection in extract_detections(outputs)]
        if len(levels) > 1:  # A few small crops add little to the time that such a large frame takes.
            detections = refine_small_detections(detections, partial(self._run_level, image), shape)
        instances = assign_instance_masks(detections, shape)
        annotations = tuple(instance.to_annotation(self.model_config.types, shape) for instance in instances)
        return Prediction(
            annotations, None if ships_only else self._build_semantic_map(pyramid[0], instances)
        )

    def _run_level(
        self, image: np.ndarray, level: PyramidLevel, finer: LevelOutputs | None = None
    ) -> LevelOutputs:
        network_input = level.prepare_image(image)
        # A level that reports ships of any length is never tiled. It is no larger than a training image.
        outputs = run_network(self.backend, network_input, tiled=math.isfinite(level.max_size_px))
        return LevelOutputs(level, image.shape[:2], network_input.shape[:2], outputs, finer)

    def _build_semantic_map(
        self, outputs: LevelOutputs, instances: list[PredictedInstance]
    ) -> np.ndarray | None:
        """Return class ids, or None without a segmenter. Ship pixels of no confident instance are land."""
        if not self.model_config.semantic_classes:
            return None
        class_ids = get_class_ids(self.model_config.semantic_classes)
        lookup = np.zeros(256, np.uint8)
        lookup[: len(self.model_config.scenery)] = [class_ids[name] for name in self.model_config.scenery]
        semantic = np.empty(outputs.frame_shape, np.uint8)
        for rows, columns in product(*map(split_axis, outputs.frame_shape)):  # Bounds the float32 maps.
            window = rows.core, columns.core
            semantic[window] = cv2.LUT(outputs.classify_background(window), lookup)
        for instance in instances:
            if instance.detection.score >= SHIP_SCORE_THRESHOLD:
                class_name = self.model_config.types[instance.class_id]
                semantic[instance.window][instance.mask] = class_ids[class_name]
        return semantic
