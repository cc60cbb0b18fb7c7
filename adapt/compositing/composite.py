"""Copy-paste of a frame's ships onto a real background, as a transform of samples."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from adapt.background_analysis.horizon import Horizon
from adapt.compositing.backgrounds import Backgrounds
from adapt.compositing.canvas import CompositeCanvas
from adapt.compositing.cutouts import (
    Cutout,
    compute_union_mask,
    estimate_horizon,
    estimate_waterline,
    find_cutouts,
    group_touching_ships,
)
from adapt.compositing.lighting import SceneLighting, harmonize_lighting
from adapt.compositing.matting import extract_foreground
from adapt.compositing.placement import CompositePlacement, compute_margins, sample_placement
from adapt.fourier import swap_low_frequencies
from adapt.options import Beta, parse_beta_range, sample_beta
from adapt.sample import Instance, Sample
from adapt.visibility import ignore_invisible_instances
from synthgen.dataset.class_ids import get_class_ids
from synthgen.dataset.classes import build_semantic_classes
from synthgen.dataset.records import IGNORE_INDEX, NOT_SHIP
from synthgen.dataset.rle import find_connected_components

_ATTEMPT_COUNTS_BY_SCALE = {1.0: 8, 0.7: 4, 0.5: 4, 0.3: 8}
"""The number of backgrounds that are tried at each scale of the ships."""
_SOURCE_SCENE_DETAILS = ("environment", "scene", "difficulties", "ships_labelled")


class Composite:
    """Pastes a sample's ships onto the water of a random background, and records it under "composite".

    Ships that augmentation has truncated are not pasted, and a ship that the frame's edge cuts stays against
    that edge. A sample with no ships gives an empty background. A sample whose ships fit no background is
    returned unchanged, with a background of None.

    Args:
        backgrounds: The real images.
        semantic_classes: Those of the source dataset. The output masks use `self.semantic_classes`, which
            adds NOT_SHIP.
        categories: Those of the source dataset.
        beta: If given, the result also takes the background's low-frequency amplitude.
    """

    def __init__(
        self,
        backgrounds: Backgrounds,
        semantic_classes: Sequence[str],
        categories: Sequence[str],
        beta: Beta = None,
    ) -> None:
        self.backgrounds = backgrounds
        self.beta = parse_beta_range(beta)
        self.semantic_classes = build_semantic_classes(categories, [*semantic_classes, NOT_SHIP])
        self._categories = categories
        self._class_ids = get_class_ids(self.semantic_classes)

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        cutouts = find_cutouts(sample, self._class_ids["land"])
        horizon = estimate_horizon(sample, cutouts, self._class_ids["sea"])
        ship_mask = compute_union_mask(cutouts).to_array() if cutouts else None
        lighting = SceneLighting.from_image(sample.image, horizon, ship_mask)
        height, width = sample.image.shape[:2]
        for scale, source, scaled_cutouts, scaled_horizon in _generate_scaled_sources(
            sample, cutouts, horizon
        ):
            attempt_count = _ATTEMPT_COUNTS_BY_SCALE[scale]
            placement = self._find_placement(
                scaled_cutouts, scaled_horizon, (width, height), attempt_count, rng
            )
            if placement:
                background_image, image = composite_layers(
                    source.image, scaled_horizon, lighting, placement, self.backgrounds, rng
                )
                result = self._build_sample(source, image, placement, scale)
                return ignore_invisible_instances(self._apply_fda(result, background_image, rng))
        return sample.add_details(composite={"background": None})

    def _find_placement(
        self,
        cutouts: list[Cutout],
        horizon: Horizon,
        size_wh: tuple[int, int],
        attempt_count: int,
        rng: np.random.Generator,
    ) -> CompositePlacement | None:
        """Return the first placement with all cutouts on water, or else the best that has at least half."""
        best = None
        for index in rng.integers(len(self.backgrounds.usable), size=attempt_count):
            placement = sample_placement(cutouts, horizon, size_wh, self.backgrounds.usable[index], rng)
            if placement and (best is None or len(placement.placed_cutouts) > len(best.placed_cutouts)):
                best = placement
            if best and len(best.placed_cutouts) == len(cutouts):
                break
        return best if best and 2 * len(best.placed_cutouts) >= len(cutouts) else None

    def _build_sample(
        self, source: Sample, image: np.ndarray, placement: CompositePlacement, scale: float
    ) -> Sample:
        """Return the composited `image` with its labels, details and provenance."""
        height, width = image.shape[:2]
        background = placement.background
        instances = [
            replace(instance, box_mask=instance.box_mask.translate(*placement.shift_xy))
            for cutout in placement.placed_cutouts
            for instance in cutout.instances
        ]
        semantic = np.full((height, width), self._class_ids[NOT_SHIP], np.uint8)
        semantic[placement.warp_background(background.analysis.ship_mask, width, height)] = IGNORE_INDEX
        for instance in instances:
            instance.box_mask.fill(semantic, self._class_ids[instance.category])
        is_ignored = semantic == IGNORE_INDEX
        if self._categories and is_ignored.any():
            regions = find_connected_components(is_ignored)
            instances += (Instance(self._categories[0], region, iscrowd=True) for region in regions)
        record = {
            "background": self.backgrounds.get_name(background),
            "horizon_px": placement.horizon.compute_y([0, width]).round(1).tolist(),
            "ship_scale": scale,
        }
        details = {key: value for key, value in source.details.items() if key not in _SOURCE_SCENE_DETAILS}
        result = Sample(image, semantic, tuple(instances), details, source.provenance)
        result = result.add_target(self.backgrounds.targets.provenances[background.index], is_background=True)
        return result.remove_viewpoint().add_details(composite=record)

    def _apply_fda(self, sample: Sample, background_image: np.ndarray, rng: np.random.Generator) -> Sample:
        if self.beta is None:
            return sample
        beta = sample_beta(self.beta, rng)
        image = swap_low_frequencies(sample.image, background_image, beta)
        record = {"target": sample.details["composite"]["background"], "beta": beta}
        return replace(sample, image=image).add_details(fda=record)


def composite_layers(
    source_image: np.ndarray,
    source_horizon: Horizon,
    source_lighting: SceneLighting,
    placement: CompositePlacement,
    backgrounds: Backgrounds,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Extract and relight the placed ships of `source_image`, and draw them with their reflections.

    Returns:
        The warped background without the ships, and with them. Both have the size of `source_image`.
    """
    height, width = source_image.shape[:2]
    background = placement.background
    background_image = placement.warp_background(backgrounds.targets[background.index], width, height)
    canvas = CompositeCanvas(
        background_image.copy(),
        reflection_mask=placement.warp_background(background.analysis.water_mask, width, height),
        blur_sigma_px=background.blur_sigma_px * placement.zoom,
        noise_std=background.noise_std * min(placement.zoom, 1),
        noise_scale_px=placement.zoom,
    )
    target_lighting = SceneLighting.from_image(background_image, placement.horizon)
    shift_x, shift_y = placement.shift_xy
    layers = []
    for cutout in placement.placed_cutouts:
        layer = extract_foreground(source_image, cutout.box_mask)
        layer = harmonize_lighting(layer, source_lighting, target_lighting, rng)
        layers.append(layer.translate(shift_x, shift_y))
        for instance in cutout.instances:
            ship_layer = layer.apply_mask(instance.box_mask)
            columns = ship_layer.left + np.arange(ship_layer.alpha.shape[1])
            waterline_y = np.interp(columns, *estimate_waterline(instance.box_mask, source_horizon))
            canvas.draw_reflection(ship_layer.translate(shift_x, shift_y), waterline_y + shift_y, rng)
    for layer in layers:
        canvas.draw_layer(layer, rng)
    return background_image, canvas.image


def _generate_scaled_sources(
    sample: Sample, cutouts: list[Cutout], horizon: Horizon
) -> Iterator[tuple[float, Sample, list[Cutout], Horizon]]:
    """Yield each scale in descending order, with the sample, cutouts and horizon at that scale."""
    yield 1.0, sample, cutouts, horizon
    if not cutouts:
        return
    margins = compute_margins(cutouts)
    # If ships touch two opposite edges of the frame, downscaling would expose a truncated end.
    if not margins.any(axis=0).all():
        return
    size_wh = np.array(sample.image.shape[1::-1])
    anchor_xy = np.select([margins[0] == 0, margins[1] == 0], [0, 1], 0.5)
    instances = tuple(instance for cutout in cutouts for instance in cutout.instances)
    source = replace(sample, semantic=None, instances=instances)
    for scale in list(_ATTEMPT_COUNTS_BY_SCALE)[1:]:
        left, top = (anchor_xy * (size_wh - np.rint(size_wh * scale))).astype(int).tolist()
        scaled = source.scale_and_translate(scale, (left, top), *size_wh.tolist())
        scaled_cutouts = group_touching_ships([ship for ship in scaled.instances if not ship.iscrowd])
        scaled_horizon = Horizon(scale * horizon.left_px + top - horizon.slope * left, horizon.slope)
        yield scale, scaled, scaled_cutouts, scaled_horizon
