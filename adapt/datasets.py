"""The Python functions behind `adapt fda`, `adapt augment` and `adapt composite`.

Each reads a dataset directory or archive and writes a transformed copy to `out`. The same call resumes an
interrupted one. `out` defaults to DATASET-COMMAND, `copies` is the number of versions of each frame, and
`workers` defaults to one process per core. Invalid input raises UserError.
"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from adapt.defaults import DEFAULT_MAX_TARGETS
from adapt.fda import FourierAdaptation
from adapt.job import AdaptJob, AdaptResult, TransformSpec
from adapt.options import Beta, check_options
from adapt.targets import Targets
from blender_scenes.errors import UserError
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import Frame
from synthgen.utils.formatting import format_count

if TYPE_CHECKING:
    from adapt.augmentation.augment import Pipeline


def fda(
    dataset: Path | str,
    targets: Path | str,
    out: Path | str | None = None,
    *,
    beta: Beta = None,
    seed: int = 0,
    copies: int = 1,
    max_targets: int = DEFAULT_MAX_TARGETS,
    workers: int | None = None,
    progress: bool = True,
) -> AdaptResult:
    """Give each frame the low-frequency amplitude of one image in `targets`. Labels are copied unchanged.

    Without `beta`, each frame gets a target of similar colour and a beta that adds no false hue.
    """
    check_options(beta=beta, max_targets=max_targets)
    job = AdaptJob.from_options("fda", dataset, out, seed, copies, workers, progress, targets)
    target_images = Targets(targets, _compute_max_frame_size(job.dataset), max_targets, progress)
    transform = FourierAdaptation(target_images, beta)
    # Release 0.1 stored None for a different default, so "matched" keeps its jobs from being resumed.
    settings = {"beta": transform.beta or "matched", "targets": _format_targets_identity(target_images)}
    return job.write_dataset(TransformSpec(transform, settings, _format_fda_caption, keeps_labels=True))


def augment(
    dataset: Path | str,
    out: Path | str | None = None,
    *,
    pipeline: "Pipeline" = "published",
    seed: int = 0,
    copies: int = 1,
    workers: int | None = None,
    progress: bool = True,
) -> AdaptResult:
    """Augment each frame and its labels with `pipeline`: presets, or an albumentations pipeline."""
    from adapt.augmentation.augment import Augment

    job = AdaptJob.from_options("augment", dataset, out, seed, copies, workers, progress)
    transform = Augment(pipeline, mosaic_from=job.dataset)
    transform.check_pipeline(job.dataset)
    settings = {"pipeline": transform.description}
    return job.write_dataset(TransformSpec(transform, settings, _format_augment_caption))


def composite(
    dataset: Path | str,
    targets: Path | str,
    out: Path | str | None = None,
    *,
    beta: Beta = None,
    ship_free: bool = False,
    seed: int = 0,
    copies: int = 1,
    max_targets: int = DEFAULT_MAX_TARGETS,
    workers: int | None = None,
    progress: bool = True,
) -> AdaptResult:
    """Paste each frame's ships onto the water of one image in `targets`.

    With `beta`, Fourier adaptation follows. A suspected ship in a target becomes an ignore region, unless
    `ship_free` is true.
    """
    from adapt.compositing.backgrounds import Backgrounds
    from adapt.compositing.composite import Composite
    from adapt.compositing.review import format_composite_notes, save_background_sheet

    check_options(beta=beta, max_targets=max_targets)
    job = AdaptJob.from_options("composite", dataset, out, seed, copies, workers, progress, targets)
    source = job.dataset
    if not any(ship.segmentation for frame in source.frames for ship in frame.annotations):
        raise UserError(f"{source.root} has no ship masks to cut out. Give a dataset from `synthgen render`.")
    backgrounds = Backgrounds(targets, _compute_max_frame_size(source), max_targets, ship_free, progress)
    transform = Composite(backgrounds, source.semantic_classes, source.categories, beta)
    settings = {
        "beta": transform.beta,
        "ship_free": ship_free,
        "targets": _format_targets_identity(backgrounds.targets),
    }
    info = {"semantic_classes": transform.semantic_classes}
    spec = TransformSpec(transform, settings, _format_composite_caption, info=info, sheet_frame_count=48)
    result = job.write_dataset(spec)
    sheet_path = save_background_sheet(backgrounds, result.out)
    notes = format_composite_notes(backgrounds, source, Dataset.open(result.out), sheet_path)
    return replace(result, notes=notes, left_out=backgrounds.skip_reasons)


def _compute_max_frame_size(dataset: Dataset) -> tuple[int, int]:
    return max(frame.width for frame in dataset.frames), max(frame.height for frame in dataset.frames)


def _format_targets_identity(targets: Targets) -> str:
    # This text is stored in `info.adapted` and compared on resuming, so its wording is part of the format.
    return f"{format_count(len(targets), 'picture')}, digest {targets.digest}"


def _format_fda_caption(frame: Frame) -> str:
    return "{target}, beta {beta:g}".format(**frame.details["fda"])


def _format_augment_caption(frame: Frame) -> str:
    return ", ".join(frame.details["augmented"])


def _format_composite_caption(frame: Frame) -> str:
    return frame.details["composite"]["background"] or "fits no background"
