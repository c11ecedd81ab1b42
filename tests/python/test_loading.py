"""`import gpuscope` is all that a program needs, wherever that line stands."""

from __future__ import annotations

import os
import shutil
import signal
import sys
import unittest

import building
import harness
import scripts
import staging
from harness import NOTHING_LOST, ROOT, Env, Run
from scripts import CUDA, ON_POCL, OPENCL_JOB, calls, launches, needs_cuda, needs_pyopencl, run

STEP = 'import gpuscope\nwith gpuscope.scope("step"):\n    %s\n'
LEVEL_ZERO = """
import ctypes, struct
ze = ctypes.CDLL("libze_loader.so.1")
def fill():
    driver, device, context, queue, memory = (ctypes.c_void_p() for _ in range(5))
    out, one, size = ctypes.byref, ctypes.c_uint32(1), ctypes.c_size_t
    desc = lambda kind, mode=0: struct.pack("IP6I", kind, 0, 0, 0, 0, mode, 0, 0)
    ze.zeInit(0), ze.zeDriverGet(out(one), out(driver)), ze.zeDeviceGet(driver, out(one), out(device))
    ze.zeContextCreate(driver, desc(0xD), out(context))
    ze.zeCommandListCreateImmediate(context, device, desc(0xE, 1), out(queue))
    ze.zeMemAllocDevice(context, desc(0x15), size(8000), size(64), device, out(memory))
    ze.zeCommandListAppendMemoryFill(queue, memory, b"x", size(1), size(8000), None, 0, None)
"""


class Vendors(building.Case):
    @needs_cuda
    def test_cuda_loaded_or_started_before_the_import(self) -> None:
        for before in ("", "launch(7)\n"):
            result = run(CUDA + before + STEP % "launch(2)")
            self.assertEqual(launches(result), {"step": 2})

    def assert_timed_on_opencl(self, result: Run) -> None:
        self.assertEqual((result.stdout, launches(result)), ("5\n", {"step": 5}))
        self.assertEqual(result.kernel("add")["timed_count"], 5)
        self.assertEqual(result.report["lost"], NOTHING_LOST)

    @needs_pyopencl
    def test_opencl_loaded_or_started_before_the_import(self) -> None:
        for before in ("", "import pyopencl; pyopencl.get_platforms()"):
            command = scripts.command(before + OPENCL_JOB)
            self.assert_timed_on_opencl(harness.run(command, scripts.variables(ON_POCL)))

    @needs_pyopencl
    def test_an_opencl_queue_from_before_the_import_gets_a_reason(self) -> None:
        late = OPENCL_JOB.replace("gpuscope, ", "").replace("for _", "import gpuscope\nfor _")
        result = harness.run(scripts.command(late), scripts.variables(ON_POCL))
        self.assertEqual((result.code, result.stdout), (0, "5\n"))
        self.assertEqual(result.kernel("add")["timed_count"], 0)
        self.assertTrue(result.reason("opencl.kernels")["remedy"])

    def test_level_zero_loaded_before_or_after_the_import(self) -> None:
        driver = staging.STAND_INS / "level_zero/libze_stand_in.so"
        if not driver.exists():
            self.skipTest("needs libze-dev")
        gpu = {
            "/dev/dri/renderD128": "",
            "/sys/class/drm/renderD128/device/uevent": "DRIVER=i915\nPCI_ID=8086:56A0\n",
        }
        for before in ("", "import gpuscope"):
            with staging.machine(gpu) as staged:
                env: Env = {**staged, "ZE_ENABLE_ALT_DRIVERS": driver}
                result = run(before + LEVEL_ZERO + STEP % "fill()", env)
            self.assertEqual(result.scope("step")["memset_ns"], 8000)

    def test_nvtx_ranges_nest_with_scopes(self) -> None:
        headers = os.environ.get("GPUSCOPE_TOOLKIT_INCLUDE_DIR")
        if not headers:
            self.skipTest("needs the CUDA toolkit")
        source = '#include <nvtx3/nvToolsExt.h>\nvoid f(void) { nvtxRangePushA("range"); nvtxRangePop(); }'
        self.call("gcc", "-shared", "-fPIC", f"-I{headers}", self.write("ranges.c", source))
        load = f"import ctypes\nlibrary = ctypes.CDLL('{self.folder}/a.out')\n"
        self.assertEqual(calls(run(load + STEP % "library.f()")), {"step": 1, "step/range": 1})


class Processes(unittest.TestCase):
    def test_workers_report_and_share_the_run(self) -> None:
        result = run(
            """
            import gpuscope, multiprocessing, os, subprocess, sys
            work = 'import gpuscope\\nwith gpuscope.scope("%s"): pass'
            with gpuscope.scope("parent"):
                for method in ("fork", "spawn"):
                    start = multiprocessing.get_context(method)
                    worker = start.Process(target=exec, args=[work % method])
                    worker.start(), worker.join()
                subprocess.run([sys.executable, "-c", work % "child"], env=os.environ.copy())
            """
        )
        active = [report for report in result.reports if report["scopes"]]
        paths = sorted(row["path"] for report in active for row in report["scopes"])
        self.assertEqual(paths, [["child"], ["fork"], ["parent"], ["spawn"]])
        self.assertTrue(all(report["complete"] for report in active))
        self.assertEqual(len({report["processes"][0]["run"] for report in active}), 1)

    def test_endings_that_run_no_exit_handler(self) -> None:
        for ending, code, how in (
            ("os._exit(3)", 3, "_exit"),
            ("os.execv('/bin/true', ['true'])", 0, "exec"),
            ("raise KeyboardInterrupt", -signal.SIGINT, "SIGINT"),
            ("os.kill(os.getpid(), 15)", -signal.SIGTERM, "SIGTERM"),
        ):
            command = scripts.command("import os\n" + STEP % "pass" + ending)
            result = harness.run(command, scripts.variables())
            self.assertEqual((result.code, result.report["processes"][0]["ended_by"]), (code, how))
            self.assertEqual(calls(result), {"step": 1})


class Places(building.Case):
    def test_under_run_the_preloaded_library_serves(self) -> None:
        if not harness.program("gpuscope").exists():
            self.skipTest("the command needs CLI11 and nlohmann-json")
        command = [harness.program("gpuscope"), "run", "--", *scripts.command(STEP % "pass")]
        result = harness.run(command, {"PYTHONPATH": ROOT / "tools/python", "GPUSCOPE": None})
        self.assertEqual(calls(result), {"step": 1})

    def test_installed_by_cmake_and_moved(self) -> None:
        self.call("cmake", "--install", harness.BUILD, "--prefix", "first")
        prefix = (self.folder / "first").rename(self.folder / "a new place")
        (marker,) = prefix.glob("**/gpuscope/py.typed")
        result = run(STEP % "pass", {"PYTHONPATH": marker.parents[1]})
        self.assertEqual(calls(result), {"step": 1})

    def test_without_its_library_the_program_runs_on(self) -> None:
        shutil.copytree(scripts.PACKAGES, self.folder / "alone")
        script = STEP % "print(gpuscope.snapshot())"
        result = harness.run([sys.executable, "-c", script], {"PYTHONPATH": self.folder / "alone"})
        self.assertEqual((result.code, result.stdout), (0, "None\n"))
        self.assertRegex(result.stderr, r"^gpuscope: nothing is measured, .*libgpuscope.so.0: ")


if __name__ == "__main__":
    harness.main()
