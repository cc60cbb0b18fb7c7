"""Training crops, targets and the dataset mixture."""

import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from adapt.augmentation.mosaic import build_mosaic
from adapt.fourier import compute_half_width
from synthgen.media.image_ops import dilate_mask, erode_mask
from train import boxes
from train.data.copy_paste import SmallObjectCopyPaste, is_fully_visible
from train.data.crops import compute_crop_sizes, crop_and_resize, sample_distant_crop, sample_random_crop
from train.data.glints import add_glints
from train.data.mixture_dataset import MixtureDataset
from train.data.target_encoding import CANDIDATE_LABEL_BITS, encode_targets
from train.inference.level_outputs import LevelOutputs
from train.inference.pyramid import PyramidLevel
from train.losses import compute_losses
from train.model_config import ModelConfig
from train.models.layers import upsample_bilinear
from train.recipe import DataRecipe

from .synthetic_data import (
    CLASS_NAMES,
    HEIGHT,
    SEMANTIC_CLASSES,
    WIDTH,
    build_tiny_model_config,
    build_tiny_recipe,
    create_sample_pair,
    create_seascape,
    write_samples,
)

SEA_ID = SEMANTIC_CLASSES.index("sea")
BBOX_XYWH = (16, 16, 48, 32)
# Windows of stride-4 cells, inside and outside BBOX_XYWH.
INSIDE = np.s_[..., 5:11, 5:15]
OUTSIDE = np.s_[..., :3, :]


def compute_gradients(sample, semantic_classes=SEMANTIC_CLASSES):
    """Return the loss gradients for all-zero outputs. They are negative where a logit should increase."""
    model_config = build_tiny_model_config()
    anchor_count = len(boxes.anchors(HEIGHT, WIDTH))
    shapes = {
        "surfaces": (4, HEIGHT // 4, WIDTH // 4),
        "pixel_types": (2, HEIGHT // 16, WIDTH // 16),
        "anchor_ships": (anchor_count,),
        "anchor_offsets": (anchor_count, 4),
        "cell_types": (anchor_count // boxes.ANCHORS_PER_CELL, 2),
    }
    outputs = {name: torch.zeros(1, *shape, requires_grad=True) for name, shape in shapes.items()}
    targets = torch.utils.data.default_collate([encode_targets(sample, semantic_classes, model_config)])
    sum(compute_losses(outputs, targets, model_config).values()).backward()
    return {name: output.grad[0].numpy() for name, output in outputs.items()}


def create_single_ship_sample(**changes):
    sample = create_seascape([("red", BBOX_XYWH)])
    return replace(sample, semantic=None, instances=(replace(sample.instances[0], **changes),))


def find_anchors_on_ship():
    box_xyxy = boxes.convert_xywh_to_xyxy(BBOX_XYWH)
    return boxes.compute_pairwise_iou(box_xyxy, boxes.anchors(HEIGHT, WIDTH))[0] > 0.4


def create_model_config(**data):
    return ModelConfig.from_recipe(build_tiny_recipe(data=data), CLASS_NAMES)


def test_encode_targets_supervises_all_outputs_from_a_mask():
    gradients = compute_gradients(create_seascape([("red", BBOX_XYWH)]))
    assert (gradients["surfaces"][3][INSIDE] < 0).all()
    assert (gradients["surfaces"][0][OUTSIDE] < 0).all()
    assert all(gradient.any() for gradient in gradients.values())


def test_encode_targets_supervises_the_detector_and_background_from_a_box():
    gradients = compute_gradients(create_single_ship_sample(box_only=True))
    assert not gradients["surfaces"][INSIDE].any() and not gradients["pixel_types"].any()
    assert (gradients["surfaces"][3][OUTSIDE] > 0).all()
    assert np.allclose(gradients["surfaces"][0], gradients["surfaces"][1])
    assert gradients["anchor_offsets"].any() and gradients["cell_types"].any()


def test_encode_targets_gives_no_class_target_to_an_unclassified_ship():
    gradients = compute_gradients(create_single_ship_sample(category="ship"))
    assert not gradients["pixel_types"].any() and not gradients["cell_types"].any()
    assert (gradients["surfaces"][3][INSIDE] < 0).all() and (gradients["anchor_ships"] < 0).any()


def test_encode_targets_excludes_an_ignore_region_from_the_loss():
    gradients = compute_gradients(create_single_ship_sample(iscrowd=True))
    is_on_ship = find_anchors_on_ship()
    assert is_on_ship.any() and not gradients["anchor_ships"][is_on_ship].any()
    assert not gradients["surfaces"][INSIDE].any() and gradients["anchor_ships"].any()


def test_encode_targets_labels_an_obstacle_as_land_or_ship():
    sample = replace(create_seascape([("red", BBOX_XYWH)]), instances=(), details={"ships_labelled": False})
    gradients = compute_gradients(sample, ["sky", "sea", "land", "obstacle"])
    land, ship = gradients["surfaces"][2:][INSIDE]
    assert (ship < 0).all() and np.allclose(land, ship)
    assert not gradients["anchor_ships"][find_anchors_on_ship()].any()


@given(st.integers(0, 80), st.integers(0, 50), st.integers(2, 96), st.integers(2, 64))
def test_encode_targets_gives_every_ship_anchors_that_decode_to_its_box(left, top, width, height):
    sample = create_seascape([("green", (left, top, width, height))])
    targets = encode_targets(sample, SEMANTIC_CLASSES, build_tiny_model_config())
    anchors = boxes.anchors(HEIGHT, WIDTH)
    is_positive = targets["anchor_labels"] == 1
    box_xyxy = boxes.convert_xywh_to_xyxy(sample.instances[0].box)
    assert is_positive.any() and is_positive[boxes.compute_pairwise_iou(box_xyxy, anchors)[0] > 0.501].all()
    decoded = boxes.decode_offsets(targets["anchor_offsets"][is_positive], anchors[is_positive])
    assert np.allclose(decoded, box_xyxy, atol=0.01)


@given(st.integers(0, 400), st.integers(0, 200), st.integers(1, 300), st.integers(1, 150))
def test_find_anchors_near_includes_every_overlapping_anchor(left, top, width, height):
    box = boxes.convert_xywh_to_xyxy((left, top, width, height))
    indices = boxes.find_anchors_near(box[0], 250, 500)
    assert (np.diff(indices) > 0).all()
    assert np.isin(
        np.flatnonzero(boxes.compute_pairwise_intersection(box, boxes.anchors(250, 500))), indices
    ).all()


@given(st.lists(st.tuples(*map(st.integers, (0, 0, 1, 1), (80, 50, 60, 40))), min_size=2, max_size=8))
def test_encode_targets_assigns_anchors_by_the_dense_iou_matrix(bboxes):
    sample = create_seascape([("red", bbox) for bbox in bboxes])
    anchors = boxes.anchors(HEIGHT, WIDTH)
    targets = encode_targets(sample, SEMANTIC_CLASSES, build_tiny_model_config())
    ship_boxes = boxes.convert_xywh_to_xyxy([ship.box for ship in sample.instances]).astype(np.float32)
    ious = boxes.compute_pairwise_iou(ship_boxes, anchors)
    expected_labels = np.select([ious.max(axis=0) >= 0.5, ious.max(axis=0) >= 0.4], [1, -1], 0)
    decoded = boxes.decode_offsets(targets["anchor_offsets"], anchors)
    has_best_box = np.abs(decoded - ship_boxes[ious.argmax(axis=0)]).max(axis=1) < 0.01
    differs = (targets["anchor_labels"] != expected_labels) | ((expected_labels == 1) & ~has_best_box)
    # The only exceptions are the three nearest anchors of each ship.
    assert differs.sum() <= 3 * len(bboxes) and (targets["anchor_labels"][differs] == 1).all()


def test_is_fully_visible_rejects_a_ship_truncated_by_augmentation(train_dataset):
    ship = create_seascape([("red", BBOX_XYWH)]).instances[0]
    frame = train_dataset.frames[0]
    assert is_fully_visible(ship.to_annotation(), frame)
    assert not is_fully_visible(ship.mark_truncated().to_annotation(), frame)


def test_sample_cells_matches_the_upsampling_in_the_loss():
    logits = torch.randn(1, 2, 4, 6, generator=torch.Generator().manual_seed(0))
    outputs = LevelOutputs(PyramidLevel(1), (16, 24), (16, 24), {"surfaces": logits[0].numpy()})
    sampled = outputs.sample_cells(logits[0, 1].numpy(), (slice(3, 16), slice(5, 20)))
    assert np.allclose(sampled, upsample_bilinear(logits, 4)[0, 1, 3:, 5:20], atol=1e-5)


@given(st.integers(0, 1000), st.sampled_from([(96, 64), (60, 60), (400, 150), (80, 200)]))
def test_sample_random_crop_keeps_labels_aligned_with_the_image(seed, size_wh):
    sample = create_seascape([("red", (20, 30, 30, 14))], *size_wh)
    crop = sample_random_crop(sample, DataRecipe(), (WIDTH, HEIGHT), np.random.default_rng(seed))
    assert crop.image.shape == (HEIGHT, WIDTH, 3)
    is_red = crop.image[..., 0] > 200
    mask = crop.semantic == SEMANTIC_CLASSES.index("red")
    assert not (is_red & ~dilate_mask(mask, 2)).any() and not (erode_mask(mask, 2) & ~is_red).any()
    ships = [instance for instance in crop.instances if not instance.iscrowd]
    assert len(ships) == int(mask.any())
    assert all((ship.mask == mask).all() for ship in ships)


def test_crop_and_resize_turns_a_subpixel_ship_into_an_ignore_region():
    sample = create_seascape([("red", (400, 300, 8, 1))], 10 * WIDTH, 10 * HEIGHT)
    crop = crop_and_resize(sample, np.zeros(2, int), np.array([10 * WIDTH, 10 * HEIGHT]), (WIDTH, HEIGHT))
    assert [instance.iscrowd for instance in crop.instances] == [True]
    assert crop.semantic[30, 40] == 255


def test_mixture_dataset_samples_by_weight_without_replacement(tmp_path, train_dataset):
    large = write_samples(tmp_path / "large", [create_seascape([], seed=seed) for seed in range(6)])
    mixture = MixtureDataset([train_dataset, large, train_dataset], [1, 2, 1], build_tiny_model_config())
    counts = Counter((index, frame.id) for index, frame in map(mixture.select_frame, range(24)))
    expected = {(0, 1): 3, (0, 2): 3, (2, 1): 3, (2, 2): 3} | {(1, frame_id): 2 for frame_id in range(1, 7)}
    assert counts == expected


def test_mixture_dataset_sample_depends_only_on_its_index(train_dataset):
    model_config = create_model_config(augment="published,camera", close_up_share=0.5)
    first, second = (MixtureDataset([train_dataset], [1], model_config) for _ in range(2))
    images = [first[index]["images"].tobytes() for index in range(8)]
    assert images == [second[index]["images"].tobytes() for index in reversed(range(8))][::-1]
    assert len(set(images)) == 8


def test_mixture_dataset_adapts_only_rendered_frames(tmp_path):
    Image.new("RGB", (64, 64), (200, 40, 200)).save(tmp_path / "violet.png")
    real, rendered = create_sample_pair()
    dataset = write_samples(tmp_path / "mixed", [real, rendered.add_details(environment={"id": 1})])
    mixture = MixtureDataset(
        [dataset], [1], create_model_config(fda_share=1, beta=0.02), tmp_path / "violet.png"
    )
    images = {mixture.select_frame(index)[1].id: mixture[index]["images"] for index in range(2)}
    assert (images[1] == real.image).all()
    assert images[2].mean(axis=(0, 1)) == pytest.approx((200, 40, 200), abs=12)


def test_mixture_dataset_uses_the_composite_background_as_fda_target(tmp_path):
    target_directory = tmp_path / "targets"
    target_directory.mkdir()
    for name, sea_color in (("blue", (20, 80, 140)), ("teal", (20, 120, 120))):
        background = create_seascape([], 192, 128)
        background.image[background.semantic == SEA_ID] = sea_color
        Image.fromarray(background.image).save(target_directory / f"{name}.png")
    renders = [sample.add_details(environment={"id": 1}) for sample in create_sample_pair()]
    dataset = write_samples(tmp_path / "renders", renders)
    data = {"fda_share": 1, "paste_share": 1, "ship_free_targets": True}
    mixture = MixtureDataset([dataset], [1], create_model_config(**data), target_directory)
    records = [mixture.get_sample(index)[0].details for index in range(12)]
    pairs = {(record["composite"]["background"], record["fda"]["target"]) for record in records}
    assert pairs == {("blue.png", "blue.png"), ("teal.png", "teal.png")}

    model_config = create_model_config(**data, width=192, height=128, view_share=0.5)
    mixture = MixtureDataset([dataset], [1], model_config, target_directory)
    crops = [crop for crop, _ in map(mixture.get_sample, range(10)) if "fda" in crop.details]
    heights_and_half_widths = {
        (len(crop.image), compute_half_width(crop.details["fda"]["beta"], *crop.image.shape[:2]))
        for crop in crops
    }
    assert heights_and_half_widths == {(64, 1), (96, 1), (128, 1)}


def test_encode_targets_omits_a_deleted_pseudo_label_in_a_mosaic():
    sample = create_seascape([("red", (0, 0, WIDTH, HEIGHT))])
    corrected = replace(sample, instances=()).add_details(model_labelled=True)
    mosaic = build_mosaic([corrected] * 4, np.random.default_rng(0))
    targets = encode_targets(mosaic, SEMANTIC_CLASSES, build_tiny_model_config())
    assert (targets["candidate_label_mask"] == CANDIDATE_LABEL_BITS["not ship"]).all()


def test_mixture_dataset_restores_the_size_after_a_pipeline_changes_it(tmp_path, train_dataset):
    pipeline_path = tmp_path / "transpose.json"
    pipeline_path.write_text(json.dumps({"transform": {"__class_fullname__": "Transpose", "p": 0.5}}))
    mixture = MixtureDataset([train_dataset], [1], create_model_config(augment=str(pipeline_path)))
    assert {mixture[index]["images"].shape for index in range(12)} == {(HEIGHT, WIDTH, 3)}


def test_compute_crop_sizes_keeps_the_pixel_fraction_and_reaches_both_full_sides():
    sizes = compute_crop_sizes(DataRecipe())
    assert {width for width, _ in sizes} >= {512} and {height for _, height in sizes} >= {256}
    assert all(width * height == pytest.approx(512 * 256 / 2, rel=0.05) for width, height in sizes)
    assert set(compute_crop_sizes(DataRecipe(view_share=1))) == {(512, 256)}


def test_copy_paste_places_labelled_boats_on_unoccupied_water(train_dataset):
    sample = create_seascape([("green", (100, 90, 60, 30))], 320, 192)
    copy_paste = SmallObjectCopyPaste([train_dataset])
    boat_count = 0
    for seed in range(12):
        result = copy_paste(sample, SEA_ID, np.random.default_rng(seed))
        is_changed = np.abs(result.image.astype(int) - sample.image).max(axis=2) > 6
        assert not is_changed[sample.instances[0].mask].any()
        is_near_boat = np.zeros_like(is_changed)
        for boat in result.instances[1:]:
            left, top, width, height = boat.box
            assert (sample.semantic[top + height - 1, left : left + width] == SEA_ID).all()
            assert boat.iscrowd or is_changed[boat.mask].mean() > 0.5
            is_near_boat[top : top + 3 * height + 8, left : left + width] = True  # Includes the reflection.
            wake_length = 3 * width
            wake_rows = slice(max(top + height - width // 3 - 3, 0), top + height + width // 3 + 3)
            is_near_boat[wake_rows, max(left - wake_length, 0) : left + width + wake_length] = True
            boat_count += 1
        assert not (is_changed & ~dilate_mask(is_near_boat, 6)).any()
    assert boat_count >= 12


def test_sample_distant_crop_favors_the_horizon_and_ignores_a_mostly_cropped_ship():
    sample = create_seascape([("red", (100, 500, 700, 250))], 1600, 800)
    horizon_count = 0
    instance_count = 0
    for seed in range(60):
        crop = sample_distant_crop(sample, sample.semantic == SEA_ID, (96, 64), np.random.default_rng(seed))
        assert crop.image.shape == (64, 96, 3)
        horizon_count += {0, 1} <= set(np.unique(crop.semantic))
        assert all(instance.iscrowd for instance in crop.instances)  # At most 144x96 of 700x250 pixels.
        instance_count += len(crop.instances)
    assert instance_count > 0
    assert horizon_count > 60 / 4  # One in nine uniformly sampled windows contains the horizon.


@given(st.integers(0, 1000))
def test_add_glints_brightens_only_water_pixels(seed):
    sample = create_seascape([("red", (100, 90, 60, 30))], 320, 192)
    is_water = sample.semantic == SEA_ID
    result = add_glints(sample.image, is_water, np.random.default_rng(seed))
    assert (result[~is_water] == sample.image[~is_water]).all()
    assert (result[is_water] > sample.image[is_water]).any()
