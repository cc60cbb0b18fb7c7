"""Training the teacher on labelled frames, with real backgrounds as negative examples."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from heapq import nlargest
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from adapt.features import map_feature_extraction
from adapt.sample import Sample, sample_rng
from blender_scenes.mesh import normalize_vectors
from synthgen.dataset.class_ids import get_class_ids
from synthgen.dataset.reader import Dataset
from synthgen.media.footage_cache import FootageCache
from synthgen.media.image_ops import blur_image, dilate_mask, erode_mask
from synthgen.utils.config import normalize_key
from synthgen.utils.progress import show_progress
from synthgen.utils.sampling import subsample_evenly
from train import boxes
from train.data.copy_paste import is_fully_visible, read_ship_images
from train.data.crops import crop_and_resize, sample_random_crop
from train.data.mixture_dataset import MixtureDataset
from train.data.target_encoding import ALL_CLASSES, encode_targets
from train.losses import compute_candidate_log_probability, unpack_candidate_labels
from train.lr_schedule import compute_lr_multiplier
from train.model_config import ModelConfig
from train.recipe import DataRecipe, FitRecipe, NetworkRecipe, TrainingRecipe
from train.teaching.region_proposals import (
    ZOOM_PATCH_COUNT,
    ZOOM_SIZE_WH,
    compute_zoom_window,
    propose_salient_regions,
)
from train.teaching.teacher import (
    CELLS_PER_PATCH,
    TEACHER_CLASSES,
    Teacher,
    extract_crop_embedding,
    extract_patch_features,
)

MIN_CLASSIFIED_LENGTH_PX = 64
"""The minimum length at which a ship shows enough detail to be classified."""

_CROP_RECIPE = DataRecipe(width=352, height=256, view_share=1, close_up_share=0.6, far_boat_share=0)
_FULL_CROP_PATCH_COUNT = 24 * 17
_SMALL_SHIP_PX = 64
_MIN_VISIBLE_CONTRAST = 7
_CROPS_PER_BACKGROUND = 3
_CROPS_PER_CLASS_EXAMPLE = 8
_LEARNING_RATE = 3e-3
_WEIGHT_DECAY = 0.05
_RIDGE = 1.0
_FIRST_PASS_FRACTION = 0.2
_CONFIDENT_SHIP_THRESHOLD = 0.97
_MIN_SHIP_CELLS = 24


class FeatureSample(NamedTuple):
    """The cached features of one crop, and the CANDIDATE_LABEL_BITS of each output cell."""

    features: Tensor
    candidate_labels: np.ndarray


class _WeightedFeatureSet(NamedTuple):
    feature_samples: list[FeatureSample]
    batch_size: int
    weight: float


def train_teacher(
    datasets: Sequence[Dataset], backgrounds: FootageCache | None, model_config: ModelConfig, progress: bool
) -> Teacher:
    """Train a teacher on crops of the labelled `datasets`, with crops of `backgrounds` as negatives."""
    recipe = model_config.recipe.teacher
    seed = model_config.recipe.fit.seed
    crop_recipe = TrainingRecipe(
        network=NetworkRecipe(detector=False), data=_CROP_RECIPE, fit=FitRecipe(seed=seed)
    )
    crop_config = ModelConfig.from_recipe(crop_recipe, model_config.types)
    mixture = MixtureDataset(datasets, [len(dataset.frames) ** 0.5 for dataset in datasets], crop_config)
    selected = subsample_evenly(list(range(len(backgrounds or ()))), recipe.views // _CROPS_PER_BACKGROUND)
    with show_progress(
        "Extracting teacher features", recipe.views + len(selected), enabled=progress
    ) as advance:
        crops = ((*mixture.get_sample(index), sample_rng(seed, index, 1)) for index in range(recipe.views))
        labelled = _extract_feature_samples(crops, crop_config, advance)
        rngs = {index: sample_rng(seed, index, 2) for index in selected}
        crops = (
            (
                sample_random_crop(
                    Sample(backgrounds[index]), _CROP_RECIPE, (_CROP_RECIPE.width, _CROP_RECIPE.height), rng
                ),
                [],
                rng,
            )
            for index, rng in rngs.items()
            if backgrounds
        )
        negatives = _extract_feature_samples(crops, crop_config, advance)

    torch.manual_seed(seed)
    teacher = Teacher(model_config.types)
    features = torch.cat(
        [feature_sample.features.flatten(0, 1) for feature_sample in subsample_evenly(labelled[0], 60)]
    ).float()
    teacher.mean = features.mean(0)
    teacher.deviation = features.std(0).clamp(min=1e-3)
    feature_sets = [_WeightedFeatureSet(labelled[0], 6, 1), _WeightedFeatureSet(labelled[1], 6, 0.6)]
    first_steps = round(_FIRST_PASS_FRACTION * recipe.steps)
    with show_progress("Training the teacher", recipe.steps, enabled=progress) as advance:
        _run_training_steps(teacher, feature_sets, first_steps, advance)
        if not model_config.recipe.data.ship_free_targets:
            for feature_sample in (*negatives[0], *negatives[1]):
                is_ship = _find_confident_ship_cells(teacher, feature_sample)
                feature_sample.candidate_labels[is_ship] = ALL_CLASSES
        feature_sets += [_WeightedFeatureSet(negatives[0], 2, 0.2), _WeightedFeatureSet(negatives[1], 2, 0.1)]
        _run_training_steps(teacher, feature_sets, recipe.steps - first_steps, advance)
    _fit_ship_classifier(teacher, datasets, max(recipe.views // _CROPS_PER_CLASS_EXAMPLE, 2), progress)
    return teacher


def _extract_feature_samples(
    crops: Iterable[tuple[Sample, list[str], np.random.Generator]],
    model_config: ModelConfig,
    advance: Callable[[int], None],
) -> tuple[list[FeatureSample], list[FeatureSample]]:
    """Return the samples of the full crops, and of upscaled windows on small ships and hard negatives."""

    def extract_sample(sample: Sample, classes: list[str], patch_count: int) -> FeatureSample:
        features = extract_patch_features(sample.image, patch_count)
        cells = [side * CELLS_PER_PATCH for side in features.shape[1::-1]]
        candidate_labels = encode_targets(sample, classes, model_config)["candidate_label_mask"]
        return FeatureSample(
            features, cv2.resize(candidate_labels, cells, interpolation=cv2.INTER_NEAREST_EXACT)
        )

    def extract_crop_samples(crop: tuple[Sample, list[str], np.random.Generator]) -> list[FeatureSample]:
        sample, classes, rng = crop
        sample = _relabel_invisible_land(sample, classes)
        feature_samples = [extract_sample(sample, classes, _FULL_CROP_PATCH_COUNT)]
        ships = [instance.box for instance in sample.instances if not instance.iscrowd]
        small_boxes = boxes.convert_xywh_to_xyxy([box for box in ships if max(box[2:]) < _SMALL_SHIP_PX])
        for box in (
            *rng.permutation(small_boxes)[:2],
            *propose_salient_regions(sample.image, _get_water_mask(sample, classes), max_count=1),
        ):
            # At inference a proposal is imprecise: it may hold part of a boat, or a boat and its wake.
            proposal = box + np.tile(boxes.compute_sizes(box), 2) * rng.uniform(-0.3, 0.3, 4)
            zoomed_crop = crop_and_resize(
                sample, *compute_zoom_window(proposal, sample.image.shape[1::-1]), ZOOM_SIZE_WH
            )
            feature_samples.append(extract_sample(zoomed_crop, classes, ZOOM_PATCH_COUNT))
        return feature_samples

    full_samples = []
    zoomed_samples = []
    for full_sample, *zoomed in map_feature_extraction(extract_crop_samples, crops):
        full_samples.append(full_sample)
        zoomed_samples += zoomed
        advance(1)
    return full_samples, zoomed_samples


def _relabel_invisible_land(sample: Sample, classes: list[str]) -> Sample:
    """Relabel land that haze hides as sky. Otherwise the teacher would predict land in any gray sky."""
    if sample.semantic is None or not {"sky", "land"} <= set(classes):
        return sample
    land, sky = (sample.semantic == classes.index(name) for name in ("land", "sky"))
    if not (skyline := sky & dilate_mask(land, 6)).any():
        return sample
    contrast = np.abs(blur_image(sample.image, 2) - np.median(sample.image[skyline], axis=0)).max(axis=2)
    hidden = dilate_mask(erode_mask(land & (contrast < _MIN_VISIBLE_CONTRAST), 3), 3)
    return replace(sample, semantic=np.where(hidden, np.uint8(classes.index("sky")), sample.semantic))


def _get_water_mask(sample: Sample, classes: list[str]) -> np.ndarray:
    if sample.semantic is None or "sea" not in classes:
        return np.ones(sample.image.shape[:2], bool)
    return sample.semantic == classes.index("sea")


def _run_training_steps(
    teacher: Teacher, feature_sets: list[_WeightedFeatureSet], steps: int, advance: Callable[[int], None]
) -> None:
    optimizer = torch.optim.AdamW(teacher.train().parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = _LEARNING_RATE * compute_lr_multiplier(step / steps)
        optimizer.zero_grad()
        for feature_samples, batch_size, weight in feature_sets:
            if feature_samples:
                batch = [
                    feature_samples[index] for index in torch.randint(len(feature_samples), [batch_size])
                ]
                features, candidate_labels = torch.utils.data.default_collate(batch)
                log_p = compute_candidate_log_probability(
                    teacher(features).log_softmax(1),
                    unpack_candidate_labels(candidate_labels, TEACHER_CLASSES),
                )
                (-weight * log_p.mean()).backward()
        optimizer.step()
        advance(1)
    teacher.eval()


@torch.no_grad()
def _find_confident_ship_cells(teacher: Teacher, feature_sample: FeatureSample) -> np.ndarray:
    """Return a mask of the ships in a background. Less confident regions (rocks) stay hard negatives."""
    probabilities = teacher(feature_sample.features[None])[0].softmax(0)[-1].numpy()
    count, components = cv2.connectedComponents((probabilities > 0.5).view(np.uint8))
    is_confident = (
        np.bincount(components[probabilities > _CONFIDENT_SHIP_THRESHOLD], minlength=count) >= _MIN_SHIP_CELLS
    )
    return dilate_mask(is_confident[components], CELLS_PER_PATCH // 2)


def _fit_ship_classifier(
    teacher: Teacher, datasets: Sequence[Dataset], max_ships_per_class: int, progress: bool
) -> None:
    """Fit a ridge regression to the embeddings of the largest fully visible ships of each class."""
    class_ids = get_class_ids(map(normalize_key, teacher.types))
    ships_by_class = defaultdict(list)
    for dataset_index, dataset in enumerate(datasets):
        for frame in dataset.frames:
            for ship in frame.ships:
                class_id = class_ids.get(normalize_key(ship.category))
                if (
                    class_id is not None
                    and ship.bbox[2] >= MIN_CLASSIFIED_LENGTH_PX
                    and is_fully_visible(ship, frame)
                ):
                    ships_by_class[class_id].append((class_id, dataset_index, frame, ship))
    selected = [
        entry
        for ships in ships_by_class.values()
        for entry in nlargest(max_ships_per_class, ships, lambda row: row[3].area)
    ]
    if len(ships_by_class) < 2:
        return
    selected.sort(key=lambda row: (row[1], row[2].id))  # So that each frame is decoded once.
    images_and_boxes = (
        (image, boxes.convert_xywh_to_xyxy(ship.bbox)[0])
        for dataset_index, dataset in enumerate(datasets)
        for image, ship in read_ship_images(dataset, (row[2:] for row in selected if row[1] == dataset_index))
    )
    embeddings = []
    with show_progress("Training the type classifier", len(selected), enabled=progress) as advance:
        for embedding in map_feature_extraction(lambda pair: extract_crop_embedding(*pair), images_and_boxes):
            embeddings.append(embedding)
            advance(1)
    mean = np.mean(embeddings, axis=0)
    inputs = normalize_vectors(np.array(embeddings) - mean)
    targets = np.eye(len(class_ids))[[class_id for class_id, *_ in selected]] - 1 / len(class_ids)
    weights = np.linalg.solve(inputs.T @ inputs + _RIDGE * np.eye(inputs.shape[1]), inputs.T @ targets)
    teacher.mean_portrait = torch.tensor(mean).float().contiguous()
    teacher.type_weights = torch.tensor(weights).float().contiguous()
