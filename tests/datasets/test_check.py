"""`check` finds invalid records, files and checksums."""

import json
import re
import shutil
import zipfile

import numpy as np
import pytest
from dataset_samples import HEIGHT, WIDTH, create_noise_image, write_files, write_rendered_dataset

from blender_scenes.errors import UserError
from synthgen.exporting import export
from synthgen.preview import preview
from synthgen.report import write_report
from synthgen.sharing import check, pack


@pytest.fixture
def dataset_directory(tmp_path):
    return write_rendered_dataset(tmp_path / "dataset", count=2).root


def assert_check_reports(path, pattern):
    problems = check(path).problems
    assert any(re.search(pattern, problem) for problem in problems), problems


@pytest.mark.parametrize(
    ("section", "overrides", "pattern"),
    [
        ("annotations", {"id": 0}, "id 0"),
        ("annotations", {"id": 2}, "2 annotations have id 2"),
        ("annotations", {"image_id": 9}, "image_id 9"),
        ("annotations", {"category_id": 9}, "category_id 9"),
        ("annotations", {"category_id": 2}, "has no tug pixels"),
        ("annotations", {"bbox": [4, 2, 10, 7]}, "001.png, annotation 1: bbox is .* but the mask's box"),
        ("annotations", {"bbox": [35, 2, 10, 6], "segmentation": None}, "not within the frame"),
        ("annotations", {"area": 61}, "60 pixels"),
        ("annotations", {"segmentation": {"size": [HEIGHT, WIDTH], "counts": "99"}}, "RLE covers"),
        ("images", {"id": 2}, "2 images have id 2"),
        ("images", {"width": HEIGHT, "height": WIDTH}, "RLE has size"),
        ("images", {"file_name": "../secret.png"}, "outside the dataset"),
        ("categories", {"name": "tug"}, "2 categories are named tug"),
    ],
)
def test_check_reports_invalid_records(dataset_directory, section, overrides, pattern):
    assert check(dataset_directory).problems == []
    document = json.loads((dataset_directory / "annotations.json").read_text())
    document[section][0] |= overrides
    assert_check_reports(write_files(dataset_directory, {"annotations.json": document}), pattern)


def test_check_reports_every_invalid_file(dataset_directory):
    (dataset_directory / "images/001.png").unlink()
    truncated_bytes = (dataset_directory / "images/002.png").read_bytes()[:-500]
    write_files(
        dataset_directory,
        {
            "images/002.png": truncated_bytes,
            "masks/001.png": np.full((HEIGHT, WIDTH), 9, np.uint8),
            "masks/002.png": None,
        },
    )
    for pattern in ("001.png cannot be read", "002.png cannot be read", "mask value 9", "contains colors"):
        assert_check_reports(dataset_directory, pattern)


def test_check_reports_files_changed_after_packing(tmp_path, dataset_directory):
    archive = tmp_path / "a.zip"
    unzipped = tmp_path / "unzipped"
    pack(dataset_directory, archive)
    shutil.unpack_archive(archive, unzipped)
    assert check(unzipped).problems == []
    assert_check_reports(
        write_files(unzipped, {"images/002.png": create_noise_image(9)}),
        "002.png does not match its checksum",
    )
    with zipfile.ZipFile(archive, "a") as zip_file:
        zip_file.writestr("extra.txt", "x")
    assert_check_reports(archive, "extra.txt has no checksum")
    image_bytes = (dataset_directory / "images/001.png").read_bytes()
    archive.write_bytes(archive.read_bytes().replace(image_bytes, image_bytes[:-1] + b"x"))
    assert_check_reports(archive, "001.png is corrupt")


def test_check_reports_import_errors_of_external_formats(tmp_path):
    assert_check_reports(write_files(tmp_path, {"a.jpg": None, "a.txt": "0 1 1"}), "a.txt, line 1")


def test_check_warns_about_unread_label_files(tmp_path):
    (note,) = check(write_files(tmp_path, {"a.jpg": None, "annotations.xml": "<annotations/>"})).notes
    assert "annotations.xml" in note


@pytest.mark.parametrize(
    ("section", "overrides"),
    [
        ("annotations", {"segmentation": [[4, 2, 14, 2, 14, 8]]}),
        ("annotations", {"segmentation": {"size": [HEIGHT, WIDTH], "counts": [HEIGHT * WIDTH]}}),
        ("annotations", {"bbox": [4, 2, 10]}),
        ("annotations", {"bbox": ["4", "2", "10", "6"]}),
        ("annotations", {"attributes": None}),
        ("annotations", {"bbox": [4, 2, -10, 6]}),
        ("annotations", {"score": "high"}),
        ("annotations", {"area": float("nan")}),
        ("images", {"width": "40"}),
        ("images", {"environment": None}),
        ("categories", {"name": 7}),
    ],
)
def test_check_and_preview_reject_malformed_records(dataset_directory, tmp_path, section, overrides):
    document = json.loads((dataset_directory / "annotations.json").read_text())
    document[section][0] |= overrides
    assert_check_reports(write_files(dataset_directory, {"annotations.json": document}), "corrupt")
    with pytest.raises(UserError, match=r"annotations\.json is corrupt"):
        preview(dataset_directory, tmp_path / "preview.png")


def test_check_allows_low_confidence_detection_absent_from_semantic_mask(dataset_directory):
    document = json.loads((dataset_directory / "annotations.json").read_text())
    document["annotations"][0] |= {"category_id": 2, "score": 0.1}
    assert check(write_files(dataset_directory, {"annotations.json": document})).problems == []


def test_check_reports_empty_checksum_file(dataset_directory):
    assert_check_reports(write_files(dataset_directory, {"SHA256SUMS": ""}), "lists no files")


@pytest.mark.parametrize(
    ("command", "output_name"),
    [
        (preview, "a.png"),
        (write_report, "a.html"),
        (lambda source, output_path: export(source, "yolo-seg", output_path), "yolo"),
    ],
)
def test_preview_report_and_export_reject_corrupt_rle(dataset_directory, tmp_path, command, output_name):
    document = json.loads((dataset_directory / "annotations.json").read_text())
    document["annotations"][0]["segmentation"]["counts"] = "99"
    with pytest.raises(UserError, match=r"001\.png, annotation 1: its RLE covers"):
        command(write_files(dataset_directory, {"annotations.json": document}), tmp_path / output_name)


@pytest.mark.parametrize("is_pseudo_label", [False, True])
def test_check_allows_box_mask_mismatch_only_in_predictions(dataset_directory, is_pseudo_label):
    document = json.loads((dataset_directory / "annotations.json").read_text())
    document["annotations"][0] |= {"bbox": [4, 2, 10, 7], "score": 0.9}
    if is_pseudo_label:
        document["images"][0]["model_labelled"] = True
    assert len(check(write_files(dataset_directory, {"annotations.json": document})).problems) == int(
        is_pseudo_label
    )
