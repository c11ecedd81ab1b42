"""Prints each cost as a ratio to a yardstick from the same run, beside its target."""

from __future__ import annotations

import os
import resource
import shutil
import subprocess
import tempfile
from pathlib import Path

import harness
from harness import ROOT, program

ROUNDS = 5
SCOPE = 'void f() { GPUSCOPE_SCOPE("a"); }'
COMPILED = {
    "nvtx3.hpp": '#include <nvtx3/nvtx3.hpp>\nvoid f() { nvtx3::scoped_range r{"a"}; }',
    "doctest": "#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN\n#include <doctest/doctest.h>",
    "scope.hpp": f"#include <gpuscope/scope.hpp>\n{SCOPE}",
    "shared": f"#define GPUSCOPE_SHARED\n#include <gpuscope.hpp>\n{SCOPE}",
    "linked": f"#define GPUSCOPE_FMT_LINKED\n#include <gpuscope.hpp>\n{SCOPE}",
    "header-only": f"#include <gpuscope.hpp>\n{SCOPE}",
}

Figures = dict[str, float]


def keep_best(best: Figures, name: str, value: float) -> None:
    best[name] = min(value, best.get(name, value))


def measure(binary: str, on: str) -> Figures:
    best: Figures = {}
    for _ in range(3):
        for state, mode in (("off", None), ("on", on)):
            for line in harness.run([program(binary)], {"GPUSCOPE": mode}).stdout.splitlines():
                name, value = line.split()
                keep_best(best, f"{name} {state}", float(value))
    return best


def compile_seconds() -> Figures:
    folders = [ROOT / "include", os.environ.get("GPUSCOPE_DEPENDENCY_HEADERS")]
    if nvcc := shutil.which("nvcc"):
        folders += [Path(nvcc).resolve().parent.parent / "include", Path("/usr/local/cuda/include")]
    line = ["g++", "-std=c++17", "-O2", "-c", "-xc++", "-", *(f"-I{f}" for f in folders if f)]
    best: Figures = {}
    with tempfile.TemporaryDirectory() as scratch:
        for _ in range(ROUNDS):
            for name, source in COMPILED.items():
                before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
                done = subprocess.run(
                    line, input=source.encode(), cwd=scratch, capture_output=True, check=False
                )
                if done.returncode == 0:
                    keep_best(
                        best, name, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
                    )
    return best


def show(
    what: str, figures: Figures, ours: str, yardstick: str, unit: str, target: float | None = None
) -> None:
    if ours not in figures or yardstick not in figures:
        print(f"{what:58} skipped: needs the CUDA toolkit")
        return
    ratio = figures[ours] / figures[yardstick]
    verdict = (
        "" if target is None else f"  target {target:.2f}{'' if ratio <= target else '  MISSED'}"
    )
    print(
        f"{what:58}{figures[ours]:9.2f} /{figures[yardstick]:9.2f} {unit:2} ={ratio:5.2f}{verdict}"
    )


def main() -> None:
    scopes = measure("scope_benchmark", "host,quiet")
    show("Scope off / NVTX3 push and pop, no tool", scopes, "literal off", "nvtx off", "ns", 1)
    show("Scope on / two cycle-counter reads", scopes, "literal on", "unit on", "ns", 1.5)
    show("Scope on, run-time name / two cycle-counter reads", scopes, "named on", "unit on", "ns")

    if harness.gpu_count() and program("launch_benchmark").exists():
        launches = {name: ns / 1000 for name, ns in measure("launch_benchmark", "quiet").items()}
        show("Empty launch on / off", launches, "empty on", "empty off", "us")
        show("Launch of a 100 us kernel on / off", launches, "long on", "long off", "us")
    else:
        print(f"{'Launches':58} skipped: needs an NVIDIA GPU")

    seconds = compile_seconds()
    show("Compiling scope.hpp / nvtx3.hpp", seconds, "scope.hpp", "nvtx3.hpp", "s", 0.2)
    show(
        "Compiling gpuscope.hpp, gpuscope::shared / nvtx3.hpp", seconds, "shared", "nvtx3.hpp", "s"
    )
    show("Compiling gpuscope.hpp, fmt linked / doctest", seconds, "linked", "doctest", "s", 1)
    show(
        "Compiling gpuscope.hpp, fmt header-only / doctest", seconds, "header-only", "doctest", "s"
    )


if __name__ == "__main__":
    main()
