"""Illumination, sky, sea, waves and wakes, computed as arrays without Blender."""
