"""Baking of a Blender material to what a Mesh stores: corner colors, and one texture with alpha cutouts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from blender_scenes.blender.importers.corner_attributes import CornerAttributes
from blender_scenes.blender.importers.shader_nodes import NodeTreeEvaluator, SurfaceShader
from blender_scenes.blender.importers.textures import TextureLoader
from blender_scenes.color import encode_srgb8
from blender_scenes.models.shader_values import ShaderValue, apply_operation, multiply_values

_DEFAULT_COLOR = ShaderValue.from_constant(0.8)
_MIN_VISIBLE_ALPHA = 0.02
_MAX_SOFT_EDGE_FRACTION = 0.1  # A texture with a larger fraction of translucent texels depicts glass.


@dataclass(frozen=True, eq=False)
class BakedMaterial:
    """The appearance of the T triangles that use one material."""

    colors: np.ndarray  # (T, 3, 3) linear RGB
    texture: np.ndarray | None  # (H, W, 4) uint8 sRGB
    uvs: np.ndarray | None  # (T, 3, 2); set together with `texture`
    is_unpainted: np.ndarray  # (T,) the triangle has no material, or its texture is missing
    is_invisible: np.ndarray  # (T,)


def bake_material(
    material: Any, corners: CornerAttributes, textures: TextureLoader, has_explicit_vertex_colors: bool
) -> BakedMaterial:
    """Evaluate `material`, which can be None, at `corners`.

    Args:
        has_explicit_vertex_colors: If False, vertex colors replace a material that is plain white or gray.
    """
    evaluator = NodeTreeEvaluator(corners, textures)
    surface = _evaluate_material(material, evaluator)
    color = surface.color or _DEFAULT_COLOR
    is_texture_missing = evaluator.has_missing_image and color.texels is None
    is_unpainted = np.full(corners.count // 3, material is None or is_texture_missing)

    is_plain = color.is_uniform and np.ptp(color.corner_values) < 0.02 and color.corner_values.min() > 0.4
    if material is None or (is_plain and not has_explicit_vertex_colors):
        has_vertex_colors = corners.has_attribute(corners.COLOR)
        vertex_colors = corners.read_attribute(corners.COLOR, 1)[:, :3]
        if vertex_colors.any():  # An all-black layer is unused.
            color = ShaderValue(
                np.where(has_vertex_colors.repeat(3)[:, None], vertex_colors, color.corner_values)
            )
            is_unpainted &= ~has_vertex_colors

    def broadcast_to_triangles(values: np.ndarray, channel_count: int) -> np.ndarray:
        return np.broadcast_to(values, (corners.count, channel_count)).reshape(-1, 3, channel_count)

    alpha = surface.alpha
    max_alpha = alpha.corner_values * (1 if alpha.texels is None else alpha.texels.max())
    is_invisible = broadcast_to_triangles(max_alpha, 1).max(axis=(1, 2)) < _MIN_VISIBLE_ALPHA
    color, texture = _bake_texture(color, _compute_cutout_mask(alpha))
    colors = broadcast_to_triangles(np.nan_to_num(color.corner_values).clip(0, 1), 3)
    uvs = None if color.uvs is None else broadcast_to_triangles(color.uvs, 2)
    return BakedMaterial(colors, texture, uvs, is_unpainted, is_invisible)


def _evaluate_material(material: Any, evaluator: NodeTreeEvaluator) -> SurfaceShader:
    if material is None:
        return SurfaceShader(_DEFAULT_COLOR)
    tree = material.node_tree
    output = tree and (tree.get_output_node("CYCLES") or tree.get_output_node("EEVEE"))
    if output and output.inputs["Surface"].is_linked:
        return evaluator.evaluate_shader(output.inputs["Surface"])
    if output and output.inputs["Volume"].is_linked:  # smoke or fog
        return SurfaceShader(None, ShaderValue.from_constant(0))
    return SurfaceShader(ShaderValue.from_constant(material.diffuse_color))


def _compute_cutout_mask(alpha: ShaderValue) -> ShaderValue | None:
    """Return a texture that is 0 in cutouts and 1 elsewhere, or None if the material has no cutouts."""
    if alpha.texels is None or not alpha.texels.min() < 0.1 * alpha.texels.max():
        return None
    relative_alpha = alpha.texels / alpha.texels.max()
    has_glass = ((relative_alpha > 0.1) & (relative_alpha < 0.5)).mean() > _MAX_SOFT_EDGE_FRACTION
    is_opaque = relative_alpha >= (0.1 if has_glass else 0.5)
    return ShaderValue(np.ones((1, 1), np.float32), is_opaque.astype(np.float32), alpha.uvs)


def _bake_texture(
    color: ShaderValue, cutout_mask: ShaderValue | None
) -> tuple[ShaderValue, np.ndarray | None]:
    """Return the color on the UV map of the texture, and that texture as (H, W, 4) uint8 sRGB."""
    if cutout_mask is not None:  # Cutouts define the shape, so their UV map takes precedence.
        color = multiply_values(apply_operation(np.ones_like, cutout_mask), color)
    if color.texels is None:
        return color, None
    texture = np.full((*color.texels.shape[:2], 4), 255, np.uint8)
    texture[..., :3] = encode_srgb8(np.nan_to_num(color.texels))
    if cutout_mask is not None:
        resized_mask = apply_operation(lambda mask, _: mask, cutout_mask, color).texels
        assert resized_mask is not None
        texture[..., 3:] = resized_mask * 255
    return color, texture
