"""Houses, city blocks and warehouses. Each function builds one at each of (N, 3) `base_points`."""

import numpy as np

from blender_scenes.mesh import Mesh
from blender_scenes.primitives import FACADES, build_boxes, build_facade_panels, compute_box_faces, stack_xyz
from blender_scenes.shore.site import Site

_WALL_PALETTE = "#e8e4da #d9cdb4 #f1efe9 #c7b79c #b9b9b6 #a5654a #d8bf8c #8f969c"
_ROOF_PALETTES = ("#9a4f32 #a9603c #83452f", "#55565a #6c6a68 #3f4246 #8a4a36")
_CLADDING_PALETTE = "#c9ccce #e6e6e2 #8d99a3 #3f6188 #b8ae98 #7c4a38 #51715c #9aa0a2"
_STORY_HEIGHT_M = 3.2


def build_houses(site: Site, base_points: np.ndarray) -> list[Mesh]:
    """Build low houses with pitched roofs."""
    sizes = site.rng.uniform((7, 7, 4), (17, 12, 10), base_points.shape)
    roof_colors = site.sample_colors(site.rng.choice(_ROOF_PALETTES), len(base_points))
    return [
        _build_story_walls(
            site,
            base_points - (0, 0, 1),
            sizes,
            "windows",
            site.sample_colors(_WALL_PALETTE, len(base_points)),
        ),
        _build_pitched_roofs(base_points - (0, 0, 1), sizes, 2.5, roof_colors),
    ]


def build_city_blocks(site: Site, base_points: np.ndarray, max_height_m: float) -> list[Mesh]:
    """Build apartment and office blocks with rooftop plant rooms. Most are far below `max_height_m`."""
    parts = []
    for facade, group_points in zip(
        ("windows", "ribbon", "balconies", "glass"), np.array_split(base_points, 4), strict=True
    ):
        sizes = site.rng.uniform((16, 14, 0), (55, 30, 1), group_points.shape)
        sizes[:, 2] = 9 + (max_height_m - 9) * sizes[:, 2] ** 3
        colors = site.sample_colors(_WALL_PALETTE, len(group_points))
        tops = group_points + sizes * (0, 0, 1)
        parts.append(_build_story_walls(site, group_points, sizes, facade, colors))
        parts.append(build_boxes(tops, sizes * (1.01, 1.01, 0) + (0, 0, 0.7), 0.8 * colors))
        parts.append(
            build_boxes(tops + sizes * (0.15, 0, 0), sizes * (0.25, 0.4, 0) + (0, 0, 3.5), 0.7 * colors)
        )
    return parts


def build_warehouses(site: Site, base_points: np.ndarray) -> list[Mesh]:
    """Build warehouses with pitched roofs and loading doors."""
    sizes = site.rng.uniform((25, 18, 6), (110, 36, 18), base_points.shape)
    colors = site.sample_colors(_CLADDING_PALETTE, len(base_points))
    doors = base_points[:, None] + sizes[:, None] * stack_xyz(np.linspace(-0.35, 0.35, 4), -0.5, 0)
    return [
        _build_story_walls(
            site, base_points, sizes, site.rng.choice(["ribs", "plain", "louvres"]), colors, story_height_m=7
        ),
        _build_pitched_roofs(base_points, sizes, 3, site.sample_colors(_CLADDING_PALETTE, len(base_points))),
        build_boxes(
            doors, (5, 0.4, 4.8), colors[:, None] * site.rng.uniform(0.05, 0.7, (len(base_points), 4, 1))
        ),
    ]


def _build_pitched_roofs(
    base_points: np.ndarray, sizes: np.ndarray, rise_m: float, colors: np.ndarray
) -> Mesh:
    return build_boxes(
        base_points + sizes * (0, 0, 1), sizes * (1.06, 1.06, 0) + (0, 0, rise_m), colors, taper=(0.9, 0.02)
    )


def _build_story_walls(
    site: Site,
    base_points: np.ndarray,
    sizes: np.ndarray,
    facade: str,
    colors: np.ndarray,
    story_height_m: float = _STORY_HEIGHT_M,
) -> Mesh:
    """Build the three walls of each building that can face the water."""
    # Distant buildings get taller stories, so that a window covers at least one pixel.
    detail_scale = max(2.2 * site.pixel_m / story_height_m, 1)
    story_counts = np.maximum(sizes[:, 2] / (story_height_m * detail_scale), 1).round().astype(int)
    building_indices = np.repeat(np.arange(len(base_points)), story_counts)
    story_indices = (
        np.arange(len(building_indices)) - (story_counts.cumsum() - story_counts)[building_indices]
    )
    story_sizes = (sizes / stack_xyz(1, 1, story_counts))[building_indices]
    story_bases = base_points[building_indices] + story_sizes * stack_xyz(0, 0, story_indices)
    panels = compute_box_faces(story_bases, story_sizes)[:, [0, 1, 3]]
    bay_m = 1.3 * FACADES[facade].bay_m * detail_scale
    bay_counts = np.maximum(story_sizes[:, [0, 1, 1]] / bay_m, 1).round()
    return build_facade_panels(
        panels, bay_counts[..., None, None] * (0, 1), facade, colors[building_indices][:, None, None, None]
    )
