"""Importing a video streams its frames into a resumable dataset."""

from unittest.mock import Mock

import av
import pytest
from dataset_samples import create_noise_image, read_directory_files, write_files, write_video

from blender_scenes.errors import UserError
from synthgen.dataset.footage_provenance import FootageProvenance
from synthgen.dataset.reader import Dataset
from synthgen.importing import ImportOptions, import_dataset, open_any, video_sampling

FRAMES = [create_noise_image(seed, 48, 32) for seed in range(120)]
EVERY_FRAME_OPTIONS = ImportOptions(per_second=10)


@pytest.fixture
def video(tmp_path):
    return write_video(tmp_path / "clip.mp4", FRAMES)


def test_import_writes_frames_while_decoding_and_resumes(video, tmp_path, monkeypatch):
    read_video_frames = video_sampling.read_video_frames
    output_directory = tmp_path / "out"
    import_dataset(video, tmp_path / "expected", EVERY_FRAME_OPTIONS)

    def decode_until_interrupt(*arguments):
        for video_frame in read_video_frames(*arguments):
            if video_frame.index == 110:
                raise KeyboardInterrupt
            yield video_frame

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(video_sampling, "read_video_frames", decode_until_interrupt)
        import_dataset(video, output_directory, EVERY_FRAME_OPTIONS)
    written_count = len(list(output_directory.glob("images/*")))
    assert written_count >= 64
    encode_spy = Mock(wraps=video_sampling.encode_image)
    monkeypatch.setattr(video_sampling, "encode_image", encode_spy)
    import_dataset(video, output_directory, EVERY_FRAME_OPTIONS)
    assert len(encode_spy.call_args_list) == len(FRAMES) - written_count
    assert read_directory_files(output_directory) == read_directory_files(tmp_path / "expected")


def test_import_and_open_any_give_same_frames(tmp_path):
    source = write_files(tmp_path / "source", {"a/b.jpg": None, "b/a-clip-000000.jpg": None})
    videos = [write_video(source / name / "clip.mp4", FRAMES[index:20]) for index, name in enumerate("ab")]
    saved_dataset = import_dataset(source, tmp_path / "out").dataset
    in_place_dataset = open_any(source)
    assert saved_dataset.frames == in_place_dataset.frames == Dataset.open(tmp_path / "out").frames
    assert [frame.stem for frame in in_place_dataset.frames] == [
        *("b", "a-clip-000000-2", "a-clip-000010"),
        *("a-clip-000000", "b-clip-000000", "b-clip-000010"),
    ]
    assert all(
        (saved_dataset.image(frame) == in_place_dataset.image(frame)).all()
        for frame in in_place_dataset.frames
    )
    assert in_place_dataset.frames[-1].provenance == FootageProvenance(videos).get_provenance(videos[1], 10)


def test_import_rejects_output_of_another_rate_or_video(video, tmp_path):
    output_directory = tmp_path / "out"
    import_dataset(video, output_directory)
    with pytest.raises(UserError, match="frames_per_second was 1 and is now 10"):
        import_dataset(video, output_directory, EVERY_FRAME_OPTIONS)
    with pytest.raises(UserError, match="different dataset"):
        import_dataset(write_video(video, FRAMES[::-1]), output_directory)


def test_import_of_corrupt_video_leaves_no_output(video, tmp_path):
    with av.open(str(video)) as container:
        start, size = [(packet.pos, packet.size) for packet in container.demux()][100]
    with video.open("r+b") as file:
        file.seek(start)
        file.write(bytes(size))
    output_directory = tmp_path / "out"
    with pytest.raises(UserError, match=r"clip\.mp4 cannot be read.*--skip-broken"):
        import_dataset(video, output_directory, EVERY_FRAME_OPTIONS)
    assert not output_directory.exists()
    result = import_dataset(video, output_directory, ImportOptions(per_second=10, skip_broken=True))
    assert (len(result.dataset.frames), len(result.skipped)) == (100, 1)


@pytest.mark.parametrize("per_second", [0, -1, float("nan"), float("inf")])
def test_import_rejects_invalid_rate(video, tmp_path, per_second):
    with pytest.raises(UserError, match="--fps a number above 0"):
        import_dataset(video, tmp_path / "out", ImportOptions(per_second=per_second, skip_broken=True))


@pytest.mark.filterwarnings("error::DeprecationWarning")
@pytest.mark.parametrize("suffix", ["avi", "mkv", "mp4"])
def test_import_reads_video_with_non_utf8_metadata(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=10)
        container.metadata["title"] = stream.metadata["title"] = "Marseille-X"
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(FRAMES[0])), *stream.encode()])
    assert b"Marseille-X" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Marseille-X", b"Marseille-\xe9"))
    assert len(import_dataset(path, tmp_path / "out").dataset.frames) == 1
