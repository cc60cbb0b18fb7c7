import json
import os
import shutil
import subprocess
import sys
import unicodedata
from unittest.mock import Mock

import numpy as np
import pytest
from models import shapes
from PIL import Image

from blender_scenes.errors import UserError
from blender_scenes.mesh import Mesh
from synthgen.ships import prepare_ships, survey_ships
from synthgen.ships.files import get_relative_name
from synthgen.ships.manifest import ManifestIndex
from synthgen.utils.outputs import check_output_file
from synthgen.workers import Workers


@pytest.fixture(scope="module")
def workers():
    with Workers(1) as pool:
        yield pool


@pytest.fixture
def model_directory(tmp_path):
    shapes.write_obj(tmp_path / "hulls" / "tug" / "a.obj", shapes.build_coaster())
    return tmp_path / "hulls"


@pytest.fixture
def prepare_models(model_directory, tmp_path, workers):
    def prepare_with_manifest(manifest=None, path=model_directory):
        if manifest is not None:
            (model_directory / "ships.toml").write_text(manifest)
        return prepare_ships(path, tmp_path / "store", workers)

    return prepare_with_manifest


def test_prepare_ships_infers_types_and_ignores_non_model_files(model_directory, prepare_models):
    for name in (
        "Fishing Boats/x/y/B.OBJ",
        "fishing_boats/c.obj",
        unicodedata.normalize("NFD", "Bjørnå.obj"),
    ):
        shapes.write_obj(model_directory / name, shapes.build_coaster())
    for name in ("tug/a.blend1", "tug/LICENSE", "tug/a.bin", "tug/._a.obj", "__MACOSX/a.obj", ".git/a.obj"):
        (model_directory / name).parent.mkdir(exist_ok=True)
        (model_directory / name).write_text("not a model")
    (model_directory / "tug" / "loop").symlink_to(model_directory)
    initial_tree = sorted(os.walk(model_directory))
    assert [(ship.name, ship.type) for ship in prepare_models()] == [
        ("Bjørnå.obj", "ship"),
        ("Fishing Boats/x/y/B.OBJ", "fishing boats"),
        ("fishing_boats/c.obj", "fishing boats"),
        ("tug/a.obj", "tug"),
    ]
    assert sorted(os.walk(model_directory)) == initial_tree


def test_prepare_ships_computes_digest_from_mesh_only(model_directory, prepare_models, tmp_path):
    (ship,) = prepare_models()
    with Workers(1) as other_process:
        (moved,) = prepare_ships(
            shutil.copytree(model_directory, tmp_path / "elsewhere"), tmp_path / "other", other_process
        )
    assert moved.digest == ship.digest
    assert prepare_models('["tug/a.obj"]\nlength_m = 31')[0].digest != ship.digest


def test_prepare_ships_lists_every_invalid_file_in_one_error(model_directory, prepare_models):
    invalid_files = {
        "empty.glb": (b"", "empty"),
        "junk.glb": (b"junk" * 40, "cannot be read"),
        "junk.blend": (b"junk" * 40, "cannot be read"),
        "junk.fbx": (b"junk" * 40, "cannot be read"),
        "junk.dae": (b"<COLLADA>", "cannot be read"),
        "junk.usd": (b"junk" * 40, "cannot be read"),
        "points.obj": (b"v 0 0 0\n", "no visible faces"),
        "pointer.stl": (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        "old.3DS": (b"MM", "Convert it to .glb"),
        "more.zip": (b"PK", "Unpack it"),
        "obstacle/a.obj": ((model_directory / "tug/a.obj").read_bytes(), "background class"),
        "Sea/a.obj": ((model_directory / "tug/a.obj").read_bytes(), "background class"),
    }
    for name, (content, _) in invalid_files.items():
        (model_directory / name).parent.mkdir(exist_ok=True)
        (model_directory / name).write_bytes(content)
    with pytest.raises(UserError) as exception_info:
        prepare_models()
    lines = dict(line.strip().split(": ", 1) for line in str(exception_info.value).splitlines()[1:])
    assert lines.keys() == invalid_files.keys()
    for name, (_, cause) in invalid_files.items():
        assert cause in lines[name]
    assert [
        ship.name for ship in prepare_models("".join(f'["{name}"]\nskip = true\n' for name in invalid_files))
    ] == ["tug/a.obj"]


def test_survey_ships_reports_file_that_crashes_worker(model_directory, tmp_path):
    class CrashingWorkers(Workers):
        def run_tasks(self, function, tasks, max_attempts=3):
            return super().run_tasks(
                lambda task: os._exit(11) if task.name == "b.obj" else function(task), tasks, max_attempts
            )

    shapes.write_obj(model_directory / "b.obj", shapes.build_coaster())
    with CrashingWorkers(1) as workers:
        result = survey_ships(model_directory, tmp_path / "store", workers)
    assert "crashed" in result.refused["b.obj"]
    assert [ship.name for ship in result.ships] == ["tug/a.obj"]


def test_survey_ships_skips_usd_layers_included_by_another_file(model_directory, tmp_path, workers):
    mesh = shapes.build_coaster()
    (model_directory / "geometry.usda").write_text(
        f'#usda 1.0\ndef Mesh "hull" {{\nint[] faceVertexCounts = {[3] * len(mesh.triangles)}\n'
        f"int[] faceVertexIndices = {mesh.triangles.ravel().tolist()}\n"
        f"point3f[] points = {[tuple(point) for point in mesh.vertices.tolist()]}\n}}"
    )
    (model_directory / "looks.usda").write_text('#usda 1.0\ndef Scope "Looks" {}')
    (model_directory / "whole.usda").write_text("#usda 1.0\n(subLayers = [@geometry.usda@, @looks.usda@])")
    result = survey_ships(model_directory, tmp_path / "store", workers)
    assert ([ship.name for ship in result.ships], result.refused) == (["tug/a.obj", "whole.usda"], {})
    assert result.left_out == dict.fromkeys(["geometry.usda", "looks.usda"], "a part of whole.usda")


def test_prepare_ships_applies_manifest_overrides_and_credits(model_directory, prepare_models):
    manifest = """
        [tug]
        length_m = 10
        waterline = 1
        credit.licence = "CC0"
        ['TUG\\a.obj']
        type = "Pilot"
        up = "z"
        bow = "-x"
        length_m = 60
        draught_m = 0
        credit.author = "A. Shipwright"
    """
    for (ship,) in (prepare_models(manifest), prepare_models(path=model_directory / "tug" / "a.obj")):
        assert (ship.type, ship.credit) == ("pilot", {"licence": "CC0", "author": "A. Shipwright"})
        vertices = Mesh.load(ship.mesh_path).vertices
        np.testing.assert_allclose(
            [vertices.min(axis=0), vertices.max(axis=0)], [(-30, -6, 0), (30, 6, 18)], atol=0.02
        )
        assert vertices[vertices[:, 2].argmax(), 0] < -15  # The override puts the mast aft.


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ('["tug/a.obj"]\nlenght = 3', "did you mean 'length_m'"),
        ('["tug/a.obj"]\ndraft = 3', "did you mean 'draught_m'"),
        ('["tug/a.obj"]\nup = "top"', r"up = 'top'.*\+X, -X"),
        ('["tug/a.obj"]\nup = "+Y"\nbow = "-Y"', "one axis"),
        ('[tug]\nup = "+Y"\n["tug/a.obj"]\nbow = "-Y"', "one axis"),
        ('["tug/a.obj"]\nlength_m = -3', "length_m = -3"),
        ('["tug/a.obj"]\nlength_m = true', "length_m = True"),
        ('["tug/a.obj"]\ndraught_m = 1\nwaterline = 1', "keep one"),
        ('["tug/b.obj"]\nskip = true', "did you mean 'tug/a.obj'"),
        ('["a.obj"]\nskip = true', "did you mean 'tug/a.obj'"),
        ("[a.obj]\nskip = true", "did you mean 'tug/a.obj'"),
        ("length_m = 3", "under a heading"),
        ('["."]\nskip = true', "Every model"),
    ],
)
def test_prepare_ships_rejects_invalid_manifest(prepare_models, manifest, message):
    with pytest.raises(UserError, match=message):
        prepare_models(manifest)


def test_prepare_ships_ignores_unrelated_entries_of_parent_manifest(model_directory, prepare_models):
    assert (
        prepare_models("[gone]\nskip = true\n[tug]\nlength_m = 40", model_directory / "tug")[0].length_m == 40
    )
    with pytest.raises(UserError, match="did you mean"):
        prepare_models('["tug/b.obj"]\nlength_m = 40', model_directory / "tug")


def test_prepare_ships_rejects_path_without_models(prepare_models, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "a.txt").write_text("hello")
    for name, message in {
        "empty": "no model files",
        "absent": "does not exist",
        "a.txt": "not a model",
    }.items():
        with pytest.raises(UserError, match=message):
            prepare_models(path=tmp_path / name)


def test_ships_command_writes_json_and_contact_sheet_before_failing(model_directory, tmp_path):
    shapes.write_obj(model_directory / "tug" / "a.obj", shapes.build_box((0, 0, 0), (20, 4, 4)))
    (model_directory / "ships.toml").write_text('[tug]\nup = "+Z"\nbow = "+X"\ndraught_m = 1\npaint = false')
    (model_directory / "b.max").write_text("x")
    command = [sys.executable, "-m", "synthgen", "ships", "--json", "--workers", "1"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (process.returncode, "b.max" in process.stderr, "Traceback" in process.stderr) == (1, True, False)
    (ship,) = json.loads(process.stdout)["ships"]
    assert ship["decisions"]["bow"] == {"value": "+X", "reason": "set in ships.toml", "is_guess": False}

    # The side view's center column: sky, gray hull and immersed hull in the ratio 3:1, and sea.
    column = np.asarray(Image.open(tmp_path / "ships.png"), int)[66:226, 196]
    is_above_water = np.ptp(column, axis=1) < 4
    is_immersed = (
        ~is_above_water
        & (column[:, 0] > column[-1, 0] + 20)
        & (np.arange(len(column)) > is_above_water.argmax())
    )
    assert is_above_water.sum() / is_immersed.sum() == pytest.approx(3, rel=0.15)

    check_output_file(tmp_path / "ships.png", [".png"])
    Image.new("RGB", (2, 2)).save(tmp_path / "ships.png")
    with pytest.raises(UserError, match="already exists"):
        check_output_file(tmp_path / "ships.png", [".png"])


def test_survey_ships_orients_downloaded_models(shared, tmp_path, workers):
    ground_truth = json.loads((shared / "hulls" / "sources.json").read_text())
    result = survey_ships(shared / "hulls", tmp_path, workers)
    assert set(result.refused) == {
        name for name, metadata in ground_truth.items() if metadata["format"] in ("ac", "3ds")
    }
    assert len(result.ships) + len(result.refused) == len(ground_truth)
    assert [
        ship.name for ship in result.ships if ship.decisions.up.value != ground_truth[ship.name]["up"]
    ] == []
    bows = [
        (ship, ground_truth[ship.name]["bow"])
        for ship in result.ships
        if len(ground_truth[ship.name]["bow"]) == 2
    ]
    assert all(ship.decisions.bow.value == bow or ship.decisions.bow.is_guess for ship, bow in bows)
    assert sum(ship.decisions.bow.is_guess for ship, _ in bows) <= 2
    assert all(0 < ship.decisions.draught_m.value < 1.2 * ship.height_m for ship in result.ships)


def test_manifest_index_lists_each_directory_once(tmp_path, monkeypatch):
    files = [tmp_path / f"{index}.glb" for index in range(1, 51)]
    for file in files:
        file.touch()
    manifest_path = tmp_path / "ships.toml"
    manifest_path.write_text("".join(f'["{file.name}"]\nlength_m={file.stem}\n' for file in files))
    get_name_spy = Mock(wraps=get_relative_name)
    monkeypatch.setattr("synthgen.ships.manifest.get_relative_name", get_name_spy)
    manifests = ManifestIndex(tmp_path, [manifest_path, *files])
    assert [manifests.resolve_entry(file).length_m for file in files] == list(range(1, 51))
    assert get_name_spy.call_count == 51
