import pickle

import av
import numpy as np
import pytest
from PIL import Image

from adapt.targets import Targets
from synthgen.dataset.reader import Dataset


def test_targets_subsamples_videos_evenly_at_up_to_one_frame_per_second(tmp_path):
    with av.open(str(tmp_path / "clip.mp4"), "w") as video:
        stream = video.add_stream("mpeg4", rate=2, width=64, height=48)
        for index in range(40):
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), 6 * index, np.uint8), format="rgb24")
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
    assert len(Targets(tmp_path)) == 20
    subsample = Targets(tmp_path / "clip.mp4", min_size_wh=(32, 16), max_count=3)
    frame_indices = [int(name.removeprefix("clip.mp4#")) for name in subsample.names]
    assert len(frame_indices) == 3 and frame_indices[-1] >= 24
    unpickled = pickle.loads(pickle.dumps(subsample))
    assert unpickled[2].shape == (24, 32, 3) and abs(unpickled[2].mean() - 6 * frame_indices[2]) < 4
    for index in range(20):
        Image.new("RGB", (8, 8)).save(tmp_path / f"{index}.png")
    assert sorted("#" in name for name in Targets(tmp_path, max_count=10).names) == [False] * 5 + [True] * 5


def test_targets_excludes_the_masks_of_a_dataset(dataset):
    assert Targets(dataset).names == [frame.file_name for frame in Dataset.open(dataset).frames]


@pytest.mark.parametrize(
    ("size", "expected_size"),
    [((2160, 3840), (1080, 1920)), ((4000, 3000), (1663, 1247)), ((1920, 1080),) * 2, ((1080, 1920),) * 2],
)
def test_targets_downscales_images_to_the_pixel_count_of_1080p(tmp_path, size, expected_size):
    Image.new("RGB", size).save(tmp_path / "a.jpg")
    assert Targets(tmp_path)[0].shape[1::-1] == expected_size
