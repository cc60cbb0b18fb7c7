"""Augmentation, Fourier domain adaptation, compositing, and measurement of the domain gap to real footage."""

import os

# Both libraries read these variables at import, and would otherwise make network requests.
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
