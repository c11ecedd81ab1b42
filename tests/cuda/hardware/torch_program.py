"""PyTorch work for the hardware suite: `SCENARIO WAY [TRACE]`.

WAY says who names the phases: `package` (gpuscope's), `late` (the same, imported after CUDA has
started), `nvtx`, or `profiler`, which writes torch.profiler's trace. With `beside`, the work runs
once more before that profiler starts."""

from __future__ import annotations

import importlib
import sys
from typing import Any

torch: Any = importlib.import_module("torch")
scenario, way, *trace = sys.argv[1:]
if way == "late":
    torch.cuda.init()
if way in ("package", "late"):
    scope = importlib.import_module("gpuscope").scope
else:
    scope = torch.cuda.nvtx.range if way == "nvtx" else torch.profiler.record_function
nn = torch.nn


def train() -> None:
    layers = [nn.Conv2d(3, 32, 3), nn.BatchNorm2d(32), nn.ReLU(), nn.Flatten()]
    model = nn.Sequential(*layers, nn.Linear(32 * 62 * 62, 10)).cuda()
    data, labels = torch.randn(64, 3, 64, 64, device="cuda"), torch.arange(64, device="cuda") % 10
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    for _ in range(5):
        with scope("forward"):
            loss = nn.functional.cross_entropy(model(data), labels)
        with scope("backward"):
            loss.backward()
        with scope("update"):
            optimiser.step()
            optimiser.zero_grad()


def graph() -> None:
    x = torch.randn(2048, 2048, device="cuda")

    def step() -> None:
        with scope("attention"):
            y = torch.softmax(x @ x.T, dim=-1)
        with scope("mlp"):
            torch.relu(y @ x).sum()

    with scope("eager"):
        step()
    torch.cuda.synchronize()
    captured = torch.cuda.CUDAGraph()
    with scope("capture"), torch.cuda.graph(captured):
        step()
    for _ in range(10):
        with scope("decode"):
            captured.replay()


def work() -> None:
    torch.manual_seed(0)
    {"train": train, "graph": graph}[scenario]()
    torch.cuda.synchronize()


if way == "beside" or not trace:
    work()
if trace:
    kinds = torch.profiler.ProfilerActivity
    with torch.profiler.profile(activities=[kinds.CPU, kinds.CUDA]) as profile:
        work()
    profile.export_chrome_trace(trace[0])
