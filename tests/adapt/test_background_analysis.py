import numpy as np
import pytest
from PIL import Image

from adapt.background_analysis.analysis import NoWaterError, analyze_background
from adapt.background_analysis.horizon import Horizon
from adapt.compositing.backgrounds import Backgrounds, estimate_blur_sigma, estimate_noise_std
from blender_scenes.errors import UserError
from synthgen.media.image_ops import blur_image
from synthgen.media.images import read_image

from .synthetic_images import (
    compute_mask_iou,
    create_seascape,
    write_images,
)


def test_backgrounds_finds_horizon_and_water_and_skips_a_wall(backgrounds):
    assert list(backgrounds.skip_reasons) == ["02.png"]
    for background, (fraction, slope) in zip(backgrounds.usable, [(0.4, 0.06), (0.6, -0.03)], strict=True):
        expected_y = fraction * 192 + slope * np.array([-128, 128])
        assert np.abs(background.analysis.horizon.compute_y([0, 256]) - expected_y).max() < 1
        assert (
            compute_mask_iou(
                background.analysis.water_mask, create_seascape(horizon_fraction=fraction, slope=slope)[1]
            )
            > 0.85
        )


def test_analyze_background_detects_a_distant_boat():
    image, _ = create_seascape(640, 360, seed=3)
    image = blur_image(image, 6, 1)
    image[190:195, 400:412] = 240
    ship_mask = analyze_background(image).ship_mask
    assert ship_mask[int(192 * 0.6), int(406 * 0.6)] and ship_mask.mean() < 0.02


@pytest.mark.parametrize(("top", "bottom", "noise"), [(0, 0, 0), ((130, 170, 230), (190, 210, 240), 3)])
def test_analyze_background_rejects_a_black_frame_and_a_clear_sky(top, bottom, noise):
    gradient = np.linspace(top, bottom, 256).reshape(256, 1, -1)
    with pytest.raises(NoWaterError):
        analyze_background(np.random.default_rng(0).normal(gradient, noise, (256, 512, 3)).astype(np.uint8))


def test_backgrounds_rejects_a_directory_without_water(tmp_path, targets_directory):
    with pytest.raises(UserError, match=r"(?s)has water.*00.png: too little"):
        Backgrounds(write_images(tmp_path, [read_image(targets_directory / "02.png")]))


def test_analyze_background_matches_real_water_masks(shared):
    predicted_count = labelled_count = true_positive_count = 0
    for file in sorted((shared / "real/usv/train/images").iterdir())[::30]:
        ground_truth = np.asarray(Image.open(next((file.parents[1] / "masks").glob(f"{file.stem}*"))))
        try:
            water = np.asarray(
                Image.fromarray(analyze_background(read_image(file)).water_mask).resize(
                    ground_truth.shape[::-1]
                )
            )
        except NoWaterError:
            water = np.zeros(ground_truth.shape, bool)
        predicted_count += (water & (ground_truth != 4)).sum()
        labelled_count += (ground_truth == 1).sum()
        true_positive_count += (water & (ground_truth == 1)).sum()
    assert true_positive_count / predicted_count > 0.96 and true_positive_count / labelled_count > 0.8


@pytest.mark.parametrize("sigma", [0.8, 1.5])
def test_estimate_blur_sigma_and_noise_std_recover_known_values(sigma):
    edge = np.zeros((90, 90), np.float32)
    edge[:, 45:] = 150
    assert estimate_blur_sigma(blur_image(edge, sigma)) == pytest.approx(sigma, abs=0.25)
    noise = np.random.default_rng(0).normal(100, 4 * sigma, edge.shape).astype(np.float32)
    assert estimate_noise_std(noise, Horizon(60, 0)) == pytest.approx(4 * sigma, rel=0.1)
