"""Creation of model files with Blender. The functions run in a worker process, so bpy is imported lazily."""

from pathlib import Path

import numpy as np


def export_scene(path, build, *arguments, **options):
    """Save the scene that `build(bpy, *arguments)` makes, in the format of the path's suffix."""
    import bpy

    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    build(bpy, *arguments)
    wm = bpy.ops.wm
    operator, format_options = {
        "blend": (wm.save_as_mainfile, {}),
        "dae": (export_collada, {}),
        "fbx": (bpy.ops.export_scene.fbx, {}),
        "glb": (bpy.ops.export_scene.gltf, {}),
        "gltf": (bpy.ops.export_scene.gltf, {"export_format": "GLTF_SEPARATE"}),
        "obj": (wm.obj_export, {}),
        "ply": (wm.ply_export, {}),
        "stl": (wm.stl_export, {}),
    }.get(path.suffix[1:], (wm.usd_export, {}))
    operator(filepath=str(path), **format_options, **options)


def export_collada(filepath):
    """Write the scene's one mesh and its image, if any, with pycollada: Blender has no exporter."""
    import bpy
    from collada import Collada, geometry, material, scene, source

    bpy.context.view_layer.update()
    (obj,) = (obj for obj in bpy.data.objects if obj.type == "MESH")
    document = Collada()
    document.assetInfo.upaxis = "Z_UP"
    positions = np.array([obj.data.vertices[loop.vertex_index].co for loop in obj.data.loops])
    uvs = np.array([uv.vector for uv in obj.data.uv_layers[0].uv])
    sources = [source.FloatSource("xyz", positions, tuple("XYZ")), source.FloatSource("uv", uvs, tuple("ST"))]
    inputs = source.InputList()
    inputs.addInput(0, "VERTEX", "#xyz")
    inputs.addInput(0, "TEXCOORD", "#uv")
    mesh = geometry.Geometry(document, "mesh", "mesh", sources)
    corner_counts = np.array([polygon.loop_total for polygon in obj.data.polygons])
    mesh.primitives.append(mesh.createPolylist(np.arange(len(positions)), corner_counts, inputs, "paint"))
    document.geometries.append(mesh)
    bindings = []
    for image in bpy.data.images:
        document.images.append(material.CImage("image", image.filepath))
        surface = material.Surface("surface", document.images[0])
        sampler = material.Sampler2D("hull-sampler", surface)
        diffuse = material.Map(sampler, "uv")
        document.effects.append(material.Effect("effect", [surface, sampler], "lambert", diffuse=diffuse))
        document.materials.append(material.Material("paint", "paint", document.effects[0]))
        bindings.append(scene.MaterialNode("paint", document.materials[0], []))
    transform = scene.MatrixTransform(np.array(obj.matrix_world).ravel())
    document.scene = scene.Scene(
        "scene", [scene.Node("cube", [scene.GeometryNode(mesh, bindings)], [transform])]
    )
    document.scenes.append(document.scene)
    with Path(filepath).open("wb") as file:
        document.write(file)


def import_model(path):
    """Return the SourceModel of a file."""
    from blender_scenes.blender.importers.model_reader import read_model

    return read_model(path)


def export_and_import(path, build, *arguments, **options):
    """Run `export_scene`, and return the SourceModel of its file."""
    export_scene(path, build, *arguments, **options)
    return import_model(path)


def add_cube(bpy, name="cube", location=(0, 0, 0), scale=(1, 1, 1)):
    """Add a unit cube, and return its object."""
    bpy.ops.mesh.primitive_cube_add(size=1, location=location)
    bpy.context.object.name = name
    bpy.context.object.scale = scale
    return bpy.context.object


def add_nested_block(bpy):
    """Add a box from (1, 2, 3) to (11, 6, 5) under a rotated parent, a camera and a light."""
    parent = bpy.data.objects.new("parent", None)
    bpy.context.scene.collection.objects.link(parent)
    parent.rotation_mode = "QUATERNION"
    parent.rotation_quaternion = (0.5**0.5, 0, 0, 0.5**0.5)
    parent.location = (6, 0, 4)
    add_cube(bpy, location=(4, 0, 0), scale=(4, 10, 2)).parent = parent
    bpy.ops.object.camera_add(location=(90, 0, 0))
    bpy.ops.object.light_add(location=(0, 90, 0))


def add_material(bpy, obj=None):
    """Add a material to `obj` or to a new cube, and return its node tree and Principled node."""
    material = bpy.data.materials.new("paint")
    (obj or add_cube(bpy)).data.materials.append(material)
    return material.node_tree, material.node_tree.nodes["Principled BSDF"]


def add_image_node(bpy, tree, file):
    """Add an Image Texture node for `file`, and return it."""
    node = tree.nodes.new("ShaderNodeTexImage")
    node.image = bpy.data.images.load(str(file))
    return node


def add_textured_cube(bpy, file, uses_alpha=False):
    """Add a cube with the image `file` as its base color, and optionally as its alpha."""
    tree, principled = add_material(bpy)
    image = add_image_node(bpy, tree, file)
    tree.links.new(image.outputs["Color"], principled.inputs["Base Color"])
    if uses_alpha:
        tree.links.new(image.outputs["Alpha"], principled.inputs["Alpha"])


def add_vertex_colored_cube(bpy, color):
    """Add a cube whose base color is a color attribute."""
    obj = add_cube(bpy)
    layer = obj.data.color_attributes.new("tint", "FLOAT_COLOR", "POINT")
    layer.data.foreach_set("color", [*color, 1] * 8)
    obj.data.color_attributes.active_color = layer
    obj.data.color_attributes.render_color_index = 0
    tree, principled = add_material(bpy, obj)
    tree.links.new(tree.nodes.new("ShaderNodeVertexColor").outputs[0], principled.inputs["Base Color"])


def add_cube_with_node_group(bpy, file):
    """Add a cube whose image is on a second UV map, is scaled and offset, and is tinted in a node group."""
    obj = add_cube(bpy)
    obj.data.uv_layers.new(name="second").uv.foreach_set("vector", np.tile([0.25, 0.5], 24))
    tree, principled = add_material(bpy, obj)
    uv = tree.nodes.new("ShaderNodeUVMap")
    mapping = tree.nodes.new("ShaderNodeMapping")
    uv.uv_map = "second"
    mapping.inputs["Scale"].default_value = (2, 3, 1)
    mapping.inputs["Location"].default_value = (0.1, 0, 0)
    group_tree = bpy.data.node_groups.new("tint", "ShaderNodeTree")
    for direction in ("INPUT", "OUTPUT"):
        group_tree.interface.new_socket("color", in_out=direction, socket_type="NodeSocketColor")
    mix = group_tree.nodes.new("ShaderNodeMixRGB")
    mix.blend_type = "MULTIPLY"
    mix.inputs[0].default_value = 1
    mix.inputs[2].default_value = (0.5, 0.25, 1, 1)
    group_tree.links.new(group_tree.nodes.new("NodeGroupInput").outputs[0], mix.inputs[1])
    group_tree.links.new(mix.outputs[0], group_tree.nodes.new("NodeGroupOutput").inputs[0])
    group = tree.nodes.new("ShaderNodeGroup")
    group.node_tree = group_tree
    muted_node = tree.nodes.new("ShaderNodeInvert")
    muted_node.mute = True
    image = add_image_node(bpy, tree, file)
    for start, end in [(uv, mapping), (mapping, image), (image, group)]:
        tree.links.new(start.outputs[0], end.inputs[0])
    tree.links.new(group.outputs[0], muted_node.inputs["Color"])
    tree.links.new(muted_node.outputs[0], principled.inputs["Base Color"])


def add_translucent_cubes(bpy, *alphas):
    """Add one cube for each alpha, 2 units apart along X."""
    for index, alpha in enumerate(alphas):
        _, principled = add_material(bpy, add_cube(bpy, location=(2 * index, 0, 0)))
        principled.inputs["Alpha"].default_value = alpha


def add_render_only_features(bpy):
    """Add hidden objects, a render-only modifier, a mirrored cube, a collection instance and a curve."""
    add_cube(bpy, "hidden", (0, 0, 50)).hide_render = True
    add_cube(bpy, "hidden in the viewport", (0, 0, 3)).hide_viewport = True
    array = add_cube(bpy, "row").modifiers.new("array", "ARRAY")
    array.count = 5
    array.show_viewport = False
    add_cube(bpy, "mirrored", (0, -4, 0), (-1, 1, 1))
    collection = bpy.data.collections.new("collection")
    collection.objects.link(bpy.data.objects.new("instanced", bpy.data.objects["hidden"].data))
    bpy.ops.object.empty_add(location=(-7, 0, 0))
    bpy.context.object.instance_type = "COLLECTION"
    bpy.context.object.instance_collection = collection
    bpy.ops.curve.primitive_bezier_circle_add(location=(0, 0, -5))
    bpy.context.object.data.bevel_depth = 0.25


def add_smooth_sphere_and_flat_cube(bpy):
    """Add a smooth-shaded unit sphere at the origin, and a flat-shaded cube at x = 3."""
    bpy.ops.mesh.primitive_uv_sphere_add(segments=12, ring_count=8)
    bpy.ops.object.shade_smooth()
    add_cube(bpy, location=(3, 0, 0))


def add_auto_run_scripts(bpy, output_directory):
    """Add each .blend feature that can run Python or write a file when it is opened or rendered."""

    def format_touch_script(name):
        return f"open({str(output_directory / name)!r}, 'w').close()"

    obj = add_cube(bpy)
    scene = bpy.context.scene
    for name in ("registered", "freestyle"):
        bpy.data.texts.new(f"{name}.py").write(format_touch_script(name))
    bpy.data.texts["registered.py"].use_module = True
    obj.driver_add("location", 0).driver.expression = f"{format_touch_script('driver')} or 0"
    scene.render.use_freestyle = True
    freestyle = scene.view_layers[0].freestyle_settings
    freestyle.mode = "SCRIPT"
    freestyle.modules.new().script = bpy.data.texts["freestyle.py"]
    tree = scene.compositing_node_group = bpy.data.node_groups.new("compositor", "CompositorNodeTree")
    output = tree.nodes.new("CompositorNodeOutputFile")
    output.directory = str(output_directory)
    output.file_output_items.new("RGBA", "image")
    tree.links.new(tree.nodes.new("CompositorNodeRLayers").outputs[0], output.inputs[0])
    scene.render.filepath = str(output_directory / "render")
    scene.render.use_render_cache = True


def add_cloth_simulation(bpy, path):
    """Add a cube with a cloth simulation that caches to disk."""
    bpy.ops.wm.save_as_mainfile(filepath=str(path))  # Only a saved file can have a disk cache.
    add_cube(bpy).modifiers.new("flag", "CLOTH").point_cache.use_disk_cache = True


def add_cube_with_relative_texture(bpy, path, file):
    """Add a textured cube whose image path is relative to `path`."""
    bpy.ops.wm.save_as_mainfile(filepath=str(path))
    add_textured_cube(bpy, file)
    bpy.ops.file.make_paths_relative()


def link_library_cube(bpy, path, library):
    """Link the cube of the .blend file `library`, by a path relative to `path`."""
    bpy.ops.wm.save_as_mainfile(filepath=str(path))
    with bpy.data.libraries.load(str(library), link=True, relative=True) as (_, linked_data):
        linked_data.objects = ["cube"]
    bpy.context.scene.collection.objects.link(linked_data.objects[0])


def open_with_scripts_enabled(path):
    """Open a .blend file and let its scripts and drivers run."""
    import bpy

    bpy.ops.wm.open_mainfile(filepath=str(path), use_scripts=True)
    bpy.context.view_layer.update()


def add_sphere_instances(bpy, instance_count):
    """Add instances of a 20,480-triangle sphere, which keep the file small."""
    bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=6)
    for _ in range(instance_count - 1):
        bpy.context.scene.collection.objects.link(bpy.data.objects.new("copy", bpy.context.object.data))
