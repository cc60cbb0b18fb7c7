"""Render ships into COCO datasets, and work with those datasets."""
