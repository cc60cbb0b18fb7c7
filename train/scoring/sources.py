"""Sources of predictions: a model, the output of `train predict`, or another tool's COCO file."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any, Protocol

from blender_scenes.errors import UserError
from synthgen.dataset.polygons import validate_frame_masks
from synthgen.dataset.reader import Dataset, UnsupportedFormatError
from synthgen.dataset.records import ANNOTATIONS_FILE, Annotation, Frame
from synthgen.importing.annotation_conversion import convert_annotation
from synthgen.importing.class_vocabulary import is_ship_class
from synthgen.importing.diagnostics import MALFORMED_INPUT_ERRORS, ImportDiagnostics
from synthgen.importing.json_files import detect_json_format, read_json
from synthgen.importing.raw_labels import RawAnnotation, parse_numbers
from synthgen.utils.config import normalize_key
from synthgen.utils.filesystem import list_visible_files
from synthgen.utils.formatting import format_count, format_truncated_list
from train import boxes
from train.data.training_record import SEEN_IN_TRAINING_KEY, TrainingRecord
from train.inference.backends import is_onnx_path
from train.inference.predictor import Prediction, Predictor
from train.inference.thumbnails import matches_thumbnail
from train.model_config import SHIP
from train.run_files import MODEL_CONFIG_FILE


class PredictionSource(Protocol):
    """Supplies the prediction for each ground truth frame.

    Attributes:
        class_names: The ship classes that it can predict.
        semantic_classes: The class name of each value in its semantic masks. Empty if it has none.
        has_masks: Whether its instances have masks.
    """

    class_names: Sequence[str]
    semantic_classes: Sequence[str]
    has_masks: bool

    def __call__(self, ground_truth: Dataset, frame: Frame) -> Prediction:
        """Return the prediction for `frame` of `ground_truth`."""

    def find_training_frames(self, ground_truth: Dataset) -> list[Frame]:
        """Return the frames of `ground_truth` that the model is known to have been trained on."""


class ModelSource:
    """Runs a model on each frame."""

    def __init__(self, predictor: Predictor, training_record: TrainingRecord | None = None) -> None:
        self._predictor = predictor
        self._training_record = training_record
        self.class_names: Sequence[str] = predictor.model_config.types
        self.semantic_classes: Sequence[str] = predictor.model_config.semantic_classes
        self.has_masks = bool(self.semantic_classes)

    def __call__(self, ground_truth: Dataset, frame: Frame) -> Prediction:
        return self._predictor(ground_truth.image(frame))

    def find_training_frames(self, ground_truth: Dataset) -> list[Frame]:
        """Return the frames of `ground_truth` that overlap the model's training record."""
        return self._training_record.find_overlap(ground_truth) if self._training_record else []


class DatasetSource:
    """Reads predictions from a dataset with scores, such as the output of `train predict`."""

    def __init__(self, predictions: Dataset, ground_truth: Dataset) -> None:
        _validate_masks(predictions)
        self._predictions = predictions
        self.class_names: Sequence[str] = predictions.categories
        self.semantic_classes: Sequence[str] = predictions.semantic_classes
        ships = [ship for frame in predictions.frames for ship in frame.annotations if not ship.iscrowd]
        if any(ship.score is None for ship in ships):
            raise UserError(f"{predictions.root} holds labels, with no scores. Give the predictions first.")
        self.has_masks = all(ship.segmentation for ship in ships)
        frames_by_name = {_get_source_name(frame): frame for frame in predictions.frames}
        self._frames = _match_frames_by_name(ground_truth, frames_by_name, predictions.root)

    def __call__(self, ground_truth: Dataset, frame: Frame) -> Prediction:
        predicted = self._frames[frame.id]
        _check_frame_size(frame, (predicted.width, predicted.height), self._predictions.root)
        details = predicted.details
        if "thumbnail" in details and not matches_thumbnail(ground_truth.image(frame), details["thumbnail"]):
            raise UserError(
                f"{self._predictions.root} was predicted from another image named {frame.stem} than the one "
                f"in {ground_truth.root}. Predict on the same frames that are labelled."
            )
        candidates = tuple(annotation for annotation in predicted.annotations if not annotation.iscrowd)
        return Prediction(candidates, self._predictions.semantic(predicted))

    def find_training_frames(self, ground_truth: Dataset) -> list[Frame]:
        """Return the frames of `ground_truth` that `train predict` marked as training frames."""
        return [
            frame for frame in ground_truth.frames if self._frames[frame.id].details.get(SEEN_IN_TRAINING_KEY)
        ]


class CocoSource:
    """Reads a complete COCO file with scores, or a COCO results list that uses the ground truth's ids."""

    def __init__(self, path: Path, ground_truth: Dataset) -> None:
        self._path = path
        try:
            document = read_json(path)
            if isinstance(document, list):
                records = document
                document = _read_ground_truth_document(ground_truth, path)
            else:
                records = document["annotations"]
            self._names = {str(category["id"]): str(category["name"]) for category in document["categories"]}
            images_by_name = {image["file_name"]: image for image in document["images"]}
            self._images = _match_frames_by_name(ground_truth, images_by_name, path)
            excluded_ids = _find_non_ship_category_ids(self._names, ground_truth)
            records = [record for record in records if str(record["category_id"]) not in excluded_ids]
            self._records: dict[str, list[Any]] = defaultdict(list)
            for record in records:
                self._records[str(record["image_id"])].append(record)
            if unknown_ids := set(self._records) - {str(image["id"]) for image in document["images"]}:
                raise ValueError(f"no image has id {min(unknown_ids)}")
        except MALFORMED_INPUT_ERRORS as error:
            raise self._create_format_error(error) from None
        self.class_names: Sequence[str] = [*dict.fromkeys([*self._names.values(), SHIP])]
        self.semantic_classes: Sequence[str] = []
        self.has_masks = all(record.get("segmentation") for record in records)

    def __call__(self, ground_truth: Dataset, frame: Frame) -> Prediction:
        image = self._images[frame.id]
        size_wh = image.get("width", frame.width), image.get("height", frame.height)
        _check_frame_size(frame, size_wh, self._path)
        try:
            records = self._records[str(image["id"])]
            return Prediction(tuple(self._parse_annotation(record, frame) for record in records))
        except MALFORMED_INPUT_ERRORS as error:
            raise self._create_format_error(error) from None

    def find_training_frames(self, ground_truth: Dataset) -> list[Frame]:
        """Return no frames, since a COCO file does not record the model's training data."""
        return []

    def _parse_annotation(self, record: Mapping[str, Any], frame: Frame) -> Annotation:
        name = self._names.get(str(record["category_id"]), SHIP)
        score = float(record["score"])
        if not 0 <= score <= 1:
            raise ValueError(f"a score is {score}, and not from 0 to 1")
        mask = None
        if segmentation := record.get("segmentation"):
            raw = RawAnnotation(str(self._path), name)
            if isinstance(segmentation, dict):
                raw.rle = segmentation
            else:
                raw.polygons = segmentation
            mask = convert_annotation(raw, (frame.width, frame.height), False, ImportDiagnostics())
        # As in pycocotools, the record's bbox takes precedence over the mask's and is not clipped.
        bbox_xywh = tuple(parse_numbers(mask.bbox if mask and not record.get("bbox") else record["bbox"]))
        if len(bbox_xywh) != 4:
            raise ValueError(f"a bbox has {len(bbox_xywh)} numbers")
        area = mask.area if mask else float(boxes.compute_areas(boxes.convert_xywh_to_xyxy(bbox_xywh))[0])
        return Annotation(name, bbox_xywh, area, mask.segmentation if mask else None, score=score)

    def _create_format_error(self, error: Exception) -> UserError:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        return UserError(
            f"{self._path} cannot be read as COCO predictions: {cause}. Each needs image_id, category_id, "
            "bbox and score."
        )


def open_prediction_source(path: Path, ground_truth: Dataset, detail_px: int | None) -> PredictionSource:
    """Open a run directory, an ONNX file, a dataset or a COCO file. `detail_px` is as in Predictor."""
    _validate_masks(ground_truth)
    if is_onnx_path(path) or (path / MODEL_CONFIG_FILE).exists():
        predictor = Predictor.open(path, detail_px, threads=1)
        return ModelSource(predictor, TrainingRecord.from_model(path, predictor.backend))
    if not path.exists():
        raise UserError(f"{path} does not exist. Give a run directory, an .onnx file, or predictions.")
    try:
        return DatasetSource(Dataset.open(path), ground_truth)
    except UnsupportedFormatError:
        coco_path = path / ANNOTATIONS_FILE if path.is_dir() else path
        if not coco_path.is_file() or coco_path.suffix.lower() != ".json":
            raise UserError(
                f"{path} is not a run directory, an .onnx file, or predictions in COCO JSON format."
            ) from None
        return CocoSource(coco_path, ground_truth)


def _validate_masks(dataset: Dataset) -> None:
    for frame in dataset.frames:
        validate_frame_masks(frame, dataset.files.get_location(frame.file_name))


def _find_non_ship_category_ids(names: Mapping[str, str], ground_truth: Dataset) -> set[str]:
    """Return the keys of `names` (class names by category id) whose class is not a ship."""
    keys = {category_id: normalize_key(name) for category_id, name in names.items()}
    labelled_keys = set(map(normalize_key, ground_truth.categories))
    if "person" in keys.values() and "person" not in labelled_keys:
        # This is a general-purpose detector, whose only ship class is "boat".
        return {category_id for category_id, key in keys.items() if key not in {"boat", SHIP, *labelled_keys}}
    return {
        category_id
        for category_id, name in names.items()
        if not is_ship_class(name) and keys[category_id] not in labelled_keys
    }


def _read_ground_truth_document(ground_truth: Dataset, results_path: Path) -> Any:
    """Read the ground truth's COCO file for its original ids, which importing renumbers."""
    root = ground_truth.root
    files = list_visible_files(root) if root.is_dir() else [root]
    paths = [file for file in files if file.suffix.lower() == ".json" and detect_json_format(file) == "coco"]
    if len(paths) != 1:
        raise UserError(
            f"{results_path} refers to images by id, which requires one COCO file of labels, but {root} has "
            f"{len(paths)}. Give the labels' COCO file, or predictions with `images` and `categories`."
        )
    return read_json(paths[0])


def _get_source_name(frame: Frame) -> str:
    return frame.file_name if "video" in frame.details else frame.details.get("source_file", frame.file_name)


def _match_frames_by_name[Item](
    ground_truth: Dataset, items_by_name: Mapping[str, Item], predictions_path: Path
) -> dict[int, Item]:
    """Return the item for each frame id of `ground_truth`, or raise UserError if one has none or several.

    File names are matched by stem, and those with the same stem by their parent directories.
    """
    items_by_stem = defaultdict(list)
    for name, item in items_by_name.items():
        path = PureWindowsPath(name)  # This accepts both path separators.
        items_by_stem[path.stem].append((path.parent.parts, item))
    matches = {}
    unmatched_names = []
    for frame in ground_truth.frames:
        path = PureWindowsPath(_get_source_name(frame))
        candidates = items_by_stem.get(path.stem) or items_by_stem[frame.stem]
        if len(candidates) > 1:
            candidates = [
                (parts, item) for parts, item in candidates if _has_same_ending(parts, path.parent.parts)
            ]
        if len(candidates) == 1:
            matches[frame.id] = candidates[0][1]
        else:
            unmatched_names.append(frame.file_name)
    # An item that matches several frames is ambiguous.
    match_counts = Counter(map(id, matches.values()))
    unmatched_names += [
        frame.file_name for frame in ground_truth.frames if match_counts[id(matches.get(frame.id))] > 1
    ]
    if unmatched_names:
        raise UserError(
            f"{predictions_path} does not cover {format_count(len(unmatched_names), 'frame')} of "
            f"{ground_truth.root}:\n{format_truncated_list(unmatched_names)}\n"
            "Predict on the same frames that are labelled."
        )
    return matches


def _has_same_ending(first: Sequence[str], second: Sequence[str]) -> bool:
    """Return whether the shorter sequence is a suffix of the longer."""
    return all(left == right for left, right in zip(reversed(first), reversed(second), strict=False))


def _check_frame_size(frame: Frame, size_wh: tuple[int, int], predictions_path: Path) -> None:
    if size_wh != (frame.width, frame.height):
        raise UserError(
            f"{predictions_path} has {frame.file_name} at {size_wh[0]}x{size_wh[1]}, and its labels are for "
            f"{frame.width}x{frame.height}. Predict at each frame's original size."
        )
