"""Loaders that come and go, or take no layers, and a runtime that is older than the layer."""

from __future__ import annotations

import subprocess
import unittest

import building
import harness
import loaders
from harness import NOTHING_LOST, ROOT, Env, Run, program

SYSTEM = "libOpenCL.so.1"
USER = program("opencl_loader_user")
FIRST_RELEASE = "52b9bc7"


def profile(*argv: object, env: Env | None = None) -> Run:
    changes: Env = {**(env or {}), "GPUSCOPE": None}
    alone = harness.run(argv, changes)
    result = harness.run([program("gpuscope"), "run", "--", *argv], changes)
    assert (result.code, result.stdout) == (0, alone.stdout), (result, alone)
    return result


class Loaders(unittest.TestCase):
    def test_a_loader_that_is_closed_and_opened_again(self) -> None:
        for name in ("system", "khronos"):
            with self.subTest(name):
                steps = ["probe", SYSTEM, "probe", SYSTEM, "use", SYSTEM, "use", SYSTEM]
                result = profile(USER, *steps, env=loaders.variables(name))
                self.assertEqual(result.kernel("empty")["timed_count"], 2)
                self.assertEqual(result.capability("opencl.kernels")["state"], "ok")

    def test_another_loader_after_a_closed_one(self) -> None:
        result = profile(USER, "probe", loaders.file_of("khronos"), "use", SYSTEM)
        self.assertEqual(result.kernel("empty")["timed_count"], 1)

    def test_a_second_loader_beside_the_first_is_named(self) -> None:
        result = profile(USER, "keep", SYSTEM, "use", loaders.file_of("khronos"))
        self.assertEqual(result.kernel("empty")["count"], 1)
        self.assertIn("a second OpenCL loader", result.reason("opencl.kernels")["evidence"][0])

    def test_run_gets_past_a_loader_without_layers(self) -> None:
        argv = [program("opencl_program_header_only"), "queue_properties"]
        result = profile(*argv, env=loaders.variables("nvidia"))
        self.assertEqual(result.kernel("scale")["timed_count"], 5)

    def test_also_where_only_a_python_module_links_to_it(self) -> None:
        if subprocess.run(["/usr/bin/python3", "-c", "import pyopencl"], check=False).returncode:
            self.skipTest("needs python3-pyopencl")
        script = """import pyopencl as cl
queue = cl.CommandQueue(cl.create_some_context(False))
cl.Program(queue.context, "kernel void empty() {}").build().empty(queue, (1,), None).wait()"""
        result = profile("/usr/bin/python3", "-c", script, env=loaders.variables("nvidia"))
        self.assertEqual(result.kernel("empty")["timed_count"], 1)

    def test_also_where_the_program_opens_it_itself(self) -> None:
        steps = ["probe", SYSTEM, "use", SYSTEM, "use", SYSTEM]
        result = profile(USER, *steps, env=loaders.variables("nvidia"))
        self.assertEqual(result.kernel("empty")["timed_count"], 2)
        self.assertEqual(result.capability("opencl.kernels")["state"], "ok")

    def test_also_where_it_takes_functions_from_one_that_is_there_already(self) -> None:
        result = profile(USER, "use", SYSTEM, env={"LD_PRELOAD": loaders.file_of("nvidia")})
        self.assertEqual(result.kernel("empty")["timed_count"], 1)

    def test_such_a_loader_beside_one_with_layers(self) -> None:
        plain = loaders.file_of("nvidia")
        result = profile(USER, "keep", plain, "use", SYSTEM)
        self.assertEqual(result.kernel("empty")["timed_count"], 2)
        result = profile(USER, "keep", SYSTEM, "use", plain)
        self.assertEqual(result.kernel("empty")["count"], 1)
        self.assertIn("a second OpenCL loader", result.reason("opencl.kernels")["evidence"][0])


class Releases(building.Case):
    def test_the_first_releases_runtime_with_todays_layer(self) -> None:
        archive = ["git", "-C", str(ROOT), "archive", FIRST_RELEASE, "include"]
        if subprocess.run(archive, capture_output=True, check=False).returncode:
            self.skipTest(f"needs a clone whose history has commit {FIRST_RELEASE}")
        self.call(*archive, "-o", self.folder / "first.tar")
        self.call("tar", "xf", "first.tar")
        sources = (ROOT / "tests/opencl/calls.cpp", ROOT / "tests/support/runtime.cpp")
        self.call("g++", "-std=c++17", "-Iinclude", *sources, "-lOpenCL", "-o", "old")
        for scenario, kernels in (("command_buffer", 21), ("initial_contents", 3), ("mappings", 0)):
            result = harness.run_unharmed(
                [self.folder / "old", scenario], {"OPENCL_LAYERS": loaders.LIBRARY}
            )
            self.assertEqual(sum(row["timed_count"] for row in result.report["kernels"]), kernels)
            self.assertEqual(result.report["lost"], NOTHING_LOST)


if __name__ == "__main__":
    loaders.main()
