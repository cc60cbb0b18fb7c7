"""Small synthetic samples, a recipe for a tiny network, and an inference backend with known outputs."""

import cv2
import numpy as np
from dataset_samples import create_box_mask

from adapt.sample import Instance, Sample
from synthgen.dataset.pictures import encode_image, encode_semantic
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import BACKGROUND_CLASSES, Frame
from synthgen.dataset.writer import writing
from train import boxes
from train.model_config import ModelConfig
from train.recipe import load_recipe

WIDTH = 96
HEIGHT = 64
CLASS_NAMES = ["red", "green"]
SEMANTIC_CLASSES = [*BACKGROUND_CLASSES, *CLASS_NAMES]
COLORS = np.array([(170, 200, 240), (20, 60, 110), (90, 90, 90), (230, 30, 30), (30, 220, 30)], np.uint8)


def build_tiny_recipe(network=None, data=None, **fit):
    """Build a recipe for a tiny random network with no augmentation. The arguments override its tables."""
    no_augmentation = {
        "view_share": 1,
        "augment": "",
        "close_up_share": 0,
        "most_stretch": 1,
        "far_boat_share": 0,
    }
    return load_recipe(
        teacher={"views": 16, "steps": 150},
        network={"backbone": "test_efficientnet", "pretrained": False, **(network or {})},
        data={"width": WIDTH, "height": HEIGHT, **no_augmentation, **(data or {})},
        fit={"batch_size": 2, "precision": "32-true", "checks": 1, "learning_rate": 0.01, **fit},
    )


def build_tiny_model_config(**network):
    """Build the config of the tiny network, with overrides for the recipe's [network] table."""
    return ModelConfig.from_recipe(build_tiny_recipe(network), CLASS_NAMES)


class ColorThresholdBackend:
    """An inference backend that detects exactly the red or green regions that are 6 to 600 px wide.

    With `detect_parts`, it also detects the left third of each region, with a lower score.
    """

    model_config = ModelConfig.from_recipe(load_recipe(), CLASS_NAMES)

    def __init__(self, detect_parts=False):
        self.detect_parts = detect_parts

    def __call__(self, image):
        masks = [(image[..., channel] > 125) & (image[..., 2] < 80) for channel in (0, 1)]
        coverage = cv2.resize(np.float32(masks[0] | masks[1]), None, None, 0.25, 0.25, cv2.INTER_AREA)
        zeros = np.zeros_like(coverage)
        return {
            "surfaces": np.stack([zeros - 9, zeros, zeros - 9, 12 * (coverage - 0.5)]),
            "pixel_types": np.zeros((2, *coverage[::4, ::4].shape)),
            **self._encode_detections(masks),
        }

    def _encode_detections(self, masks):
        anchors = boxes.anchors(*masks[0].shape)
        ship_logits = np.full(len(anchors), -9, np.float32)
        offsets = np.zeros((len(anchors), 4), np.float32)
        class_logits = np.zeros((len(anchors) // boxes.ANCHORS_PER_CELL, 2), np.float32)
        for class_id, mask in enumerate(masks):
            _, _, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
            for left, top, width, height, _ in statistics[1:]:
                if not 6 <= width <= 600:
                    continue
                for box_width in (width, width / 3) if self.detect_parts else (width,):
                    box_xyxy = boxes.convert_xywh_to_xyxy((left, top, box_width, height))
                    column, row = (boxes.compute_centers(box_xyxy)[0] // 8).astype(int)
                    cell_index = row * (mask.shape[1] // 8) + column  # At stride 8.
                    anchor_index = cell_index * boxes.ANCHORS_PER_CELL + 7
                    ship_logits[anchor_index] = 4 * box_width / width
                    offsets[anchor_index] = boxes.encode_offsets(box_xyxy, anchors[[anchor_index]])[0]
                    class_logits[cell_index, class_id] = 5
        return {"anchor_ships": ship_logits, "anchor_offsets": offsets, "cell_types": class_logits}


def create_seascape(ships, width=WIDTH, height=HEIGHT, seed=0):
    """Create a sample of sky, sea and rectangular ships. `ships` holds (class_name, bbox_xywh) pairs."""
    semantic = np.ones((height, width), np.uint8)
    semantic[: height // 4] = 0
    instances = tuple(Instance(name, create_box_mask(bbox_xywh, width, height)) for name, bbox_xywh in ships)
    for instance in instances:
        semantic[instance.mask] = SEMANTIC_CLASSES.index(instance.category)
    noise = np.random.default_rng(seed).integers(0, 12, (height, width, 3), np.uint8)
    return Sample(COLORS[semantic] + noise, semantic, instances)


def create_sample_pair(seed=0):
    """Create one sample with a red ship and one with a green ship. `seed` changes only the pixel noise."""
    return [
        create_seascape([("red", (8, 24, 40, 16))], seed=2 * seed),
        create_seascape([("green", (52, 36, 32, 20))], seed=2 * seed + 1),
    ]


def write_samples(directory, samples, prefix="frame", classes=SEMANTIC_CLASSES, categories=CLASS_NAMES):
    """Write `samples` as a dataset with the semantic `classes`, and open it."""
    with writing(directory, {"semantic_classes": classes}, categories) as writer:
        for frame_id, sample in enumerate(samples, 1):
            image_name = f"images/{prefix}{frame_id}.png"
            files = {image_name: encode_image(sample.image, "png")}
            mask_name = None
            if sample.semantic is not None:
                mask_name = f"masks/{prefix}{frame_id}.png"
                files[mask_name] = encode_semantic(sample.semantic)
            annotations = tuple(instance.to_annotation() for instance in sample.instances)
            height, width = sample.image.shape[:2]
            frame = Frame(frame_id, image_name, width, height, mask_name, annotations, sample.details)
            writer.add([(frame, files)])
    return Dataset.open(directory)
