"""Scene descriptions as plain data, and the Blender code that builds and renders them."""
