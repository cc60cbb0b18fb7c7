import copy
from dataclasses import replace

import numpy as np
import pytest

from adapt import datasets
from adapt.augmentation.augment import Augment
from adapt.compositing.backgrounds import Backgrounds
from adapt.compositing.composite import Composite
from adapt.compositing.matting import extract_foreground
from adapt.sample import sample_rng
from adapt.transforms import PasteOnBackground
from blender_scenes.color import encode_srgb8
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import NOT_SHIP
from synthgen.dataset.rle import BoxMask
from synthgen.media.image_ops import blur_image, srgb_to_linear

from .synthetic_images import (
    CATEGORIES,
    CLASSES,
    compute_mask_iou,
    create_sample,
    create_seascape,
    segment_hull,
    write_dataset,
    write_images,
)

import albumentations as A  # isort: skip


def replace_masks(backgrounds, **mask_functions):
    """Return a copy of `backgrounds` with each named mask of each analysis passed through its function."""
    result = copy.copy(backgrounds)
    result.usable = []
    for background in backgrounds.usable:
        masks = {
            name: function(getattr(background.analysis, name)) for name, function in mask_functions.items()
        }
        result.usable.append(replace(background, analysis=replace(background.analysis, **masks)))
    return result


def segment_sea(image):
    return image[..., 1] < 125


@pytest.mark.parametrize("seed", range(8))
def test_composite_places_ships_on_water_with_exact_masks(backgrounds, seed):
    composite = Composite(backgrounds, CLASSES, CATEGORIES)
    source = create_sample()
    result = composite(source, sample_rng(seed, 0))
    assert composite.semantic_classes == [*CLASSES, NOT_SHIP]
    assert set(np.unique(result.semantic)) == {3, 4, 5} and "camera" not in result.details
    for before, ship in zip(source.instances, result.instances, strict=True):
        left, _, width, _ = ship.box
        bottom = np.flatnonzero(ship.mask.any(axis=1))[-1]
        assert ship.mask.sum() == before.mask.sum() and ship.attributes == before.attributes
        assert compute_mask_iou(ship.mask, segment_hull(result.image, ship.category)) > 0.8
        adjacent_columns = [x for x in (left - 4, left + width + 4) if 0 <= x < 160]
        assert segment_sea(result.image)[bottom - 1, adjacent_columns].all()
    is_empty_column = ~blur_image((result.semantic != 5).astype(np.float32), 2).astype(bool).any(axis=0)
    recorded_y = np.interp(
        np.flatnonzero(is_empty_column), [0, 160], result.details["composite"]["horizon_px"]
    )
    assert np.abs(segment_sea(result.image).argmax(axis=0)[is_empty_column] - recorded_y.clip(0)).max() < 2


def test_composite_keeps_a_truncated_ship_against_the_frame_edge(backgrounds):
    composite = Composite(backgrounds, CLASSES, CATEGORIES)
    results = [composite(create_sample([("red", 0, 40, 50, 16)]), sample_rng(seed, 0)) for seed in range(5)]
    assert {result.instances[0].box[0] for result in results} == {0}


# Each truncates the red ship of `create_sample`, and not the green one.
TRUNCATING_PIPELINES = {
    "crop, then padding": [A.Crop(50, 0, 160, 96), A.Pad((30, 0))],
    "crop, then rotation": [A.Crop(50, 0, 160, 96), A.Affine(scale=0.8, rotate=(3, 3), p=1)],
    "shift out and back": [A.Affine(translate_px={"x": (dx, dx), "y": (0, 0)}, p=1) for dx in (-50, 30)],
}


class FixedHole(A.CoarseDropout):
    def get_params_dependent_on_data(self, params, data):
        return {"holes": np.array([[50, 40, 62, 54]]), "seed": 0}


TRUNCATING_PIPELINES["hole in the image"] = [FixedHole(p=1), A.HorizontalFlip(p=1)]
TRUNCATING_PIPELINES["hole in the mask too"] = [FixedHole(fill_mask=0, p=1)]


@pytest.mark.parametrize("name", TRUNCATING_PIPELINES)
@pytest.mark.parametrize("has_semantic", [True, False])
def test_composite_skips_ships_truncated_by_augmentation(backgrounds, name, has_semantic):
    source = create_sample() if has_semantic else replace(create_sample(), semantic=None)
    augmented = Augment(A.Compose(TRUNCATING_PIPELINES[name]))(source, sample_rng(0, 0))
    assert [ship.category for ship in augmented.instances if not ship.iscrowd] == ["red", "green"]
    # A later pipeline must keep the truncation attribute.
    augmented = Augment(A.HorizontalFlip(p=1))(augmented, sample_rng(0, 0))
    result = Composite(backgrounds, CLASSES, CATEGORIES)(augmented, sample_rng(0, 0))
    assert [ship.category for ship in result.instances] == ["green"]
    assert not segment_hull(result.image, "red").any()


def test_composite_keeps_a_cropped_ship_against_the_edge(backgrounds):
    cropped = Augment(A.Crop(50, 0, 160, 96))(create_sample(), sample_rng(0, 0))
    for seed in range(4):
        red, _ = Composite(backgrounds, CLASSES, CATEGORIES)(cropped, sample_rng(seed, 0)).instances
        assert (red.category, red.box[0]) == ("red", 0)


def test_composite_command_skips_the_truncated_ships_of_an_augmented_dataset(tmp_path, targets_directory):
    source = write_dataset(tmp_path / "source", [replace(create_sample(), semantic=None)])
    options = {"workers": 1, "progress": False}
    augmented = datasets.augment(
        source, pipeline=A.Compose(TRUNCATING_PIPELINES["crop, then padding"]), **options
    ).out
    assert len(Dataset.open(augmented).frames[0].ships) == 2
    result = datasets.composite(augmented, targets_directory, **options)
    assert [ship.category for ship in Dataset.open(result.out).frames[0].ships] == ["green"]
    assert "cut by augmentation" in result.notes[-1]


def test_composite_downscales_a_ship_to_fit_narrow_water(backgrounds):
    narrow = replace_masks(backgrounds, water_mask=lambda mask: mask & (np.abs(np.arange(256) - 128) < 28))
    result = Composite(narrow, CLASSES, CATEGORIES)(
        create_sample([("red", 10, 30, 140, 24)]), sample_rng(0, 0)
    )
    scale = result.details["composite"]["ship_scale"]
    assert scale < 0.7 and abs(result.instances[0].box[2] - 140 * scale) <= 1


def test_composite_returns_the_sample_unchanged_if_no_background_fits(backgrounds):
    without_water = replace_masks(backgrounds, water_mask=np.zeros_like)
    result = Composite(without_water, CLASSES, CATEGORIES)(create_sample(), sample_rng(0, 0))
    assert result.details["composite"] == {"background": None}
    assert np.array_equal(result.image, create_sample().image) and np.array_equal(
        result.semantic, create_sample().semantic
    )


def test_composite_marks_a_suspected_background_ship_as_an_ignore_region(backgrounds):
    with_ship = replace_masks(backgrounds, ship_mask=lambda mask: mask | (np.abs(np.arange(256) - 128) < 9))
    result = Composite(with_ship, CLASSES, CATEGORIES)(create_sample(()), sample_rng(0, 0))
    (region,) = result.instances
    assert region.iscrowd and np.array_equal(region.mask, result.semantic == 255)


def test_composite_skips_empty_and_low_confidence_ships_and_tolerates_malformed_details(backgrounds):
    source = create_sample().add_details(camera="bow", scene="complex", difficulties=["fog"])
    red, green = source.instances
    confident = replace(green, score=0.9, attributes={"hidden_share": None})
    source = replace(
        source, instances=(replace(red, box_mask=red.mask & False), replace(red, score=0.2), confident)
    )
    result = Composite(backgrounds, CLASSES, CATEGORIES)(source, sample_rng(0, 0))
    assert [instance.score for instance in result.instances] == [0.9] and not segment_hull(
        result.image, "red"
    ).any()
    assert list(result.details) == ["composite"]


def test_extract_foreground_removes_the_background_color_from_edge_pixels():
    coverage = np.zeros((30, 30), np.float32)
    coverage[10:20, 9:21] = [0.3, *[1] * 10, 0.6]
    hull, sky = srgb_to_linear(np.uint8([30, 30, 30])), srgb_to_linear(np.uint8([120, 180, 250]))
    layer = extract_foreground(
        encode_srgb8(sky + coverage[..., None] * (hull - sky)), BoxMask.from_array(coverage > 0.5)
    )
    row = np.s_[15 - layer.top, 9 - layer.left : 21 - layer.left]
    assert layer.alpha[row].ravel() == pytest.approx(coverage[15, 9:21], abs=0.03)
    assert np.abs(layer.color[row] - layer.alpha[row] * hull).max() < 0.02


def test_composite_draws_a_reflection_and_darkens_ships_at_dusk(tmp_path):
    dusk = create_seascape(sky=(60, 75, 100), sea=(30, 45, 70), seed=5)[0]
    composite = Composite(Backgrounds(write_images(tmp_path, [dusk])), CLASSES, CATEGORIES)
    result = composite(create_sample([("red", 0, 30, 60, 24)]), sample_rng(0, 0))
    bottom = np.flatnonzero(result.instances[0].mask.any(axis=1))[-1]
    below = result.image[bottom + 2 : bottom + 6].astype(float)
    assert below[:, 5:55, 2].mean() < 0.8 * below[:, 80:, 2].mean()
    assert below[:, 5:55, 0].mean() > below[:, 80:, 0].mean()
    assert result.image[result.instances[0].mask][:, 0].mean() < 160


def test_composite_with_beta_shifts_the_mean_color_to_the_background(backgrounds):
    source = create_sample([("red", 30, 24, 90, 34)])
    unadapted, adapted = (
        Composite(backgrounds, CLASSES, CATEGORIES, beta)(source, sample_rng(0, 0)) for beta in (None, 0)
    )
    assert adapted.details["fda"] == {"target": unadapted.details["composite"]["background"], "beta": 0}
    assert adapted.image[..., 2].mean() > unadapted.image[..., 2].mean() + 5


def test_paste_on_background_keeps_ships_aligned_with_the_mask(targets_directory):
    source = create_sample()
    paste = PasteOnBackground(targets_directory, p=1)
    mask = source.semantic * (source.semantic > 2)
    paste.set_random_seed(0)
    result = paste(image=source.image, mask=mask)
    assert np.array_equal(result["mask"], mask) and (result["image"] != source.image).mean() > 0.5
    assert compute_mask_iou(segment_hull(result["image"], "red"), mask == 3) > 0.8
