"""Human figures, which face forward."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from blender_scenes.fleet.ship import Ship
from blender_scenes.mesh import Mesh, concatenate_meshes
from blender_scenes.primitives import (
    build_ellipsoid,
    build_revolved_surface,
    build_struts,
    parse_color,
    replicate_mesh,
    stack_xyz,
    transform_mesh,
)

_TROUSER_COLORS = ("#20263a", "#1e1f22", "#3c4a63", "#8b8068", "#c8551f")
_JACKET_COLORS = ("#c42d22", "#e2621c", "#d9b92a", "#20263a", "#1e1f22", "#2a62a8", "#dededa", "#55604c")
_SKIN_COLORS = ("#d9a98a", "#c48e6a", "#94623f", "#5d3c28")
_HAIR_AND_HAT_COLORS = ("#1c1816", "#1c1816", "#4b3423", "#a58a5a", "#dededa", "#20263a")
_LEG_JOINTS = {  # x and z of the knee and the foot, relative to the hip.
    "standing": ((0.02, 0), (-0.45, -0.9)),
    "sitting": ((0.42, 0.5), (0.02, -0.36)),
    "paddling": ((0.2, 0.3), (-0.01, -0.02)),
}
HAND_OFFSETS = stack_xyz(0.4, (-0.24, 0.24), 0.3)  # Relative to the hips of a seated person.


def add_people(ship: Ship, positions: ArrayLike, pose: str = "standing") -> None:
    """Add a person with random colors at each position.

    Args:
        ship: The ship to modify.
        positions: (..., 3) positions of the feet if standing, otherwise of the seat.
        pose: "standing", "sitting" or "paddling".
    """
    hips = np.reshape(positions, (-1, 3)) + stack_xyz(0, 0, 0.9 if pose == "standing" else 0.06)
    for part, color_options in zip(
        _build_body_parts(pose),
        (_TROUSER_COLORS, _JACKET_COLORS, _SKIN_COLORS, _HAIR_AND_HAT_COLORS),
        strict=True,
    ):
        ship.add_parts(
            replicate_mesh(
                part, hips, [parse_color(color) for color in ship.dice.choices(color_options, k=len(hips))]
            )
        )


@cache
def _build_body_parts(pose: str) -> tuple[Mesh, ...]:
    """Build white meshes of the legs, jacket, face and hair, with the hips at the origin."""
    white = (1, 1, 1)
    side_signs = np.array([[-1], [1]])
    leg_x, leg_z = _LEG_JOINTS[pose]
    legs = _build_limbs(stack_xyz((0, *leg_x), side_signs * 0.1, (0.03, *leg_z)), 0.085)
    hand_x, _, hand_z = (0.1, 0, 0) if pose == "standing" else HAND_OFFSETS[0]
    arms = _build_limbs(
        stack_xyz((0, hand_x / 3, hand_x), side_signs * (0.2, 0.28, 0.24), (0.53, 0.25, hand_z)), 0.055
    )
    trunk = build_revolved_surface(
        (0.19, 0.18, 0.22, 0.2, 0.05), (-0.06, 0.15, 0.42, 0.55, 0.62), white, side_count=8
    )
    torso = transform_mesh(trunk, scale=(0.68, 1, 1))
    face = build_ellipsoid((0.02, 0, 0.71), (0.1, 0.085, 0.125), white, side_count=6)
    hair = build_ellipsoid((-0.02, 0, 0.76), (0.11, 0.095, 0.1), white, side_count=6)
    return legs, concatenate_meshes([torso, arms]), face, hair


def _build_limbs(joints: np.ndarray, radius_m: float) -> Mesh:
    return build_struts(
        joints[:, :-1], joints[:, 1:], radius_m, (1, 1, 1), side_count=5, taper=0.85, capped=True
    )
