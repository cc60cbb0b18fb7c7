"""Normalization of a user's model: cleanup, orientation, scale, waterline and paint. None of it needs bpy."""
