"""Planning of the scenes to render. A scene depends only on the recipe, the models and its index."""
