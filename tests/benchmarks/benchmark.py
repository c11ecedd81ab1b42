"""Prints each cost beside its target, most as ratios to a yardstick from the same run. The arguments
name the parts to run: scopes, cuda, start, gpu, compiling; all without any."""

from __future__ import annotations

import os
import resource
import subprocess
import sys
import tempfile

import harness
from figures import show, skip
from harness import ROOT, program
from recordings import RECORDINGS, rows_of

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


def measure(
    mode: str | None, binary: str, *arguments: str, stdin: str = "", runs: int = 3, window: str = ""
) -> Figures:
    best: Figures = {}
    for _ in range(runs):
        result = harness.run(
            [program(binary), *arguments],
            {"GPUSCOPE": mode, "GPUSCOPE_OUT": None, "GPUSCOPE_WINDOW": window or None},
            stdin,
        )
        assert result.code == 0, result
        for name, value in map(str.split, result.stdout.splitlines()):
            keep_best(best, name, float(value))
    return best


def scopes() -> None:
    off, on = measure(None, "scope_benchmark"), measure("host,quiet", "scope_benchmark")
    if "nvtx" in off:
        show("Scope off / NVTX3 push and pop, no tool", off["literal"], off["nvtx"], "ns", 0.6)
    else:
        skip("Scope off", "the CUDA toolkit")
    show("Scope on, with percentiles / unit", on["literal"], on["unit"], "ns", 1.3)
    show("  at depth 20", on["deep"], on["unit"], "ns", 1.3)
    show("  among 1,000 siblings", on["siblings"], on["unit"], "ns", 1.3)
    show("  on two threads at once", on["beside"], on["unit_beside"], "ns", 1.3)
    show("  with a run-time name of 20 characters", on["named"], on["unit"], "ns", 1.6)
    show("  with a new number in each name", on["numbered"], on["unit"], "ns", None)
    show("  as an async_scope", on["async"], on["unit"], "ns", None)
    show("Scope outside a window / unit", on["outside"], on["unit"], "ns", 0.3)


def recorded_launches() -> str:
    """The kernel of each launch in the recordings, a line each."""
    lines = []
    for rows in map(rows_of, sorted(RECORDINGS.glob("*.tsv"))):
        names = {row[1]: row[2] for row in rows if row[0] == "name"}
        lines += [names[row[6]] + "\n" for row in rows if row[0] == "kernel"]
    return "".join(lines)


def cuda() -> None:
    names = recorded_launches()
    if not program("cuda_costs").exists() or not names:
        return skip("CUDA launches and records", "CUDA 13's headers and the recordings")
    on = "cuda,quiet"
    ns = measure(on, "cuda_costs", "times", stdin=names)
    show(
        "Our share of a CUDA launch / unit", ns["launch"] - ns["launch_empty"], ns["unit"], "ns", 3
    )
    show("Folding a record / unit", ns["fold"] - ns["fold_empty"], ns["unit"], "ns", 2.5)
    bare, tenth, whole = (
        measure(mode, "cuda_costs", "memory", str(launches), stdin=names, runs=1)["memory"]
        for mode, launches in ((None, 10**6), (on, 10**6), (on, 10**7))
    )
    show("Memory after 100M scopes and 10M launches", whole - bare, None, "MB", 16)
    show("  over that at a tenth of the work", whole - bare, tenth - bare, "MB", 1.05)
    tenth, whole = (
        measure(on, "cuda_costs", "windows", count, stdin=names, runs=1, window="scope=step")[
            "memory"
        ]
        for count in ("10000", "100000")
    )
    show("Memory after 100,000 windows", whole - bare, None, "MB", 16)
    show("  over that at a tenth of the work", whole - bare, tenth - bare, "MB", 1.05)
    hold_up = measure(on, "cuda_costs", "hold_up", stdin=names, runs=1)["hold_up"]
    show("A snapshot holds a launching thread up for", hold_up, None, "ms", 1)
    report = measure(on, "cuda_costs", "report", stdin=names)["report"]
    show("Report of 10,000 kernels and 10,000 scopes", report, None, "ms", 100)


def start() -> None:
    if harness.gpu_count():
        return skip("Start-up and exit", "a machine with no vendor library")
    best: Figures = {}
    for mode in ["0", "1"] * 50:
        seconds = harness.run(
            [program("host_program"), "nothing"], {"GPUSCOPE": mode, "GPUSCOPE_OUT": None}
        ).seconds
        keep_best(best, mode, 1000 * seconds)
    show("Start-up and exit with no vendor library", best["1"] - best["0"], None, "ms", 5)


def gpu() -> None:
    if not harness.gpu_count() or not program("launch_benchmark").exists():
        return skip("Launches on a GPU", "an NVIDIA GPU")
    us: Figures = {}
    runs = {
        "off": (None, "plain", ""),
        "bare": (None, "bare", ""),
        "on": ("quiet", "plain", ""),
        "paused": ("quiet", "paused", ""),
        "period": ("quiet", "period", "after=3s,for=1s,every=100s"),
    }
    for state, (mode, what, window) in list(runs.items()) * 2:
        for name, ns in measure(mode, "launch_benchmark", what, runs=1, window=window).items():
            keep_best(us, f"{name} {state}", ns / 1000)
    show("Empty launch / bare CUPTI collector", us["empty on"], us["empty bare"], "us", 1.05)
    show("Empty launch / gpuscope off", us["empty on"], us["empty off"], "us", None)
    show("  with for=1s,every=100s", us["empty period"], us["empty off"], "us", 1.02)
    show(
        "  tracing switched off / CUPTI never attached",
        us["empty paused"],
        us["empty off"],
        "us",
        None,
    )
    show("Kernels of 100 us / gpuscope off", us["long on"], us["long off"], "us", 1.01)
    show("  the bare collector's / gpuscope off", us["long bare"], us["long off"], "us", None)
    counted = harness.run([program("launch_benchmark"), "samples"], {"GPUSCOPE": "counters,quiet"})
    if counted.capability("cuda.counters")["state"] != "ok":
        return skip("A counter sample after the first", "access to the counters")
    show("A counter sample after the first", float(counted.stdout.split()[1]) / 1e6, None, "ms", 20)


def compiling() -> None:
    toolkit = (harness.BUILD / "toolkit_include_dir.txt").read_text().strip()
    folders = [ROOT / "include", os.environ.get("GPUSCOPE_DEPENDENCY_HEADERS"), toolkit]
    line = ["g++", "-std=c++17", "-O2", "-c", "-xc++", "-", *(f"-I{f}" for f in folders if f)]
    s: Figures = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, source in list(COMPILED.items())[0 if toolkit else 1 :] * 3:
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            subprocess.run(line, input=source.encode(), cwd=scratch, check=True)
            keep_best(s, name, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    if toolkit:
        show("Compiling scope.hpp / nvtx3.hpp", s["scope.hpp"], s["nvtx3.hpp"], "s", 0.15)
        show("  gpuscope.hpp with gpuscope::shared", s["shared"], s["nvtx3.hpp"], "s", 0.15)
    else:
        skip("Compiling scope.hpp", "the CUDA toolkit")
    show("Compiling gpuscope.hpp, fmt linked / doctest", s["linked"], s["doctest"], "s", 1.3)
    show("  with fmt header-only", s["header-only"], s["doctest"], "s", 1.8)


if __name__ == "__main__":
    for part in (scopes, cuda, start, gpu, compiling):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
