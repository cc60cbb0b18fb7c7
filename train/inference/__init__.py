"""Inference: from images to ship instances. With an ONNX model, nothing here needs torch."""
