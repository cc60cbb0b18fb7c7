"""Truncated, oversized and unreadable input files."""

import json
import os
import struct
import tracemalloc

import av
import pytest
import typer
from dataset_samples import (
    HEIGHT,
    WIDTH,
    create_noise_image,
    write_files,
    write_rendered_dataset,
    write_video,
)
from models import authoring
from PIL import Image

from adapt.datasets import fda
from blender_scenes.errors import UserError
from blender_scenes.models.file_metadata import count_min_triangles
from blender_scenes.models.source import ModelError
from synthgen import footage
from synthgen.cli import run_command
from synthgen.media import images, videos
from synthgen.sharing.checking import check
from synthgen.sharing.packing import pack

FRAMES = [create_noise_image(seed, 64, 48) for seed in range(40)]
FORMATS = [
    *((suffix, {}) for suffix in ("dae", "glb", "gltf", "obj", "ply", "stl")),
    ("stl", {"ascii_format": True}),
]


def truncate_to_half(file):
    os.truncate(file, file.stat().st_size // 2)
    return file


def count_triangles_before_and_after_truncation(file, options):
    authoring.export_scene(file, authoring.add_cube, **options)
    count = count_min_triangles(file)
    try:
        return count, len(authoring.import_model(truncate_to_half(file)).mesh.triangles)
    except ModelError:
        return count, None


@pytest.mark.parametrize(("suffix", "options"), FORMATS)
def test_model_reader_counts_triangles_and_rejects_truncated_file(in_blender, tmp_path, suffix, options):
    count, truncated_count = in_blender(
        count_triangles_before_and_after_truncation, tmp_path / f"cube é.{suffix}", options
    )
    assert count in (6, 12)  # A quad counts as one triangle.
    assert truncated_count is None


def test_model_reader_rejects_oversized_file_with_bounded_memory(in_blender, tmp_path):
    file = tmp_path / "scan.stl"
    file.write_bytes(bytes(80) + struct.pack("<I", 50_000_000))
    os.truncate(file, 84 + 50 * 50_000_000)
    tracemalloc.start()
    count = count_min_triangles(file)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 50_000_000
    assert peak_bytes < 10**7
    with pytest.raises(ModelError, match="5,000,000 triangles"):
        in_blender(authoring.import_model, file)


@pytest.mark.parametrize("name", ["images/002.png", "masks/002.png"])
def test_commands_reject_truncated_image_without_writing_output(tmp_path, name):
    root = write_rendered_dataset(tmp_path / "set", count=2).root
    output_directory = tmp_path / "out"
    truncate_to_half(root / name)
    (problem,) = check(root, progress=False).problems
    assert name in problem
    with pytest.raises(UserError, match=name):
        pack(root, output_directory.with_suffix(".zip"), progress=False)
    with pytest.raises(UserError, match=name):
        fda(root, write_files(tmp_path / "real", {"a.jpg": None}), output_directory, progress=False)
    assert not list(tmp_path.glob("out*"))  # A partial output would reject the repaired dataset.


def test_open_rejects_rle_of_wrong_size(tmp_path):
    dataset = write_rendered_dataset(tmp_path, count=1)
    document = json.loads(dataset.read("annotations.json"))
    document["annotations"][0]["segmentation"]["size"] = [10**9, 40]
    with pytest.raises(UserError, match="annotation 1: its RLE has size"):
        dataset.open(write_files(tmp_path, {"annotations.json": document}))


@pytest.mark.parametrize("suffix", ["avi", "mkv"])
def test_read_video_frames_warns_about_truncated_video(tmp_path, caplog, suffix):
    video = write_video(tmp_path / f"a.{suffix}", FRAMES)
    assert len(list(videos.read_video_frames(video))) == 4
    assert not caplog.records
    assert len(list(videos.read_video_frames(truncate_to_half(video)))) == 2
    assert "may be truncated" in caplog.text


def test_read_video_frames_accepts_non_utf8_metadata(tmp_path):
    file = tmp_path / "a.avi"
    with av.open(str(file), "w") as video:
        video.metadata["title"] = "Marseille-X"
        stream = video.add_stream("mpeg4", rate=10)
        video.mux([*stream.encode(av.VideoFrame.from_ndarray(FRAMES[0])), *stream.encode()])
    file.write_bytes(file.read_bytes().replace(b"Marseille-X", b"Marseille-\xe9"))
    assert len(list(videos.read_video_frames(file))) == 1


def test_read_video_frames_enforces_image_pixel_limit(tmp_path, monkeypatch):
    for module in (images, videos):
        monkeypatch.setattr(module, "MAX_PIXEL_COUNT", 1000)
    with pytest.raises(UserError, match="more than 1,000 pixels"):
        next(videos.read_video_frames(write_video(tmp_path / "a.mp4", FRAMES[:1])))


def test_find_footage_rejects_unreadable_directory(tmp_path, monkeypatch):
    def scan_directory(directory, original_scandir=os.scandir):
        if str(directory).endswith("locked"):
            raise PermissionError(13, "Permission denied", directory)
        return original_scandir(directory)

    write_files(tmp_path, {"a.jpg": None, "locked/b.jpg": None})
    monkeypatch.setattr(os, "scandir", scan_directory)
    with pytest.raises(UserError, match="locked cannot be listed"):
        footage.find_footage(tmp_path)


def test_run_command_hides_pillow_size_warning_and_restores_filters(tmp_path, monkeypatch, recwarn):
    path = write_files(tmp_path, {"a.png": None}) / "a.png"
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", WIDTH * HEIGHT - 1)
    monkeypatch.setattr("sys.argv", ["read"])
    monkeypatch.setattr("threading.excepthook", None)  # Restores the hook that run_command replaces.
    app = typer.Typer()

    @app.command()
    def read_large_image():
        images.read_image(path)

    with pytest.raises(SystemExit, match="0"):
        run_command(app, "read")
    assert not recwarn.list
    images.read_image(path)
    assert [warning.category for warning in recwarn] == [Image.DecompressionBombWarning]
