"""Reading of a model file as the triangles that Blender would render."""

import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import bpy
import numpy as np

from blender_scenes.blender.importers.corner_attributes import AttributeArrays, CornerAttributes
from blender_scenes.blender.importers.formats import open_model
from blender_scenes.blender.importers.materials import bake_material
from blender_scenes.blender.importers.textures import TextureLoader
from blender_scenes.mesh import NO_TEXTURE, Mesh, concatenate_meshes
from blender_scenes.models.file_metadata import count_min_triangles
from blender_scenes.models.source import ModelError, SourceModel, check_triangle_count
from blender_scenes.models.truncation import check_truncation


class _MeshData(NamedTuple):
    """The triangles of one mesh datablock, before materials are baked."""

    mesh: Mesh
    slot_indices: np.ndarray  # (T,) material slots
    attributes: AttributeArrays


@dataclass(frozen=True, eq=False)
class _MeshInstance:
    """One visible object, or one instance of it."""

    name: str
    matrix: np.ndarray  # (3, 4), from object coordinates to the file's
    materials: list[Any]  # one for each slot; None for an empty slot
    color: tuple[float, ...]  # the object's RGBA color
    data: _MeshData


def read_model(path: Path) -> SourceModel:
    """Read a model file. This discards the scene that is open in Blender, and leaves an empty one.

    Raises:
        ModelError: The file is corrupt, truncated, too large or without visible faces.
    """
    with tempfile.TemporaryDirectory() as temp_directory:
        try:
            _reset_blender()
            return _import_model(path.absolute(), Path(temp_directory))
        finally:
            _reset_blender()


def _reset_blender() -> None:
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)


def _import_model(path: Path, temp_directory: Path) -> SourceModel:
    check_triangle_count(count_min_triangles(path))  # Opening an oversized file would take gigabytes.
    check_truncation(path)
    textures = TextureLoader(path)
    model = open_model(path, textures, temp_directory)
    instances = _read_render_depsgraph(lambda depsgraph: _collect_instances(depsgraph, model.to_file_axes))
    if not instances:
        raise ModelError(
            f"it has no visible faces{''.join(f' ({note})' for note in model.notes)}. "
            "Export the ship again as a mesh, preferably as .glb."
        )
    source = _bake_instances(instances, textures, model.has_explicit_vertex_colors)
    notes = (*model.notes, *textures.format_notes(), *source.notes)
    # Names in legacy encodings contain surrogate escapes, which cannot be printed.
    printable_notes = tuple(note.encode(errors="replace").decode() for note in notes)
    return replace(
        source, convention=model.convention, notes=printable_notes, included_paths=model.included_paths
    )


def _read_render_depsgraph(read_instances: Callable[[Any], list[_MeshInstance]]) -> list[_MeshInstance]:
    """Call `read_instances` on the dependency graph that has render-time modifiers and visibility."""
    # Blender provides that graph only to a render engine.
    instances: list[_MeshInstance] = []
    errors: list[Exception] = []

    class DepsgraphReaderEngine(bpy.types.RenderEngine):
        bl_idname = bl_label = "MODEL_READER"

        def render(self, depsgraph: Any) -> None:
            try:
                instances.extend(read_instances(depsgraph))
            except Exception as error:  # Blender would print it and continue.
                errors.append(error)

    scene = bpy.context.scene
    settings = scene.render
    # Freestyle runs the file's scripts, and the compositor writes files to paths that the file specifies.
    settings.use_freestyle = settings.use_compositing = settings.use_sequencer = False
    settings.use_border = settings.use_multiview = settings.use_stamp = False
    settings.resolution_x = settings.resolution_y = 4
    settings.resolution_percentage = 100
    scene.timeline_markers.clear()
    scene.camera = bpy.data.objects.new("reader", bpy.data.cameras.new("reader"))
    scene.collection.objects.link(scene.camera)
    for layer in scene.view_layers:
        layer.use = layer == bpy.context.view_layer
    bpy.utils.register_class(DepsgraphReaderEngine)
    try:
        settings.engine = DepsgraphReaderEngine.bl_idname
        bpy.ops.render.render()
    finally:
        bpy.utils.unregister_class(DepsgraphReaderEngine)
    if errors:
        raise errors[0]
    return instances


def _collect_instances(depsgraph: Any, to_file_axes: np.ndarray) -> list[_MeshInstance]:
    """Return the meshes that the camera can see, in a deterministic order."""
    instances = []
    triangle_count = 0
    mesh_cache: dict[int, _MeshData] = {}
    # Curves, text and metaballs are listed a second time, as instances of their meshes.
    for instance in depsgraph.object_instances:
        obj = instance.object
        if obj.type != "MESH" or not instance.show_self or not obj.data.polygons:
            continue
        if not obj.visible_camera or obj.is_shadow_catcher or obj.is_holdout:
            continue
        triangle_count += len(obj.data.loops) - 2 * len(obj.data.polygons)
        check_triangle_count(triangle_count)
        matrix = to_file_axes @ np.array(instance.matrix_world)[:3]
        if not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix[:, :3]) < 2:
            continue
        key = obj.data.as_pointer()
        if key not in mesh_cache:
            mesh_cache[key] = _read_mesh_data(obj.data)
        materials = [slot.material and slot.material.original for slot in obj.material_slots] or [None]
        instances.append(_MeshInstance(obj.name, matrix, materials, tuple(obj.color), mesh_cache[key]))
    return sorted(instances, key=lambda instance: (instance.name, instance.matrix.tolist()))


def _read_mesh_data(data: Any) -> _MeshData:
    vertices = _read_property(data.vertices, "co", 3)
    loop_indices = _read_property(data.loop_triangles, "loops", 3, np.int32)
    triangles = _read_property(data.loop_triangles, "vertices", 3, np.int32)
    triangle_count = len(triangles)
    mesh = Mesh(
        vertices,
        triangles,
        _read_property(data.corner_normals, "vector", 3)[loop_indices],
        np.broadcast_to(np.float32(1), (triangle_count, 3, 3)),
        np.broadcast_to(np.float32(0), (triangle_count, 3, 2)),
        np.full(triangle_count, NO_TEXTURE, np.int32),
    )
    polygon_indices = _read_property(data.loop_triangles, "polygon_index", 1, np.int32)
    domain_indices = {"POINT": triangles, "CORNER": loop_indices, "FACE": polygon_indices.repeat(3, axis=1)}
    attributes = {CornerAttributes.POSITION: vertices[triangles]}
    for layer in data.uv_layers:
        attributes[layer.name] = _read_property(layer.uv, "vector", 2)[loop_indices]
        if layer.active_render or CornerAttributes.UV not in attributes:
            attributes[CornerAttributes.UV] = attributes[layer.name]
    for layer in data.attributes:
        if layer.data_type in ("FLOAT_COLOR", "BYTE_COLOR") and layer.domain in domain_indices:
            attributes[layer.name] = _read_property(layer.data, "color", 4)[domain_indices[layer.domain]]
            is_default = layer.name == data.color_attributes.default_color_name
            if is_default or CornerAttributes.COLOR not in attributes:
                attributes[CornerAttributes.COLOR] = attributes[layer.name]
    slot_indices = _read_property(data.loop_triangles, "material_index", 1, np.int32)[:, 0]
    return _MeshData(mesh, slot_indices, attributes)


def _read_property(collection: Any, name: str, channel_count: int, dtype: type = np.float32) -> np.ndarray:
    """Return the property `name` of each element of a bpy collection, with shape (N, channel_count)."""
    values: np.ndarray = np.empty(len(collection) * channel_count, dtype)
    collection.foreach_get(name, values)
    return values.reshape(-1, channel_count)


def _apply_instance(instance: _MeshInstance) -> _MeshData:
    """Return the instance's triangles in the file's coordinates, with its object color and valid slots."""
    mesh, slot_indices, attributes = instance.data
    linear = instance.matrix[:, :3]
    translation = instance.matrix[:, 3]
    if np.linalg.matrix_rank(linear.astype(np.float32)) == 3:
        mesh = mesh.apply_transform(linear, translation)
    else:  # An object scaled to zero along one axis is visible, but its normals cannot be transformed.
        mesh = Mesh.from_triangles(mesh.vertices @ linear.T + translation, mesh.triangles, 1)
    winding = slice(None, None, -1 if np.linalg.det(linear) < 0 else 1)
    attributes = {name: values[:, winding] for name, values in attributes.items()}
    object_color = np.array(instance.color, np.float32)
    attributes[CornerAttributes.OBJECT_COLOR] = np.broadcast_to(object_color, (len(slot_indices), 3, 4))
    return _MeshData(mesh, np.minimum(slot_indices, len(instance.materials) - 1), attributes)


def _bake_instances(
    instances: list[_MeshInstance], textures: TextureLoader, has_explicit_vertex_colors: bool
) -> SourceModel:
    """Concatenate the instances into one mesh. Each material is baked once, for all of its triangles."""
    parts = [_apply_instance(instance) for instance in instances]
    mesh = concatenate_meshes([part.mesh for part in parts])
    triangle_counts = [len(part.slot_indices) for part in parts]
    selections = defaultdict(list)
    mesh_face_indices = defaultdict(list)
    for instance, part, offset in zip(instances, parts, np.cumsum([0, *triangle_counts]), strict=False):
        for slot_index in np.unique(part.slot_indices):
            material = instance.materials[slot_index]
            face_indices = np.flatnonzero(part.slot_indices == slot_index)
            selections[material].append((part.attributes, face_indices))
            mesh_face_indices[material].append(offset + face_indices)

    is_unpainted = np.zeros(len(mesh.triangles), bool)
    is_invisible = np.zeros(len(mesh.triangles), bool)
    texture_ids: dict[tuple[tuple[int, ...], bytes], int] = {}
    for material, selection in selections.items():
        baked = bake_material(material, CornerAttributes(selection), textures, has_explicit_vertex_colors)
        face_indices = np.concatenate(mesh_face_indices[material])
        mesh.colours[face_indices] = baked.colors
        is_unpainted[face_indices] = baked.is_unpainted
        is_invisible[face_indices] = baked.is_invisible
        if baked.texture is not None:
            mesh.uvs[face_indices] = baked.uvs
            key = (baked.texture.shape, baked.texture.tobytes())
            mesh.texture_ids[face_indices] = texture_ids.setdefault(key, len(texture_ids))
    unique_textures = tuple(np.frombuffer(data, np.uint8).reshape(shape) for shape, data in texture_ids)

    # Exporters disagree on whether 0 is transparent or opaque, so a wholly invisible model is kept whole.
    is_kept = ~is_invisible | is_invisible.all()
    return SourceModel(
        replace(mesh, textures=unique_textures).select_triangles(is_kept),
        np.repeat(np.arange(len(parts)), triangle_counts)[is_kept],
        tuple(instance.name for instance in instances),
        is_unpainted[is_kept],
        notes=() if is_kept.all() else (f"dropped {(~is_kept).sum()} fully transparent triangles",),
    )
