"""Reading of .hdr and .exr files with the OpenImageIO that Blender bundles."""

from pathlib import Path

import bpy
import numpy as np

from blender_scenes.errors import UserError

bpy.utils.expose_bundled_modules()
import OpenImageIO  # noqa: E402

_MAX_WIDTH_PX = 16384


def read_hdri(path: Path) -> np.ndarray:
    """Read an equirectangular panorama as (H, 2H, 3) linear RGB. Raise UserError if the file is not one."""
    read_error = UserError(f"{path} cannot be read as an HDRI. Download or export it again, as .hdr or .exr.")
    file = OpenImageIO.ImageInput.open(str(path))
    if file is None:
        raise read_error
    spec = file.spec()
    if spec.width != 2 * spec.height or spec.nchannels < 3 or not 16 <= spec.width <= _MAX_WIDTH_PX:
        raise UserError(
            f"{path} is {spec.width}x{spec.height} with {spec.nchannels} channels. A sky must be an RGB "
            f"equirectangular panorama with a 2:1 aspect ratio and a width of 16 to {_MAX_WIDTH_PX} pixels."
        )
    pixels = file.read_image(0, 0, 0, 3, "float")
    file.close()
    if pixels is None:
        raise read_error
    return pixels
