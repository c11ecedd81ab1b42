"""Intel's real driver, without a GPU and in file-capture mode, and a real SYCL runtime."""

from __future__ import annotations

import ctypes.util
import glob
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import harness
import intel
import render_node
from harness import Env, Run
from intel import COUNTERS, KERNELS, LOADERS, US, loader_from, times

EXAMPLE = harness.program("solver_level_zero")
SYCL = intel.VERSIONS / "dpcpp"
# Any other receiver than 1 would connect to a simulator.
CAPTURE: Env = {
    "NEOReadDebugKeys": 1,
    "SetCommandStreamReceiver": 1,
    "ProductFamilyOverride": "tgllp",
}
WORK = """init; kernel a; immediate now; queue q; list recorded; event e
    launch recorded a; CommandListClose recorded
    scope direct { launch now a signal=e; EventHostSynchronize e; launch now a; CommandListDestroy now }
    scope twice { repeat 2 { execute q recorded; CommandQueueSynchronize q } }"""

needs_real_driver = unittest.skipUnless(
    ctypes.util.find_library("ze_intel_gpu")
    and not glob.glob("/dev/dri/renderD*")
    and not harness.SANITIZED,
    "needs Intel's driver (Debian: intel-opencl-icd), no GPU and no sanitizer",
)


def on_real_driver(
    program: Path, env: Env, loader: intel.Loader = LOADERS[0], *libraries: Path
) -> Run:
    changes: Env = {
        **intel.variables("", loader, *libraries),
        "ZE_ENABLE_ALT_DRIVERS": None,
        "ZE_ENABLE_VALIDATION_LAYER": None,
        **env,
    }
    # The driver writes its capture to the working directory.
    with tempfile.TemporaryDirectory() as folder:
        command = ["env", "-C", folder, program]
        return harness.run_unharmed(command, changes, intel.as_words(WORK))


@needs_real_driver
class IntelsDriver(intel.Case):
    def test_no_gpu(self) -> None:
        for loader in LOADERS:
            with self.subTest(loader.release):
                result = on_real_driver(intel.PROGRAM, {"GPUSCOPE": "counters"}, loader)
                self.assertEqual((result.code, result.stdout), (3, "zeInit 0x78000001\n"))
                self.assert_reason(
                    result, KERNELS, "level_zero.no_device", "there is no /dev/dri/renderD*"
                )
        print(result.stderr)

    def test_launches_are_counted_and_init_survives_counters(self) -> None:
        for loader in {LOADERS[0], LOADERS[-1]}:
            with self.subTest(loader.release):
                result = on_real_driver(intel.PROGRAM, {**CAPTURE, "GPUSCOPE": "counters"}, loader)
                self.assertEqual((result.code, result.stdout, result.report["errors"]), (0, "", []))
                self.assertEqual(times(result, "a"), (4, 0, None))
                self.assertEqual(
                    [result.scope(s)["kernel_count"] for s in ("direct", "twice")], [2, 2]
                )
                self.assertEqual(result.report["lost"], {**harness.NOTHING_LOST, "untimed": 4})
                self.assert_reason(result, KERNELS, "records.lost", "gave no timestamps")
                if not ctypes.util.find_library("igdmd"):
                    self.assert_reason(
                        result, COUNTERS, "counters.library_missing", "libigdmd.so.1"
                    )
        print(result.stderr)

    def test_doctor_compiles_and_launches_its_kernel(self) -> None:
        if not harness.program("gpuscope").exists():
            self.skipTest("the command needs CLI11 and nlohmann-json")
        env: Env = {**CAPTURE, "OCL_ICD_VENDORS": "/nowhere", "OCL_ICD_FILENAMES": None}
        with tempfile.TemporaryDirectory() as folder:
            result = harness.run([harness.program("gpuscope"), "doctor"], env, cwd=Path(folder))
        self.assertRegex(result.stdout, r"level_zero.tracing +ok")
        self.assertRegex(
            result.stdout, r"level_zero.kernels +GPU \d+ +unavailable \[records.lost\]"
        )


@unittest.skipUnless(EXAMPLE.exists(), "the example needs ocloc (Debian: intel-opencl-icd)")
class Example(intel.Case):
    def test_on_the_stand_in(self) -> None:
        result = harness.run_unharmed([EXAMPLE], intel.variables())
        self.assertEqual(times(result, "smooth"), (200, 200, 2000 * US))
        self.assertEqual(result.scope("upload")["copy_count"], 2)

    @needs_real_driver
    def test_in_capture_mode(self) -> None:
        result = on_real_driver(EXAMPLE, CAPTURE)
        self.assertEqual((result.code, result.scope("step")["kernel_count"]), (0, 200))
        self.assertEqual(result.copies("host_to_device")["count"], 2)


@unittest.skipUnless(
    harness.THOROUGH and SYCL.exists() and not harness.SANITIZED,
    "needs a SYCL compiler, and runs only under tools/test --all",
)
class Sycl(intel.Case):
    program = harness.BUILD / "bin/solver_sycl"

    @classmethod
    def setUpClass(cls) -> None:
        cls.compile(cls.program)

    @staticmethod
    def compile(output: Path, *options: str) -> None:
        # Without the compiler's own sysroot, which has no fmt.
        subprocess.run(
            [
                SYCL / "bin/icpx",
                "--no-default-config",
                "-fsycl",
                "-O1",
                f"-I{harness.ROOT}/include",
                harness.ROOT / "examples/solver_sycl.cpp",
                f"-Wl,-rpath,{SYCL}/lib",
                *options,
                "-o",
                output,
            ],
            check=True,
        )

    def assert_every_launch(self, result: Run) -> None:
        self.assert_whole(result, result.stdout)
        self.assertEqual(
            {
                row["symbol"]: (row["timed_count"], row["total_ns"])
                for row in result.report["kernels"]
            },
            {"_ZTS6smooth": (200, 2000 * US), "_ZTS14measure_change": (20, 200 * US)},
        )
        self.assertEqual(result.scope("step", "smooth")["kernel_count"], 200)
        self.assertEqual(result.scope("step", "residual")["kernel_count"], 20)
        self.assertEqual(result.scope("upload")["copy_count"], 2)

    def variables(self, adapter: int) -> Env:
        return {"ONEAPI_DEVICE_SELECTOR": "level_zero:gpu", "SYCL_UR_USE_LEVEL_ZERO_V2": adapter}

    def test_both_adapters_on_the_stand_in(self) -> None:
        loader_from(21)
        for loader in (each for each in LOADERS if each.release >= 21):
            for adapter in (0, 1):
                with self.subTest(loader=loader.release, adapter=adapter):
                    # SYCL destroys its context after gpuscope has stopped.
                    env = {
                        **intel.variables("api=9 leaks=1", loader, SYCL / "lib"),
                        **self.variables(adapter),
                    }
                    result = harness.run_unharmed([self.program], env)
                    self.assert_every_launch(result)
        print(result.stderr)

    def test_in_a_module_that_python_opens(self) -> None:
        loader = loader_from(21)
        module = harness.BUILD / "lib/libsolver_sycl.so"
        self.compile(module, "-shared", "-fPIC")
        script = f"import ctypes; ctypes.CDLL('{module}').main()"
        command = [harness.program("gpuscope"), "run", "--", sys.executable, "-c", script]
        for adapter in (0, 1):
            with self.subTest(adapter=adapter):
                env = intel.variables("api=9 leaks=1", loader, SYCL / "lib")
                self.assert_every_launch(harness.run(command, {**env, **self.variables(adapter)}))

    def test_both_adapters_on_intels_newest_driver(self) -> None:
        for gpu in render_node.newest_gpus():
            for adapter in (0, 1):
                with self.subTest(gpu=gpu, adapter=adapter):
                    self.assert_every_launch(
                        gpu.run(self.program, self.variables(adapter), "", SYCL / "lib")
                    )


if __name__ == "__main__":
    intel.main()
