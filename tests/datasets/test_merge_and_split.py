"""Merging datasets and shards, and splitting them by group."""

import json
from dataclasses import replace
from itertools import chain

import numpy as np
import pytest
from dataset_samples import (
    create_box_mask,
    create_coco_document,
    create_noise_image,
    read_directory_files,
    write_files,
    write_rendered_dataset,
    write_video,
)
from hypothesis import given
from hypothesis import strategies as st

from blender_scenes.errors import UserError
from synthgen.dataset.naming import create_unique_stems, fold_name
from synthgen.dataset.provenance_inference import add_missing_provenance
from synthgen.dataset.reader import Dataset
from synthgen.dataset.writer import writing
from synthgen.importing import ImportOptions, import_dataset
from synthgen.sharing import check, merge, pack, split


def read_subset_frames(output_directory):
    return {path.name: Dataset.open(path).frames for path in output_directory.iterdir()}


def assert_groups_disjoint(output_directory, get_group):
    groups = [
        {get_group(frame) for frame in frames} for frames in read_subset_frames(output_directory).values()
    ]
    assert all(groups) and sum(map(len, groups)) == len(set.union(*groups))


def test_merge_joins_classes_by_name_in_annotations_and_masks(tmp_path):
    write_rendered_dataset(tmp_path / "a", ("cargo", "tug"), count=2)
    write_rendered_dataset(tmp_path / "b", ("Tug", "ferry"), count=2, seed=1)
    pack(tmp_path / "b", tmp_path / "b.zip")
    merge([tmp_path / "a", tmp_path / "b.zip"], tmp_path / "out")
    merged = Dataset.open(tmp_path / "out")
    expected_classes = ["cargo", "tug", "tug", "ferry"]
    assert merged.categories == ["cargo", "tug", "ferry"]
    assert [frame.ships[0].category for frame in merged.frames] == expected_classes
    assert [
        merged.semantic_classes[merged.semantic(frame)[create_box_mask()][0]] for frame in merged.frames
    ] == expected_classes
    assert [frame.stem for frame in merged.frames] == ["a-001", "a-002", "b-001", "b-002"]
    assert [frame.details["environment"]["id"] for frame in merged.frames] == [1, 1, 2, 2]
    assert np.array_equal(merged.image(merged.frames[3]), create_noise_image(2))
    assert merged.info["sources"]["b"]["seed"] == 1
    assert check(tmp_path / "out").problems == []
    with pytest.raises(UserError, match="once"):
        merge([tmp_path / "a", tmp_path / "b/../a"], tmp_path / "twice")


def test_merge_restores_job_from_its_shards(tmp_path):
    source = write_rendered_dataset(tmp_path / "source")
    for shard_index in range(2):
        with writing(
            tmp_path / str(shard_index), {**source.info, "shard": [shard_index + 1, 2]}, source.categories
        ) as writer:
            writer.add(
                (frame, {name: source.read(name) for name in frame.file_names})
                for frame in source.frames[shard_index::2]
            )
    merge([tmp_path / "1", tmp_path / "0"], tmp_path / "out")
    merged = Dataset.open(tmp_path / "out")
    assert (
        merged.frames == add_missing_provenance(source).frames and source.info.items() <= merged.info.items()
    )


@given(st.lists(st.tuples(st.text("aA-2é/", min_size=1, max_size=3), st.text("aA", max_size=1))))
def test_create_unique_stems_has_no_collisions(pairs):
    stems = create_unique_stems([stem for stem, _ in pairs], [prefix for _, prefix in pairs])
    assert len(set(map(fold_name, stems))) == len(pairs) and "/" not in "".join(stems)


def test_split_groups_environments_and_keeps_every_frame(tmp_path):
    source = write_rendered_dataset(tmp_path / "a", count=60)
    statistics_by_subset = split(source.root, tmp_path / "out", val=0.2, test=0.1)
    assert {name: statistics.frames for name, statistics in statistics_by_subset.items()} == {
        "train": 42,
        "val": 12,
        "test": 6,
    }
    assert_groups_disjoint(tmp_path / "out", lambda frame: frame.details["environment"]["id"])
    frames = sorted(
        chain.from_iterable(read_subset_frames(tmp_path / "out").values()), key=lambda frame: frame.stem
    )
    assert [replace(frame, id=0, details={}) for frame in frames] == [
        replace(frame, id=0, details={}) for frame in add_missing_provenance(source).frames
    ]
    for seed in (0, 1):
        repeat_directory = tmp_path / f"seed {seed}"
        split(source.root, repeat_directory, val=0.2, test=0.1, seed=seed)
        val_images = read_directory_files(repeat_directory / "val/images")
        assert (val_images == read_directory_files(tmp_path / "out/val/images")) == (seed == 0)


def test_split_groups_frame_with_its_adapted_copy(tmp_path):
    merge(
        [write_rendered_dataset(tmp_path / name, count=30).root for name in ("plain", "adapted")],
        tmp_path / "both",
    )
    split(tmp_path / "both", tmp_path / "out", val=0.5)
    assert_groups_disjoint(tmp_path / "out", lambda frame: frame.stem[-3:])


def test_split_groups_videos_roboflow_copies_and_regex_matches(tmp_path):
    names = [f"day{day}_jpg.rf.{copy:032x}.jpg" for day in range(4) for copy in range(3)]
    source = write_files(tmp_path / "in", dict.fromkeys(names))
    for day in (4, 5):
        write_video(source / f"day{day}.mp4", [create_noise_image(0, 48, 32)] * 3, rate=1)
    split(source, tmp_path / "out", val=0.5)
    assert_groups_disjoint(tmp_path / "out", lambda frame: frame.stem[:4])
    source = write_files(
        tmp_path / "days", {f"{day}_{hour}.jpg": None for day in range(4) for hour in range(3)}
    )
    split(source, tmp_path / "by day", val=0.5, group_by=r"(\d)_")
    assert_groups_disjoint(tmp_path / "by day", lambda frame: frame.stem[0])


def test_split_fills_every_subset_or_raises(tmp_path):
    write_rendered_dataset(tmp_path / "two", count=6)
    assert split(tmp_path / "two", tmp_path / "out", val=0.01)["val"].frames == 3
    with pytest.raises(UserError, match="too few"):
        split(write_rendered_dataset(tmp_path / "one", count=3).root, tmp_path / "rejected")


@pytest.mark.parametrize("name", ["clip{0}_mp4-{1}_jpg.rf.{0}{1:031}.jpg", "clip{0}/frame_00000{1}.PNG"])
def test_split_groups_video_frames_extracted_by_roboflow_or_cvat(tmp_path, name):
    source = write_files(
        tmp_path / "in", {name.format(clip, index): None for clip in range(3) for index in range(4)}
    )
    split(source, tmp_path / "out", val=0.5)
    assert_groups_disjoint(tmp_path / "out", lambda frame: frame.details["source_file"][:5])


def test_split_keeps_identical_images_together(tmp_path):
    source = write_files(
        tmp_path / "in", {f"{seed}{copy}.png": create_noise_image(seed) for seed in range(6) for copy in "ab"}
    )
    split(source, tmp_path / "out", val=0.5)
    assert_groups_disjoint(tmp_path / "out", lambda frame: frame.stem[0])


def test_merge_omits_placeholder_category_of_empty_dataset(tmp_path):
    empty_source = write_files(
        tmp_path / "sea.v1", {"a.jpg": None, "x.json": create_coco_document(categories=[])}
    )
    merge([empty_source, write_rendered_dataset(tmp_path / "sea.v2", count=2).root], tmp_path / "out")
    merged = Dataset.open(tmp_path / "out")
    assert (merged.categories, list(merged.info["sources"])) == (["cargo", "tug"], ["sea.v1", "sea.v2"])


def test_merge_rejects_ship_class_with_background_class_name(tmp_path):
    # An external format's "land" is dropped on reading, so only a native dataset can have this category.
    source = write_files(
        tmp_path / "source", {"a.jpg": None, "a.txt": "0 .5 .5 .2 .2", "classes.txt": "land"}
    )
    real_source = tmp_path / "real"
    import_dataset(source, real_source, ImportOptions(rename={"land": "boat"}))
    annotations_text = (real_source / "annotations.json").read_text()
    write_files(real_source, {"annotations.json": annotations_text.replace('"boat"', '"land"')})
    with pytest.raises(UserError, match=r"'land'.*--drop"):
        merge([write_rendered_dataset(tmp_path / "a", count=1).root, real_source], tmp_path / "out")


def test_merge_treats_subsets_of_shard_as_ordinary_datasets(tmp_path):
    split(write_rendered_dataset(tmp_path / "a", shard=[1, 2]).root, tmp_path / "parts")
    assert merge(sorted((tmp_path / "parts").iterdir()), tmp_path / "out").frames == 12


def test_writer_and_merge_preserve_files_of_removed_frames(tmp_path):
    write_rendered_dataset(tmp_path / "a", count=2)
    source_directory = write_rendered_dataset(tmp_path / "source", count=2).root
    merge([source_directory], tmp_path / "b")
    for root in (tmp_path / "a", tmp_path / "b"):
        document = json.loads((root / "annotations.json").read_text())
        del document["images"][1], document["annotations"][1]
        write_files(root, {"annotations.json": document, "images/002.png": "edited"})
    write_rendered_dataset(tmp_path / "a", count=2)
    with pytest.raises(UserError, match="frames were removed"):
        merge([source_directory], tmp_path / "b")
    assert [(tmp_path / name / "images/002.png").read_text() for name in "ab"] == ["edited", "edited"]
