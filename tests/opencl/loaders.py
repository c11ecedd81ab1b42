"""Runs programs under one of several ICD loaders. TEST_LOADER chooses for a whole suite."""

from __future__ import annotations

import functools
import os
import tempfile
import unittest
from collections.abc import Sequence
from pathlib import Path

import harness
from building import OTHER_VERSIONS
from harness import Env, Run
from staging import STAND_INS

CHOSEN = os.environ.get("TEST_LOADER", "system")
LIBRARY = harness.BUILD / "lib/libgpuscope.so"

_folder = tempfile.TemporaryDirectory()


@functools.lru_cache(maxsize=None)
def file_of(loader: str) -> Path:
    """Alone in a folder, without the libraries that were unpacked with it."""
    found = next((OTHER_VERSIONS / f"opencl-{loader}").rglob("libOpenCL.so.1"), None)
    if not found:
        raise unittest.SkipTest(f"needs the {loader} loader, which tools/test --all unpacks")
    link = Path(_folder.name, loader, found.name)
    link.parent.mkdir()
    link.symlink_to(found)
    link.with_suffix("").symlink_to(found)  # the name that hashcat tries first
    return link


def variables(loader: str = CHOSEN) -> Env:
    if loader == "system":
        return {}
    if loader == "current":
        return {"OPENCL_LAYERS": STAND_INS / "opencl/libcurrent_loader.so", "LAYER": LIBRARY}
    return {"LD_LIBRARY_PATH": file_of(loader).parent}


def run(argv: Sequence[object], env: Env | None = None) -> Run:
    return harness.run(argv, {**variables(), **(env or {})})


def run_unharmed(argv: Sequence[object], env: Env | None = None) -> Run:
    return harness.run_unharmed(argv, {**variables(), **(env or {})})


def main() -> None:
    program = harness.program("opencl_program")
    if not program.exists():
        harness.skip_all("needs the OpenCL headers and loader")
    try:
        if run([program, "gate_opens"], {"GPUSCOPE": None}).code == 3:
            harness.skip_all("needs an OpenCL driver, such as pocl-opencl-icd")
    except unittest.SkipTest as missing:
        harness.skip_all(str(missing))
    harness.main()
