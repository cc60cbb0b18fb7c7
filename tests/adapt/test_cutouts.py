from dataclasses import replace

import numpy as np
import pytest

from adapt.augmentation.augment import Augment
from adapt.augmentation.mosaic import build_mosaic
from adapt.background_analysis.horizon import Horizon
from adapt.compositing.cutouts import estimate_horizon, estimate_waterline, find_cutouts
from adapt.sample import sample_rng
from synthgen.dataset.rle import BoxMask

from .synthetic_images import (
    create_sample,
)

import albumentations as A  # isort: skip


@pytest.mark.parametrize("method", ["mosaic", "grid shuffle"])
def test_find_cutouts_excludes_ships_truncated_by_a_seam(method):
    source = create_sample([("red", 40, 34, 48, 12), ("green", 114, 70, 24, 6)])
    complete_count = 0
    truncated_count = 0
    for seed in range(30):
        rng = sample_rng(seed, 0)
        shuffle = Augment(A.RandomGridShuffle((1, 5), p=1))
        sample = build_mosaic([source] * 4, rng) if method == "mosaic" else shuffle(source, rng)
        pasted = [ship for cutout in find_cutouts(sample, land_id=2) for ship in cutout.instances]
        for ship in sample.instances:
            left, top, width, height = ship.box
            if min(left, top, 160 - left - width, 96 - top - height) > 0:
                # Both hulls are four times as long as they are tall, to within a pixel each way.
                is_complete = abs(width - 4 * height) <= 5
                assert is_complete or ship not in pasted
                complete_count += ship in pasted
                truncated_count += not is_complete
    assert complete_count > 10 and truncated_count > 5


def test_find_cutouts_excludes_possibly_truncated_ships_augmented_by_release_0_1():
    padded = create_sample().add_details(augmented=["Affine"])
    padded.semantic[:, :30] = 255
    assert [cutout.instances[0].category for cutout in find_cutouts(padded, land_id=2)] == ["green"]
    assert not find_cutouts(
        create_sample().add_details(augmented=["Mosaic"], mosaic_with=["a.png"] * 3), land_id=2
    )


def test_find_cutouts_excludes_ships_occluded_by_land_and_groups_touching_ships():
    source = create_sample([("red", 10, 40, 30, 14), ("green", 40, 42, 20, 14), ("red", 100, 38, 30, 14)])
    source.semantic[52:60, 95:135] = 2
    (pair,) = find_cutouts(source, land_id=2)
    assert pair.instances == source.instances[:2]


def test_find_cutouts_includes_an_occluded_ship_only_if_the_occluder_is_a_ship():
    source = create_sample([("red", 10, 40, 30, 14), ("green", 20, 44, 12, 12), ("red", 100, 38, 30, 14)])
    far, near, isolated = source.instances
    far, isolated = (replace(instance, attributes={"hidden_share": 0.25}) for instance in (far, isolated))
    far = replace(far, box_mask=far.mask & ~near.mask)
    (pair,) = find_cutouts(replace(source, instances=(far, near, isolated)), land_id=2)
    assert pair.instances == (far, near)


def test_estimate_waterline_follows_a_receding_hull_but_not_an_overhanging_bow():
    rows, columns = np.indices((100, 200))
    receding = rows < 40 + columns // 5
    assert estimate_waterline(BoxMask.from_array(receding), Horizon(30, 0))[1] == pytest.approx(
        receding.sum(axis=0), abs=1
    )
    overhanging = rows < np.minimum(30 + 2 * columns, 70)
    assert estimate_waterline(BoxMask.from_array(overhanging), Horizon(30, 0))[1].min() >= 54


def test_estimate_horizon_uses_the_camera_pose_or_the_sea_mask():
    camera = {"fov_deg": 90, "height_m": 5, "pitch_deg": 10, "roll_deg": 0}
    assert estimate_horizon(create_sample().add_details(camera=camera), [], 1).compute_y(80) == pytest.approx(
        48 + 80 * 0.17633, abs=0.01
    )
    assert estimate_horizon(replace(create_sample(), details={}), [], 1).compute_y([0, 160]) == pytest.approx(
        48, abs=1.5
    )
