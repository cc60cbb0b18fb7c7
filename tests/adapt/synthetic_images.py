"""Synthetic samples and footage whose ground truth is known by construction."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from adapt.sample import Instance, Sample
from synthgen.dataset.class_ids import get_class_ids
from synthgen.dataset.pictures import encode_image, encode_semantic
from synthgen.dataset.records import Frame
from synthgen.dataset.writer import writing

CATEGORIES = ["red", "green"]
CLASSES = ["sky", "sea", "land", *CATEGORIES]
CLASS_IDS = get_class_ids(CLASSES)
HULL_COLORS = {"red": (220, 20, 20), "green": (20, 220, 20)}


def create_seascape(
    width=256, height=192, horizon_fraction=0.45, slope=0.0, seed=0, sky=(150, 185, 225), sea=(40, 75, 115)
):
    """Return an image of sky and of waves in perspective, and its sea mask."""
    rng = np.random.default_rng(seed)
    y, x = np.indices((height, width), np.float32) + 0.5
    horizon_offset = y - horizon_fraction * height - slope * (x - width / 2)
    distance = 1 / (np.abs(horizon_offset) / height + 0.12)
    texture = cv2.GaussianBlur(rng.standard_normal((256, 256), np.float32), (0, 0), 1.5)
    map_x = (distance * (x - width / 2) / 5 % 255).astype(np.float32)
    map_y = (distance * 90 % 255).astype(np.float32)
    waves = 70 * cv2.remap(texture, map_x, map_y, cv2.INTER_LINEAR)
    is_sea = horizon_offset > 0
    image = np.where(
        is_sea[..., None], waves[..., None] + sea, (40 * horizon_offset / height)[..., None] + sky
    )
    return image.clip(0, 255).astype(np.uint8), is_sea


def create_sample(ships=(("red", 30, 44, 40, 14), ("green", 110, 36, 22, 18)), width=160, height=96, seed=0):
    """Return a seascape from a level camera, with `ships` given as (category, left, top, width, height).

    Each ship is its box with the top left corner removed, which makes it asymmetric.
    """
    image, is_sea = create_seascape(width, height, 0.5, seed=seed)
    semantic = is_sea.astype(np.uint8)
    instances = []
    for category, left, top, ship_width, ship_height in ships:
        mask = np.zeros((height, width), bool)
        mask[top : top + ship_height, left : left + ship_width] = True
        mask[top : top + ship_height // 2, left : left + ship_width // 3] = False
        image[mask] = HULL_COLORS[category]
        semantic[mask] = CLASS_IDS[category]
        instances.append(Instance(category, mask, attributes={"heading_deg": 60.0, "range_m": 500.0}))
    return Sample(image, semantic, tuple(instances), {"camera": {"fov_deg": 40, "height_m": 5}})


def segment_hull(image, category):
    """Return where the category's color channel dominates. It never does in sky, sea or padding."""
    values = image.astype(int)
    channel = CATEGORIES.index(category)
    return values[..., channel] - np.delete(values, channel, axis=2).max(axis=2) > 60


def compute_mask_iou(first, second):
    """Return the intersection over union of two bool masks."""
    return (first & second).sum() / (first | second).sum()


def write_dataset(directory, samples):
    """Write `samples` as a dataset of PNG files, and return `directory`."""
    with writing(Path(directory), {"semantic_classes": CLASSES}, CATEGORIES) as writer:
        for frame_id, sample in enumerate(samples, 1):
            image_name = f"images/frame {frame_id}.png"
            contents = {image_name: encode_image(sample.image, "png")}
            mask_name = None
            if sample.semantic is not None:
                mask_name = f"masks/frame {frame_id}.png"
                contents[mask_name] = encode_semantic(sample.semantic)
            annotations = tuple(instance.to_annotation() for instance in sample.instances)
            height, width = sample.image.shape[:2]
            frame = Frame(frame_id, image_name, width, height, mask_name, annotations, sample.details)
            writer.add([(frame, contents)])
    return directory


def write_images(directory, images):
    """Write `images` as 00.png, 01.png and so on, and return `directory`."""
    directory.mkdir(parents=True, exist_ok=True)
    for index, image in enumerate(images):
        Image.fromarray(image).save(directory / f"{index:02}.png")
    return directory


def read_directory(directory):
    """Return the content of every file under `directory`, by relative path."""
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}
