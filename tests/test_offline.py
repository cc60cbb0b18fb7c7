"""Once the pretrained weights are cached, no command attempts a connection or stores a device id."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub.constants import HF_HUB_CACHE
from typer.main import get_command

import adapt.cli
import synthgen.cli
import train.cli
from adapt.features import DINOV2_MODEL_NAME
from adapt.pretrained import load_pretrained_network

BACKBONE = "efficientnet_lite0.ra_in1k"
SCENES = """
size = "128x64"
samples = 1
traffic = { frames = 2, frames_per_environment = 1, close_share = 1, empty_share = 0, ships = 1 }
fleet = { built_in = ["tug"] }
mix = { scenes = { open = 1 } }
"""
RECIPE = f"""
network = {{ backbone = "{BACKBONE}", detector = false }}
data = {{ width = 128, height = 64 }}
teacher = {{ views = 4, steps = 2 }}
fit = {{ batch_size = 2, epochs = 1, checks = 1 }}
"""
# In import order: `train` must not be what disables the telemetry for `adapt`, nor `adapt` for `synthgen`.
COMMANDS = [
    "synthgen recipe",
    "synthgen fleet --types small-craft --count 1 --out hulls",
    "synthgen ships hulls --workers 1",
    "synthgen render --recipe scenes.toml --traffic 6 --seed 7 --workers 1 --out dataset",
    "synthgen import dataset/images --out footage",
    "synthgen preview dataset",
    "synthgen report dataset",
    "synthgen check dataset",
    "synthgen pack dataset",
    "synthgen split dataset --val 0.17 --out split",
    "synthgen merge split/train split/val --out merged",
    "synthgen export split/train --format voc --out voc",
    "adapt fda dataset --targets footage/images --workers 1",
    "adapt augment dataset --workers 1",
    "adapt composite split/train --targets split/val/images --ship-free --workers 1",
    "adapt gap dataset --targets footage/images",
    "train build --scenes scenes.toml --recipe recipe.toml --minutes 0.01 --out build",
    "train label build/renders --unlabelled split/val/images --recipe recipe.toml --out labels",
    "train fit build/renders --recipe recipe.toml --out run",
    "train export build/run",
    "train evaluate run split/val",
    "train predict build/run/model.onnx footage/images --out predictions",
]
# It ends by connecting to a socket of its own, to show that the trace records attempts.
RUN_COMMANDS = """
import importlib, json, socket, sys

for package, *arguments in map(str.split, json.loads(sys.argv[1])):
    exit_code = importlib.import_module(f"{package}.cli").app(arguments, standalone_mode=False)
    assert not exit_code, arguments
with socket.create_server(("", 0)) as server, socket.socket() as client:
    client.connect_ex(("127.0.0.1", server.getsockname()[1]))
    print(f"control_port={server.getsockname()[1]}")
"""
EMPTY_NAMESPACE = ["unshare", "--map-root-user", "--net"]


def can_trace_in_namespace():
    has_tools = shutil.which("unshare") and shutil.which("strace")
    return has_tools and subprocess.run([*EMPTY_NAMESPACE, "true"]).returncode == 0


def test_commands_list_is_complete():
    apps = {"synthgen": synthgen.cli.app, "adapt": adapt.cli.app, "train": train.cli.app}
    expected = {(package, name) for package, app in apps.items() for name in get_command(app).commands}
    assert {tuple(command.split()[:2]) for command in COMMANDS} == expected


@pytest.mark.skipif(not can_trace_in_namespace(), reason="needs strace and Linux user namespaces")
def test_commands_attempt_no_connection_and_store_no_device_id(tmp_path):
    for name in (BACKBONE, DINOV2_MODEL_NAME):
        load_pretrained_network(name)
    (tmp_path / "scenes.toml").write_text(SCENES)
    (tmp_path / "recipe.toml").write_text(RECIPE)
    home, trace_path = tmp_path / "home", tmp_path / "trace.txt"
    home.mkdir()
    # Not inherited: this process has disabled the telemetry already, and some libraries do so if CI is set.
    environment = {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": str(Path(train.__file__).parents[1]),
        "HOME": str(home),
        "HF_HUB_CACHE": HF_HUB_CACHE,
        "OMP_NUM_THREADS": "1",
    }
    strace = ["strace", "--follow-forks", "--seccomp-bpf", "--trace=connect,sendto,sendmsg,sendmmsg"]
    python = [sys.executable, "-c", RUN_COMMANDS, json.dumps(COMMANDS)]
    result = subprocess.run(
        [*EMPTY_NAMESPACE, *strace, "--output", trace_path, *python],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr

    # A DNS query goes to an IP address, or to the Unix socket of systemd-resolved.
    attempts = re.findall(r"^.*(?:AF_INET|systemd/resolve).*$", trace_path.read_text(), re.MULTILINE)
    control_port = result.stdout.rpartition("control_port=")[2].strip()
    assert len(attempts) == 1 and f"htons({control_port})" in attempts[0], attempts
    written = [path for path in home.rglob("*") if path.is_file()]
    assert [path for path in written if not path.match(".cache/matplotlib/fontlist-*.json")] == []
