"""No held-out frame of a split or an export is seen in training."""

import shutil
from dataclasses import replace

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
    write_video,
)
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from blender_scenes.errors import UserError
from synthgen.dataset.overlap import FrameDigests
from synthgen.dataset.provenance import Domain, Provenance
from synthgen.dataset.provenance_inference import add_missing_provenance
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import Annotation, Frame
from synthgen.exporting import export
from synthgen.exporting.ignore_regions import erase_ignore_regions
from synthgen.importing import import_dataset, open_any
from synthgen.sharing import merge, pack, split
from synthgen.sharing.assignment import UnsplittableError, assign_subsets


def create_provenance(index):
    return Provenance(Domain.REAL, f"group {index // 3}", f"source {index}")


@st.composite
def draw_adapted_frames(draw):
    """Draw source frames in groups of three, and copies of them that may be mosaics or have targets."""
    source_count = draw(st.integers(6, 40))
    sources = st.integers(0, source_count - 1).map(create_provenance)
    provenances = [create_provenance(index) for index in range(source_count)]
    for copy in draw(st.lists(sources, max_size=12)):
        copy = copy.add_tiles(draw(st.lists(sources, max_size=3)))
        provenances.append(copy.add_target(draw(sources)) if draw(st.booleans()) else copy)
    return [
        Frame(index, f"{index}.jpg", 1, 1, provenance=provenance)
        for index, provenance in enumerate(provenances)
    ]


@given(draw_adapted_frames(), st.integers(0, 9))
def test_assign_subsets_never_holds_out_a_training_source(frames, seed):
    try:
        subsets = assign_subsets(frames, {"train": 0.7, "val": 0.3}, seed).subsets
    except UnsplittableError:
        target_groups = {target.group for frame in frames for target in frame.provenance.targets}
        free_groups = {frame.provenance.group for frame in frames} - target_groups
        assert len(free_groups) < (1 if target_groups else 2)
        return
    provenances = {name: [frame.provenance for frame in subset] for name, subset in subsets.items()}
    train_groups = {
        source.group
        for provenance in provenances["train"]
        for source in (provenance, *provenance.tiles, *provenance.targets)
    }
    val_groups = {
        source.group for provenance in provenances["val"] for source in (provenance, *provenance.tiles)
    }
    assert val_groups and not train_groups & val_groups
    kept_ids = {frame.id for subset in subsets.values() for frame in subset}
    assert all(frame.provenance.tiles for frame in frames if frame.id not in kept_ids)


@given(draw_adapted_frames())
def test_provenance_round_trips_through_coco(frames):
    assert [Frame.from_coco(frame.to_coco(), ()) for frame in frames] == frames


def test_provenance_survives_import_merge_split_and_pack(tmp_path):
    source = write_files(tmp_path / "source", {f"{name}.bmp": None for name in "abcd"})
    write_video(source / "clip.mp4", [create_noise_image(seed, 48, 32) for seed in range(3)], rate=1)
    import_dataset(source, tmp_path / "imported", progress=False)
    expected = {frame.stem: frame.provenance for frame in Dataset.open(tmp_path / "imported").frames}
    assert len({provenance.group for provenance in expected.values()}) == 5
    assert len({provenance.source_digest for provenance in expected.values()}) == 7
    merge([tmp_path / "imported"], tmp_path / "merged", progress=False)
    split(tmp_path / "merged", tmp_path / "split", val=0.5, progress=False)
    actual = {}
    for name in ("train", "val"):
        pack(tmp_path / "split" / name, tmp_path / f"{name}.zip", progress=False)
        actual |= {frame.stem: frame.provenance for frame in Dataset.open(tmp_path / f"{name}.zip").frames}
    assert actual == expected


def test_add_missing_provenance_pairs_version_1_composites_with_their_renders(tmp_path):
    def create_frame(frame_id, stem, details):
        return Frame(frame_id, f"images/{stem}.jpg", WIDTH, HEIGHT, details=details)

    job = {"recipe": {"seed": 0}, "seed": 0}
    frames = [
        create_frame(1, "a-000007", {"merged_from": "a", "environment": {"id": 1, "original_id": 0}}),
        create_frame(2, "b-000007~2", {"merged_from": "b", "composite": {"background": "quay.jpg"}}),
        create_frame(3, "000008", {"merged_from": "b", "composite": {"background": "quay.jpg"}}),
    ]
    dataset = replace(
        write_rendered_dataset(tmp_path, count=1), info={"sources": {"a": job, "b": job}}, frames=frames
    )
    rendered, composite, unrelated = (frame.provenance for frame in add_missing_provenance(dataset).frames)
    assert rendered.source_digest == composite.source_digest != unrelated.source_digest
    assert (rendered.domain, composite.domain) == (Domain.RENDERED, Domain.COMPOSITE)


def test_split_group_by_keeps_each_video_in_one_subset(tmp_path):
    (tmp_path / "source").mkdir()
    for clip in range(3):
        frames = [create_noise_image(10 * clip + index, 48, 32) for index in range(4)]
        write_video(tmp_path / "source" / f"clip{clip}.mp4", frames, rate=1)
    split(tmp_path / "source", tmp_path / "out", val=0.4, group_by=r".+", progress=False)
    train, val = (
        {frame.details["video"]["name"] for frame in Dataset.open(tmp_path / "out" / name).frames}
        for name in ("train", "val")
    )
    assert (len(train), len(val)) == (2, 1) and not train & val


def test_split_holds_out_consecutive_blocks_of_numbered_stills(tmp_path):
    source = write_files(tmp_path / "source", {f"cam_{index}.png": None for index in range(100)})
    split(source, tmp_path / "out", progress=False)
    indices = sorted(int(frame.stem[4:]) for frame in Dataset.open(tmp_path / "out/val").frames)
    assert len(indices) == 20 and len({index // 10 for index in indices}) == 2


def test_frame_digests_identify_videos_by_content(tmp_path):
    for seed, name in enumerate(["first", "second"]):
        (tmp_path / name).mkdir()
        write_video(tmp_path / name / "video.mp4", [create_noise_image(seed, 48, 32)] * 2, rate=1)
    renamed = shutil.copy(tmp_path / "first/video.mp4", tmp_path / "renamed.mp4")
    digests = FrameDigests.from_json(FrameDigests.from_footage([renamed]).to_json())
    assert len(digests.find_overlap(open_any(tmp_path / "first"))) == 2
    first_digests = FrameDigests.from_footage([tmp_path / "first/video.mp4"])
    assert first_digests.find_overlap(open_any(tmp_path / "second")) == []


def test_export_yolo_holds_out_whole_environments(tmp_path):
    write_rendered_dataset(tmp_path / "source", count=30)
    export(tmp_path / "source", "yolo", tmp_path / "out", progress=False)
    config = yaml.safe_load((tmp_path / "out/data.yaml").read_text())
    train, val = (
        {(int(path.stem) - 1) // 3 for path in (tmp_path / "out" / config[role]).iterdir()}
        for role in ("train", "val")
    )
    assert (len(train), len(val)) == (8, 2) and not train & val


def test_export_yolo_has_no_val_entry_for_one_environment(tmp_path):
    write_rendered_dataset(tmp_path / "source", count=3)
    export(tmp_path / "source", "yolo", tmp_path / "out", progress=False)
    config = yaml.safe_load((tmp_path / "out/data.yaml").read_text())
    assert config["train"] == "images/train" and "val" not in config


def test_export_with_val_keeps_each_source_subset_in_its_role(tmp_path):
    split(write_rendered_dataset(tmp_path / "source", count=12).root, tmp_path / "split", val=0.25, test=0.25)
    subsets = {name: Dataset.open(tmp_path / "split" / name) for name in ("train", "val", "test")}
    merge([subset.root for subset in subsets.values()], tmp_path / "merged", progress=False)
    result = export(tmp_path / "merged", "yolo", tmp_path / "out", val=tmp_path / "merged", progress=False)
    for role, names in {"train": ["train"], "val": ["val", "test"]}.items():
        exported_stems = {path.stem for path in (tmp_path / "out" / "images" / role).iterdir()}
        assert exported_stems == {frame.stem for name in names for frame in subsets[name].frames}
    assert not any("not labelled" in note for note in result.notes)


def test_export_rejects_validation_frames_that_overlap_training(tmp_path):
    source = write_rendered_dataset(tmp_path / "source", count=3)
    with pytest.raises(UserError, match="3 frames that would be trained on"):
        export(source.root, "yolo", tmp_path / "out", val=source.root, progress=False)
    details = [{"subset": name, "video": {"name": "clip.mp4"}} for name in ("train", "val")]
    write_dataset(tmp_path / "subsets", [([], frame_details) for frame_details in details], ["tug"])
    with pytest.raises(UserError, match="1 frame that would be trained on"):
        export(tmp_path / "subsets", "voc", tmp_path / "out", progress=False)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("export_format", ["yolo", "yolo-seg"])
def test_export_yolo_erases_ignore_regions_and_keeps_ships(tmp_path, export_format):
    ship = create_box_mask((4, 2, 10, 6))
    region = create_box_mask((12, 4, 10, 8))
    annotations = [Annotation.from_mask("tug", ship), Annotation.from_mask("tug", region, iscrowd=True)]
    source = write_dataset(tmp_path / "source", [(annotations, {})], ["tug"])
    background = np.broadcast_to(np.arange(HEIGHT, dtype=np.uint8)[:, None, None] * 5, (HEIGHT, WIDTH, 3))
    expected = np.where(ship[..., None], np.uint8(200), background)
    write_files(
        source.root, {"images/001.png": np.where((region & ~ship)[..., None], np.uint8(255), expected)}
    )
    export(source.root, export_format, tmp_path / "out", progress=False)
    assert np.array_equal(Image.open(tmp_path / "out/images/train/001.png"), expected)
    assert len((tmp_path / "out/labels/train/001.txt").read_text().splitlines()) == 1


def test_erase_ignore_regions_fills_a_box_that_spans_the_image():
    frame = Frame(
        1, "a.png", WIDTH, HEIGHT, annotations=(Annotation("tug", (0, 0, WIDTH, 4.5), 1, iscrowd=True),)
    )
    result = erase_ignore_regions(create_noise_image(), frame)
    assert (result[:7] == 114).all() and np.array_equal(result[7:], create_noise_image()[7:])


def test_frame_ships_omits_low_confidence_predictions():
    annotations = tuple(Annotation("tug", (1, 1, 2, 2), 4, score=score) for score in (None, 0.5, 0.49))
    assert [ship.score for ship in Frame(1, "a.png", 9, 9, annotations=annotations).ships] == [None, 0.5]
