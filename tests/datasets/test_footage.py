"""Finding and decoding images and videos."""

import av
import numpy as np
import pytest
from dataset_samples import create_noise_image, create_oriented_image, write_files, write_video
from PIL import Image

from blender_scenes.errors import UserError
from synthgen.footage import check_footage, find_footage, pictures
from synthgen.media import videos
from synthgen.media.images import read_image
from synthgen.media.videos import read_video_frames

GRAY = create_noise_image()[..., 0]


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        (GRAY, np.dstack([GRAY] * 3)),
        (GRAY.astype(np.uint16) * 257, np.dstack([GRAY] * 3)),
        (np.rint(GRAY * (4095 / 255)).astype(np.uint16), np.dstack([GRAY] * 3)),
        (np.dstack([create_noise_image(), GRAY]), create_noise_image()),
        (create_oriented_image(np.rot90(create_noise_image()), 6), create_noise_image()),
        (create_oriented_image(create_noise_image()[::-1, ::-1], 3), create_noise_image()),
    ],
    ids=["gray", "16-bit", "12-bit", "RGBA", "rotated 90", "rotated 180"],
)
def test_read_image_returns_upright_rgb(tmp_path, stored, expected):
    pixels = read_image(write_files(tmp_path, {"a.png": stored}) / "a.png")
    assert pixels.dtype == np.uint8
    assert np.array_equal(pixels, expected)


def test_pictures_matches_suffixes_in_any_case_and_skips_hidden_files(tmp_path):
    write_files(
        tmp_path, {"b/Île 1.JPG": None, "a.PNG": None, "._a.PNG": "", "__MACOSX/c.png": "", "notes.txt": ""}
    )
    (tmp_path / "b/loop").symlink_to(tmp_path)
    assert [frame.name for frame in pictures(tmp_path)] == ["a.PNG", "b/Île 1.JPG"]


def test_find_footage_rejects_empty_directory(tmp_path):
    with pytest.raises(UserError, match="no images or videos"):
        find_footage(tmp_path)


def test_check_footage_lists_every_corrupt_file(tmp_path):
    write_files(tmp_path, {"good.jpg": None, "text.png": "hello", "clip.mp4": "hello"})
    write_files(tmp_path, {"short.jpg": (tmp_path / "good.jpg").read_bytes()[:-200]})
    with pytest.raises(UserError) as error:
        check_footage(find_footage(tmp_path))
    reported_names = [
        name for name in ("good.jpg", "text.png", "clip.mp4", "short.jpg") if name in str(error.value)
    ]
    assert reported_names == ["text.png", "clip.mp4", "short.jpg"]


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_read_image_rejects_oversized_image(tmp_path):
    with pytest.raises(UserError, match="more than 80,000,000 pixels"):
        read_image(write_files(tmp_path, {"a.png": Image.new("1", (9000, 9000))}) / "a.png")


@pytest.mark.parametrize(
    ("per_second", "expected_indices"),
    [(1, [0, 10, 20]), (0.5, [0, 20]), (None, range(25)), (99, range(25)), (1e-9, [0]), (5e-324, [0])],
)
def test_read_video_frames_samples_by_time(tmp_path, per_second, expected_indices):
    path = write_video(
        tmp_path / "a b.mp4", [np.full((32, 48, 3), 10 * index, np.uint8) for index in range(25)]
    )
    frames = list(read_video_frames(path, per_second))
    assert [(frame.index, frame.time_s) for frame in frames] == [
        (index, index / 10) for index in expected_indices
    ]
    assert [round(frame.pixels.mean() / 10) for frame in frames] == list(expected_indices)


def test_read_video_frames_applies_display_rotation(tmp_path):
    stored = np.zeros((32, 48, 3), np.uint8)
    stored[:, :16] = 255
    (frame,) = read_video_frames(write_video(tmp_path / "a.mp4", [stored], rotation=-90))
    assert frame.pixels.shape == (48, 32, 3)
    assert frame.pixels[:14].min() > 200  # A clockwise rotation moves the left edge to the top.


@pytest.mark.parametrize(
    ("suffix", "codec", "options"),
    [
        ("mp4", "libx264", {"bf": "3"}),
        ("ts", "libx264", {"x264-params": "open-gop=1:b-adapt=0"}),
        ("mkv", "libx264", {"x264-params": "open-gop=1:b-adapt=0"}),
        ("ts", "mpeg2video", {"bf": "2"}),
        ("avi", "mpeg4", {}),
    ],
)
def test_read_video_frames_skips_gops_without_changing_frames(tmp_path, monkeypatch, suffix, codec, options):
    path = tmp_path / f"a.{suffix}"
    with av.open(str(path), "w") as video:
        stream = video.add_stream(codec, rate=25, width=48, height=32, options={"g": "12", **options})
        for shift_px in range(1000):
            pixels = np.roll(create_noise_image(0, 48, 32), shift_px, axis=1)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        video.mux(stream.encode())
    all_frames = list(read_video_frames(path, None))
    decoded_indices = []
    original_iter = videos._SkippingDecoder.__iter__

    def record_decoded_frames(decoder):
        for index, frame in original_iter(decoder):
            decoded_indices.append(index)
            yield index, frame

    monkeypatch.setattr(videos._SkippingDecoder, "__iter__", record_decoded_frames)
    frames = list(read_video_frames(path, 0.11))
    assert [frame.index for frame in frames] == [0, 228, 455, 682, 910]
    assert len(decoded_indices) < 150
    for frame in frames:
        assert frame.time_s == all_frames[frame.index].time_s
        assert np.array_equal(frame.pixels, all_frames[frame.index].pixels)


def test_pictures_yields_video_frames_before_corruption(tmp_path, caplog):
    path = write_video(tmp_path / "a.mp4", [create_noise_image(seed) for seed in range(40)])
    with av.open(str(path)) as video:
        start, size = [(packet.pos, packet.size) for packet in video.demux()][20]
    with path.open("r+b") as file:
        file.seek(start)
        file.write(bytes(size))
    assert [frame.index for frame in pictures(path, None)] == list(range(20))
    assert "corrupt after 1.9 s" in caplog.text
    with pytest.raises(UserError, match="cannot be read as a video"):
        list(read_video_frames(path, None))
