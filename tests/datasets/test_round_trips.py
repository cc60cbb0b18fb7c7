"""Exports and archives import back to the same labels, and follow their formats' definitions."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
import yaml
from dataset_samples import (
    HEIGHT,
    WIDTH,
    create_box_mask,
    create_noise_image,
    write_dataset,
    write_files,
    write_rendered_dataset,
)
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as coco_mask

from blender_scenes.errors import UserError
from synthgen.dataset.polygons import convert_to_single_polygon, parse_run_lengths, trace_contours
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import Annotation
from synthgen.exporting import export
from synthgen.importing import import_dataset, open_any
from synthgen.sharing import pack

CLASS_NAMES = ["tug", "no", "<b>&'\": #x", "Île 7", "007"]


@st.composite
def draw_mask(draw):
    """Draw sparse to dense masks, which have several components, holes and diagonal contacts."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    mask = rng.random((HEIGHT, WIDTH)) < draw(st.sampled_from([0.01, 0.3, 0.6, 0.95, 1]))
    left = draw(st.integers(0, WIDTH - 1))
    top = draw(st.integers(0, HEIGHT - 1))
    mask[top, left] = True
    return mask & create_box_mask((left, top, draw(st.integers(1, WIDTH)), draw(st.integers(1, HEIGHT))))


@st.composite
def draw_box_annotation(draw, iscrowd):
    (left, right), (top, bottom) = (
        sorted(eighths / 8 for eighths in draw(st.sets(st.integers(0, side * 8), min_size=2, max_size=2)))
        for side in (WIDTH, HEIGHT)
    )
    bbox_xywh = left, top, right - left, bottom - top
    return Annotation(
        draw(st.sampled_from(CLASS_NAMES)), bbox_xywh, bbox_xywh[2] * bbox_xywh[3], iscrowd=draw(iscrowd)
    )


def draw_mask_annotation(iscrowd):
    return st.builds(Annotation.from_mask, st.sampled_from(CLASS_NAMES), draw_mask(), iscrowd=iscrowd)


def draw_frames(annotations):
    return st.lists(st.lists(annotations, max_size=3), min_size=1, max_size=2)


def assert_round_trip(frames, convert):
    with tempfile.TemporaryDirectory() as directory:
        original = write_dataset(
            Path(directory, "before"), [(annotations, {}) for annotations in frames], CLASS_NAMES
        )
        restored = open_any(convert(original.root, Path(directory, "after")))
        for expected_frame, actual_frame in zip(original.frames, restored.frames, strict=True):
            assert (actual_frame.stem, actual_frame.has_ship_labels) == (expected_frame.stem, True)
            assert restored.read(actual_frame.file_name) == original.read(expected_frame.file_name)
            for expected, actual in zip(expected_frame.annotations, actual_frame.annotations, strict=True):
                assert (actual.category, actual.iscrowd, actual.segmentation) == (
                    expected.category,
                    expected.iscrowd,
                    expected.segmentation,
                )
                assert actual.bbox == pytest.approx(expected.bbox, abs=1e-3)
        assert restored.categories == CLASS_NAMES


def create_exporter(export_format):
    def export_dataset(dataset, output_path):
        export(dataset, export_format, output_path, progress=False)
        return output_path

    return export_dataset


@given(draw_frames(draw_box_annotation(st.just(False))))
def test_yolo_round_trip_keeps_boxes(frames):
    assert_round_trip(frames, create_exporter("yolo"))


@given(draw_frames(draw_mask_annotation(st.just(False))))
def test_yolo_seg_round_trip_keeps_masks(frames):
    assert_round_trip(frames, create_exporter("yolo-seg"))


@given(draw_frames(draw_box_annotation(st.booleans())))
def test_voc_round_trip_keeps_boxes_and_ignore_regions(frames):
    assert_round_trip(frames, create_exporter("voc"))


@given(draw_frames(draw_mask_annotation(st.booleans()) | draw_box_annotation(st.booleans())))
def test_pack_round_trip_keeps_annotations(frames):
    def pack_dataset(dataset, output_path):
        archive = output_path.with_suffix(".zip")
        pack(dataset, archive, progress=False)
        assert Dataset.open(archive).frames == Dataset.open(dataset).frames
        return archive

    assert_round_trip(frames, pack_dataset)


@given(draw_frames(draw_mask_annotation(st.booleans()) | draw_box_annotation(st.booleans())))
def test_coco_round_trip_keeps_annotations(frames):
    def remove_native_info(dataset, _output_path):
        document = json.loads((dataset / "annotations.json").read_bytes())
        return write_files(dataset, {"annotations.json": {**document, "info": {}}})

    assert_round_trip(frames, remove_native_info)


@given(st.lists(st.tuples(st.integers(0, 999), st.integers(0, 999)), min_size=3, max_size=9, unique=True))
def test_export_keeps_vertices_of_imported_polygon(points):
    row = [0, *(value / 1000 for point in points for value in point)]
    with tempfile.TemporaryDirectory() as directory:
        source = write_files(Path(directory, "in"), {"a.jpg": None, "a.txt": " ".join(map(str, row))})
        import_dataset(source, Path(directory, "dataset"), progress=False)
        export(Path(directory, "dataset"), "yolo-seg", Path(directory, "out"), progress=False)
        assert np.loadtxt(Path(directory, "out/labels/train/a.txt")).tolist() == pytest.approx(row)


@given(draw_mask())
def test_polygon_and_run_lengths_reproduce_mask(mask):
    annotation = Annotation.from_mask("tug", mask)
    (rle,) = coco_mask.frPyObjects([convert_to_single_polygon(annotation).ravel().tolist()], HEIGHT, WIDTH)
    assert np.array_equal(coco_mask.decode(rle), mask)
    assert all(
        (contour == np.roll(contour, 1, axis=0)).any(axis=1).all() for contour in trace_contours(annotation)
    )
    run_lengths = parse_run_lengths(annotation.segmentation["counts"])
    assert np.array_equal(np.repeat(np.arange(len(run_lengths)) % 2, run_lengths), mask.T.ravel())


def test_export_matches_yolo_and_voc_definitions(tmp_path):
    write_rendered_dataset(tmp_path / "a", ("cargo",), count=1)
    write_files(
        write_rendered_dataset(tmp_path / "b", ("tug",), count=1, seed=1).root,
        {"images/001.png": create_noise_image(9)},
    )
    export(tmp_path / "a", "yolo", tmp_path / "yolo", val=tmp_path / "b")
    assert (tmp_path / "yolo/labels/val/val-001.txt").read_text() == "1 0.225 0.25 0.25 0.3\n"
    config = yaml.safe_load((tmp_path / "yolo/data.yaml").read_text())
    assert config == {
        "train": "images/train",
        "val": "images/val",
        "nc": 2,
        "names": {0: "cargo", 1: "tug"},
    }
    export(tmp_path / "a", "voc", tmp_path / "voc")
    text = "".join((tmp_path / "voc/Annotations/001.xml").read_text().split())
    assert "<xmin>5</xmin><ymin>3</ymin><xmax>14</xmax><ymax>8</ymax>" in text


def test_export_rejects_missing_masks_and_existing_output(tmp_path):
    frames = [([Annotation("tug", (1, 1, 2, 2), 4)], {}), ([], {"ships_labelled": False})]
    write_dataset(tmp_path / "a", frames, ["tug"])
    with pytest.raises(UserError, match="box and no mask"):
        export(tmp_path / "a", "yolo-seg", tmp_path / "out")
    result = export(tmp_path / "a", "yolo", tmp_path / "out")
    assert result.frames == 1 and "1 frame whose ships are not labelled" in result.notes[-1]
    with pytest.raises(UserError, match="already holds"):
        export(tmp_path / "a", "voc", tmp_path / "out")


def test_export_joins_classes_that_differ_in_case(tmp_path):
    write_rendered_dataset(tmp_path / "a", ("tug",), count=1)
    write_files(
        write_rendered_dataset(tmp_path / "b", ("Tug",), count=1, seed=1).root,
        {"images/001.png": create_noise_image(9)},
    )
    export(tmp_path / "a", "yolo", tmp_path / "yolo", val=tmp_path / "b")
    assert (tmp_path / "yolo/labels/val/val-001.txt").read_text() == "0 0.225 0.25 0.25 0.3\n"


@pytest.mark.parametrize("export_format", ["yolo", "voc"])
def test_export_omits_low_confidence_detections(tmp_path, export_format):
    detections = [
        Annotation("tug", (1, 1, side, 2), 2 * side, score=score) for side, score in ((2, 0.49), (3, 0.5))
    ]
    write_dataset(tmp_path / "a", [(detections, {})], ["tug"])
    assert "1 detection with a score below" in " ".join(
        export(tmp_path / "a", export_format, tmp_path / "out").notes
    )
    assert [annotation.bbox for annotation in open_any(tmp_path / "out").frames[0].annotations] == [
        (1, 1, 3, 2)
    ]


@pytest.mark.parametrize("subsets", [("train", "test"), ("val", "test"), ("train", "val")])
def test_export_yolo_uses_different_subsets_for_train_and_val(tmp_path, subsets):
    write_dataset(tmp_path / "a", [([], {"subset": name}) for name in subsets], ["tug"])
    notes = export(tmp_path / "a", "yolo", tmp_path / "out").notes
    config = yaml.safe_load((tmp_path / "out/data.yaml").read_text())
    assert [config["train"], config["val"]] == [f"images/{name}" for name in subsets]
    assert any("validates on the test frames" in note for note in notes) == ("test" in subsets)


def test_export_keeps_ids_of_unnamed_yolo_classes(tmp_path):
    rows = "".join(f"{class_id} 0.5 0.5 0.25 0.3\n" for class_id in (0, 2, 10))
    export(write_files(tmp_path / "a", {"a.jpg": None, "a.txt": rows}), "yolo", tmp_path / "out")
    assert (tmp_path / "out/labels/train/a.txt").read_text() == rows


@pytest.mark.parametrize("export_format", ["yolo", "voc"])
def test_export_rejects_truncated_image(tmp_path, export_format):
    image = write_rendered_dataset(tmp_path / "a", count=1).root / "images/001.png"
    image.write_bytes(image.read_bytes()[:500])
    with pytest.raises(UserError, match=r"001\.png cannot be read"):
        export(tmp_path / "a", export_format, tmp_path / "out")
