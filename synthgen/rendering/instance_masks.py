"""Operations that convert a ship's per-pixel coverage to a connected binary mask."""

import cv2
import numpy as np
import scipy

from blender_scenes.render_types import FULL_COVERAGE
from synthgen.media.image_ops import dilate_mask

HALF_COVERAGE = (FULL_COVERAGE + 1) // 2

_MAX_REMOVED_AREA_PX = 6
_KERNEL_3X3 = np.ones((3, 3), np.uint8)


def find_thin_ridges(coverage: np.ndarray) -> np.ndarray:
    """Return a mask of the center lines of masts that are at least half a pixel wide but span two pixels.

    Args:
        coverage: (H, W) uint8 coverage of one ship.
    """
    padded = np.pad(coverage, 1).astype(np.int16)
    center = padded[1:-1, 1:-1]
    ridge_mask = np.zeros(coverage.shape, bool)
    for before, after in ((padded[1:-1, :-2], padded[1:-1, 2:]), (padded[:-2, 1:-1], padded[2:, 1:-1])):
        ridge_mask |= (center > before) & (center >= after) & (before + center + after >= HALF_COVERAGE)
    return ridge_mask & ~dilate_mask(coverage >= HALF_COVERAGE, 1)


def connect_components(mask: np.ndarray, coverage: np.ndarray, allowed_mask: np.ndarray) -> np.ndarray:
    """Connect the components of `mask` by shortest paths along the ship's partially covered pixels.

    Args:
        mask: (H, W) boolean mask of one ship.
        coverage: (H, W) uint8 coverage of that ship.
        allowed_mask: (H, W) boolean mask of the pixels that a path may use.
    """
    label_count, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=8)
    if label_count <= 2:
        return mask
    # Samples can miss a thin stay in a pixel or two, so a path may also use pixels adjacent to covered ones.
    node_mask = mask | (allowed_mask & dilate_mask(coverage > 0, 1))
    node_mask &= ~cv2.erode(mask.view(np.uint8), _KERNEL_3X3).view(bool)
    costs = np.where(mask, 1e-3, 1 + 4 * (1 - coverage / HALF_COVERAGE).clip(0) + 4 * (coverage == 0))[
        node_mask
    ]
    node_labels = labels[node_mask]

    # Each reachable region gets its own shortest-path tree, whose root is its largest component.
    node_regions = cv2.connectedComponents((node_mask | mask).view(np.uint8), connectivity=8)[1][node_mask]
    component_labels, first_nodes = np.unique(node_labels, return_index=True)
    first_nodes = first_nodes[component_labels > 0]
    component_labels = component_labels[component_labels > 0]
    area_order = np.argsort(stats[component_labels, cv2.CC_STAT_AREA], kind="stable")
    root_labels = dict(zip(node_regions[first_nodes[area_order]], component_labels[area_order], strict=True))
    source_nodes = np.flatnonzero(np.isin(node_labels, list(root_labels.values())))
    _, predecessors, _ = scipy.sparse.csgraph.dijkstra(
        _build_grid_graph(node_mask, costs), indices=source_nodes, return_predecessors=True, min_only=True
    )

    is_on_path = np.zeros(len(costs), bool)
    for node in first_nodes:
        while node >= 0 and not is_on_path[node]:
            is_on_path[node] = True
            node = predecessors[node]
    connected_mask = mask.copy()
    connected_mask[node_mask] |= is_on_path
    return connected_mask


def remove_small_components(mask: np.ndarray) -> np.ndarray:
    """Remove components of at most 6 pixels and 5% of the largest one, such as fragments of rigging."""
    label_count, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=8)
    if label_count <= 2:
        return mask
    areas = stats[:, cv2.CC_STAT_AREA]
    return mask & (areas > min(_MAX_REMOVED_AREA_PX, areas[1:].max() / 20))[labels]


def _build_grid_graph(node_mask: np.ndarray, costs: np.ndarray) -> "scipy.sparse.csr_matrix":
    """Build the 8-connected graph of the pixels in `node_mask`. An edge has the cost of its target node."""
    nodes = np.full(np.add(node_mask.shape, 2), -1, np.int32)
    nodes[1:-1, 1:-1][node_mask] = np.arange(len(costs))
    offsets = (np.arange(-1, 2)[:, None] * nodes.shape[1] + np.arange(-1, 2)).ravel()
    neighbors = nodes.ravel()[np.flatnonzero(nodes >= 0)[:, None] + offsets[offsets != 0]]
    targets = neighbors[neighbors >= 0]
    row_pointers = np.concatenate([[0], np.cumsum((neighbors >= 0).sum(axis=1))])
    return scipy.sparse.csr_matrix((costs[targets], targets, row_pointers), shape=(len(costs), len(costs)))
