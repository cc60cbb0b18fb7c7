"""The Blender importer of each model format, and the mapping from Blender's axes back to the file's."""

import shutil
from codecs import BOM_UTF8
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from blender_scenes.blender.importers.collada_scene import add_collada_model
from blender_scenes.blender.importers.meshopt import decode_meshopt
from blender_scenes.blender.importers.textures import IMAGE_SUFFIXES, TextureLoader
from blender_scenes.models.collada import read_collada
from blender_scenes.models.file_metadata import (
    find_material_libraries,
    has_byte_order_mark,
    has_fbx_transparency_map,
    read_fbx_coordinate_system,
)
from blender_scenes.models.gltf import decompress_gltf
from blender_scenes.models.source import CoordinateConvention, ModelError, find_nearest_axis

_Z_UP_TO_Y_UP = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])


@dataclass(frozen=True)
class OpenedModel:
    """Metadata of the model that is open in Blender."""

    convention: CoordinateConvention
    to_file_axes: np.ndarray = field(default_factory=lambda: np.eye(3))  # inverts the importer's conversion
    has_explicit_vertex_colors: bool = False  # The materials specify whether they use vertex colors.
    notes: tuple[str, ...] = ()
    included_paths: tuple[Path, ...] = ()


def open_model(path: Path, textures: TextureLoader, temp_directory: Path) -> OpenedModel:
    """Load a model into Blender. `temp_directory` must be empty, and must exist while the model is open."""
    try:
        return _OPENERS[path.suffix.lower()](path, textures, temp_directory)
    except RuntimeError as error:
        # Omit the location in Blender's or USD's source code, and the path, which the caller reports.
        lines = [line for line in str(error).splitlines() if line.strip() and not line.startswith("Location")]
        cause = "".join(lines[-1:]).rpartition(" : ")[2].removeprefix("Error: ").strip(" .'")
        cause = cause.replace(str(path), path.name).replace(str(temp_directory / "model"), path.stem)
        raise ModelError(
            f"it cannot be read as {path.suffix.lower()} ({cause}). Download or export it again, with its "
            "accompanying files."
        ) from None


def _open_blend(path: Path, _: TextureLoader, temp_directory: Path) -> OpenedModel:
    # A copy is opened, because opening a file with a simulation writes a cache beside it.
    copy_path = shutil.copyfile(path, temp_directory / "model.blend")
    bpy.ops.wm.open_mainfile(filepath=str(copy_path), load_ui=False, use_scripts=False)
    if bpy.context.mode != "OBJECT" and bpy.ops.object.mode_set.poll():
        bpy.ops.object.mode_set(mode="OBJECT")
    for image in bpy.data.images:
        if image.filepath.startswith("//") and not image.library:
            image.filepath_raw = bpy.path.abspath(image.filepath, start=path.parent)
    missing_names = []
    for name in [library.name for library in bpy.data.libraries if library.is_missing]:
        library = bpy.data.libraries[name]
        library.filepath = bpy.path.abspath(library.filepath, start=path.parent)
        if Path(library.filepath).is_file():
            library.reload()
        else:
            missing_names.append(name)
    units = bpy.context.scene.unit_settings
    return OpenedModel(
        CoordinateConvention("+Z", True, None if units.system == "NONE" else units.scale_length),
        has_explicit_vertex_colors=True,
        notes=tuple(f"linked file {name} is missing" for name in missing_names),
        included_paths=tuple(Path(bpy.path.abspath(library.filepath)) for library in bpy.data.libraries),
    )


def _open_gltf(path: Path, _: TextureLoader, temp_directory: Path) -> OpenedModel:
    path = decompress_gltf(path, temp_directory, decode_meshopt)
    bpy.ops.import_scene.gltf(filepath=str(path), import_pack_images=False, disable_bone_shape=True)
    return OpenedModel(CoordinateConvention("+Y", True, 1.0), _Z_UP_TO_Y_UP, has_explicit_vertex_colors=True)


def _open_obj(path: Path, _: TextureLoader, temp_directory: Path) -> OpenedModel:
    libraries = find_material_libraries(path)
    is_renamed = any(file and file != path.parent / name for name, file in libraries.items())
    library_paths = [file for file in libraries.values() if file]
    # Blender skips a first line that has a byte order mark, which shifts every vertex index.
    if is_renamed or any(map(has_byte_order_mark, [path, *library_paths])):
        # Blender also loads the library that has the model's stem. `TextureLoader` finds the images by name.
        library_texts = (file.read_bytes().removeprefix(BOM_UTF8) for file in library_paths)
        (temp_directory / "model.mtl").write_bytes(b"\n".join(library_texts))
        (temp_directory / "model.obj").write_bytes(path.read_bytes().removeprefix(BOM_UTF8))
        path = temp_directory / "model.obj"
    bpy.ops.wm.obj_import(filepath=str(path), forward_axis="Y", up_axis="Z", use_split_groups=True)
    notes = tuple(f"{name} is missing" for name, file in libraries.items() if not file)
    return OpenedModel(CoordinateConvention("+Y"), notes=notes)


def _open_stl(path: Path, *_: object) -> OpenedModel:
    bpy.ops.wm.stl_import(filepath=str(path))
    for mesh in bpy.data.meshes:  # The format does not store which edges are smooth.
        mesh.shade_smooth()
        mesh.set_sharp_from_angle(angle=np.radians(30))
    return OpenedModel(CoordinateConvention("+Z"))


def _open_ply(path: Path, *_: object) -> OpenedModel:
    bpy.ops.wm.ply_import(filepath=str(path))
    return OpenedModel(CoordinateConvention("+Z"))


def _open_fbx(path: Path, *_: object) -> OpenedModel:
    bpy.ops.wm.fbx_import(filepath=str(path), use_anim=False)
    if not has_fbx_transparency_map(path):
        # Blender uses any color texture's alpha as opacity, but game assets store gloss in that channel.
        for tree in (material.node_tree for material in bpy.data.materials if material.node_tree):
            for link in [link for link in tree.links if link.to_socket.name == "Alpha"]:
                link.to_socket.default_value = 1
                tree.links.remove(link)
    right, up, front, meters_per_unit = read_fbx_coordinate_system(path)
    to_file_axes = np.column_stack([right, -front, up]) / meters_per_unit
    return OpenedModel(CoordinateConvention(find_nearest_axis(up), True, meters_per_unit), to_file_axes)


def _open_collada(path: Path, *_: object) -> OpenedModel:
    model = read_collada(path)
    add_collada_model(model, path.parent)
    return OpenedModel(model.convention, notes=model.notes)


def _open_usd(path: Path, textures: TextureLoader, temp_directory: Path) -> OpenedModel:
    bpy.utils.expose_bundled_modules()
    from pxr import Usd, UsdGeom, UsdUtils

    def resolve_image_path(asset_path: str) -> str:
        # Blender discards an image that it cannot find, including its name.
        is_single_image = Path(asset_path).suffix.lower() in IMAGE_SUFFIXES and "<UDIM>" not in asset_path
        return str(textures.find_image(asset_path) or asset_path) if is_single_image else asset_path

    stage = Usd.Stage.Open(str(path))
    layers, _, unresolved_paths = UsdUtils.ComputeAllDependencies(str(path))
    flattened_layer = stage.Flatten()
    UsdUtils.ModifyAssetPaths(flattened_layer, resolve_image_path)
    for root in flattened_layer.rootPrims:
        root.ClearInfo("customData")  # Blender ignores the transform of a root that it marked as generated.
    copy_path = str(temp_directory / "model.usdc")
    flattened_layer.Export(copy_path)
    bpy.ops.wm.usd_import(filepath=copy_path, apply_unit_conversion_scale=False, import_volumes=False)
    for material in bpy.data.materials:
        _convert_transmission_to_alpha(material.node_tree)
    is_y_up = UsdGeom.GetStageUpAxis(stage) == "Y"
    has_unit = UsdGeom.StageHasAuthoredMetersPerUnit(stage)
    meters_per_unit = UsdGeom.GetStageMetersPerUnit(stage) if has_unit else None
    missing_names = sorted(
        file.name for file in map(Path, unresolved_paths) if file.suffix.lower() in _OPENERS
    )
    return OpenedModel(
        CoordinateConvention("+Y" if is_y_up else "+Z", True, meters_per_unit),
        _Z_UP_TO_Y_UP if is_y_up else np.eye(3),
        notes=tuple(f"layer {name} is missing" for name in missing_names),
        included_paths=tuple(Path(layer.realPath) for layer in layers),
    )


def _convert_transmission_to_alpha(tree: Any) -> None:
    """Undo Blender's import of USD's `opacity` as transmission, which makes cutouts and clear faces solid."""
    for shader in [node for node in tree.nodes if node.type == "BSDF_PRINCIPLED"]:
        transmission = shader.inputs["Transmission Weight"]
        alpha = shader.inputs["Alpha"]
        if transmission.is_linked:
            complement = tree.nodes.new("ShaderNodeMath")
            complement.operation = "SUBTRACT"
            complement.inputs[0].default_value = 1
            tree.links.new(transmission.links[0].from_socket, complement.inputs[1])
            tree.links.new(complement.outputs[0], alpha)
            tree.links.remove(transmission.links[0])
        alpha.default_value *= 1 - transmission.default_value
        transmission.default_value = 0


_OPENERS: dict[str, Callable[[Path, TextureLoader, Path], OpenedModel]] = {
    ".blend": _open_blend,
    ".dae": _open_collada,
    ".fbx": _open_fbx,
    ".obj": _open_obj,
    ".ply": _open_ply,
    ".stl": _open_stl,
    **dict.fromkeys((".glb", ".gltf"), _open_gltf),
    **dict.fromkeys((".usd", ".usda", ".usdc", ".usdz"), _open_usd),
}
