"""Reading users' model files with Blender."""
