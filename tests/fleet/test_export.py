import json
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial import KDTree
from typer.testing import CliRunner

from blender_scenes.errors import UserError
from blender_scenes.fleet import build_ship
from blender_scenes.mesh import Mesh
from synthgen.cli import app
from synthgen.fleet_export import export_fleet
from synthgen.ships import prepare_ships
from synthgen.workers import Workers


def compute_triangle_features(mesh, length_m):
    """Return one row per triangle: its scaled center, mean color, mean UV and texture size."""
    texture_sizes = np.array([texture.size for texture in mesh.textures] + [0])[mesh.texture_ids]
    uvs = mesh.uvs.mean(axis=1) * (texture_sizes > 0)[:, None]
    centers = 10 * mesh.corners.mean(axis=1) / length_m
    return np.column_stack([centers, mesh.colours.mean(axis=1), uvs, texture_sizes])


@pytest.fixture(scope="module")
def completed_export(tmp_path_factory):
    """Export four ships to a directory in which one of the files exists; return it and the JSON summary."""
    output_directory = tmp_path_factory.mktemp("fleet")
    (output_directory / "tug").mkdir()
    (output_directory / "tug/tug-0004.glb").write_text("existing content")
    (output_directory / "ships.toml").write_text('["tug/tug-0004.glb"]\nskip = true')
    options = f"--types tug,Container --count 2 --seed 3 --workers 1 --json --out {output_directory}"
    result = CliRunner().invoke(app, ["fleet", *options.split()], catch_exceptions=False)
    return output_directory, json.loads(result.stdout)


def test_export_fleet_keeps_existing_files(completed_export):
    output_directory, summary = completed_export
    assert summary["kept"] == [str(output_directory / "tug/tug-0004.glb")]
    assert len(summary["written"]) == 3
    assert (output_directory / "tug/tug-0004.glb").read_text() == "existing content"


def test_export_fleet_is_idempotent(completed_export):
    output_directory, _ = completed_export
    modification_times = {path: path.stat().st_mtime_ns for path in output_directory.rglob("*")}
    assert export_fleet(output_directory, ["tug", "container"], count=2, seed=3).written == []
    assert {path: path.stat().st_mtime_ns for path in output_directory.rglob("*")} == modification_times


def test_export_fleet_round_trips_meshes(completed_export, tmp_path):
    with Workers(1) as workers:
        models = prepare_ships(completed_export[0], tmp_path, workers)
    assert [model.type for model in models] == ["container", "container", "tug"]
    for model, seed in zip(models, (3, 4, 3), strict=True):
        expected = build_ship(model.type, seed)
        loaded = Mesh.load(model.mesh_path)
        expected_textures = {texture.tobytes() for texture in expected.textures}
        assert {texture.tobytes() for texture in loaded.textures} == expected_textures
        tree = KDTree(compute_triangle_features(loaded, model.length_m))
        distances, _ = tree.query(compute_triangle_features(expected, model.length_m))
        assert distances.max() < 0.02


def test_export_fleet_rejects_unknown_type_before_writing(tmp_path):
    with pytest.raises(UserError, match="did you mean 'ferry'"):
        export_fleet(tmp_path / "out", ["tug", "fery"])
    assert not (tmp_path / "out").exists()


def test_export_fleet_writes_manifest_entry_after_interrupt(tmp_path, monkeypatch):
    def raise_interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            "synthgen.fleet_export._MANIFEST_ENTRY_TEMPLATE", SimpleNamespace(format=raise_interrupt)
        )
        export_fleet(tmp_path, ["tug"], workers=1)
    export_fleet(tmp_path, ["tug"], workers=1)
    assert [path.name for path in (tmp_path / "tug").iterdir()] == ["tug-0000.glb"]
    assert (tmp_path / "ships.toml").read_text().count("tug/tug-0000.glb") == 1
