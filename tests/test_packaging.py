import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from synthgen.blender_check import DEBIAN_LIBRARIES

ROOT = Path(__file__).parents[1]
PACKAGES = [marker.parent.name for marker in ROOT.glob("*/__init__.py")]


def build_distribution(project, target, out):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", target, "-d", out], cwd=project, check=True
    )
    (archive,) = out.iterdir()
    return archive


def list_package_files():
    files = (
        path.relative_to(ROOT) for name in PACKAGES for path in (ROOT / name).rglob("*") if path.is_file()
    )
    return {
        path.as_posix()
        for path in files
        if not any(part.startswith((".", "__pycache__")) for part in path.parts)
    }


@pytest.mark.parametrize("project", [".", "onboard"])
def test_lower_bounds_equal_the_tested_versions(project):
    metadata = tomllib.loads((ROOT / project / "pyproject.toml").read_text())["project"]
    extras = [lines for name, lines in metadata["optional-dependencies"].items() if name != "dev"]
    constraints = (ROOT / "constraints.txt").read_text().splitlines()
    for lines in (metadata["dependencies"], *extras):
        for requirement in map(Requirement, lines):
            (bound,) = requirement.specifier
            assert f"{requirement.name}=={bound.version}" in constraints


@pytest.mark.parametrize("project", [".", "onboard"])
def test_wheel_contains_exactly_the_package_files(tmp_path, project):
    with zipfile.ZipFile(build_distribution(ROOT / project, "wheel", tmp_path)) as wheel:
        archived_names = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert archived_names == list_package_files()
    assert {
        "adapt/background_analysis/surfaces.npy",
        "synthgen/default_recipe.toml",
        "train/recipes/quick.toml",
    } <= archived_names


def test_sdist_contains_the_packages_and_no_user_footage(tmp_path):
    project = tmp_path / "project"
    for name in [*list_package_files(), "pyproject.toml", "README.md", ".gitignore"]:
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, project / name)
    (project / "real_bg").mkdir()
    (project / "real_bg" / "harbour.jpg").touch()
    with tarfile.open(build_distribution(project, "sdist", tmp_path / "dist")) as sdist:
        archived_names = {name.partition("/")[2] for name in sdist.getnames()}
    assert list_package_files() <= archived_names
    assert "real_bg/harbour.jpg" not in archived_names


@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
def test_makefile_and_manual_list_the_blender_system_libraries():
    steps = subprocess.check_output(["make", "--dry-run", "--always-make", "install"], cwd=ROOT, text=True)
    assert f"system-packages.sh {DEBIAN_LIBRARIES}\n" in steps
    assert f"apt install {DEBIAN_LIBRARIES}\n" in (ROOT / "docs/installing.md").read_text(encoding="utf-8")
