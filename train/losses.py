"""The losses of both heads, computed from the network's outputs and a batch of encoded targets."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from train.boxes import ANCHORS_PER_CELL
from train.data.target_encoding import CANDIDATE_LABEL_BITS, UNKNOWN
from train.model_config import ModelConfig
from train.models.layers import upsample_bilinear

TensorMap = Mapping[str, Tensor]

_SMOOTH_L1_BETA = 0.1
_ANCHOR_CLASS_WEIGHT = 0.1
_PIXEL_CLASS_WEIGHT = 0.6
_PIXEL_WEIGHT = 4.0
_MASKED_LOGIT = -1e4
_DICE_SMOOTHING_PX = 64


def compute_focal_loss(log_p_true: Tensor, gamma: float, alpha: Tensor | float = 1.0) -> Tensor:
    """Return the element-wise focal loss of Lin et al., -alpha * (1 - p_t)^gamma * log(p_t)."""
    # The clamp keeps the gradient finite at p_t = 1 when gamma is below 1.
    return -alpha * (-log_p_true.expm1()).clamp(min=1e-12) ** gamma * log_p_true


def unpack_candidate_labels(candidate_label_mask: Tensor, channel_names: Sequence[str]) -> Tensor:
    """Convert (N, H, W) bit sets of candidate classes to (N, len(channel_names), H, W) booleans."""
    return torch.stack([candidate_label_mask & CANDIDATE_LABEL_BITS[name] > 0 for name in channel_names], 1)


def compute_candidate_log_probability(log_probabilities: Tensor, is_candidate: Tensor) -> Tensor:
    """Return the (N, H, W) log of the candidate classes' total probability, from (N, C, H, W) inputs."""
    return log_probabilities.masked_fill(~is_candidate, _MASKED_LOGIT).logsumexp(1)


def compute_losses(outputs: TensorMap, targets: TensorMap, model_config: ModelConfig) -> dict[str, Tensor]:
    """Return each weighted scalar loss term by name. Training minimizes their sum."""
    outputs = {name: logits.float() for name, logits in outputs.items()}
    losses: dict[str, Tensor] = {}
    if "surfaces" in outputs:
        losses |= _compute_semantic_losses(outputs, targets, model_config)
    if "anchor_ships" in outputs:
        losses |= _compute_anchor_losses(outputs, targets, model_config)
    return losses


def _compute_semantic_losses(
    outputs: TensorMap, targets: TensorMap, model_config: ModelConfig
) -> dict[str, Tensor]:
    recipe = model_config.recipe.loss
    # Subsampling the pixels by 2 on each axis gives nearly the same gradient for a quarter of the work.
    log_probabilities = upsample_bilinear(outputs["surfaces"], 4)[..., ::2, ::2].contiguous().log_softmax(1)
    candidate_label_mask = targets["candidate_label_mask"][:, ::2, ::2]
    weights = targets["pixel_weights"][:, ::2, ::2]
    class_ids = targets["pixel_types"][:, ::2, ::2]
    is_candidate = unpack_candidate_labels(candidate_label_mask, model_config.semantic_channel_names)
    log_p_true = compute_candidate_log_probability(log_probabilities, is_candidate)
    log_p_class = _gather_class_log_probability(outputs["pixel_types"], class_ids)
    losses = {}
    if model_config.recipe.network.segmenter == "per_class":
        log_p_true = log_p_true + log_p_class
    else:
        class_loss = _compute_weighted_mean(-log_p_class, weights * (class_ids != UNKNOWN))
        losses["pixel_type"] = _PIXEL_CLASS_WEIGHT * class_loss
    focal_loss = compute_focal_loss(log_p_true, recipe.gamma)
    losses["pixel"] = _PIXEL_WEIGHT * _compute_weighted_mean(focal_loss, weights * ~is_candidate.all(1))
    if recipe.dice:
        losses["dice"] = recipe.dice * _compute_dice_loss(log_probabilities, is_candidate)
    return losses


def _compute_dice_loss(log_probabilities: Tensor, is_candidate: Tensor) -> Tensor:
    """Return the mean Dice loss of the ship channel, ignoring pixels whose label leaves ship undecided."""
    is_ship = ~is_candidate[:, :-1].any(1)
    probabilities = log_probabilities[:, -1].exp() * (is_ship | ~is_candidate[:, -1])
    intersection = (probabilities * is_ship).sum((1, 2))
    total = (probabilities + is_ship).sum((1, 2))
    return ((total - 2 * intersection) / (total + _DICE_SMOOTHING_PX)).mean()


def _gather_class_log_probability(logits: Tensor, class_ids: Tensor) -> Tensor:
    """Return the log probability of each pixel's class in its cell of `logits`, or 0 if the class is unknown.

    Args:
        logits: (N, classes, rows, columns).
        class_ids: (N, H, W), where H / rows and W / columns are the same integer.
    """
    batch_size, _, rows, columns = logits.shape
    cell_size = class_ids.shape[1] // rows
    ids_by_cell = class_ids.reshape(batch_size, rows, cell_size, columns, cell_size)
    ids_by_cell = ids_by_cell.permute(0, 2, 4, 1, 3).flatten(1, 2)
    log_probabilities = logits.log_softmax(1).gather(1, ids_by_cell.clamp(min=0).long())
    return functional.pixel_shuffle(log_probabilities, cell_size)[:, 0] * (class_ids != UNKNOWN)


def _compute_anchor_losses(
    outputs: TensorMap, targets: TensorMap, model_config: ModelConfig
) -> dict[str, Tensor]:
    recipe = model_config.recipe.loss
    labels = targets["anchor_labels"]
    logits = outputs["anchor_ships"]
    is_positive = labels == 1
    log_p_true = functional.logsigmoid(torch.where(is_positive, logits, -logits))
    alpha = torch.where(is_positive, recipe.alpha, 1 - recipe.alpha)
    objectness_loss = compute_focal_loss(log_p_true, recipe.gamma, alpha)
    image_indices, anchor_indices = is_positive.nonzero(as_tuple=True)
    box_loss = functional.smooth_l1_loss(
        outputs["anchor_offsets"][image_indices, anchor_indices],
        targets["anchor_offsets"][image_indices, anchor_indices],
        reduction="sum",
        beta=_SMOOTH_L1_BETA,
    )
    class_loss = functional.cross_entropy(
        outputs["cell_types"][image_indices, anchor_indices // ANCHORS_PER_CELL],
        targets["anchor_types"][image_indices, anchor_indices].long(),
        ignore_index=UNKNOWN,
        reduction="sum",
    )
    # The batch size is a lower bound, which stabilizes batches with few positive anchors.
    normalizer = max(len(anchor_indices), len(labels))
    return {
        "anchor": 2 * (objectness_loss * (labels != UNKNOWN)).sum() / normalizer,
        "box": box_loss / normalizer,
        "anchor_type": _ANCHOR_CLASS_WEIGHT * class_loss / normalizer,
    }


def _compute_weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)
