"""The part of a render job that runs in a worker: rendering one group of scenes to encoded files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from blender_scenes.blender import start_blender
from blender_scenes.render_types import RenderQuality, RenderResult
from blender_scenes.scene import Scene
from synthgen.dataset.pictures import SUFFIX_BY_IMAGE_FORMAT, encode_image, encode_semantic
from synthgen.dataset.records import Frame
from synthgen.recipe import RenderRecipe
from synthgen.rendering.annotations import annotate_frame
from synthgen.rendering.frame_metadata import build_frame_metadata

if TYPE_CHECKING:
    from blender_scenes.blender.renderer import Renderer

EncodedFrame = tuple[Frame, dict[str, bytes]]
"""A frame's record, and the contents of its files by name."""


class RenderPlan(Protocol):
    """The frames 0 to frame_count - 1, in groups that share an environment and ship assets."""

    @property
    def recipe(self) -> RenderRecipe:
        """The recipe that the scenes are sampled from."""

    @property
    def frame_count(self) -> int:
        """The total number of frames."""

    @property
    def group_count(self) -> int:
        """The number of groups."""

    def get_frame_indices(self, group_index: int) -> list[int]:
        """Return the sorted indices of a group's frames."""

    def build_scenes(self, group_index: int) -> list[Scene]:
        """Build the scenes of a group, in the order of their indices."""


@dataclass(frozen=True)
class RenderBatch:
    """A worker's task: some or all of the frames of one group."""

    plan: RenderPlan
    group_index: int
    frame_indices: Sequence[int]
    semantic_classes: Sequence[str]
    quality: RenderQuality
    scratch_directory: Path  # Contains the prepared models and skies.
    full_frames: bool = False

    def relocate_files(self, scratch_directory: Path) -> "RenderBatch":
        """Return a copy for a machine on which the prepared models and skies are in `scratch_directory`."""

        def relocate_path(path: Path) -> Path:
            return scratch_directory / path.relative_to(self.scratch_directory)

        plan: Any = self.plan
        models = tuple(
            replace(model, mesh_path=relocate_path(model.mesh_path)) if model.mesh_path else model
            for model in plan.models
        )
        panoramas = tuple(replace(panorama, path=relocate_path(panorama.path)) for panorama in plan.panoramas)
        plan = replace(plan, models=models, panoramas=panoramas)
        return replace(self, plan=plan, scratch_directory=scratch_directory)


def render_batch(batch: RenderBatch) -> list[EncodedFrame]:
    """Render, annotate and encode the frames of `batch`. Call this only in a worker process."""
    frames = []
    for scene, renderer in _iterate_scenes_with_renderer(batch):
        render_scene = renderer.render_full_frame if batch.full_frames else renderer.render_changed_regions
        frames.append(_encode_frame(batch, scene, render_scene(scene)))
    return frames


def save_batch_as_blend(batch: RenderBatch) -> Path:
    """Save the batch's only frame as a .blend file in its scratch directory, and return the path."""
    ((scene, renderer),) = _iterate_scenes_with_renderer(batch)
    path = batch.scratch_directory / "frame.blend"
    renderer.save_blend(scene, path)
    return path


def _iterate_scenes_with_renderer(batch: RenderBatch) -> Iterator[tuple[Scene, "Renderer"]]:
    """Yield each scene of `batch`, grouped by background, with a renderer set to that background."""
    start_blender(batch.quality.thread_count)
    from blender_scenes.blender.renderer import Renderer

    group_scenes = batch.plan.build_scenes(batch.group_index)
    # Load the whole group's assets, so that the Blender scene does not depend on the division into batches.
    assets = list(dict.fromkeys(ship.asset for scene in group_scenes for ship in scene.ships))
    requested_indices = set(batch.frame_indices)
    scenes = [scene for scene in group_scenes if scene.index in requested_indices]
    renderer = None
    for background in dict.fromkeys(scene.background for scene in scenes):
        if renderer and renderer.can_set_background(background):
            renderer.set_background(background)
        else:
            renderer = Renderer(background, assets, batch.quality)
        yield from ((scene, renderer) for scene in scenes if scene.background == background)


def _encode_frame(batch: RenderBatch, scene: Scene, result: RenderResult) -> EncodedFrame:
    recipe = batch.plan.recipe
    frame_id = scene.index + 1
    annotations, semantic_mask = annotate_frame(scene, result, batch.semantic_classes)
    image_name = f"images/{frame_id:06}{SUFFIX_BY_IMAGE_FORMAT[recipe.image_format]}"
    mask_name = f"masks/{frame_id:06}.png"
    files = {
        image_name: encode_image(result.image, recipe.image_format, recipe.jpeg_quality),
        mask_name: encode_semantic(semantic_mask),
    }
    metadata = build_frame_metadata(scene, annotations)
    return Frame(frame_id, image_name, *recipe.size, mask_name, tuple(annotations), metadata), files
