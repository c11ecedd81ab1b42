"""Runs programs on Intel's real driver, over the stand-in for the kernel's render node."""

from __future__ import annotations

import ctypes.util
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path

import harness
import intel
import staging
from harness import Env, Run

LIBRARY = staging.STAND_INS / "level_zero/librender_node.so"
SYSTEM_LIBRARIES = "usr/lib/x86_64-linux-gnu"
NEWEST = intel.VERSIONS / "intel-driver" / SYSTEM_LIBRARIES


@dataclass(frozen=True)
class Gpu:
    product: str
    #: Under the driver of Debian's next release, which brings its own C library.
    newest: bool = False

    def run(self, program: Path, env: Env, stdin: str = "", *libraries: Path) -> Run:
        command: list[object] = [program]
        if self.newest:
            path = ":".join(map(str, (NEWEST, *libraries, f"/{SYSTEM_LIBRARIES}")))
            command = [NEWEST / "ld-linux-x86-64.so.2", "--library-path", path, program]
        with tempfile.TemporaryDirectory() as cache:
            changes: Env = {
                **intel.variables(),
                "ZE_ENABLE_ALT_DRIVERS": None,
                "ZE_ENABLE_VALIDATION_LAYER": None,
                "LD_PRELOAD": LIBRARY,
                "STAND_IN_GPU": self.product,
                "NEO_CACHE_DIR": cache,
                "NEOReadDebugKeys": 1,
                "EnableIpcSocketFallback": 0,
                **env,
            }
            return harness.run_unharmed(command, changes, stdin)

    def play(self, script: str) -> Run:
        return self.run(intel.PROGRAM, {}, intel.as_words(script))


def newest_gpus() -> list[Gpu]:
    if not LIBRARY.exists() or not NEWEST.exists():
        raise unittest.SkipTest("needs Intel's newest driver, which tools/test --all unpacks")
    products = ("tiger_lake", "alchemist", "ponte_vecchio", "lunar_lake", "battlemage")
    return [Gpu(product, newest=True) for product in products]


def all_gpus() -> list[Gpu]:
    if not LIBRARY.exists() or not ctypes.util.find_library("ze_intel_gpu"):
        raise unittest.SkipTest("needs intel-opencl-icd, libdrm-dev and no sanitizer")
    return [Gpu("tiger_lake"), Gpu("alchemist"), *(newest_gpus() if NEWEST.exists() else [])]
