"""One module for each type of ship, with a `build(ship)` function."""
