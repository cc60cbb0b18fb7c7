"""Comparison of sharded and Dask renders with a render on one machine."""

import json
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from blender_scenes.errors import UserError
from synthgen import blender_check
from synthgen.dataset.reader import Dataset
from synthgen.dataset.shards import Shard, parse_shard
from synthgen.rendering import render
from synthgen.rendering.cluster import connect_to_cluster
from synthgen.sharing.merging import merge

RECIPE = {"size": "96x48", "sweep": {"ranges_m": "100:400:100", "headings_deg": "0:300:60"}}
BARGE_OBJ = """
v -20 -1 -4\nv 20 -1 -4\nv 20 -1 4\nv -20 -1 4\nv -20 4 -4\nv 20 4 -4\nv 20 4 4\nv -20 4 4
f 1 2 3 4\nf 8 7 6 5\nf 1 5 6 2\nf 2 6 7 3\nf 3 7 8 4\nf 4 8 5 1
"""


@pytest.fixture(scope="module")
def barge_path(tmp_path_factory):
    """Write a user's model, which must be sent to every machine."""
    path = tmp_path_factory.mktemp("hulls") / "barge.obj"
    path.write_text(BARGE_OBJ)
    return path


@pytest.fixture(scope="module")
def reference_dataset(tmp_path_factory, barge_path):
    output_directory = tmp_path_factory.mktemp("local") / "dataset"
    render(barge_path, output_directory, RECIPE, workers=1, progress=False)
    return Dataset.open(output_directory)


def assert_datasets_equal(directory, reference_dataset):
    dataset = Dataset.open(directory)
    assert (
        dataset.frames == reference_dataset.frames and reference_dataset.info.items() <= dataset.info.items()
    )
    assert all(
        dataset.read(name) == reference_dataset.read(name)
        for frame in reference_dataset.frames
        for name in frame.file_names
    )


def test_merge_of_shards_equals_unsharded_render(tmp_path, barge_path, reference_dataset):
    shard_directories = [tmp_path / "0", tmp_path / "1"]
    frame_counts = [
        render(
            barge_path, shard_directories[index], RECIPE, workers=1, shard=(index, 2), progress=False
        ).frames
        for index in (0, 1)
    ]
    assert sum(frame_counts) == len(reference_dataset.frames) and min(frame_counts) > 0
    with pytest.raises(UserError, match=r"without these shards:\s+1/2"):
        merge(shard_directories[:1], tmp_path / "half")
    merge(shard_directories, tmp_path / "merged", progress=False)
    assert_datasets_equal(tmp_path / "merged", reference_dataset)
    coco = json.loads((shard_directories[1] / "annotations.json").read_text())
    coco["info"]["seed"] += 1
    (shard_directories[1] / "annotations.json").write_text(json.dumps(coco))
    with pytest.raises(UserError, match="jobs that differ in: seed"):
        merge(shard_directories, tmp_path / "mixed")


@pytest.mark.parametrize("first_index", [0, 1])
def test_shard_covers_each_group_once_in_a_job_array(first_index):
    shards = [
        Shard.from_job_index(*parse_shard(f" {index} / 3")) for index in range(first_index, first_index + 3)
    ]
    assert sorted(group for shard in shards for group in shard.get_group_indices(10)) == list(range(10))


@pytest.mark.parametrize("text", ["4/3", "0/0", "3", "-1/3", "1/11"])
def test_shard_rejects_invalid_index_or_count(text):
    with pytest.raises(UserError, match="shard"):
        Shard.from_job_index(*parse_shard(text)).get_group_indices(10)


@pytest.fixture
def address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"tcp://127.0.0.1:{server.getsockname()[1]}"


@pytest.fixture
def start_dask(tmp_path):
    with ExitStack() as stack:

        def start_process(*arguments):
            dashboard_options = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *arguments, *dashboard_options], cwd=tmp_path
            )
            stack.callback(process.wait)
            stack.callback(process.terminate)
            return process

        yield start_process


def build_worker_arguments(address):
    return ["worker", address, "--host", "127.0.0.1", "--nthreads", "1", "--local-directory", "."]


def test_cluster_render_equals_local_render_after_a_worker_is_killed(
    tmp_path, barge_path, reference_dataset, start_dask, address
):
    start_dask("scheduler", "--host", address)
    first_worker = start_dask(*build_worker_arguments(address), "--no-nanny")
    output_directory = tmp_path / "rendered"
    job = ThreadPoolExecutor().submit(
        render, barge_path, output_directory, RECIPE, workers=1, scheduler=address, progress=False
    )
    while not (job.done() or any(output_directory.glob("images/*"))):
        time.sleep(0.005)
    first_worker.kill()
    assert len(list(output_directory.glob("images/*"))) < len(reference_dataset.frames)
    start_dask(*build_worker_arguments(address))
    assert job.result(timeout=120).rendered == len(reference_dataset.frames)
    assert_datasets_equal(output_directory, reference_dataset)


def test_cluster_reports_lost_scheduler_connection(tmp_path, start_dask, address):
    scheduler = start_dask("scheduler", "--host", address)

    def generate_batches():
        yield "This task stays pending, since there is no worker."
        scheduler.kill()

    with (
        pytest.raises(
            UserError, match=r"\(the connection to its scheduler was lost\)\. The same command resumes"
        ),
        connect_to_cluster(address, tmp_path, {}) as cluster,
    ):
        list(cluster.render_batches(generate_batches()))


def test_render_rejects_package_version_mismatch(
    tmp_path, barge_path, reference_dataset, start_dask, address, monkeypatch
):
    start_dask("scheduler", "--host", address)
    start_dask(*build_worker_arguments(address), "--no-nanny")
    monkeypatch.setattr(blender_check, "metadata", SimpleNamespace(version=lambda _: "99"))
    with pytest.raises(UserError, match=r'synthgen was ".+" and is now "99"'):
        render(barge_path, reference_dataset.root, RECIPE, workers=1, progress=False)
    with pytest.raises(UserError, match=r"A worker has synthgen .+, and this machine 99"):
        render(barge_path, tmp_path / "rendered", RECIPE, workers=1, scheduler=address, progress=False)


def test_render_does_not_restore_frames_removed_from_annotations(tmp_path, barge_path, reference_dataset):
    output_directory = shutil.copytree(reference_dataset.root, tmp_path / "rendered")
    coco = json.loads((output_directory / "annotations.json").read_text())
    removed_image = coco["images"].pop()
    coco["annotations"] = [
        annotation for annotation in coco["annotations"] if annotation["image_id"] != removed_image["id"]
    ]
    (output_directory / "annotations.json").write_text(json.dumps(coco))
    (output_directory / removed_image["file_name"]).write_text("user data")
    summary = render(barge_path, output_directory, RECIPE, workers=1, progress=False)
    assert (summary.frames, summary.rendered) == (len(reference_dataset.frames) - 1, 0)
    assert (output_directory / removed_image["file_name"]).read_text() == "user data"
