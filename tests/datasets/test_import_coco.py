"""Importing COCO files."""

import json
import shutil

import numpy as np
import pytest
from dataset_samples import (
    BBOX_XYWH,
    BOX_POLYGON,
    HEIGHT,
    WIDTH,
    create_box_mask,
    create_coco_document,
    create_noise_image,
    create_oriented_image,
    get_boxes_by_stem,
    read_sample_source,
    write_files,
)
from PIL import ImageOps

from blender_scenes.errors import UserError
from synthgen.dataset.records import Annotation
from synthgen.importing import ImportOptions, read_source

RLE = Annotation.from_mask("", create_box_mask()).segmentation
# Column-major: zeros for 4 columns and 2 rows, then ten runs of 6 ones with 14 zeros between them.
RUN_LENGTHS = [4 * HEIGHT + 2, *[6, 14] * 9, 6, 12 + 26 * HEIGHT]
EXPECTED_BOXES = {"a": [("tug", BBOX_XYWH)]}


@pytest.mark.parametrize(
    "segmentation", [[BOX_POLYGON], BOX_POLYGON, RLE, {"size": [HEIGHT, WIDTH], "counts": RUN_LENGTHS}]
)
def test_coco_reader_decodes_each_segmentation_encoding(tmp_path, segmentation):
    dataset = read_sample_source(
        tmp_path, {"a.jpg": None, "x.json": create_coco_document({"segmentation": segmentation})}
    ).dataset
    (ship,) = dataset.frames[0].annotations
    assert np.array_equal(ship.mask(), create_box_mask())
    assert (ship.category, ship.bbox, ship.area, ship.iscrowd) == ("tug", BBOX_XYWH, 60, False)


@pytest.mark.parametrize("segmentation", [None, [], [[]], {}])
def test_coco_reader_creates_no_mask_for_box_only_annotation(tmp_path, segmentation):
    document = create_coco_document({"bbox": [4.5, 2, 10, 6], "segmentation": segmentation})
    (ship,) = read_sample_source(tmp_path, {"a.jpg": None, "x.json": document}).dataset.frames[0].annotations
    assert (ship.bbox, ship.segmentation) == ((4.5, 2, 10, 6), None)


def test_coco_reader_keeps_mask_of_subpixel_polygon(tmp_path):
    document = create_coco_document({"segmentation": [[4, 2.1, 9.5, 2.1, 9.5, 2.2]]})
    dataset = read_sample_source(tmp_path, {"a.jpg": None, "x.json": document}).dataset
    assert get_boxes_by_stem(dataset) == {"a": [("tug", (4, 2, 6, 1))]}


@pytest.mark.parametrize(
    ("attributes", "crowds", "is_ignored"),
    [
        ({}, None, True),
        ({}, "ship", False),
        ({"occluded": False}, None, False),
        ({"occluded": False}, "ignore", True),
    ],
)
def test_coco_reader_ignores_crowds_except_cvat_masks(tmp_path, attributes, crowds, is_ignored):
    document = create_coco_document({"segmentation": RLE, "iscrowd": 1, "attributes": attributes})
    dataset = read_sample_source(tmp_path, {"a.jpg": None, "x.json": document}, crowds=crowds).dataset
    assert dataset.frames[0].annotations[0].iscrowd is is_ignored


def test_coco_reader_separates_roboflow_subsets_with_same_file_names(tmp_path):
    categories = [
        {"id": 5, "name": "boats", "supercategory": "none"},
        {"id": 0, "name": "tug", "supercategory": "boats"},
    ]
    files = {"train/a.png": create_noise_image(1), "valid/a.png": create_noise_image(2)}
    files["train/_annotations.coco.json"] = create_coco_document(
        {"bbox": BBOX_XYWH}, name="a.png", categories=categories
    )
    files["valid/_annotations.coco.json"] = create_coco_document(name="a.png", categories=categories)
    dataset = read_sample_source(tmp_path / "in", files).dataset
    assert dataset.categories == ["tug"]
    assert get_boxes_by_stem(dataset) == {"train-a": [("tug", BBOX_XYWH)], "valid-a": []}
    assert np.array_equal(dataset.image(dataset.frames[1]), create_noise_image(2))
    archive = shutil.make_archive(tmp_path / "export", "zip", tmp_path / "in")
    assert get_boxes_by_stem(read_source(archive, ImportOptions(subset="valid")).dataset) == {"a": []}


@pytest.mark.parametrize(
    ("label_name", "image_name", "other_image_name"),
    [
        ("annotations/instances_default.json", "images/default/a.png", "images/extra/a.png"),
        ("annotations/instances_Validation.json", "images/Validation/a.png", "images/Train/a.png"),
        ("annotations/instances_val2017.json", "val2017/a.png", "train2017/a.png"),
    ],
)
def test_coco_reader_matches_images_in_subset_of_label_file(
    tmp_path, label_name, image_name, other_image_name
):
    write_files(
        tmp_path,
        {
            label_name: create_coco_document({"bbox": BBOX_XYWH}, name="a.png"),
            image_name: create_noise_image(1),
            other_image_name: create_noise_image(2),
        },
    )
    for source in (tmp_path, tmp_path / label_name):
        dataset = read_source(source).dataset
        assert get_boxes_by_stem(dataset) == EXPECTED_BOXES
        assert np.array_equal(dataset.image(dataset.frames[0]), create_noise_image(1))


def test_coco_reader_accepts_windows_paths_accents_and_bom(tmp_path):
    document = "\ufeff" + json.dumps(
        create_coco_document({"bbox": BBOX_XYWH}, name="C:\\Users\\me\\day 1\\île.jpg"), ensure_ascii=False
    )
    result = read_sample_source(
        tmp_path, {"day 1/i\u0302le.JPG": None, "day 2/île.jpg": None, "x.json": document}
    )
    assert [frame.details["source_file"] for frame in result.dataset.frames] == ["day 1/i\u0302le.JPG"]
    assert "day 2" in result.notes[0]


def test_coco_reader_requires_images_option_for_external_images(tmp_path):
    write_files(
        tmp_path,
        {
            "photos/a.jpg": None,
            "in/x.json": create_coco_document({"bbox": BBOX_XYWH}, name="../photos/a.jpg"),
        },
    )
    with pytest.raises(UserError, match="--images"):
        read_source(tmp_path / "in")
    dataset = read_source(tmp_path / "in", ImportOptions(images=tmp_path / "photos")).dataset
    assert get_boxes_by_stem(dataset) == EXPECTED_BOXES


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("is_labeled_upright", [True, False])
def test_coco_reader_applies_exif_orientation_to_labels(tmp_path, orientation, is_labeled_upright):
    stored_image = create_oriented_image(np.dstack([create_box_mask() * np.uint8(255)] * 3), orientation)
    label_mask = (
        np.asarray(ImageOps.exif_transpose(stored_image) if is_labeled_upright else stored_image)[..., 0] > 0
    )
    annotation = Annotation.from_mask("", label_mask)
    document = create_coco_document(
        {"segmentation": annotation.segmentation},
        {"bbox": annotation.bbox},
        name="a.png",
        size=label_mask.shape[::-1],
    )
    dataset = read_sample_source(tmp_path, {"a.png": stored_image, "x.json": document}).dataset
    (frame,) = dataset.frames
    upright_mask = dataset.image(frame)[..., 0] > 0
    assert upright_mask.shape == (WIDTH, HEIGHT)
    assert np.array_equal(frame.annotations[0].mask(), upright_mask)
    assert (
        frame.annotations[0].bbox == frame.annotations[1].bbox == Annotation.from_mask("", upright_mask).bbox
    )


@pytest.mark.parametrize(
    ("document", "pattern"),
    [
        (create_coco_document(name="b.jpg"), r"image 1 \(id 0\): the image b.jpg is missing"),
        (create_coco_document(size=(HEIGHT, WIDTH)), "of 20x40, but .*a.jpg is 40x20"),
        (
            create_coco_document({"bbox": BBOX_XYWH}, {"bbox": BBOX_XYWH, "category_id": 9}),
            r"annotation 2 \(id 1\): no category has id 9",
        ),
        (create_coco_document({"bbox": BBOX_XYWH, "image_id": 9}), "no image has id 9"),
        (create_coco_document({"bbox": [4, 2, 10]}), "has 3 numbers"),
        (create_coco_document({"bbox": [4, 2, -3, 6]}), "-3 by 6"),
        (create_coco_document({"bbox": [4, 2, float("nan"), 6]}), "not a number"),
        (create_coco_document({"bbox": [50, 2, 3, 6]}), "outside"),
        (create_coco_document({"bbox": [0.1, 0.1, 0.3, 0.3]}), "normalized coordinates"),
        (create_coco_document({"bbox": [4, 2, 14, 8], "area": 60}), "two corners"),
        (create_coco_document({}), "neither a box nor a mask"),
        (create_coco_document({"segmentation": [BOX_POLYGON[:-1]]}), "odd"),
        (create_coco_document({"segmentation": [[0, 0, 1e9, 0, 5, 5]]}), "far outside"),
        (create_coco_document({"segmentation": {**RLE, "size": [WIDTH, HEIGHT]}}), "RLE has size"),
        (
            create_coco_document({"segmentation": {"size": [HEIGHT, WIDTH], "counts": RUN_LENGTHS[:-1]}}),
            "RLE covers",
        ),
        ('{"images": [\n{"id": 1,}]}', "line 2"),
    ],
)
def test_coco_reader_reports_location_and_cause_of_errors(tmp_path, document, pattern):
    with pytest.raises(UserError, match=f"x.json.*{pattern}"):
        read_sample_source(tmp_path, {"a.jpg": None, "x.json": document})


def test_coco_reader_rejects_same_name_in_other_directory(tmp_path):
    with pytest.raises(UserError, match="is missing"):
        read_sample_source(
            tmp_path,
            {"cam1/b.jpg": None, "cam2/a.jpg": None, "x.json": create_coco_document(name="cam1/a.jpg")},
        )


def test_read_source_warns_about_unused_option(tmp_path):
    result = read_sample_source(tmp_path, {"a.jpg": None, "x.json": create_coco_document()}, classes="ferry")
    assert result.notes == ["--classes has no effect on the coco format"]
