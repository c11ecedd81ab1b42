"""Real PyTorch on a real NVIDIA GPU, against its own profiler."""

from __future__ import annotations

import functools
import json
import shutil
import subprocess
import sys
import tempfile
import unittest
from collections import Counter
from pathlib import Path

import harness
from harness import NOTHING_LOST, Env, Json, Run, program

PYTHON = [shutil.which("python3") or sys.executable, "-W", "ignore"]
SCRIPT = [*PYTHON, str(Path(__file__).with_name("torch_program.py"))]
UNDER_RUN = [str(program("gpuscope")), "run"]


def run(argv: list[str], name: str, env: Env | None = None) -> Run:
    result = harness.run(argv, {"PYTHONPATH": harness.BUILD / "python", **(env or {})})
    harness.keep_recording(f"pytorch-{name}.txt", result.stderr)
    for report in result.reports:
        harness.keep_recording(f"pytorch-{name}.gpuscope.json", json.dumps(report))
    assert result.code == 0, result
    return result


def kernels_in(trace: str) -> list[Json]:
    """Each with the `phase` in which the host launched it, on whichever thread."""
    events = json.loads(Path(trace).read_text())["traceEvents"]
    phases = [e for e in events if e.get("cat") == "user_annotation"]
    phases.sort(key=lambda each: float(each["ts"]))
    calls = [e for e in events if e.get("cat") in ("cuda_runtime", "cuda_driver")]
    launched_at = {e["args"]["correlation"]: e["ts"] for e in calls}
    kernels = [e for e in events if e.get("cat") == "kernel"]
    for kernel in kernels:
        at = launched_at[kernel["args"]["correlation"]]
        kernel["phase"] = [p["name"] for p in phases if p["ts"] <= at <= p["ts"] + p["dur"]]
    return kernels


@functools.cache
def by_its_profiler(scenario: str) -> list[Json]:
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        subprocess.run([*SCRIPT, scenario, "profiler", file.name], check=True, timeout=90)
        return kernels_in(file.name)


def total(result: Run, key: str, *path: str) -> int:
    rows = result.report["scopes"]
    return sum(row[key] or 0 for row in rows if row["path"][: len(path)] == list(path))


class PyTorch(unittest.TestCase):
    def assert_agrees(self, result: Run, scenario: str, phases: list[str]) -> None:
        theirs = by_its_profiler(scenario)
        self.assertEqual((result.report["lost"], result.report["errors"]), (NOTHING_LOST, []))
        self.assertEqual(
            {k["name"]: k["count"] for k in result.report["kernels"]},
            Counter(k["name"] for k in theirs),
        )
        for phase in phases:
            times = [1000 * k["dur"] for k in theirs if k["phase"][:1] == [phase]]
            ns = total(result, "kernel_ns", phase)
            print(f"{phase}: {len(times)} kernels, {ns} ns; torch.profiler {sum(times):.0f} ns")
            self.assertEqual(total(result, "kernel_count", phase), len(times), phase)
            self.assertAlmostEqual(ns / sum(times), 1, delta=0.2, msg=phase)

    def test_a_training_step_with_backward(self) -> None:
        launchers: dict[str, list[str]] = {"nvtx": UNDER_RUN, "package": []}
        for way, launcher in launchers.items():
            with self.subTest(way):
                result = run([*launcher, *SCRIPT, "train", way], f"train-{way}")
                self.assert_agrees(result, "train", ["forward", "backward", "update"])
                self.assertTrue(result.scope("backward", "(other threads)")["inferred"])

    def test_the_package_imported_after_cuda_has_started(self) -> None:
        result = run([*SCRIPT, "train", "late"], "train-late")
        self.assert_agrees(result, "train", ["forward", "backward", "update"])

    def test_a_captured_graph_with_scopes(self) -> None:
        result = run([*UNDER_RUN, *SCRIPT, "graph", "nvtx"], "graph")
        self.assert_agrees(result, "graph", ["eager", "decode"])
        for part in ("attention", "mlp"):
            once = sum(k["phase"] == ["eager", part] for k in by_its_profiler("graph"))
            self.assertEqual(result.scope("decode", part)["kernel_count"], 10 * once)

    def test_its_profiler_sees_every_kernel_beside_gpuscope(self) -> None:
        with tempfile.NamedTemporaryFile(suffix=".json") as file:
            result = run([*UNDER_RUN, *SCRIPT, "train", "beside", file.name], "beside-its-profiler")
            seen = Counter(k["name"] for k in kernels_in(file.name))
        self.assertEqual(seen, Counter(k["name"] for k in by_its_profiler("train")))
        self.assertEqual(result.reason()["code"], "cupti.in_use")

    def test_counters_with_the_cupti_that_it_brings(self) -> None:
        result = run([*UNDER_RUN, "--counters", *SCRIPT, "train", "nvtx"], "counters")
        reason = result.capability("cuda.counters").get("reason", {})
        if reason.get("code") in ("counters.permission", "counters.busy", "cupti.too_old"):
            self.skipTest(reason["cause"])
        self.assertEqual(result.capability("cuda.counters")["state"], "ok", result.stderr)
        self.assertEqual(total(result, "kernel_count"), len(by_its_profiler("train")))


if __name__ == "__main__":
    if not harness.gpu_count() or not program("gpuscope").exists():
        harness.skip_all("needs an NVIDIA GPU and the command")
    if harness.run([*PYTHON, "-c", "import importlib.util as u; assert u.find_spec('torch')"]).code:
        harness.skip_all("needs PyTorch")
    harness.main()
