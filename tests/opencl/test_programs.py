"""Programs that others wrote, unmodified, on PoCL under gpuscope run. Each summary is printed."""

from __future__ import annotations

import hashlib
import json
import shutil
import subprocess
from pathlib import Path

import building
import harness
import loaders
from harness import NOTHING_LOST, Run

POCL = Path("/etc/OpenCL/vendors/pocl.icd")
UNITS = 2


class Programs(building.Case):
    def profile(self, *argv: str, status: int = 0, loader: str = "system") -> Run:
        """With cold caches. The harness allows too little time for that."""
        if not shutil.which(argv[0]):
            self.skipTest(f"needs {argv[0]}")
        out = self.folder / loader
        vendors = self.folder / "vendors"  # NVIDIA's loader takes only a folder
        vendors.mkdir(exist_ok=True)
        shutil.copy(POCL, vendors)
        variables = {
            **loaders.variables(loader),
            "OCL_ICD_VENDORS": f"{vendors}/",
            "POCL_MAX_PTHREAD_COUNT": UNITS,
            "PYOPENCL_CTX": 0,
            "XDG_CACHE_HOME": self.folder,
            "XDG_DATA_HOME": self.folder,
        }
        done = subprocess.run(
            [str(harness.program("gpuscope")), "run", "-o", str(out), "--", *argv],
            cwd=self.folder,
            env=harness.environment(variables),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        print(f"\n$ gpuscope run -- {' '.join(argv)}\n{done.stderr}", flush=True)
        self.assertEqual(done.returncode, status)
        result = Run(done.returncode, done.stdout, done.stderr, 0, harness.read_reports(out))
        self.assertEqual(result.capability("opencl.kernels")["state"], "ok")
        self.assertEqual(result.report["lost"], NOTHING_LOST)
        self.assertGreater(result.scope()["compile_ns"], 0)
        return result

    def assert_copied(self, result: Run, direction: str, count: int, size: int) -> None:
        row = result.copies(direction)
        self.assertEqual((row["count"], row["bytes"]), (count, size), direction)

    def test_pyopencl(self) -> None:
        demo = "/usr/share/doc/python-pyopencl-doc/examples/demo.py"
        if not Path(demo).exists():
            self.skipTest("needs python3-pyopencl and python-pyopencl-doc")
        result = self.profile("/usr/bin/python3", demo)
        vector = 50_000 * 4
        self.assertEqual(result.kernel("sum")["shapes"][0]["work_items"], [50_000, 1, 1])
        self.assertEqual(result.scope()["kernel_count"], 1)
        self.assert_copied(result, "host_to_device", 2, 2 * vector)
        self.assert_copied(result, "device_to_host", 1, vector)
        self.assertEqual(result.scope()["peak_bytes"], 3 * vector)
        self.assertEqual(result.report["findings"][0]["kind"], "compilation")

    def test_ffmpeg(self) -> None:
        frames, planes, frame_bytes = 50, 3, 640 * 480 * 3 // 2
        line = f"""ffmpeg -v error -init_hw_device opencl=cl -filter_hw_device cl
            -f lavfi -i testsrc=size=640x480 -frames:v {frames}
            -vf format=yuv420p,hwupload,avgblur_opencl=3,hwdownload,format=yuv420p -f md5 -"""
        result = self.profile(*line.split())
        for name in ("avgblur_horiz", "avgblur_vert"):
            self.assertEqual(result.kernel(name)["timed_count"], frames * planes)
        for direction in ("host_to_device", "device_to_host"):
            self.assert_copied(result, direction, frames * planes, frames * frame_bytes)
        # The images of the input, of the first pass and of the output.
        self.assertEqual(result.scope()["peak_bytes"], 3 * frame_bytes)
        self.assertIn(result.stdout, self.call(*line.split()))

    def test_clblast(self) -> None:
        # With a shorter vector, the tuner's largest work groups write past its end.
        length, runs = 131_072, 3
        result = self.profile("clblast_tuner_xaxpy", "-n", str(length), "-runs", str(runs))
        tuned = json.loads((self.folder / "clblast_xaxpy_32.json").read_text())
        programs = len(tuned["results"]) + 1  # and the reference
        self.assertEqual(result.kernel("XaxpyFastest")["timed_count"], programs * (runs + 1))
        vector = (length + 127) * 4  # each ends in a canary
        self.assert_copied(result, "host_to_device", 2 * programs, 2 * programs * vector)
        self.assert_copied(result, "device_to_host", programs, programs * vector)
        self.assertGreaterEqual(result.scope()["compile_count"], programs)

    def test_clpeak(self) -> None:
        result = self.profile("clpeak", "--kernel-latency")
        launches, warm_ups = 20_000, 2
        self.assertEqual(result.scope()["kernel_count"], launches + warm_ups)
        self.assertAlmostEqual(result.scope()["wait_count"], launches, delta=launches / 20)

    def test_hashcat(self) -> None:
        unreachable = hashlib.md5(b"no digits").hexdigest()
        line = f"""hashcat -m 0 -a 3 -O -n 1 -u 1 -T 1 --force --quiet --self-test-disable
            --potfile-disable --restore-disable --logfile-disable {unreachable} ?d?d?d?d"""
        exhausted = 1
        result = self.profile(*line.split(), status=exhausted)
        # Each round tries one candidate on each compute unit, and reads back whether it matched.
        rounds = 10**4 // UNITS
        self.assertEqual(result.kernel("r_markov")["timed_count"], rounds)
        self.assert_copied(result, "device_to_host", rounds, rounds * 4)
        self.assertEqual(result.report["findings"][0]["kind"], "compilation")
        # It opens the loader itself, and this one takes no layers.
        result = self.profile(*line.split(), status=exhausted, loader="nvidia")
        self.assertEqual(result.kernel("r_markov")["timed_count"], rounds)


if __name__ == "__main__":
    if not harness.THOROUGH:
        harness.skip_all("takes minutes, so only tools/test --all runs it")
    if not POCL.exists():
        harness.skip_all("needs pocl-opencl-icd")
    harness.main()
