"""Importing end to end: class options, footage, the output directory and real datasets."""

import numpy as np
import pytest
from dataset_samples import (
    BBOX_XYWH,
    create_box_mask,
    create_coco_document,
    create_noise_image,
    get_boxes_by_stem,
    read_directory_files,
    read_sample_source,
    write_files,
    write_rendered_dataset,
    write_video,
)
from PIL import Image

from blender_scenes.errors import UserError
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import IGNORE_INDEX
from synthgen.dataset.statistics import DatasetStatistics
from synthgen.importing import ImportOptions, import_dataset, open_any, open_labelled
from synthgen.media.image_metadata import strip_metadata
from synthgen.preview import preview
from synthgen.sharing import check

FOUR_CLASS_FILES = {
    "a.jpg": None,
    "a.txt": "".join(f"{class_id} 0.225 0.25 0.25 0.3\n" for class_id in range(4)),
}


def test_import_options_merge_ignore_and_drop_classes(tmp_path):
    options = {"rename": {"*": "ship"}, "ignore": ["Kayak"], "drop": ["buoy"]}
    dataset = read_sample_source(
        tmp_path, FOUR_CLASS_FILES, classes="buoy,cargo,kayak,tug", **options
    ).dataset
    assert dataset.categories == ["ship"]
    assert [annotation.iscrowd for annotation in dataset.frames[0].annotations] == [False, True, False]


def test_import_options_reject_unknown_class(tmp_path):
    with pytest.raises(UserError, match="did you mean 'cargo'"):
        read_sample_source(tmp_path, FOUR_CLASS_FILES, classes="buoy,cargo,kayak,tug", drop=["crago"])


def test_open_any_applies_class_options_to_semantic_masks(tmp_path):
    write_rendered_dataset(tmp_path, ("cargo", "ferry", "tug"), count=3)
    dataset = open_any(tmp_path, ImportOptions(drop=["cargo"], ignore=["ferry"], rename={"tug": "boat"}))
    classes = dataset.semantic_classes
    values = [set(dataset.semantic(frame)[create_box_mask()]) for frame in dataset.frames]
    assert values == [{classes.index("not ship")}, {IGNORE_INDEX}, {classes.index("boat")}]


def test_import_rename_to_background_class_removes_annotations(tmp_path):
    write_rendered_dataset(tmp_path, ("barge", "tug"), count=2)
    dataset = open_any(tmp_path, ImportOptions(rename={"barge": "land"}))
    assert get_boxes_by_stem(dataset) == {"001": [], "002": [("tug", BBOX_XYWH)]}
    assert dataset.semantic_classes == ["sky", "sea", "land", "tug"]
    assert set(dataset.semantic(dataset.frames[0])[create_box_mask()]) == {2}


def test_import_rename_wildcard_skips_classes_that_are_not_ships(tmp_path):
    result = read_sample_source(
        tmp_path, FOUR_CLASS_FILES, classes="water,sky,buoy,tug", rename={"*": "ship"}, drop=["buoy"]
    )
    assert get_boxes_by_stem(result.dataset) == {"a": [("ship", BBOX_XYWH)]}
    (note,) = result.notes
    assert "dropped: 'water', 'sky'." in note


def test_read_source_warns_about_unread_files(tmp_path):
    files = {"a.jpg": None, "b.HEIC": "x", "_annotations.txt": "a.jpg 4,2,14,8,0", "README.md": "x"}
    (note,) = read_sample_source(tmp_path, files).notes
    assert "_annotations.txt, and 1 more" in note
    notes = read_sample_source(
        tmp_path / "labelled", {**FOUR_CLASS_FILES, "clip.mp4": "x", "log.json": "{"}, classes="a,b,c,d"
    ).notes
    assert "log.json" in notes[0]
    assert "clip.mp4" in notes[1]


def test_open_any_skips_generated_preview(tmp_path):
    preview(write_files(tmp_path, FOUR_CLASS_FILES), tmp_path / "preview.png")
    assert [frame.stem for frame in open_any(tmp_path).frames] == ["a"]


def test_open_any_assigns_video_to_subset_of_its_directory(tmp_path):
    write_files(tmp_path, {"train/a.jpg": None, "val/b.jpg": None})
    write_video(tmp_path / "val/clip.mp4", [create_noise_image(0, 48, 32)])
    assert list(get_boxes_by_stem(open_any(tmp_path, ImportOptions(subset="val")))) == ["b", "clip-000000"]


def test_import_stores_footage_as_unlabeled_8_bit_rgb(tmp_path):
    source = write_files(
        tmp_path / "in", {"x/a.png": create_noise_image()[..., 0].astype(np.uint16) * 257, "y/A.JPG": None}
    )
    write_video(source / "clip.mp4", [create_noise_image(0, 48, 32)] * 15)
    import_dataset(source, tmp_path / "out")
    dataset = Dataset.open(tmp_path / "out")
    assert [frame.stem for frame in dataset.frames] == ["clip-000000", "clip-000010", "x-a", "y-A"]
    assert dataset.frames[1].details["video"] == {"name": "clip.mp4", "frame": 10, "time_s": 1}
    with Image.open(tmp_path / "out/images/x-a.png") as stored_image:
        assert np.array_equal(np.asarray(stored_image), np.dstack([create_noise_image()[..., 0]] * 3))
    assert dataset.read("images/y-A.jpg") == strip_metadata((source / "y/A.JPG").read_bytes())
    assert str(tmp_path).encode() not in dataset.read("annotations.json")
    assert not check(tmp_path / "out").problems
    with pytest.raises(UserError, match="no labelled frames"):
        open_labelled(tmp_path / "out")


def test_import_restores_missing_files_and_rejects_changed_source(tmp_path):
    source = write_files(
        tmp_path / "source", {"a.jpg": None, "x.json": create_coco_document({"bbox": BBOX_XYWH})}
    )
    output_directory = tmp_path / "out"
    import_dataset(source, output_directory)
    original_files = read_directory_files(output_directory)
    (output_directory / "images/a.jpg").unlink()
    import_dataset(source, output_directory)
    assert read_directory_files(output_directory) == original_files
    for changed_files in ({"a.jpg": create_noise_image(5)}, {"x.json": create_coco_document()}):
        with pytest.raises(UserError, match="different dataset"):
            import_dataset(write_files(source, changed_files), output_directory)
    assert get_boxes_by_stem(Dataset.open(output_directory)) == {"a": [("tug", BBOX_XYWH)]}
    assert (output_directory / "images/a.jpg").read_bytes() in original_files.values()


@pytest.mark.parametrize(
    ("directory", "frame_count", "ship_count", "label_type"),
    [
        ("portraits/train", 214, 214, "masks"),
        ("portraits/val", 133, 140, "masks"),
        ("far-boats/train", 40, 62, "boxes"),
        ("far-boats/val", 50, 79, "boxes"),
        ("usv/train", 225, 0, "semantic"),
        ("usv/val", 225, 0, "semantic"),
        ("types", 249, 299, "boxes"),
        ("empty/val", 46, 0, "empty"),
    ],
)
def test_open_labelled_reads_real_datasets(shared, directory, frame_count, ship_count, label_type):
    statistics = DatasetStatistics.from_dataset(open_labelled(shared / "real" / directory))
    assert (statistics.frames, statistics.ships) == (frame_count, ship_count)
    assert statistics.box_only_ships == (statistics.ships if label_type == "boxes" else 0)
    assert statistics.semantic_masks == (frame_count if label_type == "semantic" else 0)
