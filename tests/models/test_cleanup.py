from dataclasses import replace

import numpy as np
import pytest
from models.shapes import GRAY, build_box, build_coaster, build_grid_surface, build_hull, build_source_model

from blender_scenes.mesh import Mesh
from blender_scenes.models.cleanup import remove_non_ship_geometry
from blender_scenes.models.overrides import ModelOverrides

NON_SHIP_PARTS = {
    "plane": build_grid_surface([[(x, y, 0) for y in (-50, 50)] for x in (-50, 50)]),
    "slab": build_box((-40, -40, -0.5), (40, 40, 0)),
    "trail": build_grid_surface([[(x, y, 1) for y in (-2, 2)] for x in (-90, -14)]),
    "Ocean": build_box((-25, -25, -6), (25, 25, 1)),
    "room": build_box((-100, -100, -100), (100, 100, 100)),
    "far cube": build_box((300, 0, 0), (302, 2, 2)),
    "UCX_ship": build_box((-15, -3, 0), (15, 3, 7)),
}


@pytest.mark.parametrize("name", NON_SHIP_PARTS)
def test_remove_non_ship_geometry_drops_and_reports_part_unless_kept(name):
    source = build_source_model(build_coaster(), **{name: NON_SHIP_PARTS[name]})
    result = remove_non_ship_geometry(source, ModelOverrides())
    assert set(result.part_ids) == {0}
    np.testing.assert_allclose(np.ptp(result.mesh.vertices, axis=0), (30, 6, 9), atol=1e-5)
    assert name in result.notes[0]
    assert set(remove_non_ship_geometry(source, ModelOverrides(keep=(name,))).part_ids) == {0, 1}


@pytest.mark.parametrize(
    "part",
    [
        Mesh.from_triangles([(8, 0, 4), (8, 0, 45), (-14, 0, 4)], [(0, 1, 2)], GRAY),
        build_grid_surface([[(x, y, 3.5) for y in (-5, 5)] for x in (-16, 16)]),
    ],
    ids=["sail", "flight deck"],
)
def test_remove_non_ship_geometry_keeps_large_planar_ship_parts(part):
    source = build_source_model(build_coaster(), part=part)
    assert not remove_non_ship_geometry(source, ModelOverrides()).notes


def test_remove_non_ship_geometry_drops_triangles_with_nan_vertices():
    invalid_part = replace(build_box((0, 0, 0), (1, 1, 1)), vertices=np.full((8, 3), np.nan, np.float32))
    source = build_source_model(build_coaster(), invalid=invalid_part)
    assert set(remove_non_ship_geometry(source, ModelOverrides()).part_ids) == {0}


def test_remove_non_ship_geometry_drops_water_volume_but_not_hull_with_water_name():
    water = build_box((-60, -60, -40), (60, 60, 1))
    deckhouse = build_box((-8, -2, 3), (-2, 2, 8))
    source = build_source_model(deckhouse, Ocean_Star=build_hull(), Water=water)
    result = remove_non_ship_geometry(source, ModelOverrides())
    assert {result.part_names[part_id] for part_id in result.part_ids} == {"ship", "Ocean_Star"}
