"""EfficientDet with a DeepLabV3 decoder: one encoder, and optional semantic and anchor heads.

The attribute names of these modules are the keys of stored weights, and must not change.
"""
