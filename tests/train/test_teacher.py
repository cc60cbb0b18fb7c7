"""Training the teacher, its pseudo-labels, and training a student on them."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from dataset_samples import write_video
from PIL import Image

from adapt.sample import Sample
from blender_scenes.errors import UserError
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import IGNORE_INDEX
from train import boxes
from train.data.target_encoding import CANDIDATE_LABEL_BITS, encode_targets
from train.fitting.fit import fit
from train.scoring.evaluation import evaluate
from train.teaching import labelling
from train.teaching.footage import index_by_fingerprint, validate_footage_inputs
from train.teaching.labelling import label
from train.teaching.region_proposals import propose_salient_regions
from train.teaching.teacher_inference import generate_pseudo_labels
from train.teaching.teacher_training import _relabel_invisible_land

from .synthetic_data import (
    CLASS_NAMES,
    SEMANTIC_CLASSES,
    build_tiny_model_config,
    build_tiny_recipe,
    create_sample_pair,
    create_seascape,
    write_samples,
)

FAR_BOAT_XYWH = (900, 400, 24, 9)
FOOTAGE = {
    "near é": create_seascape([("red", (60, 110, 220, 70))], 384, 256, seed=50),
    "other": create_seascape([("green", (150, 90, 180, 90))], 384, 256, seed=51),
    "far": create_seascape([("red", FAR_BOAT_XYWH)], 1600, 900, seed=52),
}


def create_training_sample(seed):
    rng = np.random.default_rng(seed)
    near_xywh = (*rng.integers((4, 70), (150, 150)), *rng.integers((110, 40), (200, 90)))
    far_xywh = (*rng.integers((360, 80), (470, 240)), *rng.integers((14, 6), (40, 14)))
    return create_seascape([(CLASS_NAMES[seed % 2], near_xywh), ("red", far_xywh)], 512, 256, seed)


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """A directory with renders/, footage/, empty/ (ship-free footage), and their pseudo-labels in labels/."""
    directory = tmp_path_factory.mktemp("teaching")
    write_samples(directory / "renders", map(create_training_sample, range(12)))
    empty_footage = {"sea": create_seascape([], 384, 256, seed=53)}
    for directory_name, samples in {"footage": FOOTAGE, "empty": empty_footage}.items():
        (directory / directory_name).mkdir()
        for name, sample in samples.items():
            Image.fromarray(sample.image).save(directory / directory_name / f"{name}.png")
    run_label(directory)
    return directory


def run_label(workspace, output_name="labels", **options):
    options = {"targets": workspace / "empty", "recipe": build_tiny_recipe(), "progress": False, **options}
    return label([workspace / "renders"], [workspace / "footage"], workspace / output_name, **options)


def find_label_directory(workspace, prefix, output_name="labels"):
    return next((workspace / output_name).glob(f"{prefix}-*"))


def delete_annotations(directory):
    coco = json.loads((directory / "annotations.json").read_text())
    (directory / "annotations.json").write_text(json.dumps({**coco, "annotations": []}))


def test_label_classifies_near_ships_and_detects_a_boat_smaller_than_a_patch(workspace):
    dataset = Dataset.open(find_label_directory(workspace, "footage")).without_weak_candidates()
    assert dataset.info["model_labelled"]
    for frame in dataset.frames:
        expected = FOOTAGE[frame.stem]
        (expected_ship,) = expected.instances
        (ship,) = frame.annotations
        ious = boxes.compute_pairwise_iou(*map(boxes.convert_xywh_to_xyxy, (ship.bbox, expected_ship.box)))
        assert ious[0, 0] > 0.6
        assert ship.category == ("ship" if frame.stem == "far" else expected_ship.category)
        assert (dataset.semantic(frame) == expected.semantic).mean() > 0.9
    assert (
        not Dataset.open(find_label_directory(workspace, "empty"))
        .without_weak_candidates()
        .frames[0]
        .annotations
    )


def test_label_keeps_corrections_and_reuses_the_stored_teacher(workspace, monkeypatch):
    shutil.copytree(workspace / "labels", workspace / "corrected")
    corrected = find_label_directory(workspace, "footage", "corrected")
    delete_annotations(corrected)
    shutil.rmtree(find_label_directory(workspace, "empty", "corrected"))
    monkeypatch.setattr(labelling, "train_teacher", None)
    kept, relabelled = run_label(workspace, "corrected")
    assert (relabelled / "masks/sea.png").read_bytes() == (
        find_label_directory(workspace, "empty") / "masks/sea.png"
    ).read_bytes()
    assert run_label(workspace, "corrected") == [kept, relabelled]
    dataset = Dataset.open(kept)
    for frame in dataset.frames:
        targets = encode_targets(
            Sample.read(dataset.files, frame), dataset.semantic_classes, build_tiny_model_config()
        )
        assert (
            kept == corrected and not (targets["candidate_label_mask"] == CANDIDATE_LABEL_BITS["ship"]).any()
        )


def test_label_rejects_a_duplicate_label_dataset(workspace):
    shutil.copytree(workspace / "labels", workspace / "backed up")
    original = find_label_directory(workspace, "footage", "backed up")
    shutil.copytree(original, f"{original}.bak")
    with pytest.raises(UserError, match=r"footage-\w+\.bak label the same footage"):
        run_label(workspace, "backed up")


def test_fit_rejects_validation_on_the_labels_of_a_training_video(workspace):
    clip = workspace / "clip.mp4"
    write_video(clip, [sample.image for sample in create_sample_pair()], rate=1)
    shutil.copytree(workspace / "labels", workspace / "video labels")
    options = {"targets": workspace / "empty", "recipe": build_tiny_recipe(), "progress": False}
    labels, _ = label([workspace / "renders"], [clip], workspace / "video labels", **options)
    assert [frame.stem for frame in Dataset.open(labels).frames] == ["clip-000000", "clip-000001"]
    with pytest.raises(UserError, match=r"would be trained on[\s\S]*clip\.mp4"):
        fit([workspace / "renders"], workspace / "rejected", unlabelled=[clip], val=[labels])


def test_index_by_fingerprint_distinguishes_files_of_equal_name_and_size(tmp_path):
    for name, sample in zip("ab", create_sample_pair(), strict=True):
        (tmp_path / name).mkdir()
        Image.fromarray(sample.image).save(tmp_path / name / "0000.bmp")
    assert len(index_by_fingerprint(*validate_footage_inputs([tmp_path / "a", tmp_path / "b"], None))) == 2


def test_estimate_frame_budget_decreases_with_frame_size(tmp_path):
    Image.new("RGB", (2000, 1000)).save(tmp_path / "large.png")
    Image.new("RGB", (1000, 500)).save(tmp_path / "small.png")
    counts = [labelling._estimate_frame_budget(250, tmp_path / f"{name}.png") for name in ("large", "small")]
    assert counts == [250 / 1.25, 250 / 0.5]


def test_fit_reports_a_corrupt_image_before_creating_the_run(workspace, tmp_path, monkeypatch):
    shutil.copytree(workspace / "footage", tmp_path / "footage")
    (tmp_path / "footage/bad.jpg").write_bytes(b"not an image")
    monkeypatch.setattr(labelling, "train_teacher", None)
    with pytest.raises(UserError, match=r"bad\.jpg cannot be read"):
        fit([workspace / "renders"], tmp_path / "run", unlabelled=[tmp_path / "footage"])
    assert not (tmp_path / "run").exists()


def test_fit_and_label_reject_invalid_inputs(workspace):
    with pytest.raises(UserError, match="Add --unlabelled"):
        fit([workspace / "renders"], workspace / "rejected", labels=workspace / "labels")
    other = write_samples(workspace / "other", create_sample_pair())
    labels = shutil.copytree(workspace / "labels", workspace / "edited labels")
    delete_annotations(find_label_directory(workspace, "footage", labels.name))
    with pytest.raises(UserError, match=r"teacher .* was trained on --val"):
        options = {"unlabelled": [workspace / "footage"], "labels": labels, "val": [workspace / "renders"]}
        fit([other.root], workspace / "rejected", **options)
    with pytest.raises(UserError, match=r"is within .*footage"):
        run_label(workspace, "footage/labels")
    (workspace / "truncated").mkdir()
    teacher = find_label_directory(workspace, "teacher")
    (workspace / "truncated" / teacher.name).write_bytes(teacher.read_bytes()[:999])
    with pytest.raises(UserError, match="is corrupt"):
        run_label(workspace, "truncated")
    val = write_samples(workspace / "val", [FOOTAGE["other"]], prefix="copy")
    shutil.copytree(val.root / "images", workspace / "leaky")
    with pytest.raises(UserError, match="would be trained on"):
        fit([workspace / "renders"], workspace / "rejected", unlabelled=[workspace / "leaky"], val=[val.root])


def test_fit_trains_the_student_on_pseudo_labels(workspace):
    """The rendered dataset has a weight of 0.001, so the student's accuracy comes from the pseudo-labels."""
    recipe = build_tiny_recipe(epochs=10)
    recipe = recipe.model_copy(update={"teacher": recipe.teacher.model_copy(update={"share": 0.999})})
    labels = shutil.copytree(workspace / "labels", workspace / "its labels")
    footage = {"unlabelled": [workspace / "footage"] * 2, "targets": workspace / "empty", "labels": labels}
    fit([workspace / "renders"], workspace / "run", recipe=recipe, progress=False, **footage)
    ground_truth = write_samples(workspace / "ground_truth", [FOOTAGE["near é"], FOOTAGE["other"]])
    assert evaluate(workspace / "run", ground_truth, progress=False).figures["ship_iou"].value > 0.6

    delete_annotations(find_label_directory(workspace, "footage", "its labels"))
    with pytest.raises(UserError, match="different run: labels was"):
        fit([workspace / "renders"], workspace / "run", recipe=recipe, progress=False, **footage)

    extended = shutil.copytree(workspace / "footage", workspace / "extended")
    Image.fromarray(create_seascape([("red", (90, 100, 200, 70))], 384, 256, seed=54).image).save(
        extended / "new.png"
    )
    options = footage | {
        "unlabelled": [extended],
        "start": workspace / "run",
        "recipe": build_tiny_recipe(epochs=0.2),
    }
    results = [
        fit([workspace / "renders"], workspace / "continued", progress=False, **options) for _ in range(2)
    ]
    assert results[0].steps == results[1].steps
    frames = Dataset.open(find_label_directory(workspace, "extended", "its labels")).frames
    assert len(frames) == 4 and [frame.stem for frame in frames if frame.annotations] == ["new"]


class UncertainTeacher:
    """Gives red pixels a ship probability of 0.99, and green pixels one of 0.55."""

    types = CLASS_NAMES

    def predict_semantic_probabilities(self, image, patch_count):
        ship = np.select([image[..., 0] > 200, image[..., 1] > 210], [0.99, 0.55], 0).astype(np.float32)
        return np.dstack([0 * ship, (1 - ship) * (1 - ship), ship * (1 - ship), ship])

    def predict_class_probabilities(self, image, box):
        return np.array([0.5, 0.5])


def test_generate_pseudo_labels_ignores_uncertain_ships():
    sample = create_seascape([("red", (20, 100, 120, 50)), ("green", (220, 100, 120, 50))], 384, 256)
    classes = [*SEMANTIC_CLASSES, "ship", "not ship"]
    semantic, ships = generate_pseudo_labels(
        UncertainTeacher(), np.where(sample.semantic[..., None], sample.image, 0), classes
    )
    confident_mask, uncertain_mask = (instance.mask for instance in sample.instances)
    assert (semantic[confident_mask] == classes.index("ship")).all() and (
        semantic[uncertain_mask] == IGNORE_INDEX
    ).all()
    assert sorted((ship.bbox, ship.is_low_confidence) for ship in ships) == [
        ((20, 100, 120, 50), False),
        ((220, 100, 120, 50), True),
    ]


def test_propose_salient_regions_returns_only_regions_on_water():
    far = FOOTAGE["far"]
    (box,) = propose_salient_regions(far.image, far.semantic > 0, max_count=5)
    assert (
        boxes.compute_pairwise_intersection(box[None], boxes.convert_xywh_to_xyxy(FAR_BOAT_XYWH))[0, 0]
        == 24 * 9
    )
    assert not len(propose_salient_regions(far.image, far.semantic == 0, max_count=5))


def test_relabel_invisible_land_turns_low_contrast_land_into_sky():
    sample = create_seascape([], 200, 200)
    semantic = sample.semantic.copy()
    image = sample.image.copy()
    semantic[20:50] = SEMANTIC_CLASSES.index("land")
    image[20:50, 100:] = 90
    result = _relabel_invisible_land(
        replace(sample, image=image, semantic=semantic), SEMANTIC_CLASSES
    ).semantic
    assert (result[22:42, :90] == 0).all() and (result[20:50, 100:] == SEMANTIC_CLASSES.index("land")).all()
