"""Measurement of the domain gap between datasets and real footage, with no labels and no training."""
