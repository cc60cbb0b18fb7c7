"""Scoring the network on validation datasets during training."""

from collections.abc import Mapping

from synthgen.dataset.reader import Dataset
from train.inference.predictor import Predictor
from train.inference.torch_backend import TorchBackend
from train.model_config import ModelConfig
from train.models.ship_network import ShipNetwork
from train.scoring.evaluation import score_dataset
from train.scoring.metrics import SUMMARY_METRICS, compute_metrics
from train.scoring.sources import ModelSource

ValidationScores = dict[str, dict[str, float]]
"""The summary metrics by dataset name and metric name."""


def validate_network(
    network: ShipNetwork, model_config: ModelConfig, datasets: Mapping[str, Dataset]
) -> ValidationScores:
    """Score `network` on each dataset in evaluation mode, then return it to training mode."""
    source = ModelSource(Predictor(TorchBackend(network.eval(), model_config)))
    scores = {}
    for name, dataset in datasets.items():
        metrics = compute_metrics(score_dataset(source, dataset))
        scores[name] = {key: metrics[key] for key in SUMMARY_METRICS if key in metrics}
    network.train()
    return scores
