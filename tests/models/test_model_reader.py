import re
from functools import partial

import numpy as np
import pytest
from models import authoring
from models.authoring import export_and_import, export_scene, import_model
from PIL import Image

from blender_scenes.mesh import compute_area_vectors, normalize_vectors
from blender_scenes.models.source import MAX_TRIANGLES, ModelError

Z_UP_BOUNDS = [(1, 2, 3), (11, 6, 5)]
Y_UP_BOUNDS = [(1, 3, -6), (11, 5, -2)]
PIXELS = np.array([[(200, 30, 30, 255), (30, 200, 30, 255)], [(30, 30, 200, 255), (90, 90, 90, 0)]], np.uint8)


@pytest.fixture
def texture_path(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "hull paint.png")
    return tmp_path / "hull paint.png"


@pytest.mark.parametrize(
    ("suffix", "options", "up", "bounds_m"),
    [
        ("blend", {}, "+Z", Z_UP_BOUNDS),
        ("dae", {}, "+Z", Z_UP_BOUNDS),
        ("fbx", {}, "+Y", Y_UP_BOUNDS),
        ("fbx", {"axis_up": "Z", "axis_forward": "Y"}, "+Z", Z_UP_BOUNDS),
        ("fbx", {"apply_scale_options": "FBX_SCALE_ALL"}, "+Y", Y_UP_BOUNDS),
        ("glb", {}, "+Y", Y_UP_BOUNDS),
        ("gltf", {}, "+Y", Y_UP_BOUNDS),
        ("obj", {}, "+Y", Y_UP_BOUNDS),
        ("ply", {}, "+Z", Z_UP_BOUNDS),
        ("stl", {"ascii_format": True}, "+Z", Z_UP_BOUNDS),
        ("usdz", {}, "+Z", Z_UP_BOUNDS),
        ("usda", {"convert_orientation": True, "convert_scene_units": "CENTIMETERS"}, "+Y", Y_UP_BOUNDS),
    ],
)
def test_read_model_returns_each_format_in_file_coordinates(
    in_blender, tmp_path, suffix, options, up, bounds_m
):
    source = in_blender(
        partial(export_and_import, **options), tmp_path / f"block.{suffix}", authoring.add_nested_block
    )
    vertices_m = source.mesh.vertices * (source.convention.meters_per_unit or 1)
    np.testing.assert_allclose([vertices_m.min(axis=0), vertices_m.max(axis=0)], bounds_m, atol=0.01)
    assert (source.convention.up, len(source.mesh.triangles)) == (up, 12)


def test_read_model_returns_render_time_geometry(in_blender, tmp_path):
    mesh = in_blender(export_and_import, tmp_path / "a.blend", authoring.add_render_only_features).mesh
    np.testing.assert_allclose(mesh.vertices.min(axis=0), (-7.5, -4.5, -5.25), atol=0.01)
    np.testing.assert_allclose(mesh.vertices.max(axis=0), (4.5, 1.25, 3.5), atol=0.01)
    mirrored = mesh.select_triangles(mesh.corners[:, 0, 1] < -3)
    outward = np.sum(compute_area_vectors(mirrored.corners) * (mirrored.corners[:, 0] - (0, -4, 0)), axis=1)
    assert (outward > 0).all()


def test_read_model_keeps_smooth_and_flat_normals(in_blender, tmp_path):
    mesh = in_blender(export_and_import, tmp_path / "a.blend", authoring.add_smooth_sphere_and_flat_cube).mesh
    is_sphere = mesh.corners[:, 0, 0] < 2
    np.testing.assert_allclose(mesh.normals[is_sphere], normalize_vectors(mesh.corners[is_sphere]), atol=0.05)
    np.testing.assert_allclose(np.abs(mesh.normals[~is_sphere]).max(axis=2), 1, atol=1e-5)


@pytest.mark.parametrize("suffix", ["blend", "glb", "obj", "fbx", "usdc", "usdz"])
@pytest.mark.parametrize("uses_alpha", [False, True])
def test_read_model_makes_cutouts_only_if_material_uses_alpha(
    in_blender, tmp_path, texture_path, suffix, uses_alpha
):
    mesh = in_blender(
        export_and_import, tmp_path / f"a.{suffix}", authoring.add_textured_cube, texture_path, uses_alpha
    ).mesh
    (texture,) = mesh.textures
    np.testing.assert_allclose(texture[0], PIXELS[0], atol=1)
    assert texture[1, :, 3].tolist() == [255, 0 if uses_alpha else 255]
    assert (mesh.texture_ids == 0).all()
    np.testing.assert_allclose(mesh.colours, 1)


def test_read_model_makes_cutouts_from_grayscale_opacity_map(in_blender, tmp_path):
    Image.fromarray(np.array([[255, 0]], np.uint8)).save(tmp_path / "rail.png")
    (tmp_path / "a.mtl").write_text("newmtl rail\nKd 1 0 0\nmap_d rail.png\n")
    (tmp_path / "a.obj").write_text(
        "mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 0 1\nusemtl rail\nf 1/1 2/2 3/3\n"
    )
    mesh = in_blender(import_model, tmp_path / "a.obj").mesh
    assert mesh.textures[0][0, :, 3].tolist() == [255, 0]
    np.testing.assert_allclose(mesh.colours[0, 0], (1, 0, 0))


def test_read_model_keeps_translucent_faces_and_drops_invisible_faces(in_blender, tmp_path):
    mesh = in_blender(export_and_import, tmp_path / "a.glb", authoring.add_translucent_cubes, 1, 0.2, 0).mesh
    assert (len(mesh.triangles), mesh.vertices[:, 0].max(), mesh.textures) == (24, 2.5, ())
    assert (
        len(
            in_blender(
                export_and_import, tmp_path / "b.glb", authoring.add_translucent_cubes, 0
            ).mesh.triangles
        )
        == 12
    )


def test_read_model_drops_usd_faces_of_zero_opacity(in_blender, tmp_path):
    model = tmp_path / "a.usda"
    in_blender(export_scene, model, authoring.add_translucent_cubes, 1, 1, 1)
    opacities = iter((1, 0.2, 0))
    text = re.sub(r"inputs:opacity = 1", lambda _: f"inputs:opacity = {next(opacities)}", model.read_text())
    model.write_text(text)
    mesh = in_blender(import_model, model).mesh
    assert len(mesh.triangles) == 24
    np.testing.assert_allclose(mesh.colours, 0.8)


def test_read_model_makes_cutouts_from_usd_opacity_map(in_blender, tmp_path, texture_path):
    model = tmp_path / "a.usda"
    in_blender(export_scene, model, authoring.add_textured_cube, texture_path, True)
    model.write_text(re.sub(r"outputs:a\b", "outputs:r", model.read_text()))
    (texture,) = in_blender(import_model, model).mesh.textures
    assert texture[..., 3].tolist() == [[255, 0], [0, 255]]  # Where the red channel is 30.


@pytest.mark.parametrize("suffix", ["bmp", "dds", "tga", "tif", "webp"])
def test_read_model_reads_each_texture_format(in_blender, tmp_path, suffix):
    Image.fromarray(PIXELS).save(tmp_path / f"paint.{suffix}", lossless=True)
    mesh = in_blender(
        export_and_import, tmp_path / "a.obj", authoring.add_textured_cube, tmp_path / f"paint.{suffix}"
    ).mesh
    np.testing.assert_allclose(mesh.textures[0][0], PIXELS[0], atol=1)


@pytest.mark.parametrize("suffix", ["blend", "glb", "ply", "fbx"])
def test_read_model_reads_vertex_colors(in_blender, tmp_path, suffix):
    source = in_blender(
        export_and_import, tmp_path / f"a.{suffix}", authoring.add_vertex_colored_cube, (0.6, 0.2, 0.05)
    )
    np.testing.assert_allclose(source.mesh.colours - (0.6, 0.2, 0.05), 0, atol=0.01)
    assert not source.is_unpainted.any()


def test_read_model_evaluates_node_groups_uv_maps_and_mappings(in_blender, tmp_path, texture_path):
    mesh = in_blender(
        export_and_import, tmp_path / "a.blend", authoring.add_cube_with_node_group, texture_path
    ).mesh
    np.testing.assert_allclose(mesh.uvs - (0.6, 1.5), 0, atol=1e-6)
    np.testing.assert_allclose(mesh.colours - (0.5, 0.25, 1), 0, atol=1e-6)
    np.testing.assert_allclose(mesh.textures[0][0], PIXELS[0], atol=1)


def test_read_model_downscales_large_textures(in_blender, tmp_path):
    Image.new("RGB", (4096, 256), (10, 120, 240)).save(tmp_path / "wide.png")
    (texture,) = in_blender(
        export_and_import, tmp_path / "a.glb", authoring.add_textured_cube, tmp_path / "wide.png"
    ).mesh.textures
    assert texture.shape == (64, 1024, 4)
    np.testing.assert_allclose(texture[9, 9], (10, 120, 240, 255), atol=1)


@pytest.mark.parametrize("suffix", ["blend", "dae", "fbx", "gltf", "obj", "usda"])
def test_read_model_finds_moved_textures_and_reports_missing_textures(
    in_blender, tmp_path, texture_path, suffix
):
    model = tmp_path / "boat" / "source" / f"a.{suffix}"
    in_blender(export_scene, model, authoring.add_textured_cube, texture_path)
    for copy in list(tmp_path.rglob("*.png")):
        copy.unlink()
    (tmp_path / "neighbour").mkdir()
    Image.new("RGB", (2, 2)).save(tmp_path / "neighbour" / texture_path.name)
    untextured_source = in_blender(import_model, model)
    assert untextured_source.is_unpainted.all()
    assert re.fullmatch(r"textures missing: hull.paint\.png", untextured_source.notes[0])

    (tmp_path / "boat" / "Textures").mkdir()
    Image.fromarray(PIXELS).save(tmp_path / "boat" / "Textures" / "HULL_PAINT.TGA")
    textured_source = in_blender(import_model, model)
    np.testing.assert_allclose(textured_source.mesh.textures[0][0], PIXELS[0], atol=1)
    assert not textured_source.is_unpainted.any()


def test_read_model_finds_material_library_case_insensitively(in_blender, tmp_path, texture_path):
    in_blender(export_scene, tmp_path / "a.obj", authoring.add_textured_cube, texture_path)
    (tmp_path / "a.mtl").rename(tmp_path / "A.MTL")
    assert len(in_blender(import_model, tmp_path / "a.obj").mesh.textures) == 1
    (tmp_path / "A.MTL").unlink()
    assert in_blender(import_model, tmp_path / "a.obj").notes == ("a.mtl is missing",)


def test_read_model_runs_no_scripts_and_writes_no_files(in_blender, tmp_path):
    model = tmp_path / "a.blend"
    in_blender(export_scene, model, authoring.add_auto_run_scripts, tmp_path)
    in_blender(authoring.open_with_scripts_enabled, model)
    for marker in ("registered", "driver"):  # The scripts run when enabled, so the check below can fail.
        (tmp_path / marker).unlink()
    assert len(in_blender(import_model, model).mesh.triangles) == 12
    assert list(tmp_path.iterdir()) == [model]


def test_read_model_writes_no_simulation_cache(in_blender, tmp_path):
    in_blender(export_scene, tmp_path / "a.blend", authoring.add_cloth_simulation, tmp_path / "a.blend")
    (tmp_path / "ships").mkdir()
    model = (tmp_path / "a.blend").rename(tmp_path / "ships" / "a.blend")
    in_blender(import_model, model)
    assert list(model.parent.iterdir()) == [model]


def test_read_model_resolves_relative_paths_in_blend_file(in_blender, tmp_path, texture_path):
    library = tmp_path / "parts" / "hull.blend"
    model = tmp_path / "a.blend"
    in_blender(export_scene, library, authoring.add_cube_with_relative_texture, library, texture_path)
    in_blender(export_scene, model, authoring.link_library_cube, model, library)
    for source in (in_blender(import_model, library), in_blender(import_model, model)):
        assert (len(source.mesh.triangles), len(source.mesh.textures), source.notes) == (12, 1, ())
    assert [file.resolve() for file in source.included_paths] == [library]
    library.unlink()
    with pytest.raises(ModelError, match=r"hull\.blend is missing"):
        in_blender(import_model, model)


def test_read_model_reads_obj_with_byte_order_mark(in_blender, tmp_path):
    (tmp_path / "a.mtl").write_text("newmtl red\nKd 1 0 0\n", "utf-8-sig")
    text = "v 5 0 0\nv 0 1 0\nv 0 0 1\nv 9 9 9\nmtllib a.mtl\nusemtl red\nf 1 2 3\n"
    (tmp_path / "a.obj").write_text(text, "utf-8-sig")
    mesh = in_blender(import_model, tmp_path / "a.obj").mesh
    assert (mesh.vertices.max(axis=0).tolist(), mesh.colours[0, 0].tolist()) == ([5, 1, 1], [1, 0, 0])


def test_read_model_rejects_too_many_triangles(in_blender, tmp_path):
    with pytest.raises(ModelError, match="5,000,000 triangles"):
        in_blender(
            export_and_import,
            tmp_path / "a.blend",
            authoring.add_sphere_instances,
            MAX_TRIANGLES // 20_480 + 1,
        )
