"""Time the segmenter against segmentation_models.pytorch's DeepLabV3+, the data loader, and video prediction.

pip install -c constraints.txt -e ".[benchmarks]"
python benchmarks/train_speed.py DATASET RUN

DATASET holds 512x256 renders, which also make the video. RUN is a trained model with both heads.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from itertools import count
from pathlib import Path

import cv2
import numpy as np
import segmentation_models_pytorch as smp
import torch
from torch import Tensor, nn
from torch.utils.data import default_collate

from synthgen.dataset.reader import Dataset
from synthgen.media.video_writer import VideoWriter
from synthgen.utils.parallel import map_in_threads
from train.data.mixture_dataset import MixtureDataset
from train.export import convert_to_onnx, export, serialize_to_onnx
from train.fitting.optimizer import build_optimizer
from train.fitting.trainer import select_fastest_precision
from train.inference.backends import INPUT_NAME, OnnxBackend
from train.inference.predict import predict
from train.losses import compute_focal_loss, compute_losses
from train.memory import retain_freed_memory
from train.model_config import ModelConfig
from train.models.layers import upsample_bilinear
from train.models.ship_network import ShipNetwork
from train.recipe import load_recipe

# After `train`, which disables its telemetry.
import onnxruntime  # isort: skip

BATCH_SIZE = 8
VIDEO_FRAME_COUNT = 300
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
type TimedJob = Callable[[], object]


class FullResolutionSegmenter(nn.Module):
    """The segmenter, with its logits upsampled to the image size, as smp's are."""

    def __init__(self, network: ShipNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.network(images)
        return upsample_bilinear(outputs["surfaces"], 4), outputs["pixel_types"]


def create_baseline_network() -> nn.Module:
    """Return smp's DeepLabV3+ on the same timm backbone, with four semantic classes."""
    return smp.DeepLabV3Plus("tu-efficientnet_lite0", encoder_weights=None, classes=4)


def measure_median_s(jobs: Mapping[str, TimedJob], round_count: int) -> dict[str, float]:
    """Return each job's median time. The jobs are interleaved, so that load affects them equally."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(round_count + 1):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            times[name].append(time.perf_counter() - start)
    return {name: float(np.median(durations_s[1:])) for name, durations_s in times.items()}


def create_training_step(
    optimizer: torch.optim.Optimizer, forward: TimedJob, compute_loss: Callable[..., Tensor]
) -> TimedJob:
    def run_step() -> float:
        optimizer.zero_grad()
        with torch.autocast(DEVICE, torch.bfloat16, enabled=select_fastest_precision() == "bf16-mixed"):
            loss = compute_loss(forward())
        loss.backward()
        optimizer.step()
        return loss.item()

    return run_step


def create_ship_network_step(model_config: ModelConfig, batch: Mapping[str, Tensor]) -> TimedJob:
    network = ShipNetwork(model_config, download=True).to(DEVICE)
    return create_training_step(
        build_optimizer(network, model_config),
        lambda: network(batch["images"]),
        lambda outputs: sum(compute_losses(outputs, batch, model_config).values()),
    )


def create_baseline_step(batch: Mapping[str, Tensor]) -> TimedJob:
    """Return the baseline's training step, also with channels-last, mixed precision and a fused optimizer."""
    network = create_baseline_network().to(DEVICE, memory_format=torch.channels_last)
    images, labels = batch["images"].permute(0, 3, 1, 2) / 255, batch["candidate_label_mask"].long() % 4
    return create_training_step(
        torch.optim.AdamW(network.parameters(), fused=True),
        lambda: network(images),
        lambda logits: compute_focal_loss(
            -nn.functional.cross_entropy(logits, labels, reduction="none"), 1.5
        ).mean(),
    )


def compare_training(dataset: Dataset) -> None:
    def create_model_config(**changes: dict) -> ModelConfig:
        return ModelConfig.from_recipe(load_recipe(data={"view_share": 1}, **changes), dataset.categories)

    retain_freed_memory()
    cv2.setNumThreads(0)  # As in each process of a fit.
    mixture, indices = MixtureDataset([dataset], [1], create_model_config()), count()

    def load_batch() -> dict[str, Tensor]:
        return default_collate([mixture[next(indices)] for _ in range(BATCH_SIZE)])

    batch = {name: value.to(DEVICE) for name, value in load_batch().items()}
    steps = {
        "smp DeepLabV3+": create_baseline_step(batch),
        "our segmenter": create_ship_network_step(create_model_config(network={"detector": False}), batch),
        "the same, no stage frozen": create_ship_network_step(
            create_model_config(network={"detector": False}, fit={"frozen_stages": 0}), batch
        ),
        "both heads": create_ship_network_step(create_model_config(), batch),
    }
    seconds = measure_median_s(steps, round_count=3)
    print(f"Training on the {DEVICE}, {select_fastest_precision()}, {BATCH_SIZE} frames a step")
    for name, value in seconds.items():
        print(f"  {name}: {BATCH_SIZE / value:.1f} images/s, {seconds['smp DeepLabV3+'] / value:.2f}x")
    loading_s = (
        measure_median_s({"five batches": lambda: [load_batch() for _ in range(5)]}, round_count=3)[
            "five batches"
        ]
        / 5
    )
    print(
        f"  loader: {1000 * loading_s / BATCH_SIZE:.1f} ms a frame, "
        f"{loading_s / seconds['both heads']:.0%} of a step"
    )


def compare_runtimes(dataset: Dataset) -> None:
    def create_inference_job(network: nn.Module, example: Tensor) -> TimedJob:
        model = convert_to_onnx(network.eval(), example, [], {})
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.add_session_config_entry("session.force_spinning_stop", "1")  # Or one steals from the other.
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        return lambda: session.run(None, {INPUT_NAME: example.numpy()})

    image = torch.tensor(dataset.image(dataset.frames[0])[None])
    model_config = ModelConfig.from_recipe(load_recipe(network={"detector": False}), dataset.categories)
    segmenter = FullResolutionSegmenter(ShipNetwork(model_config, download=True))
    jobs = {
        "smp DeepLabV3+": create_inference_job(
            create_baseline_network(), image.permute(0, 3, 1, 2).contiguous() / 255
        ),
        "our segmenter": create_inference_job(segmenter, image),
        "its backbone alone": create_inference_job(segmenter.network.backbone, image),
    }
    seconds = measure_median_s(jobs, round_count=60)
    print("ONNX Runtime on the CPU")
    for name, duration_s in seconds.items():
        print(f"  {name}: {1000 * duration_s:.1f} ms, {seconds['smp DeepLabV3+'] / duration_s:.2f}x")


def measure_video_rate(dataset: Dataset, run: Path, scratch: Path) -> None:
    with closing(VideoWriter(scratch / "clip.mp4", 256, 512)) as video:
        for index in range(VIDEO_FRAME_COUNT):
            video.write_frame(dataset.image(dataset.frames[index % len(dataset.frames)]), index / 25)
    model = export(run, scratch / "model.onnx").path
    print("Video to ships, decoding included")
    for name, ships_only in (("--ships-only", True), ("with frames, masks and an overlay video", False)):
        result = predict(model, scratch / "clip.mp4", scratch / name, ships_only=ships_only, progress=False)
        print(
            f"  {name}: {result.frames_per_second:.1f} frames/s, "
            f"{result.ships / result.frames:.1f} ships a frame"
        )


def measure_network_rate(dataset: Dataset) -> None:
    """Print the frame rate of the network alone, without decoding or post-processing."""
    images, jobs = [dataset.image(dataset.frames[0])] * 32, {}
    for backbone in ("efficientnet_lite0.ra_in1k", "efficientnet_b0.ra_in1k"):
        model_config = ModelConfig.from_recipe(
            load_recipe(network={"backbone": backbone}), dataset.categories
        )
        backend = OnnxBackend(
            serialize_to_onnx(ShipNetwork(model_config, download=True).eval(), model_config), threads=1
        )
        jobs[backbone] = lambda backend=backend: list(map_in_threads(backend, images))
    for name, seconds in measure_median_s(jobs, round_count=3).items():
        print(f"  the network alone, on {name}: {len(images) / seconds:.1f} frames/s")


def main(dataset_path: Path, run: Path) -> None:
    dataset = Dataset.open(dataset_path)
    with tempfile.TemporaryDirectory() as scratch:
        measure_video_rate(dataset, run, Path(scratch))
    measure_network_rate(dataset)
    compare_runtimes(dataset)
    compare_training(dataset)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
