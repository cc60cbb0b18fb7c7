"""A pinhole camera above the origin. Pixel (0, 0) spans 0..1 from the top left corner of the frame."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

NEAR_CLIP_M = 0.05


def compute_axis_rotation(axis: str, angle_deg: float) -> np.ndarray:
    """Return the 3x3 matrix of a right-handed rotation about the axis "x", "y" or "z"."""
    # scipy's Rotation would add 0.35 s to each worker's start, and rounds differently: seeded renders change.
    cos = math.cos(math.radians(angle_deg))
    sin = math.sin(math.radians(angle_deg))
    matrices = {
        "x": [[1, 0, 0], [0, cos, -sin], [0, sin, cos]],
        "y": [[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]],
        "z": [[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]],
    }
    return np.array(matrices[axis])


def compute_direction(bearing_deg: float, elevation_deg: float = 0.0) -> np.ndarray:
    """Return the (3,) unit vector at a bearing, clockwise from +Y, and an elevation above the horizon."""
    return (compute_axis_rotation("z", -bearing_deg) @ compute_axis_rotation("x", elevation_deg))[:, 1]


@dataclass(frozen=True)
class Camera:
    """A pinhole camera's image size, field of view, height and orientation.

    `fov_deg` is horizontal. Positive pitch looks up; positive roll lowers the camera's right side.
    """

    width_px: int
    height_px: int
    fov_deg: float
    height_m: float
    pitch_deg: float = 0.0
    roll_deg: float = 0.0

    @property
    def tan_half_fov(self) -> float:
        """The half-width of the view at unit distance."""
        return math.tan(math.radians(self.fov_deg) / 2)

    @property
    def focal_px(self) -> float:
        """The focal length in pixels."""
        return self.width_px / 2 / self.tan_half_fov

    @property
    def position(self) -> np.ndarray:
        """The (3,) world position in metres."""
        return np.array([0.0, 0.0, self.height_m])

    @cached_property
    def rotation_matrix(self) -> np.ndarray:
        """The 3x3 camera-to-world rotation, whose columns are the right, forward and up axes."""
        return compute_axis_rotation("x", self.pitch_deg) @ compute_axis_rotation("y", self.roll_deg)

    def project_points(self, points: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Return the (..., 2) pixel positions of (..., 3) world points, and a mask of those in front."""
        camera_points = (np.asarray(points) - self.position) @ self.rotation_matrix
        depth = camera_points[..., 1:2]
        offsets = camera_points[..., ::2] * (self.focal_px, -self.focal_px) / np.maximum(depth, NEAR_CLIP_M)
        return np.add(offsets, (self.width_px / 2, self.height_px / 2)), depth[..., 0] > NEAR_CLIP_M

    def compute_rays(self, x_px: ArrayLike, y_px: ArrayLike) -> np.ndarray:
        """Return the (..., 3) unit world directions through pixel positions, which are broadcast."""
        right = np.subtract(x_px, self.width_px / 2)
        up = np.subtract(self.height_px / 2, y_px)
        camera_rays = np.stack(np.broadcast_arrays(right, self.focal_px, up), axis=-1)
        return camera_rays / np.linalg.norm(camera_rays, axis=-1, keepdims=True) @ self.rotation_matrix.T

    def compute_horizon_y(self, x_px: ArrayLike) -> np.ndarray:
        """Return the y coordinate of the horizon, in pixels, at each of `x_px`."""
        right_z, forward_z, up_z = self.rotation_matrix[2]
        offset_px = (right_z * np.subtract(x_px, self.width_px / 2) + forward_z * self.focal_px) / up_z
        return self.height_px / 2 + offset_px

    @cached_property
    def view_bounds(self) -> tuple[float, float, float, float]:
        """The minimum and maximum x/y, then the minimum and maximum z/y, of the rays through the frame."""
        x, y, z = self.compute_rays([0, self.width_px], [[0], [self.height_px]]).reshape(4, 3).T
        depth = np.maximum(y, 0.05)
        x_slopes = x / depth
        z_slopes = z / depth
        return x_slopes.min(), x_slopes.max(), z_slopes.min(), z_slopes.max()
