"""Which pseudo-labels are kept, reused or regenerated. The teacher is a color threshold, for speed."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from dataset_samples import write_video
from PIL import Image

from blender_scenes.errors import UserError
from synthgen.dataset.pictures import encode_semantic
from synthgen.dataset.reader import Dataset
from train.fingerprints import compute_dataset_fingerprint
from train.recipe import load_recipe
from train.teaching import labelling, revision_writer
from train.teaching.label_store import LabelStore
from train.teaching.labelling import label

from .synthetic_data import SEMANTIC_CLASSES, create_sample_pair, create_seascape, write_samples


class ThresholdTeacher:
    def __init__(self, types):
        self.types = types

    def predict_semantic_probabilities(self, image, patch_count):
        ship = np.where(image[..., 0] > 200, np.float32(0.99), np.float32(0))
        return np.dstack([0 * ship, 1 - ship, 0 * ship, ship])

    def predict_class_probabilities(self, image, box):
        return np.eye(len(self.types))[0]


def create_image(index):
    return create_seascape([("red", (4 + 8 * index, 50, 80, 30))], 192, 128, seed=index).image


class LabelWorkspace:
    """Renders, footage of the images b, d, f and h, and a label directory."""

    def __init__(self, root):
        self.root = root
        self.footage = root / "footage"
        self.labels = root / "labels"
        self.renders = write_samples(root / "renders", create_sample_pair()).root
        self.footage.mkdir()
        self.add_images("bdfh")
        self.inference_count = 0

    def add_images(self, names):
        for name in names:
            Image.fromarray(create_image(ord(name) - ord("a"))).save(self.footage / f"{name}.png")

    def run_label(self, seed=0, max_frames=500, renders=None):
        """Run `label`, check that it changed no existing file, and return the dataset."""
        before = {path: path.read_bytes() for path in self.labels.glob("*/**/*.*") if is_finished(path)}
        self.inference_count = 0
        recipe = load_recipe(teacher={"most_frames": max_frames}, fit={"seed": seed})
        (path,) = label([renders or self.renders], [self.footage], self.labels, recipe=recipe, progress=False)
        assert all(path.read_bytes() == content for path, content in before.items())
        return Dataset.open(path)


def is_finished(path):
    return path.is_file() and ".unfinished" not in path.parts


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    workspace = LabelWorkspace(tmp_path)
    generate_pseudo_labels = revision_writer.generate_pseudo_labels

    def load_teacher(path, training, targets, model_config, progress):
        path.parent.mkdir(exist_ok=True)
        path.touch()
        return ThresholdTeacher(model_config.types)

    def count_inference(*arguments):
        workspace.inference_count += 1
        return generate_pseudo_labels(*arguments)

    monkeypatch.setattr(labelling, "_load_or_train_teacher", load_teacher)
    monkeypatch.setattr(revision_writer, "generate_pseudo_labels", count_inference)
    monkeypatch.setattr(revision_writer, "map_feature_extraction", map)
    return workspace


def get_frame(dataset, stem):
    return next(frame for frame in dataset.frames if frame.stem == stem)


def edit_json(dataset, modify_document):
    path = dataset.root / "annotations.json"
    coco = json.loads(path.read_text())
    modify_document(coco)
    path.write_text(json.dumps(coco, indent=1))


def update_ships(dataset, stem, **values):
    def modify_document(coco):
        for annotation in coco["annotations"]:
            if annotation["image_id"] == get_frame(dataset, stem).id:
                annotation.update(values)

    edit_json(dataset, modify_document)


def remove_frame(dataset, stem, delete_files=False):
    frame = get_frame(dataset, stem)

    def modify_document(coco):
        coco["images"] = [record for record in coco["images"] if record["id"] != frame.id]
        coco["annotations"] = [record for record in coco["annotations"] if record["image_id"] != frame.id]

    edit_json(dataset, modify_document)
    for name in frame.file_names if delete_files else ():
        (dataset.root / name).unlink()


def add_land_to_mask(dataset, stem):
    frame = get_frame(dataset, stem)
    semantic = dataset.semantic(frame)
    semantic[:5] = SEMANTIC_CLASSES.index("land")
    (dataset.root / frame.mask_file_name).write_bytes(encode_semantic(semantic))


def convert_to_release_0_1(dataset):
    def modify_document(coco):
        del coco["info"]["revision"]
        for record in coco["images"]:
            del record["provenance"], record["written_digest"]

    edit_json(dataset, modify_document)
    return Dataset.open(dataset.root)


def get_scores(dataset):
    return {frame.stem: frame.annotations[0].score for frame in dataset.frames}


def get_class_at(dataset, stem, row, column):
    return dataset.semantic_classes[dataset.semantic(get_frame(dataset, stem))[row, column]]


@pytest.mark.parametrize("is_legacy", [False, True])
@pytest.mark.parametrize("delete_files", [False, True])
def test_label_keeps_corrections_when_files_are_added_renamed_and_removed(workspace, is_legacy, delete_files):
    first = convert_to_release_0_1(workspace.run_label()) if is_legacy else workspace.run_label()
    update_ships(first, "b", score=1)
    remove_frame(first, "d", delete_files)
    add_land_to_mask(first, "f")
    assert workspace.run_label().root == first.root

    workspace.add_images("a")
    (workspace.footage / "f.png").rename(workspace.footage / "g.png")
    second = workspace.run_label()
    assert get_scores(second) == {"a": 0.99, "b": 1, "g": 0.99, "h": 0.99}
    assert get_class_at(second, "g", 0, 0) == "land"
    assert workspace.inference_count == 1
    assert workspace.run_label().root == second.root

    (workspace.footage / "b.png").unlink()
    assert get_scores(workspace.run_label()).keys() == {"a", "g", "h"}
    workspace.add_images("bc")
    shutil.rmtree(first.root)
    assert get_scores(workspace.run_label()) == {"a": 0.99, "b": 1, "c": 0.99, "g": 0.99, "h": 0.99}


def test_label_keeps_corrected_frames_that_leave_the_subsample(workspace):
    first = workspace.run_label(max_frames=2)
    update_ships(first, "b", score=1)
    remove_frame(first, "f")
    workspace.add_images("a")
    assert get_scores(workspace.run_label(max_frames=2)) == {"a": 0.99, "b": 1, "d": 0.99}
    assert get_scores(workspace.run_label()).keys() == {"a", "b", "d", "h"}


@pytest.mark.parametrize("is_legacy", [False, True])
def test_label_keeps_corrections_to_a_renamed_video(workspace, is_legacy):
    shutil.rmtree(workspace.footage)
    workspace.footage.mkdir()
    write_video(workspace.footage / "clip.mp4", [create_image(index) for index in range(3)], rate=1)
    first = convert_to_release_0_1(workspace.run_label()) if is_legacy else workspace.run_label()
    update_ships(first, "clip-000002", score=1)
    remove_frame(first, "clip-000000")
    (workspace.footage / "clip.mp4").rename(workspace.footage / "day.mp4")
    write_video(workspace.footage / "clip.mp4", [create_image(7)], rate=1)
    assert get_scores(workspace.run_label()) == {"clip-000000": 0.99, "day-000001": 0.99, "day-000002": 1}


def test_label_relabels_only_uncorrected_frames_for_another_teacher(workspace):
    first = workspace.run_label()
    update_ships(first, "b", score=1)
    edit_json(
        first,
        lambda coco: [record.update(bbox=[*map(float, record["bbox"])]) for record in coco["annotations"]],
    )
    second = workspace.run_label(seed=1)
    assert workspace.inference_count == 3 and get_scores(second)["b"] == 1
    assert second.info["teacher"]["seed"] == 1
    assert second.info["teacher"]["earlier"] == [first.info["teacher"]]
    assert workspace.run_label().root == first.root and workspace.inference_count == 0


def test_label_keeps_the_classes_and_the_teacher_of_a_corrected_frame(workspace):
    first = workspace.run_label()
    add_land_to_mask(first, "b")
    other = write_samples(workspace.root / "other", create_sample_pair(seed=1)[1:])
    second = workspace.run_label(renders=other.root)
    assert (first.categories[0], second.categories[0]) == ("red", "green")
    assert [get_frame(second, stem).ships[0].category for stem in "bd"] == ["red", "ship"]
    assert [get_class_at(second, stem, 60, 60) for stem in "bd"] == ["red", "ship"]

    shutil.rmtree(first.root)
    workspace.add_images("a")
    third = workspace.run_label(renders=other.root)
    store = LabelStore(workspace.labels, {third.info["footage"]: workspace.footage})
    ((_, teacher),) = store.find_correction_teachers()
    assert teacher["datasets"] == [compute_dataset_fingerprint(Dataset.open(workspace.renders))]
    assert third.info["teacher"]["earlier"] == [teacher]


def test_label_uses_the_last_edit_in_any_revision(workspace):
    first = workspace.run_label()
    update_ships(first, "b", score=1)
    workspace.add_images("a")
    second = workspace.run_label()
    update_ships(second, "d", score=0.9)
    for score in (0.8, 1, 0.99):  # The last restores the teacher's value.
        update_ships(first, "b", score=score)
        scores = get_scores(workspace.run_label())
        assert (scores["b"], scores["d"]) == (score, 0.9)
    workspace.run_label(seed=1)
    assert workspace.inference_count == 4


def test_label_rejects_conflicting_corrections(workspace):
    first = workspace.run_label()
    second = workspace.run_label(seed=1)
    update_ships(first, "b", score=1)
    update_ships(second, "b", score=0.1)
    with pytest.raises(
        UserError, match=rf"two different corrections: .*{first.root.name}.*{second.root.name}"
    ):
        workspace.run_label()


def test_label_recovers_corrections_that_release_0_1_left_unused(workspace):
    first = convert_to_release_0_1(workspace.run_label())
    update_ships(first, "b", score=0.1)
    moved = first.root.rename(workspace.root / "moved")
    workspace.add_images("a")
    convert_to_release_0_1(workspace.run_label())
    moved.rename(first.root)
    assert get_scores(workspace.run_label()) == {"a": 0.99, "b": 0.1, "d": 0.99, "f": 0.99, "h": 0.99}


def test_label_does_not_apply_a_legacy_correction_to_a_replaced_file(workspace):
    update_ships(convert_to_release_0_1(workspace.run_label()), "b", score=1)
    Image.fromarray(create_image(9)).save(workspace.footage / "b.png")
    assert get_scores(workspace.run_label())["b"] == 0.99


def test_label_treats_a_deleted_image_as_a_removed_frame(workspace):
    first = workspace.run_label()
    Path(first.root, "images/d.jpg").unlink()
    assert get_scores(workspace.run_label()).keys() == {"b", "f", "h"}
    shutil.rmtree(first.root / "images")
    with pytest.raises(UserError, match="has none of its images"):
        workspace.run_label()


def test_label_resumes_an_interrupted_revision(workspace, monkeypatch):
    update_ships(workspace.run_label(), "b", score=1)

    def interrupt_after_two(function, items):
        yield from map(function, items[:2])
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(revision_writer, "map_feature_extraction", interrupt_after_two)
        workspace.run_label(seed=1)
    assert get_scores(workspace.run_label(seed=1)) == {"b": 1, "d": 0.99, "f": 0.99, "h": 0.99}
    assert workspace.inference_count == 2 and len([*workspace.labels.glob("footage-*")]) == 2
