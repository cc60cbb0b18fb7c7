"""Export of a mesh as binary glTF."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np

from blender_scenes.blender.meshes import COLOR_ATTRIBUTE, add_mesh_object, create_image
from blender_scenes.blender.nodes import create_material
from blender_scenes.mesh import Mesh


def write_glb(mesh: Mesh, name: str, path: Path) -> None:
    """Write `mesh` as one object with vertex colors and embedded textures. This resets Blender's scene.

    +Z becomes glTF's +Y, and +X is unchanged.
    """
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    add_mesh_object(name, mesh, _create_gltf_material)
    bpy.ops.export_scene.gltf(
        filepath=str(path),
        export_format="GLB",
        export_vertex_color="NAME",
        export_vertex_color_name=COLOR_ATTRIBUTE,
        export_all_vertex_colors=False,
    )


def _create_gltf_material(texture: np.ndarray | None) -> Any:
    # glTF multiplies the base color by the vertex color, as `Mesh` does, so no node has to.
    material, graph = create_material("paint")
    color = (
        (1, 1, 1, 1)
        if texture is None
        else graph.add_node("TexImage", image=create_image("paint", texture))[0]
    )
    graph.add_node("OutputMaterial", graph.add_node("BsdfPrincipled", color, Roughness=0.6)[0])
    return material
