"""Conversion of NumPy arrays to Blender meshes and images."""

from collections.abc import Callable
from typing import Any

import bpy
import cv2
import numpy as np

from blender_scenes.mesh import NO_TEXTURE, Mesh

COLOR_ATTRIBUTE = "colour"


def add_mesh_object(name: str, mesh: Mesh, get_material: Callable[[np.ndarray | None], Any]) -> Any:
    """Add `mesh` to the scene and return its Blender object.

    Args:
        name: The name of the object and its mesh data.
        mesh: The geometry, colors and textures.
        get_material: Returns the material for a texture, or for untextured triangles if given None.
    """
    mesh_data = bpy.data.meshes.new(name)
    triangle_count = len(mesh.triangles)
    mesh_data.vertices.add(len(mesh.vertices))
    mesh_data.loops.add(3 * triangle_count)
    mesh_data.polygons.add(triangle_count)
    mesh_data.attributes["position"].data.foreach_set("vector", _flatten_array(mesh.vertices))
    mesh_data.attributes[".corner_vert"].data.foreach_set("value", _flatten_array(mesh.triangles, np.int32))
    mesh_data.polygons.foreach_set("loop_start", np.arange(0, 3 * triangle_count, 3, dtype=np.int32))
    mesh_data.update(calc_edges=True)

    def add_attribute(name: str, data_type: str, domain: str, field: str, values: np.ndarray) -> None:
        mesh_data.attributes.new(name, data_type, domain).data.foreach_set(field, values)

    texture_ids, material_indices = np.unique(mesh.texture_ids, return_inverse=True)
    add_attribute("material_index", "INT", "FACE", "value", _flatten_array(material_indices, np.int32))
    add_attribute("custom_normal", "FLOAT_VECTOR", "CORNER", "vector", _flatten_array(mesh.normals))
    add_attribute(COLOR_ATTRIBUTE, "FLOAT_COLOR", "CORNER", "color", _flatten_array(_add_alpha(mesh.colours)))
    mesh_data.uv_layers.new(do_init=False).uv.foreach_set("vector", _flatten_array(mesh.uvs))
    for texture_id in texture_ids:
        texture = None if texture_id == NO_TEXTURE else mesh.textures[texture_id]
        mesh_data.materials.append(get_material(texture))
    return link_object(bpy.data.objects.new(name, mesh_data))


def link_object(blender_object: Any) -> Any:
    """Link an object to the current scene, and return it."""
    bpy.context.scene.collection.objects.link(blender_object)
    return blender_object


def add_camera_object() -> Any:
    """Add a camera to the current scene, and return its object."""
    return link_object(bpy.data.objects.new("camera", bpy.data.cameras.new("camera")))


def create_image(name: str, pixels: np.ndarray) -> Any:
    """Create a Blender image from (H, W, 3 or 4) pixels, top row first: sRGB if uint8, otherwise linear."""
    is_float = pixels.dtype != np.uint8
    height, width = pixels.shape[:2]
    image = bpy.data.images.new(name, width, height, alpha=True, float_buffer=is_float, is_data=is_float)
    image.alpha_mode = "CHANNEL_PACKED"
    values = pixels[::-1] if is_float else pixels[::-1] * np.float32(1 / 255)
    image.pixels.foreach_set(_flatten_array(_add_alpha(values)))
    return image


def _add_alpha(colors: np.ndarray) -> np.ndarray:
    if colors.shape[-1] == 4:
        return colors
    return cv2.cvtColor(np.ascontiguousarray(colors, np.float32), cv2.COLOR_RGB2RGBA)


def _flatten_array(values: np.ndarray, dtype: type = np.float32) -> np.ndarray:
    return np.ascontiguousarray(values, dtype).ravel()
