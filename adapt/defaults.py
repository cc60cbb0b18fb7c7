"""Default option values, in a module without imports so that `adapt --help` loads quickly."""

DEFAULT_MAX_TARGETS = 500
DEFAULT_GAP_FRAME_COUNT = 200
