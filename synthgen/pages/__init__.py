"""Self-contained HTML pages with a common style, which make no network request.

A page's template starts with `{% extends "base.html" %}` and fills the block `main`, and optionally `style`
and `script`. Values are escaped, except for the results of the functions in `plots`.
"""

import base64
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from synthgen.dataset.pictures import encode_image
from synthgen.utils.outputs import GENERATOR_MARKER, open_output_file

PAGE_SUFFIXES = (".html", ".htm")


def write_page(out: Path, template: Path, title: str, **context: Any) -> None:
    """Render the Jinja `template` with `context` to `out`. Only a generated page is ever overwritten."""
    loader = FileSystemLoader([template.parent, Path(__file__).parent])
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    chunks = environment.get_template(template.name).generate(
        generator_marker=GENERATOR_MARKER, title=title, **context
    )
    with open_output_file(out, PAGE_SUFFIXES) as file:
        file.writelines(chunk.encode(errors="replace") for chunk in chunks)


def encode_data_uri(pixels: np.ndarray, jpeg_quality: int = 80) -> str:
    """Encode an (H, W, 3) uint8 image as a JPEG data URI."""
    return "data:image/jpeg;base64," + base64.b64encode(encode_image(pixels, "jpeg", jpeg_quality)).decode()
