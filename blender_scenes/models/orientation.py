"""Estimation of a model's up axis and bow direction from its shape, with the file's convention as a prior."""

from dataclasses import dataclass
from itertools import permutations
from typing import NamedTuple

import numpy as np

from blender_scenes.mesh import Mesh, normalize_vectors
from blender_scenes.models.height_maps import HeightMaps
from blender_scenes.models.overrides import OVERRIDE_REASON, Estimate, ModelOverrides
from blender_scenes.models.shape_cues import compute_bow_cues, score_axis_assignment, score_uprightness
from blender_scenes.models.source import Axis, CoordinateConvention, find_nearest_axis, get_axis_vector
from blender_scenes.models.symmetry import SymmetryScorer, estimate_model_axes

# An estimate whose score exceeds the alternative's by less than this is marked as a guess.
_MIN_UP_MARGIN = 0.5
_MIN_BOW_MARGIN = 0.25
_MAX_PRESERVED_TILT_COSINE = np.cos(np.radians(10))  # A smaller tilt from an overridden up axis is kept.
_UP_GUESS_REASON = "a guess, since the shape is ambiguous: check it"
_BOW_GUESS_REASON = "a guess, since the ends look alike: check it"


@dataclass(frozen=True, eq=False)
class Orientation:
    """The rotation that makes a model upright with its bow toward +X, and the nearest file axes."""

    rotation: np.ndarray  # (3, 3); the rows are the bow, port and up directions in the file's axes
    up: Estimate[Axis]
    bow: Estimate[Axis]


class _PoseCandidate(NamedTuple):
    score: float
    longitudinal_axis: np.ndarray
    up: np.ndarray


def estimate_orientation(
    mesh: Mesh, points: np.ndarray, convention: CoordinateConvention, overrides: ModelOverrides
) -> Orientation:
    """Estimate the up and bow directions that `overrides` does not set. `points` sample the surface."""
    candidates = _rank_poses(mesh, points, convention, overrides)
    best_score, longitudinal_axis, up = candidates[0]
    up_margin = min((best_score - other.score for other in candidates if other.up @ up < 0.5), default=np.inf)
    up_reason = OVERRIDE_REASON if overrides.up else _explain_up_axis(up, up_margin, convention)

    rotation = np.array([longitudinal_axis, np.cross(up, longitudinal_axis), up])
    if overrides.bow:
        bow_sign = np.sign(longitudinal_axis @ get_axis_vector(overrides.bow))
        bow_reason = OVERRIDE_REASON
    else:
        bow_sign, bow_reason = _estimate_bow_sign(points @ rotation.T, longitudinal_axis, convention)
    rotation[:2] *= bow_sign
    return Orientation(
        rotation, _create_axis_estimate(up, up_reason), _create_axis_estimate(rotation[0], bow_reason)
    )


def _rank_poses(
    mesh: Mesh, points: np.ndarray, convention: CoordinateConvention, overrides: ModelOverrides
) -> list[_PoseCandidate]:
    """Score each assignment of the model's axes that agrees with `overrides`, and return the best first."""
    scorer = SymmetryScorer(points)
    axes = _align_axes_with_overrides(estimate_model_axes(mesh, points, scorer), overrides)
    symmetries = [scorer.score_plane(axis) for axis in axes]
    candidates = []
    for x_index, y_index, z_index in permutations(range(3)):
        height_maps = HeightMaps.from_points(points[::2] @ axes[[x_index, y_index, z_index]].T, 48, 16)
        assignment_score = score_axis_assignment(height_maps, symmetries[y_index], symmetries[z_index])
        uprightness = score_uprightness(height_maps)
        for sign in (1, -1):
            up = sign * axes[z_index]
            if _is_pose_allowed(axes[x_index], up, overrides):
                score = assignment_score + sign * uprightness + _score_up_prior(up, convention)
                candidates.append(_PoseCandidate(score, axes[x_index], up))
    return sorted(candidates, key=lambda candidate: -candidate.score)


def _align_axes_with_overrides(axes: np.ndarray, overrides: ModelOverrides) -> np.ndarray:
    # An override selects the nearest of the model's axes, so that a rotated model is still aligned.
    if overrides.up is None:
        return axes
    up = get_axis_vector(overrides.up)
    first, second, nearest = axes[np.argsort(np.abs(axes @ up))]
    if abs(nearest @ up) > _MAX_PRESERVED_TILT_COSINE:
        third = normalize_vectors(np.cross(up, first))
        return np.array([np.cross(third, up), third, up])
    if overrides.bow:
        bow = get_axis_vector(overrides.bow)
        if np.abs(np.array([first, second]) @ bow).max() < abs(nearest @ bow):
            return np.eye(3)  # Both overrides would select the same model axis.
    return axes


def _is_pose_allowed(longitudinal_axis: np.ndarray, up: np.ndarray, overrides: ModelOverrides) -> bool:
    pose_axes = np.array([longitudinal_axis, np.cross(up, longitudinal_axis), up])

    def is_nearest_axis(direction: np.ndarray, axis: Axis) -> bool:
        vector = get_axis_vector(axis)
        return abs(direction @ vector) >= np.abs(pose_axes @ vector).max() - 0.02

    if overrides.up and not (is_nearest_axis(up, overrides.up) and up @ get_axis_vector(overrides.up) > 0):
        return False
    return overrides.bow is None or is_nearest_axis(longitudinal_axis, overrides.bow)


def _score_up_prior(up: np.ndarray, convention: CoordinateConvention) -> float:
    axis = find_nearest_axis(up)
    if axis == convention.up:
        return 1.0 if convention.is_up_declared else 0.6
    return 0.3 if axis in ("+Y", "+Z") else 0.0


def _explain_up_axis(up: np.ndarray, margin: float, convention: CoordinateConvention) -> str:
    if margin < _MIN_UP_MARGIN:
        return _UP_GUESS_REASON
    source = "the file's declared axis" if convention.is_up_declared else "the format's usual axis"
    if find_nearest_axis(up) == convention.up:
        return f"the shape agrees with {source}"
    return f"from the shape, although {source} is {convention.up}"


def _estimate_bow_sign(
    points: np.ndarray, longitudinal_axis: np.ndarray, convention: CoordinateConvention
) -> tuple[int, str]:
    """Return 1 if the bow of the upright `points` is toward +X, or else -1, and the reason."""
    cues = compute_bow_cues(points)
    # Exporters put the front toward +Z when Y is up; robotics and naval architecture put it toward +X.
    usual_bow = get_axis_vector("+Z" if convention.up == "+Y" else "+X")
    prior_score = 0.05 * longitudinal_axis @ usual_bow + 1e-6 * longitudinal_axis.sum()
    score = sum(cues.values()) + prior_score
    sign = 1 if score >= 0 else -1
    if abs(score) < _MIN_BOW_MARGIN:
        return sign, _BOW_GUESS_REASON
    main_cues = [name for name, value in cues.items() if sign * value > abs(score) / 5]
    return sign, "that end is " + " and ".join(main_cues)


def _create_axis_estimate(direction: np.ndarray, reason: str) -> Estimate[Axis]:
    axis = find_nearest_axis(direction)
    angle_deg = np.degrees(np.arccos(min(1.0, direction @ get_axis_vector(axis))))
    angle_note = f"; the model was {angle_deg:.0f} degrees off that axis" if angle_deg >= 0.5 else ""
    return Estimate(axis, reason + angle_note, is_guess=reason in (_UP_GUESS_REASON, _BOW_GUESS_REASON))
