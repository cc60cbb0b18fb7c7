"""Evaluation of a shader node tree's color and opacity with NumPy."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from blender_scenes.blender.importers.corner_attributes import CornerAttributes
from blender_scenes.blender.importers.node_operations import (
    HALF,
    ONE,
    ZERO,
    adjust_contrast,
    adjust_hsv,
    apply_color_ramp,
    apply_mapping,
    apply_math,
    blend_values,
    broadcast_channels,
    combine_channels,
    compute_luminance,
    invert_color,
)
from blender_scenes.blender.importers.textures import TextureLoader
from blender_scenes.models.shader_values import ShaderValue, apply_operation, multiply_values

type GroupStack = tuple[Any, ...]
"""The group nodes that enclose a node, outermost first."""

_GLASS_ALBEDO = ShaderValue.from_constant(0.12)  # A window is dark when seen from outside.


@dataclass(frozen=True)
class SurfaceShader:
    """The color and opacity of a shader socket."""

    color: ShaderValue | None  # None for a fully transparent shader
    alpha: ShaderValue = ONE


class NodeTreeEvaluator:
    """Evaluates the sockets of one material at the given triangle corners.

    An unsupported node passes its first color input through, and a procedural texture evaluates to its mean.
    """

    def __init__(self, corners: CornerAttributes, textures: TextureLoader) -> None:
        self._corners = corners
        self._textures = textures
        self._value_cache: dict[tuple[Any, GroupStack], ShaderValue] = {}
        self.has_missing_image = False

    def evaluate_shader(self, socket: Any, groups: GroupStack = ()) -> SurfaceShader:
        """Return the surface that is connected to a shader input."""
        output, groups = _find_source_socket(socket, groups)
        if not output.is_output:
            return SurfaceShader(None, ZERO)
        node = output.node
        if output.type != "SHADER":
            return SurfaceShader(self._evaluate_value(output, groups))
        if node.type in ("BSDF_TRANSPARENT", "HOLDOUT"):
            return SurfaceShader(None, ZERO)
        if node.type in ("MIX_SHADER", "ADD_SHADER"):
            first, second = (self.evaluate_shader(shader, groups) for shader in node.inputs[-2:])
            if node.type == "ADD_SHADER":
                return _add_shaders(first, second)
            return _mix_shaders(first, second, self._evaluate_value(node.inputs[0], groups))
        if node.type == "BSDF_PRINCIPLED":
            return self._evaluate_principled(node, groups)
        color = self._evaluate_first_color(node, groups)
        is_glass = node.type in ("BSDF_GLASS", "BSDF_REFRACTION")
        return SurfaceShader(multiply_values(color, _GLASS_ALBEDO) if is_glass else color)

    def _evaluate_value(self, socket: Any, groups: GroupStack) -> ShaderValue:
        key = _find_source_socket(socket, groups)
        if key not in self._value_cache:
            self._value_cache[key] = self._evaluate_source_socket(*key)
        value = self._value_cache[key]
        is_converted_to_scalar = socket.type == "VALUE" and key[0].type != "VALUE"
        return apply_operation(compute_luminance, value) if is_converted_to_scalar else value

    def _evaluate_principled(self, node: Any, groups: GroupStack) -> SurfaceShader:
        def read_input(name: str) -> ShaderValue:
            return self._evaluate_value(node.inputs[name], groups)

        color = read_input("Base Color")
        if not color.corner_values.any() and read_input("Emission Strength").corner_values.any():
            color = read_input("Emission Color")  # Unlit materials are often exported as emission.
        if color.texels is None:
            transmission = read_input("Transmission Weight").average_texture().corner_values.mean()
            if transmission > 0.5:
                color = multiply_values(color, _GLASS_ALBEDO)
        return SurfaceShader(color, read_input("Alpha"))

    def _evaluate_first_color(self, node: Any, groups: GroupStack) -> ShaderValue:
        sockets = [socket for socket in node.inputs if socket.type == "RGBA" and socket.enabled]
        return self._evaluate_value(sockets[0], groups) if sockets else HALF

    def _evaluate_source_socket(self, socket: Any, groups: GroupStack) -> ShaderValue:
        node = socket.node
        if not socket.is_output or node.type in ("RGB", "VALUE"):
            return ShaderValue.from_constant(getattr(socket, "default_value", 0))
        inputs = [node_input for node_input in node.inputs if node_input.enabled]

        def read_input(index: int) -> ShaderValue:
            return self._evaluate_value(inputs[index], groups)

        match node.type:
            case "TEX_IMAGE":
                return self._evaluate_image(socket, groups)
            case "VERTEX_COLOR" | "ATTRIBUTE" | "OBJECT_INFO" | "UVMAP" | "TEX_COORD":
                return self._evaluate_attribute(socket)
            case "MAPPING":
                return apply_mapping(node, read_input(0))
            case "MIX" | "MIX_RGB":
                mode = node.blend_type if socket.type == "RGBA" else "MIX"
                return blend_values(mode, read_input(1), read_input(2), read_input(0))
            case "MATH" | "VECT_MATH":
                result = apply_math(node.operation, read_input(0), read_input(min(1, len(inputs) - 1)))
                is_clamped = getattr(node, "use_clamp", False)
                return apply_operation(lambda values: values.clip(0, 1), result) if is_clamped else result
            case "INVERT":
                return apply_operation(invert_color, read_input(1), read_input(0))
            case "GAMMA":
                return apply_math("POWER", read_input(0), read_input(1))
            case "BRIGHTCONTRAST":
                return apply_operation(adjust_contrast, *map(read_input, range(3)))
            case "HUE_SAT":
                adjusted = apply_operation(adjust_hsv, read_input(4), *map(read_input, range(3)))
                return blend_values("MIX", read_input(4), adjusted, read_input(3))
            case "VALTORGB":
                return apply_color_ramp(socket, read_input(0))
            case "RGBTOBW":
                return apply_operation(compute_luminance, read_input(0))
            case "SEPARATE_COLOR" | "SEPXYZ":
                channel = list(node.outputs).index(socket)
                return apply_operation(
                    lambda values: broadcast_channels(values)[..., channel : channel + 1], read_input(0)
                )
            case "COMBINE_COLOR" | "COMBXYZ":
                return apply_operation(combine_channels, *map(read_input, range(3)))
            case "TEX_CHECKER" | "TEX_BRICK" if socket.type == "RGBA":
                return blend_values("MIX", read_input(1), read_input(2), HALF)
            case "LIGHT_PATH" | "NEW_GEOMETRY" | "FRESNEL" | "LAYER_WEIGHT" if socket.name != "Pointiness":
                return ONE if socket.name == "Is Camera Ray" else ZERO  # a camera ray at normal incidence
            case "AMBIENT_OCCLUSION" if socket.name == "AO":
                return ONE
            case "CLAMP" | "MAP_RANGE" | "CURVE_FLOAT":
                return read_input(1 if node.type == "CURVE_FLOAT" else 0)
        return self._evaluate_first_color(node, groups) if socket.type == "RGBA" else HALF

    def _evaluate_attribute(self, socket: Any) -> ShaderValue:
        node = socket.node
        corners = self._corners
        if node.type == "UVMAP" or socket.name == "UV":
            name = getattr(node, "uv_map", "")
            uvs = corners.read_attribute(name if corners.has_attribute(name).any() else corners.UV, 0)
            return ShaderValue(uvs[:, :3])
        if node.type == "TEX_COORD":
            if socket.name == "Object":
                return ShaderValue(corners.read_attribute(corners.POSITION, 0)[:, :3])
            return ShaderValue(corners.compute_generated_coordinates())
        if node.type == "OBJECT_INFO":
            if socket.name not in ("Color", "Alpha"):
                return HALF
            name = corners.OBJECT_COLOR
        else:
            name = node.attribute_name if node.type == "ATTRIBUTE" else node.layer_name
        values = corners.read_attribute(name if corners.has_attribute(name).any() else corners.COLOR, 1)
        if socket.name == "Fac":
            return ShaderValue(compute_luminance(values[:, :3]))
        return ShaderValue(values[:, 3:] if socket.name == "Alpha" else values[:, :3])

    def _evaluate_image(self, socket: Any, groups: GroupStack) -> ShaderValue:
        node = socket.node
        pixels = node.image and self._textures.get_pixels(node.image)
        if pixels is None:
            self.has_missing_image |= socket.name == "Color"
            return ONE
        if node.inputs[0].is_linked:
            vectors = self._evaluate_value(node.inputs[0], groups).average_texture()
            coordinates = broadcast_channels(vectors.corner_values)
        else:
            coordinates = self._corners.read_attribute(self._corners.UV, 0)
        uvs = np.broadcast_to(coordinates[:, :2], (self._corners.count, 2))
        if node.extension in ("EXTEND", "CLIP"):
            half_texel = 0.5 / np.array(pixels.shape[1::-1], np.float32)
            uvs = uvs.clip(half_texel, 1 - half_texel)
        elif node.extension == "MIRROR":  # Tile the image 2x2 with its reflections, at half the resolution.
            pixels = np.concatenate([pixels[::-1], pixels])[::2]
            pixels = np.concatenate([pixels, pixels[:, ::-1]], axis=1)[:, ::2]
            uvs = uvs / 2
        texels = pixels[..., 3:] if socket.name == "Alpha" else pixels[..., :3]
        if socket.name == "Alpha" and not node.outputs["Color"].is_linked and texels.min() == 1:
            # Importers connect a grayscale opacity map through its alpha output, although it has no alpha.
            texels = compute_luminance(pixels[..., :3])
        value = ShaderValue(ONE.corner_values, texels, uvs)
        return value if uvs.any() else value.average_texture()


def _find_source_socket(socket: Any, groups: GroupStack) -> tuple[Any, GroupStack]:
    """Follow links through reroutes, muted nodes and groups, to a computed output or an unlinked input."""
    while True:
        node = socket.node
        if not socket.is_output:
            links = [link for link in socket.links if link.is_valid and not link.is_muted]
            if not links:
                return socket, groups
            socket = links[0].from_socket
        elif node.mute and (
            bypass_links := [link for link in node.internal_links if link.to_socket == socket]
        ):
            socket = bypass_links[0].from_socket
        elif node.type == "REROUTE":
            socket = node.inputs[0]
        elif node.type == "GROUP_INPUT" and groups:
            socket = _find_matching_socket(groups[-1].inputs, socket)
            groups = groups[:-1]
        elif node.type == "GROUP" and (output_nodes := _find_group_outputs(node)):
            socket = _find_matching_socket(output_nodes[0].inputs, socket)
            groups = (*groups, node)
        else:
            return socket, groups


def _find_group_outputs(group: Any) -> list[Any]:
    nodes = group.node_tree.nodes if group.node_tree else []
    return [node for node in nodes if node.type == "GROUP_OUTPUT" and node.is_active_output]


def _find_matching_socket(candidates: Any, socket: Any) -> Any:
    return next(candidate for candidate in candidates if candidate.identifier == socket.identifier)


def _mix_shaders(first: SurfaceShader, second: SurfaceShader, factor: ShaderValue) -> SurfaceShader:
    alpha = blend_values("MIX", first.alpha, second.alpha, factor)
    if first.color is None or second.color is None:
        return SurfaceShader(first.color or second.color, alpha)
    return SurfaceShader(blend_values("MIX", first.color, second.color, factor), alpha)


def _add_shaders(first: SurfaceShader, second: SurfaceShader) -> SurfaceShader:
    """Approximate an Add Shader node by its textured input, or else by its first visible one."""
    # The second input is usually gloss or emission on top of the first.
    visible = [shader for shader in (first, second) if shader.color and shader.color.corner_values.any()]
    return max(
        visible, key=lambda shader: bool(shader.color and shader.color.texels is not None), default=first
    )
