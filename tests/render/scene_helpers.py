"""Helpers that build scenes with known geometry, and render them in a worker."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from blender_scenes.camera import Camera
from blender_scenes.primitives import build_boxes
from blender_scenes.render_types import RenderQuality, RenderResult
from blender_scenes.scene import Environment, Scene, SceneBackground, ShipAsset
from synthgen.dataset.records import BACKGROUND_CLASSES

CALM_ENVIRONMENT = Environment(
    id=1,
    seed=1,
    weather="clear",
    sun_elevation_deg=35,
    sun_bearing_deg=160,
    cloud_cover=0,
    visibility_m=1e6,
    wind_m_s=0,
    wind_bearing_deg=0,
    water_color=(0.01, 0.05, 0.1),
)
# At 100 m, a metre is ten pixels, and the waterline is 20 pixels below the center of the frame.
CAMERA = Camera(200, 120, float(np.degrees(2 * np.arctan(0.1))), height_m=2)


class AnnotatedRender(NamedTuple):
    """A render's result with its labels."""

    result: RenderResult
    annotations: list
    semantic_mask: np.ndarray


class RenderPair(NamedTuple):
    """One scene rendered by the fast path and as a full frame."""

    fast: AnnotatedRender
    full: AnnotatedRender


def build_box_mesh(length_m=10.0, beam_m=2.0, height_m=3.0, draught_m=0.0, color=(0.3, 0.02, 0.02)):
    """Build a box-shaped ship whose waterline is at z = 0."""
    return build_boxes((0, 0, -draught_m), (length_m, beam_m, height_m + draught_m), color)


def save_ship_asset(mesh, directory, name="ship"):
    """Save `mesh` in `directory`, and return an asset of type "ship" that refers to it."""
    path = directory / f"{name}.npz"
    mesh.save(path)
    return ShipAsset(name, "ship", float(np.ptp(mesh.vertices[:, 0])), path)


def build_scene(*ships, camera=CAMERA, static_objects=(), **environment_fields):
    """Build a scene in CALM_ENVIRONMENT, with `environment_fields` overriding its fields."""
    environment = replace(CALM_ENVIRONMENT, **environment_fields)
    return Scene(0, SceneBackground(camera, environment, static_objects), ships)


def render_scenes(scenes, sample_count=6):
    """Return a RenderPair for each scene. Call this in a worker."""
    from blender_scenes.blender.renderer import Renderer
    from synthgen.rendering.annotations import annotate_frame

    assets = list(dict.fromkeys(ship.asset for scene in scenes for ship in scene.ships))
    semantic_classes = [*BACKGROUND_CLASSES, *sorted({asset.type for asset in assets})]
    pairs = []
    background = None
    for scene in scenes:
        if scene.background != background:
            background = scene.background
            renderer = Renderer(background, assets, RenderQuality(sample_count))
        fast, full = (
            AnnotatedRender(result, *annotate_frame(scene, result, semantic_classes))
            for result in (renderer.render_changed_regions(scene), renderer.render_full_frame(scene))
        )
        pairs.append(RenderPair(fast, full))
    return pairs


def render_blend_file(path):
    """Render a .blend file, and return its linear RGB. Call this in a worker."""
    import bpy

    from blender_scenes.blender.cycles import render_passes

    bpy.ops.wm.open_mainfile(filepath=str(path))
    return render_passes().color
