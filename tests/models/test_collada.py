import re
from pathlib import Path

import numpy as np
import pytest
from models.authoring import import_model
from PIL import Image

from blender_scenes.mesh import compute_area_vectors
from blender_scenes.models.collada import ColladaMaterial, read_collada
from blender_scenes.models.source import CoordinateConvention, ModelError

CRATES = (Path(__file__).parent / "data" / "crates.dae").read_text()
PIXELS = np.array([[(200, 30, 30, 255), (30, 200, 30, 0)]], np.uint8)


@pytest.fixture
def write_crates(tmp_path):
    """Write crates.dae and its texture, after regular expression substitutions."""
    Image.fromarray(PIXELS).save(tmp_path / "hull paint.png")

    def write_model(*substitutions):
        text = CRATES
        for pattern, replacement in substitutions:
            text, match_count = re.subn(pattern, replacement, text, flags=re.DOTALL)
            assert match_count
        (tmp_path / "crates.dae").write_text(text)
        return tmp_path / "crates.dae"

    return write_model


def test_read_model_places_nested_collada_instances(in_blender, write_crates):
    source = in_blender(import_model, write_crates())
    assert (source.convention, source.notes) == (CoordinateConvention("+Z", True, 0.0254), ())
    assert source.part_names == ("crate", "crate.001", "crate.002", "crate.003", "deck")
    parts = [source.mesh.select_triangles(source.part_ids == index) for index in range(5)]
    expected_bounds = [
        [(8, 0, 0), (10, 2, 0)],  # Rotated.
        [(8, 0, 1), (10, 2, 1)],
        [(20, 0, 5), (23, 2, 5)],  # Sheared.
        [(20, 0, 6), (23, 2, 6)],
        [(0, 0, 0), (2, 2, 0)],
    ]
    bounds = [[part.vertices.min(axis=0), part.vertices.max(axis=0)] for part in parts]
    np.testing.assert_allclose(bounds, expected_bounds, atol=1e-5)
    np.testing.assert_allclose(
        [np.abs(compute_area_vectors(part.corners)).sum() for part in parts], 3, atol=1e-5
    )
    np.testing.assert_allclose(source.mesh.normals - (0, 0, 1), 0, atol=1e-5)
    np.testing.assert_allclose(parts[0].colours - (0.8, 0.1, 0.2), 0, atol=1e-6)
    np.testing.assert_allclose(parts[4].uvs, parts[4].corners[..., :2] / 2)
    assert source.mesh.textures[0].tolist() == [[[200, 30, 30, 255], [30, 200, 30, 255]]]


def test_read_model_makes_cutouts_from_a_collada_transparent_texture(in_blender, write_crates):
    model = write_crates(("</phong>", '<transparent><texture texture="sampler"/></transparent></phong>'))
    assert in_blender(import_model, model).mesh.textures[0][0, :, 3].tolist() == [255, 0]


def test_read_model_keeps_collada_normals_and_vertex_colors(in_blender, write_crates):
    parameters = '<technique_common><accessor><param name="X"/><param name="Y"/><param name="Z"/></accessor>'
    source = f'<source id="s"><float_array>0 0.6 0.8</float_array>{parameters}</technique_common></source>'
    inputs = (
        '<input semantic="NORMAL" source="#s" offset="1"/><input semantic="COLOR" source="#s" offset="1"/>'
    )
    model = write_crates(
        ("<vertices", f"{source}<vertices"),
        ("<vcount>", f"{inputs}<vcount>"),
        ("<p>.*</p>", "<p>0 0 1 0 2 0 3 0 4 0 5 0</p>"),
        ("<bind_material>.*?</bind_material>", ""),
    )
    source = in_blender(import_model, model)
    deck = source.mesh.select_triangles(source.part_ids == source.part_names.index("deck"))
    np.testing.assert_allclose(deck.normals - (0, 0.6, 0.8), 0, atol=1e-5)
    np.testing.assert_allclose(deck.colours - (0, 0.3185, 0.6038), 0, atol=1e-3)  # From sRGB.


@pytest.mark.parametrize(
    "substitutions",
    [
        [("<newparam.*</newparam>", ""), ('texture="sampler"', 'texture="image"')],  # Autodesk's exporter.
        [
            ("2005/11", "2008/03"),
            ("<source>surface</source>", '<instance_image url="#image"/>'),
            ("hull%20paint.png", "<ref>hull%20paint.png</ref>"),
        ],
        [(r"0\.(\d)", r"0,\1")],
        [("</phong>", '</phong><extra><bump><texture texture="absent"/></bump></extra>')],
        [("<phong><diffuse>(.*)</diffuse></phong>", r"<constant><emission>\1</emission></constant>")],
        [("</polylist>", '</polylist><triangles count="0"/>')],
        [("<polylist", "<polygons"), ("</polylist", "</polygons"), ("<vcount>6</vcount>", "")],
        [("<scene>.*</scene>", "")],
    ],
    ids=["no sampler", "1.5", "decimal commas", "bump map", "unlit", "no faces", "polygons", "no scene"],
)
def test_read_collada_accepts_exporter_variants(write_crates, substitutions):
    model = read_collada(write_crates(*substitutions))
    assert (model.convention.meters_per_unit, model.notes) == (0.0254, ())
    expected_materials = [
        ColladaMaterial(image_path="hull paint.png"),
        *[ColladaMaterial((0.8, 0.1, 0.2))] * 4,
    ]
    assert [instance.materials[0] for instance in model.instances] == expected_materials
    (polygons,) = model.instances[0].geometry
    np.testing.assert_allclose(polygons.uvs, polygons.vertices[polygons.vertex_indices, :2] / 2)


@pytest.mark.parametrize(
    ("substitution", "expected_note"),
    [
        (("</polylist>", '</polylist><linestrips count="1"><p>0 1</p></linestrips>'), "<linestrips>"),
        (('target="#red"', 'target="#blue"'), "the missing material 'blue'"),
        (
            ('name="deck">', 'name="deck"><instance_node url="other.dae#a"/>'),
            "the missing node 'other.dae#a'",
        ),
    ],
)
def test_read_collada_reports_ignored_elements_and_keeps_faces(write_crates, substitution, expected_note):
    model = read_collada(write_crates(substitution))
    assert (len(model.instances), model.notes) == (5, (f"ignored {expected_note}",))


def test_read_collada_applies_the_bind_shape_matrix_of_a_skin(write_crates):
    skin = (
        '<skin source="#plate"><bind_shape_matrix>1 0 0 7 0 1 0 0 0 0 1 0 0 0 0 1</bind_shape_matrix></skin>'
    )
    model = write_crates(
        (
            "<library_nodes>",
            f'<library_controllers><controller id="c">{skin}</controller></library_controllers>\\g<0>',
        ),
        ("instance_geometry", "instance_controller"),
        ('url="#plate"', 'url="#c"'),
    )
    np.testing.assert_allclose(read_collada(model).instances[1].matrix[:3, 3], (10, 7, 0), atol=1e-5)


ENTITY_BOMB = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(9))
INSTANCE_BOMB = "".join(
    f'<node id="n{level}">{f"<instance_node url='#n{level + 1}'/>" * 10}</node>' for level in range(12)
)


@pytest.mark.parametrize(
    ("substitutions", "message"),
    [
        (
            [("<COLLADA", f'<!DOCTYPE a [<!ENTITY e0 "e">{ENTITY_BOMB}]><COLLADA'), ("Z_UP", "&e9;")],
            "amplification",
        ),
        (
            [("<COLLADA", '<!DOCTYPE a [<!ENTITY e SYSTEM "hull paint.png">]><COLLADA'), ("Z_UP", "&e;")],
            "entity",
        ),
        (
            [('<node id="stack">', f'{INSTANCE_BOMB}<node id="n12">'), ("#stack", "#n0")],
            "5,000,000 triangles",
        ),
        ([('name="crate">', 'name="crate"><instance_node url="#stack"/>')], "cycle"),
        ([("<library_nodes>.*", "")], "cannot be read"),
        ([("4 5</p>", "4 6</p>")], "cannot be read"),
        ([("4 5</p>", "4</p>")], "vcount"),
    ],
    ids=["entity bomb", "external entity", "instance bomb", "cycle", "truncated", "bad index", "short list"],
)
def test_read_collada_rejects_invalid_files(write_crates, substitutions, message):
    with pytest.raises(ModelError, match=message):
        read_collada(write_crates(*substitutions))


@pytest.mark.parametrize("name", ["misplaced.dae", "vanishes.dae"])
def test_read_model_reads_sketchup_components(in_blender, shared, name):
    source = in_blender(import_model, shared / "cases" / "dae-sketchup-nested" / name)
    crate_ids = [index for index, part in enumerate(source.part_names) if part.startswith("crate")]
    origins = np.array(
        [source.mesh.select_triangles(source.part_ids == index).vertices.min(axis=0) for index in crate_ids]
    )
    assert (len(source.mesh.triangles), len(origins)) == (535, 6)
    assert len(np.unique(origins[:, ::2].round(2), axis=0)) == 3  # The file is Y up.


def test_read_model_accepts_collada_triangles_with_a_repeated_vertex(in_blender, shared):
    mesh = in_blender(import_model, shared / "cases" / "dae-degenerate-crash" / "boat.dae").mesh
    assert np.isfinite(mesh.normals).all()
    assert len(mesh.triangles) == 475 + 32
