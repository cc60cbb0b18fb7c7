"""Configuration of Cycles, rendering of the current scene, and readback of its passes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from typing import Any

import bpy
import cv2
import mmh3
import numpy as np
from cycles import CyclesRender

_GPU_BACKENDS = ("OPTIX", "CUDA", "HIP", "METAL", "ONEAPI")
_CRYPTOMATTE_DEPTH = 4  # The maximum number of objects recorded per pixel.
_PASS_NAMES = ("Combined", *(f"CryptoObject{layer:02}" for layer in range(_CRYPTOMATTE_DEPTH // 2)))


def create_empty_scene(sample_count: int, thread_count: int = 1, device: str = "CPU") -> Any:
    """Reset Blender, and return an empty scene in which a pixel's value is independent of its neighbors."""
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    bpy.context.preferences.edit.use_global_undo = False
    scene = bpy.context.scene
    scene.view_settings.view_transform = "Standard"
    scene.view_layers[0].use_pass_cryptomatte_object = True
    scene.view_layers[0].pass_cryptomatte_depth = _CRYPTOMATTE_DEPTH

    render = scene.render
    render.engine = "CYCLES"
    render.threads_mode = "FIXED"
    render.threads = thread_count
    render.use_compositing = False
    render.use_sequencer = False

    cycles = scene.cycles
    cycles.samples = sample_count
    cycles.use_adaptive_sampling = False
    cycles.use_denoising = False
    cycles.use_light_tree = False
    cycles.pixel_filter_type = "BOX"  # Samples stay inside their pixel, so coverage measures area.
    cycles.use_auto_tile = False
    cycles.sampling_pattern = "TABULATED_SOBOL"  # The fastest pattern.
    cycles.max_bounces = 0  # Light still reflects once: Cycles traces the last ray for its emission.
    cycles.transparent_max_bounces = 64
    cycles.min_transparent_bounces = 64
    cycles.blur_glossy = 0
    cycles.sample_clamp_indirect = 0
    cycles.light_sampling_threshold = 0
    if device != "CPU":
        _enable_gpu_backend(device)
        cycles.device = "GPU"
    return scene


def find_gpu_backend() -> str | None:
    """Return the first GPU backend for which Blender finds a device, or None."""
    compiled_backends = {entry[0] for entry in _get_cycles_preferences().get_device_types(bpy.context)}
    for backend in _GPU_BACKENDS:
        if backend in compiled_backends and _enable_gpu_backend(backend):
            return backend
    return None


@dataclass(frozen=True, eq=False)
class RenderPasses:
    """The color and Cryptomatte passes of one render, top row first."""

    color: np.ndarray  # (H, W, 3) linear RGB.
    cryptomatte: np.ndarray  # (layers, H, W, 4): two pairs of an object id and its fraction of the samples.

    def compute_coverage(self, *objects: Any) -> np.ndarray:
        """Return the (H, W) fraction of each pixel's samples that hit any of the Blender `objects`."""
        coverage = np.zeros(self.color.shape[:2], np.float32)
        object_ids = map(_compute_cryptomatte_id, objects)
        for object_id, layer, id_channel in product(object_ids, self.cryptomatte, (0, 2)):
            is_object = layer[..., id_channel].view(np.uint32) == object_id
            np.add(coverage, layer[..., id_channel + 1], out=coverage, where=is_object)
        return coverage


def render_passes() -> RenderPasses:
    """Render the current scene and return its passes."""
    with capture_render_passes() as captured:
        bpy.ops.render.render()
    (pixels,) = captured
    # Blender's bottom row is first. Arithmetic on packed RGB is six times faster than on a slice of RGBA.
    return RenderPasses(cv2.cvtColor(pixels[0], cv2.COLOR_RGBA2RGB)[::-1], pixels[1:, ::-1])


@contextmanager
def capture_render_passes() -> Iterator[list[np.ndarray]]:
    """Yield a list that receives a (passes, H, W, 4) array for each Cycles render inside the block.

    Only a running render engine can read the passes from memory, and reading them from a file is slower. So
    this wraps `CyclesRender.render` for the duration of the block, and then restores it.
    """
    original_render = CyclesRender.render
    captured: list[np.ndarray] = []

    def render_and_capture(engine: Any, depsgraph: Any) -> None:
        original_render(engine, depsgraph)
        result = engine.get_result()
        pixels = np.empty((len(_PASS_NAMES), result.resolution_y, result.resolution_x, 4), np.float32)
        for name, pass_pixels in zip(_PASS_NAMES, pixels, strict=True):
            result.layers[0].passes[name].rect.foreach_get(pass_pixels.ravel())
        captured.append(pixels)

    CyclesRender.render = render_and_capture
    try:
        yield captured
    finally:
        CyclesRender.render = original_render


def _compute_cryptomatte_id(blender_object: Any) -> int:
    """Return the bits of the Cryptomatte id: the name's hash, with its exponent clamped to a normal float."""
    name_hash = mmh3.hash(blender_object.name, signed=False)
    exponent = min(max(name_hash >> 23 & 255, 1), 254)
    return name_hash & ~(255 << 23) | exponent << 23


def _get_cycles_preferences() -> Any:
    return bpy.context.preferences.addons["cycles"].preferences


def _enable_gpu_backend(backend: str) -> bool:
    """Enable only the devices of `backend`, and return whether there are any."""
    preferences = _get_cycles_preferences()
    preferences.compute_device_type = backend
    devices = preferences.get_devices_for_type(backend)
    for device in devices:
        device.use = device.type == backend
    return any(device.use for device in devices)
