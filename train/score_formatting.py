"""Formatting evaluation results for the terminal."""

from collections.abc import Mapping

from synthgen.utils.formatting import format_count


def format_frame_counts(counts_by_domain: Mapping[str, int]) -> str:
    """Return what a score was measured on, such as "70 rendered frames and 12 real frames"."""
    return " and ".join(format_count(count, f"{domain} frame") for domain, count in counts_by_domain.items())


def format_scores(scores: Mapping[str, float]) -> str:
    """Return the scores on one line, such as "ship_iou 0.812, recall 0.900"."""
    return ", ".join(f"{name} {value:.3f}" for name, value in scores.items())
