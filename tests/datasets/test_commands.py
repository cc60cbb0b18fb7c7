"""The dataset commands end to end, their output files, and their overlays."""

import json

import numpy as np
import pytest
from dataset_samples import create_box_mask, read_directory_files, write_files, write_rendered_dataset
from PIL import Image
from typer.testing import CliRunner

from blender_scenes.errors import UserError
from synthgen.cli import app
from synthgen.dataset.records import Annotation
from synthgen.media.visualization import draw_annotations
from synthgen.preview import preview
from synthgen.report import write_report
from synthgen.utils.outputs import open_output_file


def run_synthgen(command_line, expected_exit_code=0):
    result = CliRunner().invoke(app, command_line.split(), catch_exceptions=False)
    assert result.exit_code == expected_exit_code, result.output
    return json.loads(result.stdout) if "--json" in command_line else result.stdout


def test_commands_chain_without_modifying_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected_files = read_directory_files(write_rendered_dataset(tmp_path / "dataset").root)
    assert run_synthgen("pack --json")["frames"] == 12
    assert "26 checksums match" in run_synthgen("check dataset.zip")
    with pytest.raises(UserError, match=r"^dataset\.zip already exists"):
        run_synthgen("pack dataset.zip")
    assert run_synthgen("split dataset.zip --val 0.25 --json")["parts"]["val"]["frames"] == 3
    assert "holds 3 frames" in run_synthgen("export dataset-split/val --format yolo-seg --out yolo")
    assert run_synthgen("import yolo --out real --rename *=boat --json")["ships_by_type"] == {"boat": 3}
    assert run_synthgen("merge dataset real --out both --json")["ships_by_type"] == {
        "cargo": 6,
        "tug": 6,
        "boat": 3,
    }
    assert run_synthgen("report both --json")["ships"] == 15
    assert "Drew 3 frames" in run_synthgen("preview yolo")
    assert read_directory_files(tmp_path / "dataset") == expected_files
    (tmp_path / "dataset/masks/001.png").unlink()
    assert len(run_synthgen("check --json", expected_exit_code=1)["problems"]) == 1


@pytest.mark.parametrize(
    ("write", "name"), [(preview, "a.png"), (preview, "a.JPG"), (write_report, "a.html")]
)
def test_preview_and_report_overwrite_only_generated_files(tmp_path, write, name):
    root = write_rendered_dataset(tmp_path / "dataset").root
    output_path = tmp_path / name
    write(root, output_path, count=1)
    first_content = output_path.read_bytes()
    write(root, output_path, count=2)
    assert output_path.read_bytes() != first_content
    write_files(tmp_path, {name: "<html>" if name == "a.html" else None})
    user_content = output_path.read_bytes()
    with pytest.raises(UserError, match="already exists"):
        write(root, output_path)
    assert output_path.read_bytes() == user_content


def test_open_output_file_leaves_no_file_on_failure(tmp_path):
    with pytest.raises(KeyboardInterrupt), open_output_file(tmp_path / "a.txt", [".txt"]) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == []


def test_draw_annotations_tints_mask_and_outlines_box():
    image = np.zeros((20, 40, 3), np.uint8)
    ship = Annotation.from_mask("tug", create_box_mask())
    assert np.array_equal(
        draw_annotations(image, [ship], ["tug"], draw_labels=False).any(axis=2),
        create_box_mask((3, 1, 12, 8)),
    )
    outline = draw_annotations(image, [ship], ["tug"], draw_masks=False, draw_labels=False).any(axis=2)
    assert np.array_equal(outline, create_box_mask((3, 1, 12, 8)) & ~create_box_mask())
    assert not image.any()


def test_preview_selects_image_format_by_suffix(tmp_path):
    preview(write_rendered_dataset(tmp_path / "dataset").root, tmp_path / "a.jpeg")
    with Image.open(tmp_path / "a.jpeg") as sheet:
        assert sheet.format == "JPEG"
