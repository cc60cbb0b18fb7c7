"""Liveries for unpainted models, and random repainting of any ship."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageColor

from blender_scenes.color import LUMINANCE_WEIGHTS, decode_srgb, encode_srgb8
from blender_scenes.mesh import NO_TEXTURE, Mesh, compute_area_vectors, normalize_vectors
from blender_scenes.models.paint_zones import PaintZone, assign_paint_zones
from blender_scenes.models.surface_samples import SurfaceSamples


class ZonePalette(NamedTuple):
    """The candidate sRGB colors of each zone, separated by spaces. The order is that of `PaintZone`."""

    bottom: str = "#7a2a22 #8a3326 #5e2320"
    stripe: str = "#7a2a22 #8a3326"
    hull: str = "#1b1d22 #1c3563 #24507f #1f4a3a #8f2f22 #5b6168"
    deck: str = "#6e3428 #3f5f48 #62676b"
    house: str = "#e6e6e0 #dcdcd6 #e2ddcc"
    top: str = "#22242a #24507f #b5892b #a8352a"


LIVERIES = {
    "merchant": ZonePalette(),
    "working": ZonePalette(stripe="#7a2a22 #d9d9d2", hull="#1b1d22 #1d4a85 #a32d22 #1f5a48 #2c7399"),
    "passenger": ZonePalette(hull="#e6e6e0 #16294d #1c4a8a #1b1d22", deck="#9a8262 #4a7391 #4d7259"),
    "pleasure": ZonePalette(
        bottom="#1a2238 #1b1d22",
        stripe="#1c3563 #a32d22",
        hull="#e6e6e0 #16294d #24608f #8f2622",
        deck="#b39a72 #c4c4bc",
        top="#cfd2d4",
    ),
    "naval": ZonePalette(
        stripe="#17181b", hull="#7f888f #737c84", deck="#484d52", house="#8a9298 #828a91", top="#5d646a"
    ),
    "wooden": ZonePalette(
        bottom="#3a2a1e",
        stripe="#1b1d22 #cfc8b4",
        hull="#4d3322 #6b4a2e #23201e",
        deck="#9c7f58",
        house="#d8d0ba",
        top="#d8d0ba",
    ),
    "bright": ZonePalette(
        bottom="#1b1d22",
        stripe="#1b1d22 #d9d9d2",
        hull="#d4561c #c22d22 #d9ad24",
        deck="#5c6165 #85898a",
        top="#22242a",
    ),
}

_LIVERY_PROBABILITIES = {
    "merchant": 0.35,
    "working": 0.25,
    "passenger": 0.15,
    "naval": 0.1,
    "pleasure": 0.1,
    "bright": 0.05,
}
_MAX_ALBEDO = 0.85
_CABIN_SIZE_WH_M = (2.4, 2.8)


def find_unpainted_faces(mesh: Mesh, is_unpainted: np.ndarray) -> np.ndarray:
    """Return a (T,) mask of the triangles that are white or gray because they lack paint.

    Args:
        is_unpainted: (T,) mask of the triangles that have no material, or whose texture is missing.
    """
    colors = mesh.colours[:, 0]
    is_gray = (np.ptp(colors, axis=1) < 0.06) & (mesh.texture_ids == NO_TEXTURE)
    areas = np.linalg.norm(compute_area_vectors(mesh.corners), axis=1)
    gray_bins = np.rint(colors[:, 0] * 20).astype(int)
    bin_areas = np.bincount(gray_bins, areas * is_gray)
    if bin_areas.max() > 0.98 * areas.sum():  # One gray on the whole model is a default material.
        return is_gray & (is_unpainted | (gray_bins == bin_areas.argmax()))
    # A few unpainted fittings on a painted ship stay gray.
    return is_gray & is_unpainted & (areas[is_gray & is_unpainted].sum() > 0.02 * areas.sum())


def apply_livery(mesh: Mesh, face_mask: np.ndarray, livery_name: str, rng: np.random.Generator) -> Mesh:
    """Replace the colors and textures of the triangles in `face_mask` of a normalized ship with a livery."""
    zoned = assign_paint_zones(mesh, face_mask)
    face_mask = face_mask[zoned.source_indices]
    zone_colors = _sample_zone_colors(LIVERIES[livery_name], rng)
    mesh = replace(
        zoned.mesh,
        colours=np.where(face_mask[:, None, None], zone_colors[zoned.zones, None], zoned.mesh.colours),
        texture_ids=np.where(face_mask, np.int32(NO_TEXTURE), zoned.mesh.texture_ids),
    )
    if livery_name == "passenger":  # Without windows, its superstructure would be a plain white block.
        return _add_cabin_windows(mesh, face_mask & (zoned.zones == PaintZone.HOUSE))
    return mesh


def repaint(mesh: Mesh, rng: np.random.Generator) -> Mesh:
    """Apply a random livery to a normalized ship, keeping its shape, alpha cutouts and luminance detail."""
    gray_mesh, zones = _convert_to_relative_gray(mesh)
    livery_name = rng.choice(list(_LIVERY_PROBABILITIES), p=list(_LIVERY_PROBABILITIES.values()))
    zone_colors = _sample_zone_colors(LIVERIES[livery_name], rng)
    face_colors = (zone_colors * rng.uniform(0.8, 1.1, (len(PaintZone), 1))).astype(np.float32)[zones]
    gains = np.minimum(gray_mesh.colours[..., 0], _MAX_ALBEDO / face_colors.max(axis=1, keepdims=True))
    return replace(gray_mesh, colours=face_colors[:, None] * gains[..., None])


def _convert_to_relative_gray(mesh: Mesh) -> tuple[Mesh, np.ndarray]:
    """Return the mesh in grays, scaled so that each zone's typical gray is 1, and each triangle's zone."""
    zoned = assign_paint_zones(mesh, np.ones(len(mesh.triangles), bool))
    # The square root reduces the original contrast: windows stay dark, but a black hull can become white.
    grays = (np.sqrt(zoned.mesh.colours @ LUMINANCE_WEIGHTS) + np.float32(0.02))[..., None]
    textures = tuple(map(_convert_texture_to_gray, mesh.textures))
    gray_mesh = replace(zoned.mesh, colours=grays.repeat(3, axis=2), textures=textures)
    areas = np.linalg.norm(compute_area_vectors(gray_mesh.corners), axis=1)
    samples = SurfaceSamples.from_face_weights(gray_mesh, areas, 10_000)
    sample_grays = samples.compute_colors()[:, 0]
    sample_zones = zoned.zones[samples.face_indices]
    typical_grays = [
        np.quantile(sample_grays[sample_zones == zone], 0.6) if zone in sample_zones else 1
        for zone in PaintZone
    ]
    divisors = np.maximum(typical_grays, 0.02, dtype=np.float32)[zoned.zones, None, None]
    return replace(gray_mesh, colours=gray_mesh.colours / divisors), zoned.zones


def _convert_texture_to_gray(texture: np.ndarray) -> np.ndarray:
    square_root_table = encode_srgb8(np.sqrt(decode_srgb(np.arange(256) / 255)))
    gray = square_root_table[np.asarray(Image.fromarray(texture).convert("L"))]
    return np.dstack([gray, gray, gray, texture[..., 3]])


def _sample_zone_colors(palette: ZonePalette, rng: np.random.Generator) -> np.ndarray:
    """Return one linear RGB color for each zone, with shape (zones, 3)."""
    srgb_colors = [ImageColor.getrgb(rng.choice(candidates.split())) for candidates in palette]
    return decode_srgb(np.array(srgb_colors) / 255)


def _add_cabin_windows(mesh: Mesh, is_deckhouse: np.ndarray) -> Mesh:
    """Tile a window texture over the vertical triangles of the (T,) mask `is_deckhouse`."""
    texture = np.full((16, 16, 4), 255, np.uint8)
    texture[4:10, 3:13, :3] = 45, 58, 72
    corners = mesh.corners
    normals = np.abs(normalize_vectors(compute_area_vectors(corners)))
    is_wall = is_deckhouse & (normals[:, 2] < 0.35)
    horizontal_m = np.where((normals[:, 1] > normals[:, 0])[:, None], corners[..., 0], corners[..., 1])
    uvs = (np.stack([horizontal_m, corners[..., 2]], axis=2) / _CABIN_SIZE_WH_M).astype(np.float32)
    return replace(
        mesh,
        uvs=np.where(is_wall[:, None, None], uvs, mesh.uvs),
        texture_ids=np.where(is_wall, np.int32(len(mesh.textures)), mesh.texture_ids),
        textures=(*mesh.textures, texture),
    )
