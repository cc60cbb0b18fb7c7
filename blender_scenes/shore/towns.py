"""A city's waterfront and skyline."""

import numpy as np

from blender_scenes.mesh import Mesh
from blender_scenes.primitives import stack_xyz
from blender_scenes.shore import buildings, industry
from blender_scenes.shore.nature import build_trees, sample_foliage_palette
from blender_scenes.shore.ports import build_quay
from blender_scenes.shore.site import Site


def build_city(site: Site) -> list[Mesh]:
    """Build a quay with trees, houses, city blocks and a cluster of towers behind it."""
    quay_height_m = site.rng.uniform(1.5, 4)

    def sample_positions(position_count: int, min_y_m: float, max_y_m: float) -> np.ndarray:
        y_m = site.rng.uniform(min_y_m, max(min(max_y_m, site.depth_m - 20), min_y_m), position_count)
        return stack_xyz(site.sample_x_positions(position_count, margin_m=30), y_m, quay_height_m)

    downtown_positions = sample_positions(site.sample_count(45, 50), 90, 500)
    downtown_positions[:, 0] = 0.3 * downtown_positions[:, 0] + 0.6 * site.sample_x_positions(1)
    return [
        *build_quay(site, quay_height_m),
        build_trees(
            site,
            sample_positions(site.sample_count(site.rng.uniform(5, 40), 500), 10, 40),
            11,
            sample_foliage_palette(site),
        ),
        *buildings.build_houses(site, sample_positions(site.sample_count(14, 250), 25, 90)),
        *buildings.build_city_blocks(
            site, sample_positions(site.sample_count(18, 200), 45, 400), max_height_m=38
        ),
        *buildings.build_city_blocks(site, downtown_positions, max_height_m=site.rng.uniform(30, 220)),
        *industry.build_chimneys(site, sample_positions(site.sample_count(900, 3), 60, 400)),
        industry.build_lamp_posts(site, sample_positions(site.sample_count(35, 80), 3, 5), 9),
    ]
