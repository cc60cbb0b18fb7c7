"""The capture of Cycles' passes, which must leave Blender's render engine unmodified."""

from contextlib import suppress


def count_captured_renders():
    """Render once before, twice inside and once after the block, and return the captured shapes."""
    import bpy

    from blender_scenes.blender.cycles import capture_render_passes, create_empty_scene
    from blender_scenes.blender.meshes import add_camera_object

    scene = create_empty_scene(sample_count=1)
    scene.camera = add_camera_object()
    scene.render.resolution_x = 8
    scene.render.resolution_y = 4
    bpy.ops.render.render()
    with capture_render_passes() as captured:
        bpy.ops.render.render()
        bpy.ops.render.render()
    bpy.ops.render.render()
    return [pixels.shape for pixels in captured]


def list_render_method_modules():
    """Return the module of `CyclesRender.render` after the import, inside a block, and after it raises."""
    from blender_scenes.blender.cycles import CyclesRender, capture_render_passes

    modules = [CyclesRender.render.__module__]
    with suppress(RuntimeError), capture_render_passes():
        modules.append(CyclesRender.render.__module__)
        raise RuntimeError
    return [*modules, CyclesRender.render.__module__]


def test_capture_render_passes_captures_only_renders_inside_the_block(in_blender):
    assert in_blender(count_captured_renders) == [(3, 4, 8, 4)] * 2


def test_capture_render_passes_restores_the_engine_after_an_exception(in_blender):
    assert in_blender(list_render_method_modules) == ["cycles", "blender_scenes.blender.cycles", "cycles"]
