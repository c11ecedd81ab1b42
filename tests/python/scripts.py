"""Runs Python programs that use the package, as it lies in the build tree."""

from __future__ import annotations

import importlib.util
import sys
import textwrap
import unittest
from pathlib import Path

import harness
import staging
from harness import Env, Run

PACKAGES = harness.BUILD / "python"
POCL = Path("/etc/OpenCL/vendors/pocl.icd")
ON_POCL: Env = {"OCL_ICD_VENDORS": POCL, "PYOPENCL_CTX": 0}
# `launch()` goes through the stand-in CUDA driver.
CUDA = """
import ctypes
cuda = ctypes.CDLL("libcuda.so.1")
def start_cuda():
    cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)
def launch(count=1):
    start_cuda()
    for _ in range(count):
        cuda.cuLaunchKernel(None, 1, 1, 1, 32, 1, 1, 0, None, None, None)
"""
# Prints 5.
OPENCL_JOB = """
import gpuscope, numpy, pyopencl as cl
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
add = cl.Program(context, "kernel void add(global int* n) { n[get_global_id(0)]++; }").build().add
counts = numpy.zeros(64, numpy.int32)
data = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=counts)
for _ in range(5):
    with gpuscope.scope("step"):
        add(queue, counts.shape, None, data)
cl.enqueue_copy(queue, counts, data)
print(counts[0])
"""

needs_cuda = unittest.skipUnless(staging.CUPTI_13.exists(), "needs the headers of CUDA 13")
needs_pyopencl = unittest.skipUnless(
    importlib.util.find_spec("pyopencl") and POCL.exists(), "needs python3-pyopencl and PoCL"
)


def command(script: str, python: object = sys.executable) -> list[object]:
    return [python, "-c", textwrap.dedent(script)]


def variables(env: Env | None = None) -> Env:
    libraries = f"{staging.DRIVER}:{staging.CUPTI_13}"
    return {"PYTHONPATH": PACKAGES, "LD_LIBRARY_PATH": libraries, **(env or {})}


def run(script: str, env: Env | None = None) -> Run:
    """It must end well, and print the same with gpuscope off."""
    result = harness.run_unharmed(command(script), variables(env))
    assert result.code == 0, result.stderr
    return result


def run_on_cuda(script: str, env: Env | None = None) -> Run:
    start = "import asyncio, gpuscope\nfrom gpuscope import scope\n"
    return run(start + CUDA + textwrap.dedent(script), env)


def calls(result: Run) -> dict[str, int]:
    return {"/".join(row["path"]): row["calls"] for row in result.report["scopes"] if row["path"]}


def launches(result: Run) -> dict[str, int]:
    """By the innermost scope."""
    (kernel,) = result.report["kernels"]
    return {"/".join(row["path"]): row["count"] for row in kernel["scopes"]}
