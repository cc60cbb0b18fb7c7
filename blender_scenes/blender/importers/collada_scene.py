"""Build a Collada model in Blender, which has no importer for the format but triangulates its polygons."""

from functools import cache
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from blender_scenes.blender.meshes import COLOR_ATTRIBUTE, link_object
from blender_scenes.blender.nodes import create_material
from blender_scenes.mesh import normalize_vectors
from blender_scenes.models.collada import ColladaMaterial, ColladaModel, Polygons


def add_collada_model(model: ColladaModel, model_directory: Path) -> None:
    """Add one object for each instance. Image paths are relative to `model_directory`."""
    get_mesh = cache(_build_mesh)
    get_material = cache(_build_material)
    root = link_object(bpy.data.objects.new("collada root", None))
    for instance in model.instances:
        obj = link_object(bpy.data.objects.new(instance.name, get_mesh(instance.geometry)))
        # An object's own matrix is decomposed, which loses shear; its parent inverse is kept as it is.
        obj.parent = root
        obj.matrix_parent_inverse = instance.matrix.T.tolist()
        for slot, material in zip(obj.material_slots, instance.materials, strict=True):
            slot.link = "OBJECT"
            slot.material = get_material(material, model_directory) if material else None


def _build_mesh(geometry: tuple[Polygons, ...]) -> Any:
    """Return a mesh with one empty material slot for each item of `geometry`."""

    def concatenate_corners(field: str, default: tuple[float, ...]) -> np.ndarray:
        """Return a flat array of `len(default)` values per corner, with `default` for absent values."""
        arrays = []
        for polygons in geometry:
            arrays.append(np.tile(np.array(default, np.float32), (len(polygons.vertex_indices), 1)))
            if (values := getattr(polygons, field)) is not None:
                arrays[-1][:, : values.shape[1]] = values[:, : len(default)]
        return np.concatenate(arrays).ravel()

    vertex_offsets = np.cumsum([0, *(len(polygons.vertices) for polygons in geometry)])
    vertex_indices = np.concatenate(
        [polygons.vertex_indices + vertex_offsets[index] for index, polygons in enumerate(geometry)]
    )
    corner_counts = np.concatenate([polygons.corner_counts for polygons in geometry])
    slot_indices = np.repeat(np.arange(len(geometry)), [len(polygons.corner_counts) for polygons in geometry])

    mesh = bpy.data.meshes.new("geometry")
    mesh.vertices.add(vertex_offsets[-1])
    mesh.loops.add(len(vertex_indices))
    mesh.polygons.add(len(corner_counts))
    mesh.vertices.foreach_set("co", np.concatenate([polygons.vertices for polygons in geometry]).ravel())
    mesh.loops.foreach_set("vertex_index", vertex_indices.astype(np.int32))
    mesh.polygons.foreach_set("loop_start", (np.cumsum(corner_counts) - corner_counts).astype(np.int32))
    mesh.polygons.foreach_set("material_index", slot_indices.astype(np.int32))
    mesh.update(calc_edges=True)
    for _ in geometry:
        mesh.materials.append(None)

    face_normals = np.empty((len(corner_counts), 3), np.float32)
    mesh.polygon_normals.foreach_get("vector", face_normals.ravel())
    normals = normalize_vectors(concatenate_corners("normals", (0, 0, 0)).reshape(-1, 3))
    normals = np.where(
        normals.any(axis=1, keepdims=True), normals, face_normals.repeat(corner_counts, axis=0)
    )
    mesh.attributes.new("custom_normal", "FLOAT_VECTOR", "CORNER").data.foreach_set("vector", normals.ravel())
    mesh.uv_layers.new(do_init=False).uv.foreach_set("vector", concatenate_corners("uvs", (0, 0)))
    if any(polygons.colors is not None for polygons in geometry):
        layer = mesh.attributes.new(COLOR_ATTRIBUTE, "FLOAT_COLOR", "CORNER")
        layer.data.foreach_set("color_srgb", concatenate_corners("colors", (1, 1, 1, 1)))
    return mesh


def _build_material(source: ColladaMaterial, model_directory: Path) -> Any:
    material, graph = create_material("paint")
    if source.image_path is None:
        shader = graph.add_node("BsdfPrincipled", (*source.color, 1))
    else:
        image = bpy.data.images.new("paint", 1, 1)
        # Not loaded yet, so that `TextureLoader` searches for a moved file and reports a missing one.
        image.source = "FILE"
        image.filepath = str(model_directory / source.image_path.replace("\\", "/"))
        texture = graph.add_node("TexImage", image=image)
        shader = graph.add_node(
            "BsdfPrincipled", texture["Color"], Alpha=texture["Alpha"] if source.uses_alpha else 1
        )
    graph.add_node("OutputMaterial", shader[0])
    return material
