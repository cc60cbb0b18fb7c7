"""Models, losses, training, evaluation, prediction and export. docs/training.md is the manual."""

import os

import adapt  # noqa: F401  # Disables the telemetry of the libraries that both packages use.

# ONNX Runtime reads this when it is imported. Without it, it stores a device id and uploads usage events.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
