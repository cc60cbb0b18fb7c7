from dataclasses import replace

import numpy as np
import pytest

from blender_scenes.fleet.hull import Bow, Castle, Hull, Stern
from blender_scenes.fleet.livery import choose_livery
from blender_scenes.fleet.ship_random import ShipRandom
from blender_scenes.fleet.topsides import Topsides
from blender_scenes.primitives import stack_xyz

HULL = Hull(100, 16, 6, 5, Bow(0.2, 0.1, 0.7, 0.5), Stern(0.15, 0.8, 0.5, 0.3), boot_m=2, bulwark_m=1)


def test_hull_matches_given_dimensions():
    assert HULL.compute_half_beam(50, [0, 6]) == pytest.approx(8)
    assert HULL.compute_half_beam(50, -5) == 0
    assert HULL.rail[-1] == pytest.approx((100, 0, 7))
    assert HULL.rail[0, :2] == pytest.approx((0, 0.8 * 8), abs=0.01)


@pytest.mark.parametrize(("rake", "waterline_x_m", "rail_x_m"), [(0.5, 96.5, 100), (-1, 100, 93)])
def test_compute_stem_x_applies_rake(rake, waterline_x_m, rail_x_m):
    hull = replace(HULL, bow=replace(HULL.bow, rake=rake))
    assert hull.compute_stem_x([0, 7]) == pytest.approx((waterline_x_m, rail_x_m))


def test_compute_half_beam_increases_with_height_at_bow():
    assert (np.diff(HULL.compute_half_beam(90, np.linspace(0, 7, 8))) > 0).all()


def test_compute_deck_z_adds_sheer_and_castles():
    hull = replace(HULL, sheer_m=2, forecastle=Castle(10, 3), poop=Castle(20, 1))
    assert hull.compute_deck_z([0, 50, 100]) == pytest.approx((6 + 0.5 + 1, 6, 6 + 2 + 3), abs=0.03)


def sample_texture_colors(topsides, x_m, z_m):
    """Return the (2, N, 3) sRGB colors along a horizontal line: starboard, then port."""
    texture = topsides.render_texture()
    u, v = np.moveaxis(
        topsides.compute_side_uvs(np.broadcast_to(stack_xyz(x_m, 0, z_m), (2, 1, len(x_m), 3))), -1, 0
    )
    return texture[((1 - v) * texture.shape[0]).astype(int), (u * texture.shape[1]).astype(int)][:, 0, :, :3]


@pytest.fixture
def topsides():
    livery = choose_livery(ShipRandom(""), hulls={"#0000ff": 1}, bottoms={"#ff0000": 1}, max_wear=0)
    return Topsides(HULL, livery, ShipRandom(""))


@pytest.mark.parametrize(("z_m", "channel"), [(1.8, 0), (2.2, 2)])
def test_topsides_bottom_paint_ends_at_boot_height(topsides, z_m, channel):
    assert (sample_texture_colors(topsides, np.arange(1, 100), z_m).argmax(axis=2) == channel).all()


def test_topsides_text_reads_left_to_right_on_both_sides(topsides):
    topsides.write("L", 50, 4.5, (10, 4), np.array([0, 1, 0]))
    x_m = np.linspace(40, 60, 400)
    starboard, port = sample_texture_colors(topsides, x_m, 5.5)[..., 1] > 128
    # Only the stem of the L reaches this height. Left is aft on starboard, and forward on port.
    assert x_m[starboard].max() < 50 < x_m[port].min()
