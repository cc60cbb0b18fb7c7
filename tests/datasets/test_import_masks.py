"""Importing semantic masks, and parsing class tables."""

import numpy as np
import pytest
from dataset_samples import BBOX_XYWH, create_box_mask, get_boxes_by_stem, read_sample_source, write_files
from PIL import Image

from blender_scenes.errors import UserError
from synthgen.dataset.records import IGNORE_INDEX
from synthgen.importing.class_tables import parse_key, read_class_table

INDEX_MASK = create_box_mask().astype(np.uint8)
PALETTE = np.array([(0, 0, 200), (255, 128, 0)], np.uint8)


def create_palette_image():
    image = Image.fromarray(INDEX_MASK)
    image.putpalette(PALETTE.tobytes())
    return image


def get_pixel_class_names(dataset):
    names = dict(enumerate(dataset.semantic_classes)) | {IGNORE_INDEX: "ignored"}
    return np.vectorize(names.get)(dataset.semantic(dataset.frames[0]))


@pytest.mark.parametrize(
    ("mask", "classes"),
    [
        (INDEX_MASK, "0=water,1=tug"),
        (INDEX_MASK.astype(np.uint16) * 300, "0=water,300=tug"),
        (np.dstack([INDEX_MASK] * 3), "Water,tug"),
        (create_palette_image(), "0=water,1=tug"),
        (create_palette_image(), "#0000c8=water,#FF8000=tug"),
        (PALETTE[INDEX_MASK], "#0000c8=water,#ff8000=tug"),
    ],
    ids=["index", "16-bit", "gray as RGB", "palette by index", "palette by color", "color"],
)
def test_mask_reader_decodes_each_mask_encoding(tmp_path, mask, classes):
    dataset = read_sample_source(
        tmp_path, {"images/a.jpg": None, "masks/a.png": mask}, classes=classes
    ).dataset
    assert get_boxes_by_stem(dataset) == {"a": [("tug", BBOX_XYWH)]}
    assert np.array_equal(get_pixel_class_names(dataset), np.where(create_box_mask(), "tug", "sea"))


@pytest.mark.parametrize(
    "mask", [create_box_mask(), INDEX_MASK, INDEX_MASK * 255, PALETTE[INDEX_MASK] * INDEX_MASK[..., None]]
)
@pytest.mark.parametrize("name", ["a_mask.png", "masks/am.PNG"])
def test_mask_reader_infers_table_of_binary_masks(tmp_path, mask, name):
    dataset = read_sample_source(tmp_path, {"a.jpg": None, name: mask}).dataset
    assert get_boxes_by_stem(dataset) == {"a": [("ship", BBOX_XYWH)]}
    assert np.array_equal(get_pixel_class_names(dataset), np.where(create_box_mask(), "ship", "not ship"))


def test_mask_reader_splits_components_and_applies_ignore_value(tmp_path):
    mask = INDEX_MASK + create_box_mask((20, 2, 3, 3)) + 9 * create_box_mask((0, 15, 40, 1)).astype(np.uint8)
    dataset = read_sample_source(tmp_path, {"images/a.jpg": None, "gt/a.png": mask}, ignore_value=9).dataset
    assert get_boxes_by_stem(dataset) == {"a": [("ship", BBOX_XYWH), ("ship", (20, 2, 3, 3))]}
    assert np.array_equal(get_pixel_class_names(dataset) == "ignored", mask == 9)


def test_mask_reader_marks_obstacle_masks_as_lacking_ship_labels(tmp_path):
    rows = np.array([2] * 8 + [4] + [0] * 3 + [1] * 8, np.uint8)
    dataset = read_sample_source(
        tmp_path, {"images/a.jpg": None, "masks/a.png": rows[:, None].repeat(40, 1)}
    ).dataset
    assert (
        list(get_pixel_class_names(dataset)[:, 0])
        == ["sky"] * 8 + ["ignored"] + ["obstacle"] * 3 + ["sea"] * 8
    )
    assert (dataset.frames[0].annotations, dataset.frames[0].has_ship_labels) == ((), False)


def test_mask_reader_renames_class_to_background(tmp_path):
    files = {"images/a.jpg": None, "masks/a.png": INDEX_MASK}
    dataset = read_sample_source(tmp_path, files, classes="water,pier", rename={"pier": "land"}).dataset
    assert np.array_equal(get_pixel_class_names(dataset), np.where(create_box_mask(), "land", "sea"))


@pytest.mark.parametrize(
    ("files", "classes", "pattern"),
    [
        (
            {"masks/a.png": INDEX_MASK + create_box_mask((0, 0, 6, 6))},
            None,
            "--classes '0=NAME,1=NAME,2=NAME'",
        ),
        ({"masks/a.png": 1 - INDEX_MASK}, None, "no class table"),  # The foreground is probably water.
        ({"masks/a.png": create_box_mask((0, 0, 40, 8))}, None, "no class table"),  # It is probably sky.
        ({"masks/a.png": INDEX_MASK * 7}, "0=sea,1=tug", "a.png: the mask value 7"),
        ({"masks/a.png": INDEX_MASK[:, :30]}, None, "30x20, but .* is 40x20"),
        ({"masks/a.jpg": INDEX_MASK, "masks/classes.txt": "sea\ntug"}, None, "JPEG"),
    ],
)
def test_mask_reader_rejects_ambiguous_masks(tmp_path, files, classes, pattern):
    with pytest.raises(UserError, match=pattern):
        read_sample_source(tmp_path, {"images/a.jpg": None, **files}, classes=classes)


NAMES_BY_ID = {"0": "sea", "1": "Type 45"}
NAMES_BY_COLOR = {"#0000c8": "sea", "#ff8000": "Type 45"}


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("classes.txt", "sea\nType 45\n\n", NAMES_BY_ID),
        ("classes.txt", "# classes\n1 Type 45\n0 sea", NAMES_BY_ID),
        ("classes.txt", "0: sea\n1: Type\u00a045", NAMES_BY_ID),
        ("_classes.csv", "Pixel Value, Class\n0, sea\n1, Type 45", NAMES_BY_ID),
        ("classes.csv", 'name;id;note\n"sea";0;wet\nType 45;1;grey', NAMES_BY_ID),
        ("classes.json", '{"sea": 0, "Type 45": 1}', NAMES_BY_ID),
        ("class_names.txt", "__ignore__\nsea\nType 45", {"255": "__ignore__", **NAMES_BY_ID}),
        (
            "labelmap.txt",
            "# label:color_rgb:parts:actions\nsea:0,0,200::\nType 45:255,128,0::",
            NAMES_BY_COLOR,
        ),
        ("class_dict.csv", "name,b,g,r\nsea,200,0,0\nType 45,0,128,255", NAMES_BY_COLOR),
        ("label_colors.txt", "0 0 200 sea\n255 128 0 Type 45", NAMES_BY_COLOR),
        ("classes.csv", "id,name,r,g,b\n0,sea,0,0,200\n1,Type 45,255,128,0", NAMES_BY_ID | NAMES_BY_COLOR),
    ],
)
def test_read_class_table_parses_each_format(tmp_path, name, text, expected):
    table = read_class_table(write_files(tmp_path, {name: text}) / name)
    assert table.names_by_key == {parse_key(key): class_name for key, class_name in expected.items()}


@pytest.mark.parametrize(
    "text",
    ["sea\n\ntug", "0,sea\n0,tug", "0,sea\ntug", "0,sea\n1,2,tug", "id,name\nn/a,sea\n1,tug", "#\nname\ntug"],
)
def test_read_class_table_reports_line_of_error(tmp_path, text):
    with pytest.raises(UserError, match=r"classes\.txt: line 2"):
        read_class_table(write_files(tmp_path, {"classes.txt": text}) / "classes.txt")
