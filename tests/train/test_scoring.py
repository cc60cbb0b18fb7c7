"""Evaluation metrics, against hand-computed values and pycocotools."""

import json
from dataclasses import replace

import numpy as np
import pytest
from dataset_samples import create_box_mask, create_coco_document, write_files
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from adapt.sample import Instance, Sample
from blender_scenes.errors import UserError
from train.scoring.coco_matching import RankedPredictions
from train.scoring.evaluation import evaluate
from train.scoring.report import write_evaluation_report

from .synthetic_data import CLASS_NAMES, HEIGHT, WIDTH, create_seascape, write_samples

BLACK_IMAGE = np.zeros((HEIGHT, WIDTH, 3), np.uint8)


def create_ship(bbox_xywh, category="red", **fields):
    return Instance(category, create_box_mask(bbox_xywh, WIDTH, HEIGHT), **fields)


def evaluate_frames(directory, labels, predictions, categories=CLASS_NAMES, **options):
    """Write `labels` and `predictions` as datasets, and evaluate. A frame is a Sample or a ship list."""

    def write_frames(name, frames, categories):
        samples = [
            frame if isinstance(frame, Sample) else Sample(BLACK_IMAGE, None, tuple(frame))
            for frame in frames
        ]
        return write_samples(directory / name, samples, categories=categories).root

    ground_truth = write_frames("ground_truth", labels, categories)
    return evaluate(
        write_frames("predicted", predictions, CLASS_NAMES), ground_truth, progress=False, **options
    )


def test_evaluate_matches_hand_computed_metrics(tmp_path):
    labels = [
        [create_ship((0, 0, 20, 10)), create_ship((40, 0, 40, 10), "green", attributes={"range_m": 700})],
        [create_ship((0, 30, 10, 10)), create_ship((60, 40, 30, 20), iscrowd=True)],
        [],
        [],
    ]
    predictions = [
        [  # One match with the wrong class, and one ship split into three.
            create_ship((0, 0, 20, 10), "green", score=0.9),
            *(create_ship((left, 0, 10, 10), score=0.6) for left in (40, 52, 64)),
        ],
        [
            create_ship((0, 30, 10, 10), score=0.3),
            create_ship((62, 42, 10, 10), score=0.95),
        ],  # One with low confidence, and one in an ignore region.
        [create_ship((0, 0, 5, 10), score=0.7)],
        [],
    ]
    evaluation = evaluate_frames(tmp_path, labels, predictions)
    scores = evaluation.to_json()
    expected = {
        "ship_iou": (200 + 300) / (200 + 400 + 100 + 50),
        "precision": 1 / 5,
        "recall": 1 / 3,
        "type_accuracy": 0,
        "ships_split": 1 / 3,
        "false_alarms_per_frame": 1 / 4,
        "ship_free_frames_with_false_alarm": 1 / 2,
        # Recalls 0 to 0.33 at a precision of 1, and 0.34 to 0.66 at 2 / 6.
        "box_ap50": (34 + 33 * 2 / 6) / 101,
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert evaluation.confusion["red", "green"] == evaluation.confusion["green", "missed"] == 1
    assert {name: metrics["recall"].value for name, metrics in scores["by_size"].items()} == {
        "under 16 px": 0,
        "16 to 32 px": 1,
        "32 to 96 px": 0,
    }
    assert scores["by_range"]["500 to 1000 m"]["ships_split"].value == 1


def create_random_frames(seed):
    rng = np.random.default_rng(seed)
    labels = []
    predictions = []
    for _ in range(12):
        bboxes = np.hstack([rng.integers(3, 40, (4, 2)), rng.integers(8, 24, (4, 2))])[: rng.integers(5)]
        labels.append(
            [
                create_ship(box, str(rng.choice(CLASS_NAMES)), iscrowd=bool(rng.random() < 0.15))
                for box in bboxes
            ]
        )
        jittered = [box + rng.integers(-3, 4, 4) for box in bboxes for _ in range(rng.integers(3))]
        predictions.append(
            [
                create_ship(box, str(rng.choice(CLASS_NAMES)), score=rng.random())
                for box in [*jittered, rng.integers(4, 30, 4)]
            ]
        )
    return labels, predictions


@pytest.mark.parametrize("seed", range(3))
def test_evaluate_matches_pycocotools_average_precision(tmp_path, seed):
    labels, predictions = create_random_frames(seed)
    if seed:  # pycocotools applies an ignore region to one class, and `evaluate` to all.
        labels = [[ship for ship in frame if not ship.iscrowd] for frame in labels]
    scores = evaluate_frames(tmp_path, labels, predictions).to_json()
    ground_truth, predicted = (
        COCO(tmp_path / name / "annotations.json") for name in ("ground_truth", "predicted")
    )
    cases = [("box", "bbox", 0), ("mask", "segm", 0)]
    if seed:
        cases.append(("typed_box", "bbox", 1))
    for name, iou_type, use_categories in cases:
        coco_eval = COCOeval(ground_truth, predicted, iou_type)
        coco_eval.params.useCats = use_categories
        coco_eval.evaluate()
        coco_eval.accumulate()
        coco_eval.summarize()
        assert [scores[f"{name}_ap"], scores[f"{name}_ap50"]] == pytest.approx(coco_eval.stats[:2].tolist())


def test_evaluate_scores_150_exact_predictions_as_perfect(tmp_path):
    labels = [create_ship((6 * (index % 15), 6 * (index // 15), 5, 4)) for index in range(150)]
    predictions = [replace(label, score=0.99 - index / 1000) for index, label in enumerate(labels)]
    scores = evaluate_frames(tmp_path, [labels], [predictions]).to_json()
    names = ("recall", "precision", "box_ap", "mask_ap", "typed_box_ap", "ship_iou")
    assert [scores[name] for name in names] == pytest.approx([1] * len(names))


@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
@pytest.mark.parametrize("seed", range(2))
def test_frame_matches_equal_cocoeval_with_a_large_detection_limit(tmp_path, iou_type, seed):
    rng = np.random.default_rng(seed)
    # A coarse grid gives duplicate boxes and tied IoUs, and one decimal gives tied scores.
    bboxes = 2 * np.hstack([rng.integers(1, 20, (60, 2)), rng.integers(3, 8, (60, 2))])
    labels = [create_ship(box, iscrowd=bool(rng.random() < 0.15)) for box in bboxes]
    jittered = np.repeat(bboxes, 3, axis=0) + rng.integers(-1, 2, (180, 4))
    evaluation = evaluate_frames(
        tmp_path, [labels], [[create_ship(box, score=round(rng.random(), 1)) for box in jittered]]
    )
    ground_truth, predicted = (
        COCO(tmp_path / name / "annotations.json") for name in ("ground_truth", "predicted")
    )
    coco_eval = COCOeval(ground_truth, predicted, iou_type)
    coco_eval.params.maxDets, coco_eval.params.areaRng = [10_000], [[0, 1e10]]
    coco_eval.evaluate()
    coco_eval.accumulate()
    key = {"bbox": "box", "segm": "mask"}[iou_type]
    matches, expected = evaluation.frames[0].matches[key], coco_eval.evalImgs[0]
    assert np.array_equal(matches.matched_indices + 1, expected["dtMatches"])
    assert np.array_equal(matches.ignored, expected["dtIgnore"]) and matches.ignored.any()
    assert evaluation.figures[f"{key}_ap"].value == pytest.approx(coco_eval.eval["precision"][:, :, 0].mean())


def test_compute_precisions_treats_a_frame_weight_as_repetition(tmp_path):
    matches = [score.matches["box"] for score in evaluate_frames(tmp_path, *create_random_frames(0)).frames]
    weights = np.arange(12) % 3
    repeated = [match for match, weight in zip(matches, weights, strict=True) for _ in range(weight)]
    assert np.allclose(
        RankedPredictions(matches).compute_precisions(weights),
        RankedPredictions(repeated).compute_precisions(np.ones(12)),
    )


def test_evaluate_gives_binomial_intervals_for_independent_ships(tmp_path):
    labels = [
        Sample(BLACK_IMAGE, None, (create_ship((0, 0, 9, 9)),), {"scene": ("simple", "complex")[index % 2]})
        for index in range(64)
    ]
    evaluation = evaluate_frames(
        tmp_path, labels, [[create_ship((0, 0, 9, 9), score=0.9)] * (index % 2) for index in range(64)]
    )
    recall = evaluation.figures["recall"]
    margin = 1.96 * (0.25 / 64) ** 0.5
    assert (recall.low, recall.high) == pytest.approx((0.5 - margin, 0.5 + margin), abs=0.025)
    assert [metrics["recall"].value for metrics in evaluation.breakdowns["scene"].values()] == [0, 1]


def test_evaluate_gives_zero_metrics_without_detections(tmp_path):
    evaluation = evaluate_frames(tmp_path, [[create_ship((0, 0, 9, 9))]], [[]])
    scores = evaluation.to_json()
    assert [scores[name] for name in ("ship_iou", "box_ap", "mask_ap50", "recall")] == [0, 0, 0, 0]
    assert scores["precision"] is None
    write_evaluation_report([evaluation], tmp_path / "report.html")
    assert "1 missed" in (tmp_path / "report.html").read_text()


def test_evaluate_omits_pixel_metrics_for_box_labels(tmp_path):
    labels = [[create_ship((0, 0, 9, 9), box_only=True)], []]
    predictions = [[create_ship((0, 0, 9, 9), score=0.9)]] * 2
    scores = evaluate_frames(tmp_path, labels, predictions).to_json()
    assert [scores[name] for name in ("ship_iou", "mask_ap", "mean_iou", "recall")] == [None, None, None, 1]


def test_evaluate_matches_class_names_case_insensitively_or_by_rename(tmp_path):
    labels = [[create_ship((0, 0, 9, 9), "RED"), create_ship((20, 0, 9, 9), "Lime")]]
    predictions = [
        [create_ship((0, 0, 9, 9), "green", score=0.9), create_ship((20, 0, 9, 9), "green", score=0.9)]
    ]
    evaluation = evaluate_frames(tmp_path, labels, predictions, ["RED", "Lime"])
    assert evaluation.figures["type_accuracy"].value == 0 and "Lime" in evaluation.notes[0]
    assert (
        evaluate_frames(tmp_path, labels, predictions, ["RED", "Lime"], rename={"green": "lime"}).to_json()[
            "type_accuracy"
        ]
        == 0.5
    )
    with pytest.raises(UserError, match="did you mean 'green'"):
        evaluate_frames(tmp_path, labels, predictions, ["RED", "Lime"], rename={"gren": "lime"})


def test_evaluate_maps_ships_and_land_to_the_obstacle_class(tmp_path):
    labels = replace(
        create_seascape([("red", (0, 20, 20, 10))]), instances=(), details={"ships_labelled": False}
    )
    labels.semantic[60:] = 255
    ground_truth = write_samples(
        tmp_path / "ground_truth", [labels], classes=["sky", "sea", "land", "obstacle"]
    )
    predictions = create_seascape([("red", (0, 20, 10, 10)), ("green", (50, 40, 10, 10))])
    predictions.semantic[20:30, 10:20] = 2
    predictions = replace(
        predictions, instances=tuple(replace(ship, score=0.9) for ship in predictions.instances)
    )
    scores = evaluate(
        write_samples(tmp_path / "predictions", [predictions]).root, ground_truth, progress=False
    ).to_json()
    sea = 44 * WIDTH - 200
    assert scores["class_iou"] == pytest.approx({"sky": 1, "sea": (sea - 100) / sea, "obstacle": 2 / 3})
    assert (scores["false_alarms_on_water"], scores["ship_iou"], scores["box_ap"]) == (1, None, None)


def test_evaluate_reads_coco_results_with_the_ground_truth_ids(tmp_path):
    labels = create_coco_document({"bbox": [4, 2, 10, 6], "image_id": 7})
    labels["images"] = [{**labels["images"][0], "id": index, "file_name": f"{index}.jpg"} for index in (7, 1)]
    result = {"image_id": 7, "category_id": 0, "bbox": [4, 2, 10, 5], "score": 0.8}
    ground_truth = write_files(
        tmp_path / "ground_truth", {"labels.json": labels, "7.jpg": None, "1.jpg": None}
    )

    def evaluate_document(document):
        (tmp_path / "results.json").write_text(json.dumps(document))
        return evaluate(tmp_path / "results.json", ground_truth, progress=False).to_json()

    assert (
        evaluate_document([result])["box_ap"]
        == evaluate_document({**labels, "annotations": [result]})["box_ap"]
    )
    assert evaluate_document([result])["box_ap"] == pytest.approx(
        0.7
    )  # An IoU of 5 / 6 passes 7 of 10 thresholds.
    assert evaluate_document([])["box_ap50"] == 0
    for invalid_fields, message in [
        ({"image_id": 3}, "no image has id 3"),
        ({"score": 80}, "not from 0 to 1"),
    ]:
        with pytest.raises(UserError, match=message):
            evaluate_document([result | invalid_fields])
    with pytest.raises(UserError, match="does not cover 1 frame"):
        evaluate_document({**labels, "images": labels["images"][:1], "annotations": []})


def test_evaluate_drops_the_non_ship_classes_of_a_general_detector(tmp_path):
    labels = create_coco_document({"bbox": [4, 2, 10, 6], "image_id": 7})
    labels["images"] = [{**labels["images"][0], "id": 7, "file_name": "7.jpg"}]
    ground_truth = write_files(tmp_path / "ground_truth", {"labels.json": labels, "7.jpg": None})
    predictions = [
        {"image_id": 7, "category_id": 9, "bbox": [4, 2, 10, 6], "score": 0.8},
        {"image_id": 7, "category_id": 1, "bbox": [20, 10, 4, 4], "score": 0.9},
    ]
    classes = [{"id": 1, "name": "person"}, {"id": 9, "name": "boat"}]
    (tmp_path / "predictions.json").write_text(
        json.dumps({**labels, "categories": classes, "annotations": predictions})
    )
    scores = evaluate(tmp_path / "predictions.json", ground_truth, progress=False).to_json()
    assert (scores["box_ap50"], scores["precision"]) == pytest.approx((1, 1))


def test_evaluate_accepts_any_class_for_an_unclassified_label(tmp_path):
    labels = [[create_ship((0, 0, 20, 10)), create_ship((40, 0, 20, 10), "ship")]]
    predictions = [[create_ship((0, 0, 20, 10), score=0.8), create_ship((40, 0, 20, 10), score=0.9)]]
    scores = evaluate_frames(tmp_path, labels, predictions, categories=[*CLASS_NAMES, "ship"]).to_json()
    assert (scores["typed_box_ap50"], scores["class_iou"]["red"]) == pytest.approx((1, 1))


def test_evaluate_ignores_low_confidence_labels(tmp_path):
    frames = [[create_ship((0, 0, 20, 10), score=0.9), create_ship((40, 0, 20, 10), score=0.06)]]
    scores = evaluate_frames(tmp_path, frames, frames).to_json()
    assert (scores["ships"], scores["recall"]) == (1, 1)


def test_evaluate_rejects_ambiguous_frame_names(tmp_path):
    labels = create_coco_document({"bbox": [4, 2, 10, 6], "image_id": 1})
    labels["images"] = [
        {**labels["images"][0], "id": index, "file_name": f"{index}/a.jpg"} for index in (1, 2)
    ]
    ground_truth = write_files(
        tmp_path / "ground_truth", {"labels.json": labels, "1/a.jpg": None, "2/a.jpg": None}
    )
    (tmp_path / "predictions.json").write_text(
        json.dumps({**labels, "images": labels["images"][:1], "annotations": []})
    )
    with pytest.raises(UserError, match="does not cover"):
        evaluate(tmp_path / "predictions.json", ground_truth, progress=False)
