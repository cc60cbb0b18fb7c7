import gc
from dataclasses import replace

import cv2
import numpy as np
import pytest

from adapt.augmentation.augment import Augment, reseed
from adapt.augmentation.mosaic import build_mosaic
from adapt.augmentation.presets import PRESETS
from adapt.sample import TRUNCATED_ATTRIBUTE, Instance, Sample, sample_rng
from adapt.transforms import FourierSwap
from blender_scenes.errors import UserError
from synthgen.dataset.reader import Dataset
from synthgen.dataset.rle import BoxMask

from .synthetic_images import (
    CATEGORIES,
    CLASS_IDS,
    compute_mask_iou,
    create_sample,
    segment_hull,
    write_dataset,
)

import albumentations as A  # isort: skip

GEOMETRIC_STEPS = [
    *(step for step in PRESETS["segmentation"].build_transforms() if isinstance(step, A.DualTransform)),
    A.VerticalFlip(),
    A.Transpose(),
    A.D4(),
    A.RandomRotate90(),
    A.Rotate(limit=60, border_mode=cv2.BORDER_REFLECT_101),
    A.SafeRotate(),
    A.Affine(scale=0.6, shear=15, fill_mask=255, mask_interpolation=cv2.INTER_LINEAR),
    A.Perspective(),
    A.ElasticTransform(alpha=60, sigma=8),
    A.OpticalDistortion(distort_limit=0.4),
    A.ThinPlateSpline(scale_range=(0.05, 0.1)),
    A.RandomCrop(80, 130),
    A.RandomResizedCrop((120, 200), scale=(0.6, 1)),
    A.Resize(71, 113),
    A.RandomScale(0.4),
    A.LongestMaxSize(333),
    A.PadIfNeeded(150, 250, border_mode=cv2.BORDER_REFLECT_101),
    A.RandomGridShuffle((2, 2)),
]


def merge_category_masks(sample, category):
    masks = [instance.mask for instance in sample.instances if instance.category == category]
    return np.any([np.zeros(sample.image.shape[:2], bool), *masks], axis=0)


def assert_labels_match_image(sample):
    """Compare the masks with a segmentation by hull color, which is independent of them."""
    for category in CATEGORIES:
        visible = segment_hull(sample.image, category)
        labelled = merge_category_masks(sample, category)
        if visible.sum() > 100:
            assert compute_mask_iou(visible, labelled) > 0.85
            assert np.abs(np.argwhere(visible).mean(axis=0) - np.argwhere(labelled).mean(axis=0)).max() < 0.75
            assert np.array_equal(sample.semantic == CLASS_IDS[category], labelled)
        else:
            assert labelled.sum() < 130


@pytest.mark.parametrize("step", GEOMETRIC_STEPS, ids=lambda step: type(step).__name__)
def test_augment_warps_masks_and_boxes_with_the_image(step):
    step.p = 1
    augment = Augment(step)
    has_warped = False
    for seed in range(5):
        result = augment(create_sample(), sample_rng(seed, 0))
        assert_labels_match_image(result)
        has_warped |= "camera" not in result.details
        for instance in result.instances:
            rows, columns = np.nonzero(instance.mask)
            expected_xywh = columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1
            assert instance.to_annotation().bbox == expected_xywh
    assert has_warped


@pytest.mark.parametrize("seed", range(6))
def test_build_mosaic_keeps_labels_aligned_across_frame_sizes(seed):
    result = build_mosaic(
        [create_sample(), create_sample(width=201, height=111), create_sample(), create_sample()],
        sample_rng(seed, 0),
    )
    assert result.image.shape == (96, 160, 3) and len(result.instances) >= 4
    for category in CATEGORIES:
        labelled = result.semantic == CLASS_IDS[category]
        assert np.array_equal(labelled, merge_category_masks(result, category))
        assert (segment_hull(result.image, category) ^ labelled).sum() <= 0.15 * labelled.sum()
    assert 255 not in result.semantic


def test_augment_pads_with_ignored_pixels_and_never_reflects():
    pad = A.PadIfNeeded(96, 480, border_mode=cv2.BORDER_REFLECT_101, fill_mask=1)
    result = Augment(pad)(create_sample(), sample_rng(0, 0))
    assert (result.semantic[:, :160] == 255).all() and not result.image[:, :160].any()
    assert [instance.box for instance in result.instances] == [(190, 44, 40, 14), (270, 36, 22, 18)]


def test_augment_keeps_overlapping_instances_separate():
    source = create_sample([("red", 5 * index, 40, 12, 14) for index in range(20)])
    source = replace(
        source, instances=tuple(replace(instance, iscrowd=True) for instance in source.instances)
    )
    result = Augment(A.HorizontalFlip(p=1))(source, sample_rng(0, 0))
    for before, after in zip(source.instances, result.instances, strict=True):
        assert np.array_equal(after.mask, before.mask[:, ::-1])


@pytest.mark.parametrize("step", GEOMETRIC_STEPS, ids=lambda step: type(step).__name__)
def test_augment_matches_warping_each_full_frame_mask(step):
    step.p = 1
    rng = np.random.default_rng(0)
    instances = []
    for index in range(12):  # Overlapping, with holes, and in several components.
        pixels = rng.random(rng.integers(6, 40, 2)) < 0.6
        mask = BoxMask.from_crop(pixels, *rng.integers(-2, (150, 90)).tolist(), (96, 160))
        instances.append(Instance(str(index), mask, iscrowd=True))
    source = Sample(create_sample().image, instances=tuple(instances))
    augment = Augment(step)
    for seed in range(2):
        result = {instance.category: instance for instance in augment(source, sample_rng(seed, 0)).instances}
        for instance in instances:
            reseed(augment._pipeline, sample_rng(seed, 0))
            # Four channels select the same OpenCV kernel as the coordinate map does.
            mask = np.dstack([instance.mask.view(np.uint8)] * 4)
            expected = augment._pipeline(image=source.image, mask=mask)["mask"][..., 0] == 1
            if expected.any():
                assert np.array_equal(result[instance.category].mask, expected)
            else:
                assert instance.category not in result or min(instance.box[2:]) <= 3


def test_augment_accepts_more_boxes_than_opencv_has_channels():
    windows = [np.s_[index % 90 : index % 90 + 2, index % 149 : index % 149 + 3] for index in range(2100)]
    boxes = tuple(Instance("red", BoxMask.from_window(window, (96, 160)), True, True) for window in windows)
    result = Augment(A.HorizontalFlip(p=1))(Sample(create_sample().image, instances=boxes), sample_rng(0, 0))
    expected = [(160 - columns.stop, rows.start, 3, 2) for rows, columns in windows]
    assert [instance.box for instance in result.instances] == expected


@pytest.mark.parametrize("fill_mask", [0, 1, 127, 128, 171, 255])
def test_augment_treats_any_mask_fill_as_padding(fill_mask):
    source = create_sample([("red", 250, 250, 20, 14)], width=300, height=300)
    result = Augment(A.Pad(9, fill_mask=fill_mask))(source, sample_rng(0, 0))
    assert np.array_equal(result.semantic, np.pad(source.semantic, 9, constant_values=255))
    assert np.array_equal(result.instances[0].mask, np.pad(source.instances[0].mask, 9))


@pytest.mark.parametrize(
    "step",
    [
        A.Rotate((9, 9)),
        A.Resize(30, 50),
        A.Resize(96, 40),
        A.Affine(scale=0.4),
        A.Crop(50, 0, 160, 96),
        A.D4(),
    ],
    ids=lambda step: type(step).__name__,
)
def test_augment_does_not_mark_ships_that_are_whole_or_cut_by_the_frame_edge(step):
    step.p = 1
    result = Augment(step)(create_sample(), sample_rng(0, 0))
    assert [TRUNCATED_ATTRIBUTE in instance.attributes for instance in result.instances] == [False, False]


def test_augment_rejects_a_frame_wider_than_opencv_can_warp():
    with pytest.raises(UserError, match="40000x1 frame"):
        Augment("light")(Sample(np.zeros((1, 40_000, 3), np.uint8)), sample_rng(0, 0))


def test_gauss_noise_has_the_requested_standard_deviation():
    noise = type(PRESETS["segmentation"].build_transforms()[-1])(std_range=(0.02, 0.02), p=1)
    noise.set_random_seed(0)
    pixels = noise(image=np.full((200, 200, 3), 100, np.uint8))["image"].reshape(-1, 3)
    assert pixels.mean(axis=0) == pytest.approx([100] * 3, abs=0.1)
    assert np.cov(pixels.T) == pytest.approx((0.02 * 255) ** 2 * np.eye(3), abs=0.8)


@pytest.mark.parametrize(
    ("step", "expected_heading_deg"), [(A.HorizontalFlip(p=1), 300), (A.Rotate((9, 9), p=1), 60)]
)
def test_augment_mirrors_the_heading_only_on_a_flip(step, expected_heading_deg):
    assert (
        Augment(step)(create_sample(), sample_rng(0, 0)).instances[0].attributes["heading_deg"]
        == expected_heading_deg
    )


def test_augment_ignores_a_mostly_cropped_ship_and_removes_a_fully_cropped_one():
    result = Augment(A.Crop(69, 56, 100, 96))(create_sample(), sample_rng(0, 0))
    (fragment,) = result.instances
    assert fragment.iscrowd and (result.semantic[fragment.mask] == 255).all()


@pytest.mark.parametrize(
    "downscale",
    [
        lambda sample: sample.scale_and_translate(0.5, (0, 0), 80, 48),
        lambda sample: Augment(A.Resize(48, 80))(sample, sample_rng(0, 0)),
    ],
)
def test_sample_downscaling_never_labels_a_subpixel_ship_as_sea(downscale):
    results = [
        downscale(create_sample([("red", 30, top, 12, 1), ("green", 110, 36, 22, 18)])) for top in (50, 51)
    ]
    thin_ships = [
        instance for result in results for instance in result.instances if instance.category == "red"
    ]
    assert sorted(instance.iscrowd for instance in thin_ships) == [False, True]
    for result, ship in zip(results, thin_ships, strict=True):
        assert result.image[25, 18, 0] > 100 and ship.mask[25, 18]
        assert result.semantic[25, 18] == (255 if ship.iscrowd else CLASS_IDS["red"])


def test_augment_removes_the_composite_horizon_and_keeps_a_non_numeric_heading():
    source = create_sample().add_details(composite={"background": "a.jpg", "horizon_px": [40, 50]})
    source = replace(source, instances=(replace(source.instances[0], attributes={"heading_deg": "away"}),))
    result = Augment(A.HorizontalFlip(p=1))(source, sample_rng(0, 0))
    assert result.details["composite"] == {"background": "a.jpg"}
    assert result.instances[0].attributes == {"heading_deg": "away"}


def test_augment_keeps_targets_readable_after_the_input_pipeline_is_collected(targets_directory):
    augment = Augment(A.Compose([FourierSwap(targets_directory, p=1)]))
    gc.collect()
    assert augment(create_sample(), sample_rng(0, 0)).details["augmented"] == ["FourierSwap"]


@pytest.mark.parametrize("image", [np.ones((9, 9, 3), np.float32), np.ones((9, 9), np.uint8)])
def test_fourier_swap_rejects_images_that_are_not_uint8_rgb(targets_directory, image):
    with pytest.raises(UserError, match="FourierSwap takes 8-bit RGB"):
        FourierSwap(targets_directory, p=1)(image=image)


def test_augment_ignores_overexposed_ships_despite_noise():
    overexposure = A.RandomBrightnessContrast((1, 1), (0, 0), p=1)
    result = Augment(A.Compose([overexposure, A.GaussNoise((0.02, 0.02), p=1)]))(
        create_sample(), sample_rng(0, 0)
    )
    assert [instance.iscrowd for instance in result.instances] == [True, True]


def test_augment_adds_no_mask_to_box_only_annotations(dataset):
    source = Dataset.open(dataset)
    result = Augment(A.HorizontalFlip(p=1))(Sample.read(source.files, source.frames[3]), sample_rng(0, 0))
    ship = result.instances[0].to_annotation()
    assert (ship.bbox, ship.segmentation, result.semantic) == ((90, 44, 40, 14), None, None)


@pytest.mark.parametrize("step", PRESETS["camera"].build_transforms(), ids=lambda step: type(step).__name__)
def test_camera_preset_steps_change_only_the_image(step):
    step.p = 1
    source = create_sample()
    result = Augment(step)(source, sample_rng(1, 0))
    assert 0 < np.abs(result.image.astype(int) - source.image).mean() < 60
    assert np.array_equal(source.image, create_sample().image) and np.array_equal(
        result.semantic, source.semantic
    )
    assert result.details == {**source.details, "augmented": [type(step).__name__]}
    Augment(step)(create_sample((), width=9, height=8), sample_rng(1, 0))


def test_augment_applies_steps_independently():
    augment = Augment(A.Compose([A.InvertImg(p=0.5), A.ChannelShuffle(p=0.5)]))
    combinations = {
        tuple(augment(create_sample(()), sample_rng(0, index)).details["augmented"]) for index in range(30)
    }
    assert len(combinations) == 4


class RepeatedSampleDataset:
    """A torch dataset whose items are all augmentations of one sample."""

    def __init__(self, seed, epoch):
        self.augment = Augment("published,camera")
        self.seed = seed
        self.epoch = epoch

    def __len__(self):
        return 8

    def __getitem__(self, index):
        return self.augment(create_sample(), sample_rng(self.seed, index, self.epoch)).image


def test_sample_rng_varies_with_seed_and_epoch_but_not_with_worker_count():
    from torch.utils.data import DataLoader

    def load_epoch(seed, epoch, worker_count):
        return [
            batch.numpy().tobytes()
            for batch in DataLoader(RepeatedSampleDataset(seed, epoch), num_workers=worker_count)
        ]

    first = load_epoch(0, 0, worker_count=2)
    assert len({*first, *load_epoch(0, 1, worker_count=2), *load_epoch(1, 0, worker_count=0)}) == 24
    assert first == load_epoch(0, 0, worker_count=0) == load_epoch(0, 0, worker_count=1)


def test_check_pipeline_rejects_an_invalid_step_with_low_probability(dataset):
    with pytest.raises(UserError, match="160x96"):
        Augment(A.RandomCrop(500, 500, p=0.001)).check_pipeline(Dataset.open(dataset))


def test_augment_suggests_the_closest_preset_name():
    with pytest.raises(UserError, match="did you mean 'camera'"):
        Augment("published, camra")


def test_importing_adapt_keeps_the_torch_transforms_of_albumentations():
    assert A.ToTensorV2 is A.pytorch.ToTensorV2


def test_augment_takes_mosaic_tiles_from_the_same_subset(tmp_path):
    samples = [create_sample().add_details(subset=name) for name in ("train", "val") * 3]
    dataset = Dataset.open(write_dataset(tmp_path / "all", samples))
    subsets = {frame.file_name: frame.details["subset"] for frame in dataset.frames}
    augment = Augment("detection", mosaic_from=dataset)
    for frame in dataset.frames[:2]:
        results = [augment(Sample.read(dataset.files, frame), sample_rng(seed, 0)) for seed in range(8)]
        tile_subsets = {subsets[name] for result in results for name in result.details.get("mosaic_with", ())}
        assert tile_subsets == {result.details["subset"] for result in results} == {frame.details["subset"]}


@pytest.mark.parametrize(
    "step",
    [A.MaskDropout(), A.ConstrainedCoarseDropout(mask_indices=[1]), A.CropNonEmptyMaskIfExists(8, 8)],
    ids=lambda step: type(step).__name__,
)
def test_augment_rejects_steps_that_read_the_mask(step):
    with pytest.raises(UserError, match=f"{type(step).__name__} reads the ship mask"):
        Augment(A.Compose([A.OneOf([step])]))
