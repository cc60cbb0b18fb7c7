"""Loading of a pipeline that `albumentations.save` wrote. The file is parsed as data, and runs no code."""

import json
import warnings
from pathlib import Path
from typing import Any

import albumentations as A
import yaml
from albumentations.core.serialization import SERIALIZABLE_REGISTRY, shorten_class_name

from blender_scenes.errors import UserError, format_suggestion

_CLASS_NAME_KEY = "__class_fullname__"
_NON_IMAGE_OUTPUT_TRANSFORMS = ("Normalize", "ToFloat", "ToTensorV2", "ToTensor3D")
_EXTERNAL_INPUT_TRANSFORMS = {
    "AtLeastOneBBoxRandomCrop",
    "BBoxSafeRandomCrop",
    "ConstrainedCoarseDropout",
    "CropNonEmptyMaskIfExists",
    "FDA",
    "FourierSwap",
    "HistogramMatching",
    "Lambda",
    "MaskDropout",
    "Mosaic",
    "OverlayElements",
    "PasteOnBackground",
    "PixelDistributionAdaptation",
    "RandomCropNearBBox",
    "RandomSizedBBoxSafeCrop",
    "TextImage",
}
_IGNORED_KEYS = ("bbox_params", "keypoint_params", "additional_targets", "seed")
_INVALID_FILE_ERRORS = (
    KeyError,
    TypeError,
    ValueError,
    AttributeError,
    RecursionError,
    UserWarning,
    yaml.YAMLError,
)


def load_pipeline(path: Path) -> tuple[A.BasicTransform | A.BaseCompose, dict[str, Any]]:
    """Return the pipeline in a JSON or YAML file, and the validated description that it was built from."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        document = json.loads(text) if path.suffix.lower() == ".json" else yaml.safe_load(text)
        description = _validate_step(document["transform"], path)
        with warnings.catch_warnings():
            # albumentations only warns of an unknown argument, and then uses its default.
            warnings.filterwarnings("error", message=".*not valid for transform")
            return A.from_dict({"transform": description}), description
    except _INVALID_FILE_ERRORS as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise UserError(
            f"{path} is not a pipeline that albumentations {A.__version__} can load: {cause}. Correct it, or "
            "write it again with albumentations.save."
        ) from None


def _validate_step(step: dict[str, Any], path: Path) -> dict[str, Any]:
    """Validate a serialized step and its children, and return it without _IGNORED_KEYS."""
    name = shorten_class_name(step[_CLASS_NAME_KEY])
    if name in _NON_IMAGE_OUTPUT_TRANSFORMS:
        raise UserError(f"{path} uses {name}, whose result is not an 8-bit image. Remove that step.")
    if name in _EXTERNAL_INPUT_TRANSFORMS:
        raise UserError(f"{path} uses {name}, which needs code or data besides the file. Remove that step.")
    if name not in SERIALIZABLE_REGISTRY:
        suggestion = format_suggestion(name, SERIALIZABLE_REGISTRY)
        raise UserError(f"{path} names an unknown transform {name!r}; {suggestion}")
    probability = step.get("p", 1)
    if not isinstance(probability, int | float) or not 0 <= probability <= 1:
        raise UserError(f"{path} gives {name} p = {probability!r}. Give a number from 0 to 1.")
    validated = {key: value for key, value in step.items() if key not in _IGNORED_KEYS}
    if "transforms" in step:
        validated["transforms"] = [_validate_step(child, path) for child in step["transforms"]]
    return validated
