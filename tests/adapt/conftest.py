from dataclasses import replace

import numpy as np
import pytest

from adapt.compositing.backgrounds import Backgrounds

from .synthetic_images import create_sample, create_seascape, write_dataset, write_images


@pytest.fixture(scope="package")
def dataset(tmp_path_factory):
    """Write five frames: two ships, no ships, another size, boxes only, and an ignore region."""
    sample = create_sample()
    red, green = sample.instances
    samples = [
        sample,
        create_sample(ships=()),
        create_sample(width=201, height=111, seed=1),
        replace(
            sample, semantic=None, instances=(replace(red, box_only=True), replace(green, box_only=True))
        ),
        replace(
            sample,
            semantic=np.where(green.mask, np.uint8(255), sample.semantic),
            instances=(red, replace(green, iscrowd=True)),
        ),
    ]
    return write_dataset(tmp_path_factory.mktemp("source") / "dataset", samples)


@pytest.fixture(scope="package")
def targets_directory(tmp_path_factory):
    """Write three target images: two seascapes and a brick wall."""
    rows, columns = np.indices((192, 256))
    is_mortar = (rows % 16 < 2) | ((columns + rows // 16 * 16) % 32 < 2)
    wall = np.where(is_mortar[..., None], (200, 200, 190), (150, 100, 80)).astype(np.uint8)
    seascapes = [
        create_seascape(horizon_fraction=0.4, slope=0.06, seed=5)[0],
        create_seascape(horizon_fraction=0.6, slope=-0.03, seed=6)[0],
    ]
    return write_images(tmp_path_factory.mktemp("footage") / "targets", [*seascapes, wall])


@pytest.fixture(scope="package")
def backgrounds(targets_directory):
    return Backgrounds(targets_directory)
