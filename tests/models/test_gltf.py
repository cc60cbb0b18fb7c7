import json
import os
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from models import authoring
from models.authoring import export_and_import, export_scene, import_model
from PIL import Image

from blender_scenes.models.gltf import read_gltf_json
from blender_scenes.models.source import ModelError

DATA = Path(__file__).parent / "data"
DRACO = "KHR_draco_mesh_compression"


def split_glb(path):
    """Return the JSON document and the binary chunk."""
    data = path.read_bytes()
    return read_gltf_json(path), data[28 + int.from_bytes(data[12:16], "little") :]


def write_gltf(directory, document, buffer):
    document["buffers"][0]["uri"] = "a%20b.bin"
    (directory / "a b.bin").write_bytes(buffer)
    (directory / "a.gltf").write_text(json.dumps(document))
    return directory / "a.gltf"


def test_read_model_decodes_draco(in_blender):
    document = read_gltf_json(DATA / "draco_block.glb")
    assert DRACO in document["extensionsRequired"]
    assert not any("bufferView" in accessor for accessor in document["accessors"])  # No uncompressed copy.
    mesh = in_blender(import_model, DATA / "draco_block.glb").mesh
    bounds = [mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)]
    np.testing.assert_allclose(bounds, [(1, 3, -6), (11, 5, -2)], atol=0.01)
    assert (len(mesh.triangles), mesh.textures[0][0, 0].tolist()) == (12, [200, 30, 30, 255])
    np.testing.assert_allclose(mesh.colours - (0.6, 0.2, 0.05), 0, atol=0.01)
    np.testing.assert_allclose(np.abs(mesh.normals).max(axis=2), 1, atol=0.01)
    # The UV map of Blender's cube.
    np.testing.assert_allclose(
        [mesh.uvs.min(axis=(0, 1)), mesh.uvs.max(axis=(0, 1))], [(0.125, 0), (0.875, 1)], atol=0.01
    )


def test_read_model_finds_the_external_files_of_a_draco_model(in_blender, tmp_path):
    document, buffer = split_glb(DATA / "draco_block.glb")
    document["images"] = [{"uri": "100%25%20red.png"}]
    Image.new("RGB", (2, 2), (255, 0, 0)).save(tmp_path / "100% red.png")
    source = in_blender(import_model, write_gltf(tmp_path, document, buffer))
    assert (source.mesh.textures[0][0, 0].tolist(), source.notes) == ([255, 0, 0, 255], ())
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize(
    ("name", "extension"), [("draco_block.glb", DRACO), ("meshopt.glb", "EXT_meshopt_compression")]
)
def test_read_model_rejects_corrupt_compressed_data(in_blender, tmp_path, name, extension):
    document, buffer = split_glb(DATA / name)
    assert extension in document["extensionsRequired"]
    with pytest.raises(ModelError, match=r"cannot be read as \.gltf"):
        in_blender(import_model, write_gltf(tmp_path, document, bytes(len(buffer))))


def test_read_model_reads_same_geometry_from_meshopt_avif_and_ktx2(in_blender):
    meshopt, avif, ktx2 = (
        in_blender(import_model, DATA / f"{name}.glb") for name in ("meshopt", "avif", "ktx2")
    )
    for source in (meshopt, avif, ktx2):
        assert len(source.mesh.triangles) == 475
        np.testing.assert_allclose(np.ptp(source.mesh.vertices, axis=0)[[0, 2]], (12, 3.62), atol=0.01)
    assert np.abs(meshopt.mesh.textures[0].astype(int) - avif.mesh.textures[0]).mean() < 8  # AVIF is lossy.
    assert ktx2.notes == ("textures missing: Image_0",)


def test_read_model_reads_a_webp_texture_in_gltf(in_blender, tmp_path):
    Image.new("RGB", (8, 8), (10, 120, 240)).save(tmp_path / "paint.png")
    export = partial(export_and_import, export_image_format="WEBP")
    mesh = in_blender(export, tmp_path / "a.glb", authoring.add_textured_cube, tmp_path / "paint.png").mesh
    assert "EXT_texture_webp" in read_gltf_json(tmp_path / "a.glb")["extensionsRequired"]
    np.testing.assert_allclose(mesh.textures[0][0, 0], (10, 120, 240, 255), atol=4)


def test_read_model_rejects_a_truncated_or_missing_buffer(in_blender, tmp_path):
    in_blender(export_scene, tmp_path / "a.gltf", authoring.add_cube)
    os.truncate(tmp_path / "a.bin", (tmp_path / "a.bin").stat().st_size - 6)
    with pytest.raises(ModelError, match="buffer 0 is truncated"):
        in_blender(import_model, tmp_path / "a.gltf")
    (tmp_path / "a.bin").unlink()
    with pytest.raises(ModelError, match=r"'a\.bin' is missing"):
        in_blender(import_model, tmp_path / "a.gltf")
