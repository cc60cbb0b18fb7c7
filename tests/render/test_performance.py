"""Causes of slow rendering that do not change any pixel."""

import subprocess
import sys

import numpy as np

from blender_scenes.environment.illumination import compute_illumination
from blender_scenes.environment.sky import generate_sky_textures
from blender_scenes.noise import compute_smoothstep
from blender_scenes.scene import ShipAsset
from synthgen.planning.sweep import SweepPlan
from synthgen.recipe import load_recipe


def run_script(script):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout


def test_render_job_imports_no_scipy_submodule():
    script = "import sys, synthgen.rendering.job, synthgen.rendering.skies; print(*sys.modules)"
    assert not {"scipy.fft", "scipy.ndimage", "scipy.sparse", "scipy.spatial"} & set(
        run_script(script).split()
    )


def test_render_batch_imports_no_parent_only_module():
    modules = run_script("import sys, synthgen.rendering.batches; print(*sys.modules)").split()
    assert not {"synthgen.ships", "synthgen.dataset.writer", "rich"} & set(modules)


def test_rendering_import_preserves_opencv_thread_count():
    script = "import cv2; cv2.setNumThreads(3); import synthgen.rendering.job; print(cv2.getNumThreads())"
    assert int(run_script(script)) == 3


def test_compute_smoothstep_keeps_float32_with_float64_limits():
    result = compute_smoothstep(np.array([0, 1, 2, 4], np.float32), np.float64(1), np.float64(3))
    assert (result.dtype, result.tolist()) == (np.float32, [0, 0, 0.5, 1])


def test_generate_sky_textures_returns_float32():
    plan = SweepPlan(load_recipe(None), (ShipAsset("built-in/tug", "tug", length_m=0),))
    background = plan.build_scenes(0)[0].background
    environment = background.environment
    sky = generate_sky_textures(background.camera, environment, compute_illumination(environment))
    assert {image.dtype for image in (sky.image, sky.reflection, sky.airlight)} == {np.dtype(np.float32)}
