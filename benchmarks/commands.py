"""Time every command and its Python call, with peak memory, on a small, a usual and a tenfold input.

python benchmarks/commands.py RUN SCRATCH [CASE...]

RUN is a trained model with its model.onnx. Inputs and results stay in SCRATCH, so the script resumes. One
process gives both times: the command's from outside, and its Python function's from a timing wrapper.
"""

import json
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from inputs import BenchmarkInputs, create_sweep_options

from synthgen.dataset.reader import Dataset

FRAME_COUNTS = (72, 3600, 36_000)
BACKGROUND_COUNTS = (50, 500, 5000)
VIDEO_DURATIONS_S = (6, 60, 600)
TRIANGLE_COUNTS = (10_000, 100_000, 1_000_000)
SIZES = ("512x256", "1920x1080", "3840x2160")
KILL_INTERVAL_S = 30
TIMING_SCRIPT = """
import importlib, sys, time
from pathlib import Path
report, call, sys.argv = Path(sys.argv[1]), sys.argv[2], sys.argv[3:]
module, _, name = call.rpartition(".")
function = getattr(owner := importlib.import_module(module), name)
def call_timed(*arguments, **options):
    start, result = time.perf_counter(), function(*arguments, **options)
    report.write_text(str(time.perf_counter() - start))
    return result
setattr(owner, name, call_timed)
importlib.import_module(sys.argv[0] + ".cli").main()
"""


@dataclass(frozen=True)
class BenchmarkCase:
    """One command, with the input sizes to time it on."""

    command: str
    function_path: str
    unit: str
    sizes: tuple
    create_arguments: Callable[..., list]  # From the inputs and a size.
    suffix: str | None = ""  # The suffix of --out, or None if the command has no --out.


def create_dataset_case(
    command: str, function_path: str, *options: str, suffix: str | None = ""
) -> BenchmarkCase:
    return BenchmarkCase(
        command,
        function_path,
        "frames",
        FRAME_COUNTS,
        lambda inputs, size: [inputs.prepare_sweep(size), *options],
        suffix,
    )


def create_adaptation_cases(name: str) -> dict[str, BenchmarkCase]:
    def create_arguments(inputs: BenchmarkInputs, frame_count: int, background_count: int) -> list:
        return [inputs.prepare_sweep(frame_count), "--targets", inputs.prepare_images(background_count)]

    command_and_function = f"adapt {name}", f"adapt.datasets.{name}"
    return {
        name: BenchmarkCase(
            *command_and_function,
            "frames",
            FRAME_COUNTS,
            lambda inputs, size: create_arguments(inputs, size, BACKGROUND_COUNTS[0]),
        ),
        f"{name}-backgrounds": BenchmarkCase(
            *command_and_function,
            "backgrounds, 360 frames",
            BACKGROUND_COUNTS,
            lambda inputs, size: create_arguments(inputs, 360, size),
        ),
    }


RENDER = "synthgen render", "synthgen.rendering.render"
SHIPS = "synthgen ships", "synthgen.ships.survey_ships"
CASES = {
    "sweep": BenchmarkCase(
        *RENDER, "frames, with workers killed", FRAME_COUNTS, lambda _, size: create_sweep_options(size)
    ),
    "sizes": BenchmarkCase(
        *RENDER,
        "pixels, 12 frames",
        SIZES,
        lambda _, size: [*create_sweep_options(72), "--headings", "0:330:30", "--size", size],
    ),
    "triangles": BenchmarkCase(
        *RENDER,
        "triangles, 72 frames",
        TRIANGLE_COUNTS,
        lambda inputs, size: [
            *create_sweep_options(72, has_user_models=True),
            "--ships",
            inputs.prepare_model(size),
        ],
    ),
    "fleet": BenchmarkCase(
        "synthgen fleet",
        "synthgen.fleet_export.export_fleet",
        "models",
        (2, 20, 200),
        lambda inputs, size: inputs.create_fleet_options(size),
    ),
    "ships": BenchmarkCase(
        *SHIPS, "models", (2, 20, 200), lambda inputs, size: [inputs.prepare_fleet(size)], ".png"
    ),
    "ship": BenchmarkCase(
        *SHIPS, "triangles", TRIANGLE_COUNTS, lambda inputs, size: [inputs.prepare_model(size)], ".png"
    ),
    "preview": create_dataset_case("synthgen preview", "synthgen.preview.preview", suffix=".png"),
    "report": create_dataset_case("synthgen report", "synthgen.report.write_report", suffix=".html"),
    "check": create_dataset_case("synthgen check", "synthgen.sharing.check", suffix=None),
    "pack": create_dataset_case("synthgen pack", "synthgen.sharing.pack", suffix=".zip"),
    "split": create_dataset_case("synthgen split", "synthgen.sharing.split"),
    "merge": BenchmarkCase(
        "synthgen merge",
        "synthgen.sharing.merge",
        "frames",
        FRAME_COUNTS,
        lambda inputs, size: [inputs.prepare_sweep(size), inputs.prepare_sweep(360)],
    ),
    "export": create_dataset_case("synthgen export", "synthgen.exporting.export", "--format", "yolo-seg"),
    "import": create_dataset_case("synthgen import", "synthgen.importing.import_dataset"),
    "import-video": BenchmarkCase(
        "synthgen import",
        "synthgen.importing.import_dataset",
        "seconds of video",
        VIDEO_DURATIONS_S,
        lambda inputs, size: [inputs.prepare_video(size)],
    ),
    **create_adaptation_cases("fda"),
    "augment": create_dataset_case("adapt augment", "adapt.datasets.augment"),
    **create_adaptation_cases("composite"),
    "gap": BenchmarkCase(
        "adapt gap",
        "adapt.gap.measure.gap",
        "frames",
        FRAME_COUNTS,
        lambda inputs, size: [
            inputs.prepare_sweep(size),
            "--targets",
            inputs.prepare_images(BACKGROUND_COUNTS[0]),
        ],
        ".html",
    ),
    "label": BenchmarkCase(
        "train label",
        "train.teaching.labelling.label",
        "frames, with a minimal teacher",
        (5, 50, 500),
        lambda inputs, size: [
            inputs.prepare_sweep(72),
            "--unlabelled",
            inputs.prepare_images(size),
            "--recipe",
            inputs.write_minimal_teacher_recipe(),
        ],
    ),
    "fit": BenchmarkCase(
        "train fit",
        "train.fitting.fit.fit",
        "frames, 240 samples",
        FRAME_COUNTS,
        lambda inputs, size: [inputs.prepare_sweep(size), "--epochs", 240 / size],
    ),
    "evaluate": BenchmarkCase(
        "train evaluate",
        "train.scoring.evaluation.evaluate",
        "frames",
        (72, 360, 3600),
        lambda inputs, size: [inputs.onnx_path, inputs.prepare_sweep(size), "--allow-overlap"],
        ".html",
    ),
    "predict": BenchmarkCase(
        "train predict",
        "train.inference.predict.predict",
        "seconds of video",
        VIDEO_DURATIONS_S,
        lambda inputs, size: [inputs.onnx_path, inputs.prepare_video(size)],
    ),
    "onnx": BenchmarkCase(
        "train export", "train.export.export", "model", (1,), lambda inputs, _: [inputs.run], ".onnx"
    ),
}


def monitor_process(process: psutil.Popen, kill_workers: bool) -> tuple[list[float], int]:
    """Return samples of the process tree's memory in MB, and the number of workers that were killed."""
    rng = random.Random(0)
    megabytes = [0.0]
    kill_count = 0
    next_kill = time.monotonic() + KILL_INTERVAL_S
    while process.poll() is None:
        with suppress(psutil.Error):
            processes = [process, *process.children(recursive=True)]
            megabytes.append(sum(member.memory_info().rss for member in processes) / 2**20)
            if kill_workers and time.monotonic() > next_kill:
                if workers := [member for member in processes if "popen_loky" in " ".join(member.cmdline())]:
                    rng.choice(workers).kill()
                    kill_count += 1
                next_kill = time.monotonic() + KILL_INTERVAL_S * rng.uniform(0.5, 1.5)
        with suppress(psutil.TimeoutExpired):
            process.wait(0.1)
    return megabytes, kill_count


def measure_case(name: str, size: int | str, inputs: BenchmarkInputs) -> dict[str, float]:
    case, outputs, timing_path = CASES[name], inputs.scratch / "outputs", inputs.scratch / "call.txt"
    # The outputs of these two cases are the inputs of others.
    output_path = (
        inputs.scratch / f"{name}-{size}" if name in ("sweep", "fleet") else outputs / f"out{case.suffix}"
    )
    for stale in (outputs, output_path):
        shutil.rmtree(stale, ignore_errors=True)
    arguments = [
        *case.command.split(),
        *case.create_arguments(inputs, size),
        *([] if case.suffix is None else ["--out", output_path]),
    ]
    timing_path.unlink(missing_ok=True)
    start = time.perf_counter()
    process = psutil.Popen(
        [sys.executable, "-c", TIMING_SCRIPT, timing_path, case.function_path, *map(str, arguments)],
        stdout=subprocess.DEVNULL,
    )
    megabytes, kill_count = monitor_process(process, kill_workers=name == "sweep")
    seconds = time.perf_counter() - start
    if process.returncode:
        sys.exit(f"{case.command} failed.")
    if name == "sweep":
        ids = [frame.id for frame in Dataset.open(output_path).frames]
        if ids != list(range(1, int(size) + 1)) or len(list(output_path.glob("images/*"))) != size:
            sys.exit(f"{output_path} lacks a frame, or has one twice.")
        fifth = len(megabytes) // 5 + 1
        peaks = [round(max(megabytes[first : first + fifth])) for first in range(0, len(megabytes), fifth)]
        print(
            f"{size} frames, each once; {kill_count} workers killed; peak MB by fifths {peaks}",
            file=sys.stderr,
        )
    return {"command": seconds, "call": float(timing_path.read_text()), "megabytes": max(megabytes)}


def measure_help_s(program: str) -> float:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", program, "--help"], stdout=subprocess.DEVNULL, check=True)
        times.append(time.perf_counter() - start)
    return sorted(times)[2]


def main(run: Path, scratch: Path, names: list[str]) -> None:
    scratch.mkdir(parents=True, exist_ok=True)
    inputs, results_path = BenchmarkInputs(run, scratch), scratch / "figures.json"
    results = json.loads(results_path.read_text()) if results_path.exists() else {}
    print(
        *(
            f"`{program} --help`: {measure_help_s(program):.2f} s."
            for program in ("synthgen", "adapt", "train")
        )
    )
    print("| Command | Inputs | Seconds | Of which its Python call | Peak MB |\n|---|---|---|---|---|")
    for name in names or CASES:
        case = CASES[name]
        for size in case.sizes:
            if f"{name} {size}" not in results:
                results[f"{name} {size}"] = measure_case(name, size, inputs)
                results_path.write_text(json.dumps(results, indent=1))
        rows = [results[f"{name} {size}"] for size in case.sizes]
        cells = [
            " / ".join(f"{row[key]:.{int(row[key] < 10)}f}" for row in rows)
            for key in ("command", "call", "megabytes")
        ]
        sizes = " / ".join(size if isinstance(size, str) else f"{size:,}" for size in case.sizes)
        print(f"| `{case.command}` | {sizes} {case.unit} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
