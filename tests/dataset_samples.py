"""Builders of small images, videos, label files and datasets for the tests."""

import json
from pathlib import Path

import av
import numpy as np
from PIL import ExifTags, Image

from synthgen.dataset.class_ids import get_class_ids
from synthgen.dataset.pictures import encode_image, encode_semantic
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import BACKGROUND_CLASSES, IGNORE_INDEX, Annotation, Frame
from synthgen.dataset.writer import writing
from synthgen.importing import ImportOptions, read_source

WIDTH = 40
HEIGHT = 20
BBOX_XYWH = (4, 2, 10, 6)
BOX_POLYGON = [4, 2, 14, 2, 14, 8, 4, 8]


def create_noise_image(seed=0, width=WIDTH, height=HEIGHT):
    """Return an (H, W, 3) uint8 image of uniform noise."""
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def create_box_mask(bbox_xywh=BBOX_XYWH, width=WIDTH, height=HEIGHT):
    """Return an (H, W) bool mask that is True within `bbox_xywh`."""
    left, top, box_width, box_height = bbox_xywh
    mask = np.zeros((height, width), bool)
    mask[top : top + box_height, left : left + box_width] = True
    return mask


def write_files(root: Path, files):
    """Write `files` under `root`, and return `root`.

    Each value is text, bytes, a JSON document, an image array, a Pillow image, or None for a noise image.
    """
    for index, (name, content) in enumerate(files.items()):
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = create_noise_image(index) if content is None else content
        content = Image.fromarray(content) if isinstance(content, np.ndarray) else content
        content = json.dumps(content) if isinstance(content, dict | list) else content
        if isinstance(content, Image.Image):
            content.save(path, exif=content.getexif())
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def create_oriented_image(pixels, orientation):
    """Return `pixels` as a Pillow image with the EXIF `orientation`."""
    image = Image.fromarray(np.ascontiguousarray(pixels))
    image.getexif()[ExifTags.Base.Orientation] = orientation
    return image


def read_sample_source(root, files, **options):
    """Write `files` under `root`, and read them with the import `options`."""
    return read_source(write_files(root, files), ImportOptions(**options))


def get_boxes_by_stem(dataset):
    """Return the (category, bbox) pairs of annotation frame, by its stem."""
    return {
        frame.stem: [(annotation.category, annotation.bbox) for annotation in frame.annotations]
        for frame in dataset.frames
    }


def create_coco_document(
    *annotations, name="a.jpg", size=(WIDTH, HEIGHT), categories=({"id": 0, "name": "tug"},)
):
    """Return a COCO document with one image. Each of `annotations` overrides a minimal record."""
    return {
        "images": [{"id": 0, "file_name": name, "width": size[0], "height": size[1]}],
        "annotations": [
            {"id": index, "image_id": 0, "category_id": 0, **fields}
            for index, fields in enumerate(annotations)
        ],
        "categories": list(categories),
    }


def write_dataset(output_directory, frames, categories, **info):
    """Write and open a dataset. Each of `frames` is an (annotations, details) pair.

    A frame has a noise image, and a semantic mask if all of its annotations have masks.
    """
    classes = [*BACKGROUND_CLASSES, *categories]
    class_ids = get_class_ids(classes)
    with writing(output_directory, {"semantic_classes": classes, **info}, categories) as writer:
        for frame_id, (annotations, details) in enumerate(frames, 1):
            image_name = f"images/{frame_id:03}.png"
            files = {image_name: encode_image(create_noise_image(frame_id), "png")}
            mask_name = None
            if all(annotation.segmentation for annotation in annotations):
                semantic = np.ones((HEIGHT, WIDTH), np.uint8)
                for annotation in annotations:
                    class_id = IGNORE_INDEX if annotation.iscrowd else class_ids[annotation.category]
                    semantic[annotation.mask()] = class_id
                mask_name = f"masks/{frame_id:03}.png"
                files[mask_name] = encode_semantic(semantic)
            frame = Frame(frame_id, image_name, WIDTH, HEIGHT, mask_name, tuple(annotations), details)
            writer.add([(frame, files)])
    return Dataset.open(output_directory)


def write_rendered_dataset(output_directory, categories=("cargo", "tug"), count=12, seed=0, **info):
    """Write and open a dataset that imitates a render job. Every three frames share an environment.

    The frame at `index` has one ship of category `index % len(categories)`, at 400 * (index + 1) m.
    """
    frames = []
    for index in range(count):
        attributes = {"range_m": 400.0 * (index + 1), "heading_deg": 30.0 * index}
        ship = Annotation.from_mask(
            categories[index % len(categories)], create_box_mask(), attributes=attributes
        )
        environment = {"id": index // 3, "weather": ("clear", "fog")[index // 3 % 2], "wind_m_s": seed}
        frames.append(([ship], {"environment": environment}))
    return write_dataset(output_directory, frames, list(categories), seed=seed, **info)


def write_video(path, frames, rate=10, rotation=0):
    """Encode RGB `frames` as MPEG-4 at `rate` frames per second, with a display `rotation` in degrees."""
    with av.open(str(path), "w") as video:
        height, width = frames[0].shape[:2]
        stream = video.add_stream("mpeg4", rate=rate, width=width, height=height, options={"qmax": "2"})
        if rotation:
            stream.set_display_rotation(rotation)
        for pixels in frames:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        video.mux(stream.encode())
    return path


def read_directory_files(root):
    """Return the content of every file under `root`, by its relative path."""
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}
