"""Importing YOLO, VOC and LabelMe."""

import base64

import numpy as np
import pytest
from dataset_samples import (
    BBOX_XYWH,
    create_box_mask,
    create_coco_document,
    create_noise_image,
    get_boxes_by_stem,
    read_sample_source,
    write_files,
)

from blender_scenes.errors import UserError
from synthgen.dataset.pictures import encode_image
from synthgen.importing import ImportOptions, read_source
from synthgen.importing.source import ImportSource

YOLO_ROW = "1 0.225 0.25 0.25 0.3"  # The center and size of BBOX_XYWH, as fractions of 40x20.
EXPECTED_BOXES = {"a": [("tug", BBOX_XYWH)]}
CVAT_SOURCE_XML = "<source><database>Unknown</database><annotation>Unknown</annotation></source>"
ROBOFLOW_SOURCE_XML = "<source><database>roboflow.ai</database></source>"


def create_voc_xml(corners=(5, 3, 14, 8), extra="", name="a.jpg", header=""):
    box = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>".format(*corners)
    return (
        f"<annotation><filename>{name}</filename>{header}<size><width>40</width><height>20</height></size>"
        f"<object><name>tug</name>{extra}<bndbox>{box}</bndbox></object></annotation>"
    )


def create_labelme_document(*shapes, **fields):
    shapes = [{"label": "tug", **shape} for shape in shapes]
    return {"shapes": shapes, "imagePath": "a.jpg", "imageWidth": 40, "imageHeight": 20, **fields}


def create_rectangle(**fields):
    return {"shape_type": "rectangle", "points": [[14, 8], [4, 2]], **fields}


@pytest.mark.parametrize(
    "files",
    [
        {"images/val/a.jpg": None, "labels/val/a.txt": YOLO_ROW, "data.yaml": "names:\n  0: cargo\n  1: tug"},
        {"valid/images/a.JPG": None, "valid/labels/a.txt": YOLO_ROW, "data.yaml": "nc: 2\nnames: [no, tug]"},
        {
            "obj/a.png": None,
            "obj/a.txt": YOLO_ROW,
            "obj.names": "cargo\ntug\n",
            "train.txt": "data/obj/a.png\n",
        },
        {"a.jpg": None, "a.txt": f"\ufeff{YOLO_ROW} 0.9 \r\n\r\n", "classes.txt": "\ufeffcargo\r\ntug\r\n"},
        {
            "a.jpg": None,
            "a.txt": f"{YOLO_ROW} 0.2 0.2 2",
            "data.yaml": "kpt_shape: [1, 3]\nnames: [cargo, tug]",
        },
        {"images/cam1/a.jpg": None, "labels/a.txt": YOLO_ROW, "classes.txt": "cargo\ntug"},
        {"JPEGImages/a.jpg": None, "Annotations/a.xml": create_voc_xml(name="renamed since.jpg")},
        {"a.jpg": None, "labels.xml": "\ufeff" + create_voc_xml(name="C:\\photos\\a.jpg")},
        {"a.jpg": None, "a.xml": create_voc_xml(extra="<part><bndbox><xmin>9</xmin></bndbox></part>")},
        {"a.jpg": None, "a.xml": create_voc_xml((4, 2, 14, 8), header=CVAT_SOURCE_XML)},
        {"a.jpg": None, "a.xml": create_voc_xml((5, 3, 15, 9), header=ROBOFLOW_SOURCE_XML)},
        {"a.jpg": None, "a.xml": create_voc_xml(), "log.json": "{}\n{}", "totals.json": {"images": 1}},
        {"a.jpg": None, "a.json": create_labelme_document(create_rectangle())},
        {
            "images/a.jpg": None,
            "json/b.json": create_labelme_document(create_rectangle(), imagePath="..\\images\\a.jpg"),
        },
        {
            "a.json": create_labelme_document(
                create_rectangle(), imageData=base64.b64encode(encode_image(create_noise_image())).decode()
            )
        },
    ],
)
def test_read_source_gives_same_box_in_each_format(tmp_path, files):
    dataset = read_sample_source(tmp_path, files).dataset
    assert get_boxes_by_stem(dataset) == EXPECTED_BOXES
    assert dataset.frames[0].annotations[0].segmentation is None
    assert dataset.image(dataset.frames[0]).shape == (20, 40, 3)


def test_yolo_reader_rasterizes_polygons(tmp_path):
    dataset = read_sample_source(
        tmp_path, {"a.jpg": None, "a.txt": "0 .1 .1 .35 .1 .35 .4 .1 .4"}, classes="tug"
    ).dataset
    assert np.array_equal(dataset.frames[0].annotations[0].mask(), create_box_mask())


def test_yolo_reader_finds_class_table_in_parent_of_subset(tmp_path):
    write_files(
        tmp_path, {"val/images/a.jpg": None, "val/labels/a.txt": YOLO_ROW, "data.yaml": "names: [cargo, tug]"}
    )
    assert get_boxes_by_stem(read_source(tmp_path / "val").dataset) == EXPECTED_BOXES


def test_yolo_reader_distinguishes_backgrounds_from_unlabeled_directory(tmp_path):
    files = dict.fromkeys(
        ["train/images/a.jpg", "train/images/b.jpg", "train/images/c.jpg", "test/images/d.jpg"]
    )
    dataset = read_sample_source(
        tmp_path, {**files, "train/labels/a.txt": YOLO_ROW, "train/labels/b.txt": ""}
    ).dataset
    actual = {frame.stem: (len(frame.ships), frame.has_ship_labels) for frame in dataset.frames}
    assert actual == {"a": (1, True), "b": (0, True), "c": (0, True), "d": (0, False)}


@pytest.mark.parametrize("assume_empty", [False, True])
def test_voc_reader_marks_image_without_xml_as_unlabeled(tmp_path, assume_empty):
    dataset = read_sample_source(
        tmp_path, {"a.jpg": None, "b.jpg": None, "a.xml": create_voc_xml()}, assume_empty=assume_empty
    ).dataset
    assert [frame.has_ship_labels for frame in dataset.frames] == [True, assume_empty]


def test_voc_reader_detects_zero_based_boxes_and_ignores_difficult(tmp_path):
    files = {"a.jpg": None, "a.xml": create_voc_xml((0, 2, 14, 8), "<difficult>1</difficult>")}
    (region,) = read_sample_source(tmp_path, files).dataset.frames[0].annotations
    assert (region.bbox, region.iscrowd) == ((0, 2, 14, 6), True)


def test_labelme_reader_converts_each_shape_type(tmp_path):
    def create_grouped_polygon(left, right):
        return {"points": [[left, 2], [right, 2], [right, 8], [left, 8]], "group_id": 0}

    mask_png = base64.b64encode(encode_image(np.full((6, 10), 255, np.uint8), "png")).decode()
    shapes = [
        create_grouped_polygon(4, 6),
        create_grouped_polygon(9, 14),
        {"shape_type": "mask", "points": [[4, 2], [13, 7]], "mask": mask_png},
        {"shape_type": "circle", "points": [[30, 10], [30, 18]], "label": "__ignore__"},
        {"shape_type": "line", "points": [[0, 5], [40, 5]], "label": "horizon"},
    ]
    result = read_sample_source(tmp_path, {"a.jpg": None, "a.json": create_labelme_document(*shapes)})
    grouped_ship, mask_ship, circle = result.dataset.frames[0].annotations
    assert np.array_equal(grouped_ship.mask(), create_box_mask((4, 2, 2, 6)) | create_box_mask((9, 2, 5, 6)))
    assert np.array_equal(mask_ship.mask(), create_box_mask())
    assert circle.iscrowd and circle.area == pytest.approx(np.pi * 64, rel=0.05)
    assert result.dataset.categories == ["tug"]
    assert "shape 5" in result.notes[0]


@pytest.mark.parametrize(
    ("files", "pattern"),
    [
        ({"a.txt": f"{YOLO_ROW}\n1 0.2 0.2 0.1"}, "a.txt, line 2: the row has 4 numbers"),
        ({"a.txt": "1 0,2 0,2 0,1 0,1"}, "a.txt, line 1: .*decimal point"),
        ({"a.txt": "1 9 5 10 6"}, "a.txt, line 1: .*divide pixels"),
        ({"a.txt": "0.2 0.2 0.1 0.1 1"}, "a.txt, line 1: .*not a class id"),
        ({"a.txt": YOLO_ROW, "classes.txt": "tug"}, "a.txt, line 1: class 1 is not in .*classes.txt"),
        ({"a.txt": YOLO_ROW.encode("utf-16")}, "a.txt: the file is not UTF-8"),
        ({"a.txt": YOLO_ROW, "b.txt": YOLO_ROW}, "b.txt: no image is named b"),
        ({"a.txt": YOLO_ROW, "a.png": None}, "a.txt: the label matches both"),
        ({"train/labels/b.txt": YOLO_ROW, "val/images/b.jpg": None}, "b.txt: no image"),
        ({"labels/c2/b.txt": YOLO_ROW, "images/c1/b.jpg": None}, "b.txt: no image is named b in a directory"),
        (
            {"labels/b.txt": YOLO_ROW, "images/c1/b.jpg": None, "images/c2/b.jpg": None},
            "b.txt: the label matches both",
        ),
        ({"a.txt": "1e9 0.5 0.5 0.1 0.1"}, "a.txt, line 1: .*not a class id"),
        ({"a.txt": YOLO_ROW, "data.yaml": "nc: 3\nnames: [a, b]"}, "nc is 3"),
        ({"a.txt": YOLO_ROW, "data.yaml": "names: [a, b]", "classes.txt": "b\na"}, "class tables .* differ"),
        ({"a.txt": YOLO_ROW, "data.yaml": "names: !!python/object/apply:os.getcwd []"}, "has no classes"),
        ({"a.xml": create_voc_xml().replace("<ymax>8</ymax>", "")}, "a.xml, object 1: .*ymax"),
        (
            {"a.xml": create_voc_xml(header=CVAT_SOURCE_XML + "<segmented>1</segmented>")},
            "a.xml: CVAT omitted the polygons",
        ),
        ({"a.xml": create_voc_xml(header="<imagesize/>")}, "a.xml: the file is LabelMe XML"),
        ({"a.xml": create_voc_xml()[:-5]}, "a.xml: .*line 1"),
        (
            {"a.xml": '<!DOCTYPE a [<!ENTITY x "tug">]>' + create_voc_xml().replace("tug", "&x;")},
            "never expanded",
        ),
        (
            {
                "a.json": create_labelme_document(
                    create_rectangle(), {"shape_type": "point", "points": [[1, 1]]}
                )
            },
            "shape 2: .*no area",
        ),
        ({"a.json": create_labelme_document(create_rectangle()), "b.json": "{"}, "b.json: line 1"),
        (
            {"a.json": create_labelme_document(create_rectangle(), imageWidth=80)},
            "a.json: the labels are for an image of 80x20",
        ),
        (
            {"a.json": create_labelme_document({"points": [[1, 1], [5, 5]]})},
            "a.json, shape 1: .*three points",
        ),
    ],
)
def test_read_source_reports_location_and_cause_of_errors(tmp_path, files, pattern):
    with pytest.raises(UserError, match=pattern):
        read_sample_source(tmp_path, {"a.jpg": None, **files})


def test_import_skip_broken_omits_and_reports_invalid_frames(tmp_path):
    files = {
        "a.jpg": None,
        "a.txt": YOLO_ROW,
        "b.jpg": None,
        "b.txt": f"{YOLO_ROW}\n1 x",
        "c.jpg": "junk",
        "c.txt": YOLO_ROW,
    }
    result = read_sample_source(tmp_path, files, classes="cargo,tug", skip_broken=True)
    assert get_boxes_by_stem(result.dataset) == EXPECTED_BOXES
    assert "b.txt, line 2" in result.skipped[0]
    assert "c.jpg" in result.skipped[1]


def test_import_skip_broken_omits_images_of_ambiguous_label(tmp_path):
    files = {"a.jpg": None, "a.txt": YOLO_ROW, "b.jpg": None, "b.png": None, "b.txt": YOLO_ROW}
    dataset = read_sample_source(tmp_path, files, classes="cargo,tug", skip_broken=True).dataset
    assert get_boxes_by_stem(dataset) == EXPECTED_BOXES


def test_voc_reader_applies_pixel_convention_of_each_tool(tmp_path):
    files = {
        "a.xml": create_voc_xml(),
        "b.xml": create_voc_xml((0, 0, 9, 9), header=CVAT_SOURCE_XML),
        "c.xml": create_voc_xml((1, 1, 41, 21), header=ROBOFLOW_SOURCE_XML),
    }
    dataset = read_sample_source(tmp_path, files | dict.fromkeys(["a.jpg", "b.jpg", "c.jpg"])).dataset
    assert [frame.ships[0].bbox for frame in dataset.frames] == [BBOX_XYWH, (0, 0, 9, 9), (0, 0, 40, 20)]


@pytest.mark.parametrize("offset", [0, 1])
def test_voc_reader_accepts_roboflow_polygons_with_either_offset(tmp_path, offset):
    corners = enumerate([(4, 2), (14, 2), (14, 8), (4, 8)], 1)
    points = "".join(
        f"<x{index}>{x + offset}</x{index}><y{index}>{y + offset}</y{index}>" for index, (x, y) in corners
    )
    files = {
        "a.jpg": None,
        "a.xml": create_voc_xml((5, 3, 15, 9), f"<polygon>{points}</polygon>", header=ROBOFLOW_SOURCE_XML),
    }
    (ship,) = read_sample_source(tmp_path, files).dataset.frames[0].ships
    assert np.array_equal(ship.mask(), create_box_mask())


def test_voc_reader_keeps_cvat_attributes_and_rotates_boxes(tmp_path):
    pairs = {"rotation": "90.0", "flag": "Malta", "range_m": "800"}.items()
    tags = "".join(f"<attribute><name>{name}</name><value>{text}</value></attribute>" for name, text in pairs)
    files = {
        "a.jpg": None,
        "a.xml": create_voc_xml((4, 7, 14, 13), f"<attributes>{tags}</attributes>", header=CVAT_SOURCE_XML),
    }
    (ship,) = read_sample_source(tmp_path, files).dataset.frames[0].ships
    assert (ship.bbox, ship.attributes["flag"], ship.measure("range_m")) == ((6, 5, 6, 10), "Malta", 800)


def test_read_source_uses_masks_of_cvat_voc_polygon_export(tmp_path):
    files = {
        "JPEGImages/a.jpg": None,
        "Annotations/a.xml": f"<annotation>{CVAT_SOURCE_XML}<segmented>1</segmented></annotation>",
        "SegmentationClass/a.png": create_box_mask()[..., None] * np.uint8([250, 50, 83]),
        "SegmentationObject/a.png": create_box_mask()[..., None] * np.uint8([128, 0, 0]),
        "labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\ntug:250,50,83::\n",
    }
    assert get_boxes_by_stem(read_sample_source(tmp_path, files).dataset) == EXPECTED_BOXES


def test_yolo_reader_distinguishes_track_id_from_confidence(tmp_path):
    files = {"a.jpg": None, "a.txt": f"{YOLO_ROW} 0\n{YOLO_ROW} 7\n{YOLO_ROW} 0.75"}
    annotations = read_sample_source(tmp_path, files).dataset.frames[0].annotations
    actual = [(annotation.score, annotation.attributes) for annotation in annotations]
    assert actual == [(None, {"track_id": 0}), (None, {"track_id": 7}), (0.75, {})]


def test_yolo_reader_adds_no_backgrounds_for_single_label_file(tmp_path):
    write_files(
        tmp_path,
        {"a.jpg": None, "a.txt": YOLO_ROW, "b.jpg": None, "b.txt": YOLO_ROW, "classes.txt": "cargo\ntug"},
    )
    assert get_boxes_by_stem(read_source(tmp_path / "a.txt").dataset) == EXPECTED_BOXES


@pytest.mark.parametrize(
    "list_files",
    [
        {"train.txt": "data/cam1/a.jpg", "valid.txt": "C:\\data\\cam2\\a.jpg"},
        {"ImageSets/Main/Train.txt": "cam1/a", "ImageSets/Main/Validation.txt": "cam2/a"},
    ],
)
def test_select_subset_resolves_same_stem_by_listed_directory(tmp_path, list_files):
    files = {
        "cam1/a.jpg": None,
        "cam1/a.txt": YOLO_ROW,
        "cam2/a.jpg": None,
        "cam2/a.txt": YOLO_ROW,
        **list_files,
    }
    dataset = read_sample_source(tmp_path, files).dataset
    assert [frame.details["subset"] for frame in dataset.frames] == ["train", "val"]


def test_labelme_reader_assigns_embedded_image_to_subset_of_label(tmp_path):
    document = create_labelme_document(
        create_rectangle(), imageData=base64.b64encode(encode_image(create_noise_image())).decode()
    )
    write_files(tmp_path, {"val/a.json": document, "train/b.json": document})
    assert get_boxes_by_stem(read_source(tmp_path, ImportOptions(subset="val")).dataset) == EXPECTED_BOXES


@pytest.mark.parametrize(
    "files",
    [
        {"ship-seg/images/a.png": None, "ship-seg/labels/a.txt": YOLO_ROW, "classes.txt": "cargo\ntug"},
        {"train_labels/a.png": None, "train_labels/a.txt": YOLO_ROW, "classes.txt": "cargo\ntug"},
        {
            "annotation batch/a.png": None,
            "annotation batch/a.json": create_labelme_document(create_rectangle()),
        },
        {
            "annotation batch/a.jpg": None,
            "annotation batch/a.json": create_labelme_document(create_rectangle()),
        },
    ],
)
def test_import_source_keeps_labeled_images_in_mask_named_directory(tmp_path, files):
    dataset = read_sample_source(tmp_path, {**files, "extra/b.jpg": None}).dataset
    assert get_boxes_by_stem(dataset) == {**EXPECTED_BOXES, "b": []}


@pytest.mark.parametrize("stem", ["label", "readme 1"])
def test_yolo_reader_accepts_label_named_like_table_or_readme(tmp_path, stem):
    files = {
        "a.jpg": None,
        "a.txt": YOLO_ROW,
        f"{stem}.jpg": None,
        f"{stem}.txt": YOLO_ROW,
        "obj.names": "cargo\ntug",
    }
    dataset = read_sample_source(tmp_path, files).dataset
    assert get_boxes_by_stem(dataset) == {**EXPECTED_BOXES, stem: [("tug", BBOX_XYWH)]}


def test_import_source_excludes_mask_beside_yolo_label(tmp_path):
    files = {"images/a.jpg": None, "labels/a.png": create_box_mask(), "labels/a.txt": YOLO_ROW}
    dataset = read_sample_source(tmp_path, files).dataset
    assert [frame.file_name for frame in dataset.frames] == ["images/a.jpg"]


@pytest.mark.parametrize(
    "files",
    [
        {"test/a.txt": YOLO_ROW, "train/b.txt": "1 x"},
        {"test/a.txt": YOLO_ROW, "train/lost, or not.txt": YOLO_ROW},
        {"instances_test.json": create_coco_document({"bbox": BBOX_XYWH}), "instances_train.json": "{"},
        {
            "instances_test.json": create_coco_document({"bbox": BBOX_XYWH}),
            "instances_train.json": create_coco_document(name="lost.jpg"),
        },
    ],
)
def test_select_subset_discards_errors_of_other_subsets(tmp_path, files):
    base_files = {"test/a.jpg": None, "train/b.jpg": None, "train/c.jpg": None, "classes.txt": "cargo\ntug"}
    result = read_sample_source(tmp_path, {**base_files, "train/c.txt": YOLO_ROW, **files}, subset="test")
    assert (get_boxes_by_stem(result.dataset), result.skipped) == (EXPECTED_BOXES, [])
    with pytest.raises(UserError):
        read_source(tmp_path, ImportOptions(subset="train"))


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("labels/seq{}/a.txt", YOLO_ROW),
        ("annotations/seq{}/all.json", create_coco_document({"bbox": BBOX_XYWH})),
        ("annotations/seq{}.json", create_coco_document({"bbox": BBOX_XYWH})),
    ],
)
def test_image_matcher_is_linear_for_sequences_with_same_names(tmp_path, monkeypatch, name, label):
    sequence_count = 60
    lookups = []
    get_relative_path = ImportSource.get_relative_path

    def record_lookup(source, path):
        lookups.append(path)
        return get_relative_path(source, path)

    monkeypatch.setattr(ImportSource, "get_relative_path", record_lookup)
    files = {f"images/seq{index}/a.jpg": None for index in range(sequence_count)}
    files |= {name.format(index): label for index in range(sequence_count)}
    assert len(read_sample_source(tmp_path, files).dataset.frames) == sequence_count
    assert len(lookups) < sequence_count * sequence_count / 2
