"""Orthographic side, front and top views of a normalized ship, for checking its orientation and waterline."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from blender_scenes.blender.cycles import create_empty_scene, render_passes
from blender_scenes.blender.meshes import COLOR_ATTRIBUTE, add_camera_object, add_mesh_object, create_image
from blender_scenes.blender.nodes import create_material
from blender_scenes.color import decode_srgb, encode_srgb8
from blender_scenes.mesh import Mesh

# The rows are the image's right axis, its up axis, and the direction to the camera. The bow points right.
_SIDE_AXES = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
_FRONT_AXES = np.array([[0.0, 1, 0], [0, 0, 1], [1, 0, 0]])
_TOP_AXES = np.eye(3)
_SKY_COLOR = decode_srgb([0.74, 0.83, 0.92])
_SEA_COLOR = decode_srgb([0.16, 0.42, 0.56])
_SEA_OPACITY = 0.7  # In the side and front views, so that the submerged hull is visible.
_LIGHT_DIRECTION = (0.36, -0.48, 0.8)
_MARGIN_SCALE = 1.08


@dataclass(frozen=True)
class _OrthographicView:
    axes: np.ndarray
    center: np.ndarray
    pixel_size_m: float
    size_wh: np.ndarray
    padding_xy: np.ndarray  # The empty pixels on each side of the ship, which are not rendered.


def render_orthographic_views(mesh: Mesh, widths_px: Sequence[int], height_px: int) -> list[np.ndarray]:
    """Render the starboard side, the bow and the deck as (H, W, 3) uint8 sRGB. This resets Blender's scene.

    Args:
        mesh: A normalized ship.
        widths_px: The widths of the three images.
        height_px: The height of each image.
    """
    scene = create_empty_scene(sample_count=6)
    scene.render.use_persistent_data = True
    ship_object = add_mesh_object("ship", mesh, _create_preview_material)
    scene.camera = add_camera_object()
    images = []
    for axes, width_px in zip((_SIDE_AXES, _FRONT_AXES, _TOP_AXES), widths_px, strict=True):
        view = _fit_view(mesh, axes, np.array([width_px, height_px]))
        _configure_camera(scene, view, float(np.ptp(mesh.vertices, axis=0).max()))
        passes = render_passes()
        padding_x, padding_y = view.padding_xy
        rgba = np.dstack([passes.color, passes.compute_coverage(ship_object)])
        rgba = np.pad(rgba, [(padding_y, padding_y), (padding_x, padding_x), (0, 0)])
        images.append(_composite_sea_and_sky(view, rgba[..., :3], rgba[..., 3]))
    return images


def _create_preview_material(texture: np.ndarray | None) -> Any:
    """Create a material that is shaded by its normal only, so it needs no lamp and has no noise."""
    material, graph = create_material("paint")
    color = graph.add_node("VertexColor", layer_name=COLOR_ATTRIBUTE)["Color"]
    light_cosine = graph.add_math("DOT_PRODUCT", graph.add_node("NewGeometry")["Normal"], _LIGHT_DIRECTION)
    color = color * (light_cosine * 0.45 + 0.62)
    if texture is None:
        shader = graph.add_emission(color)
    else:
        texel = graph.add_node("TexImage", image=create_image("paint", texture))
        shader = graph.add_alpha_cutout(texel["Alpha"], graph.add_emission(color * texel["Color"]))
    graph.add_node("OutputMaterial", shader)
    return material


def _fit_view(mesh: Mesh, axes: np.ndarray, size_wh: np.ndarray) -> _OrthographicView:
    min_xyz = mesh.vertices.min(axis=0)
    max_xyz = mesh.vertices.max(axis=0)
    extents_m = np.abs(axes[:2]) @ (max_xyz - min_xyz)
    pixel_size_m = float(_MARGIN_SCALE * (extents_m / size_wh).max())
    padding_xy = ((size_wh - extents_m / pixel_size_m) / 2 - 2).astype(int)
    return _OrthographicView(axes, (min_xyz + max_xyz) / 2, pixel_size_m, size_wh, padding_xy)


def _configure_camera(scene: Any, view: _OrthographicView, ship_size_m: float) -> None:
    camera_data = scene.camera.data
    camera_data.type = "ORTHO"
    camera_data.sensor_fit = "HORIZONTAL"
    scene.render.resolution_x, scene.render.resolution_y = view.size_wh - 2 * view.padding_xy
    camera_data.ortho_scale = view.pixel_size_m * scene.render.resolution_x
    position = view.center + ship_size_m * view.axes[2]
    camera_data.clip_start = ship_size_m / 10
    # The top view is clipped at the waterline, as by an opaque sea, so that a flooded hull is apparent.
    camera_data.clip_end = position[2] if view.axes is _TOP_AXES else 2 * ship_size_m
    scene.camera.matrix_world = [[*axis, 0] for axis in view.axes] + [[*position, 1]]


def _composite_sea_and_sky(view: _OrthographicView, color: np.ndarray, coverage: np.ndarray) -> np.ndarray:
    if view.axes is _TOP_AXES:
        return encode_srgb8(color + (1 - coverage[..., None]) * _SEA_COLOR)
    above_water = color + (1 - coverage[..., None]) * _SKY_COLOR
    below_water = _SEA_COLOR * (1 - _SEA_OPACITY * coverage[..., None]) + 0.3 * color
    waterline_y = view.size_wh[1] / 2 + view.center[2] / view.pixel_size_m
    submerged_fraction = (np.arange(view.size_wh[1]) + 1 - waterline_y).clip(0, 1)[:, None, None]
    return encode_srgb8(above_water + submerged_fraction * (below_water - above_water))
