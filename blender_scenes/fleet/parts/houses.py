"""Deckhouses, built one story at a time."""

from dataclasses import dataclass, replace

import numpy as np

from blender_scenes.fleet.hull import Hull
from blender_scenes.fleet.ship import Ship
from blender_scenes.primitives import build_loft, build_railing, build_walls, stack_xyz

STORY_HEIGHT_M = 2.8
_CORNER_ANGLES = np.linspace(0, 1.3, 5)  # Less than pi / 2, so that a rounded end keeps a flat center.


@dataclass(frozen=True)
class DeckPlan:
    """The outline of a floor or a roof. It follows the hull where that is narrower than `half_width_m`."""

    aft_m: float
    fore_m: float
    half_width_m: float
    z_m: float
    nose_m: float = 0  # The length over which the front is rounded.
    tail_m: float = 0
    can_overhang: bool = False  # Whether the plan may extend beyond the hull's side.

    @property
    def length_m(self) -> float:
        """The distance from the aft edge to the forward edge."""
        return self.fore_m - self.aft_m

    def compute_x(self, length_fraction: float) -> float:
        """Return the x at `length_fraction` of the way from the aft edge to the forward edge."""
        return self.aft_m + length_fraction * self.length_m

    def at(self, length_fraction: float, width_fraction: float = 0) -> np.ndarray:
        """Return a (3,) point on the plan.

        Args:
            length_fraction: 0 at the aft edge, 1 at the forward edge.
            width_fraction: -1 at the starboard edge, 1 at the port edge.
        """
        return stack_xyz(self.compute_x(length_fraction), width_fraction * self.half_width_m, self.z_m)

    def inset_edges(self, aft_m: float = 0, fore_m: float = 0, side_m: float = 0) -> "DeckPlan":
        """Return a plan with its edges moved inward by these distances. Negative values move them outward."""
        return replace(
            self,
            aft_m=self.aft_m + aft_m,
            fore_m=self.fore_m - fore_m,
            half_width_m=self.half_width_m - side_m,
        )

    def select_section(
        self, start_fraction: float, end_fraction: float, width_fraction: float = 1
    ) -> "DeckPlan":
        """Return the section between two fractions of the length, scaled in width by `width_fraction`."""
        return replace(
            self,
            aft_m=self.compute_x(start_fraction),
            fore_m=self.compute_x(end_fraction),
            half_width_m=width_fraction * self.half_width_m,
            nose_m=width_fraction * self.nose_m,
            tail_m=width_fraction * self.tail_m,
        )


def foundation(
    ship: Ship, aft_m: float, fore_m: float, half_width_m: float, nose_m: float = 0, tail_m: float = 0
) -> DeckPlan:
    """Return a level floor on the deck, adding a plinth where the deck slopes or steps under it."""
    heights_m = ship.hull.compute_deck_z(np.linspace(aft_m, fore_m, 5))
    floor = DeckPlan(aft_m, fore_m, half_width_m, float(heights_m.min()), nose_m, tail_m)
    height_range_m = float(heights_m.max()) - floor.z_m
    return add_stories(ship, floor, "plain", height_range_m) if height_range_m > 0.02 else floor


def add_stories(
    ship: Ship,
    floor: DeckPlan,
    facade: str,
    height_m: float = STORY_HEIGHT_M,
    *,
    story_count: int = 1,
    rake: float = 0,
    aft_rake: float = 0,
    tumblehome: float = 0,
    color: np.ndarray | None = None,
    roof_color: np.ndarray | None = None,
    bay_m: float | None = None,
) -> DeckPlan:
    """Add stories to a deckhouse, and return their roof.

    Args:
        ship: The ship to modify.
        floor: The outline of the lowest story.
        facade: A key of `FACADES`.
        height_m: Height of one story.
        story_count: Number of stories.
        rake: Inward lean of the forward wall, per meter of height.
        aft_rake: Inward lean of the aft wall, per meter of height.
        tumblehome: Inward lean of the side walls, per meter of height.
        color: Linear RGB of the walls. Defaults to `ship.livery.house`.
        roof_color: Linear RGB of the roof. Defaults to a darker `color`.
        bay_m: Width of a bay. Defaults to the facade's.
    """
    rise_m = story_count * height_m
    roof = replace(
        floor.inset_edges(aft_rake * rise_m, rake * rise_m, tumblehome * rise_m), z_m=floor.z_m + rise_m
    )
    lower_ring, upper_ring = _compute_outlines(ship, floor, roof, lean_m=tumblehome * rise_m)
    color = ship.livery.house if color is None else color
    starboard, port = np.split(upper_ring, 2)
    ship.add_parts(
        build_walls(
            lower_ring,
            upper_ring,
            facade,
            color,
            story_count=story_count,
            bay_m=bay_m,
            is_dirty=ship.livery.wear > 0.3,
        ),
        build_loft([starboard, port[::-1]], 0.8 * color if roof_color is None else roof_color),
    )
    return roof


def add_slab(
    ship: Ship, plan: DeckPlan, thickness_m: float = 0.25, color: np.ndarray | None = None
) -> DeckPlan:
    """Add an overhanging deck or roof with a closed underside, and return its top."""
    starboard, port = np.split(_compute_outlines(ship, plan)[0], 2)
    ship.add_parts(build_loft(np.stack([port[::-1], starboard]) + stack_xyz(0, 0, 0.01), ship.livery.house))
    return add_stories(ship, plan, "plain", thickness_m, color=color)


def wheelhouse(
    ship: Ship, floor: DeckPlan, height_m: float = STORY_HEIGHT_M, rake: float = -0.12
) -> DeckPlan:
    """Add a story with windows on all sides and an overhanging roof, and return the roof."""
    eave_m = 0.1 * height_m
    roof = add_stories(ship, floor, "bridge", height_m, rake=rake, bay_m=0.45 * height_m)
    trim_color = ship.livery.accent if ship.dice.sample_bool(0.2) else None
    return add_slab(ship, roof.inset_edges(-eave_m, -eave_m, -eave_m), eave_m, trim_color)


def add_roof_railing(ship: Ship, plan: DeckPlan, height_m: float = 1.05) -> None:
    """Add a railing around the edge of `plan`."""
    ring = _compute_outlines(ship, plan)[0]
    ship.add_parts(
        build_railing(
            np.vstack([ring, ring[:1]]), ship.livery.house, height_m, *compute_railing_dimensions(ship)
        )
    )


def compute_railing_dimensions(ship: Ship) -> tuple[float, float]:
    """Return the post spacing and the bar thickness of the ship's railings, in meters."""
    # Long ships get fewer, thicker members, which look the same at their typical range.
    return 1.2 + ship.length_m / 70, 0.03 + ship.length_m / 3500


def _compute_outlines(ship: Ship, *plans: DeckPlan, lean_m: float = 0) -> np.ndarray:
    """Return (plans, N, 3) rings, counterclockwise from the starboard quarter.

    Where the rings follow the hull, those after the first are inset from it by `lean_m`.
    """
    first_plan = plans[0]
    end_x_m = np.array([first_plan.aft_m, first_plan.fore_m])
    follows_hull = not first_plan.can_overhang and (
        _compute_available_half_width(ship.hull, end_x_m, first_plan.z_m).min() < first_plan.half_width_m
    )
    rings = []
    for index, plan in enumerate(plans):
        x, width_m = _compute_port_wall(plan, 14 if follows_hull else 2)
        if follows_hull:
            margin_m = 0.03 + (lean_m if index > 0 else 0)
            width_m = np.minimum(
                width_m, np.maximum(_compute_available_half_width(ship.hull, x, plan.z_m) - margin_m, 0)
            )
        rings.append(stack_xyz(np.append(x, x[::-1]), np.append(-width_m, width_m[::-1]), plan.z_m))
    return np.array(rings)


def _compute_available_half_width(hull: Hull, x: np.ndarray, z_m: float) -> np.ndarray:
    """Return the hull's half width at `z_m`, which is less than the deck's below the deck of a flared end."""
    deck_half_width_m = hull.compute_deck_half_width(x)
    is_below_deck = z_m < hull.compute_deck_z(x).max() - 0.01
    return (
        np.minimum(deck_half_width_m, hull.compute_half_beam(x, z_m) - 0.05)
        if is_below_deck
        else deck_half_width_m
    )


def _compute_port_wall(plan: DeckPlan, side_point_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the x and y of the port wall's points, from aft to forward."""
    nose_m = min(plan.nose_m, 0.6 * plan.length_m)
    tail_m = min(plan.tail_m, 0.35 * plan.length_m)
    corner_x = np.sin(_CORNER_ANGLES[1:]) / np.sin(_CORNER_ANGLES[-1])
    corner_y = np.cos(_CORNER_ANGLES[1:])
    x = np.linspace(plan.aft_m + tail_m, plan.fore_m - nose_m, side_point_count)
    y = np.ones(side_point_count)
    if plan.nose_m:
        x = np.append(x, x[-1] + nose_m * corner_x)
        y = np.append(y, corner_y)
    if plan.tail_m:
        x = np.append(x[0] - tail_m * corner_x[::-1], x)
        y = np.append(corner_y[::-1], y)
    return x, y * plan.half_width_m
