"""Merging and editing of adapted datasets."""

import json

from dataset_samples import write_files, write_rendered_dataset

from adapt import datasets
from synthgen.sharing import merge


def test_merge_accepts_adapted_shards(tmp_path, targets_directory):
    shards = [
        write_rendered_dataset(tmp_path / str(index), count=index, shard=[index, 2]).root for index in (1, 2)
    ]
    copies = [datasets.fda(shard, targets_directory, workers=1, progress=False).out for shard in shards]
    assert merge(copies, tmp_path / "merged", progress=False).frames == 3


def test_fda_does_not_restore_frames_removed_from_its_output(tmp_path, targets_directory):
    source = write_rendered_dataset(tmp_path / "a", count=2).root
    output_directory = datasets.fda(source, targets_directory, workers=1, progress=False).out
    coco = json.loads((output_directory / "annotations.json").read_text())
    del coco["images"][1], coco["annotations"][1]
    rerun = datasets.fda(
        source,
        targets_directory,
        write_files(output_directory, {"annotations.json": coco}),
        workers=1,
        progress=False,
    )
    assert (rerun.frames, rerun.written) == (1, 0)
