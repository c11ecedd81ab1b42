"""NVIDIA's own headers, stubs and driver, as far as they go without a GPU."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import harness
import nvidia
import staging
from nvidia import TELEMETRY

VERSIONS = Path(os.environ.get("GPUSCOPE_OTHER_VERSIONS_DIR", harness.ROOT / "build/versions"))
RELEASES = sorted(VERSIONS.glob("nvml-*/targets/*"))


class VendorFiles(nvidia.Case):
    def test_our_declarations_match_each_header(self) -> None:
        for release in RELEASES:
            argv = ["c++", "-std=c++17", "-fsyntax-only", f"-I{harness.ROOT}/include", "-isystem"]
            source = Path(__file__).with_name("nvml_abi.cpp")
            subprocess.run([*argv, release / "include", source], check=True)

    def test_the_stub_never_prints(self) -> None:
        for release in RELEASES:
            for place in ("stubs", "elsewhere"):
                with tempfile.TemporaryDirectory() as parent:
                    stub = Path(parent, place, "libnvidia-ml.so.1")
                    stub.parent.mkdir()
                    shutil.copy(release / "lib/stubs/libnvidia-ml.so", stub)
                    path = {
                        "GPUSCOPE_LIBRARY_PATH": staging.CUPTI_13,
                        "LD_LIBRARY_PATH": stub.parent,
                    }
                    result = self.unharmed(nvidia.start("launch name=a ns=5000 times=3", env=path))
                self.assert_kernels_intact(result)
                reason = result.reason(TELEMETRY)
                self.assertEqual(reason["code"], "telemetry.library_missing")
                self.assertIn("stub", reason["cause"])
                self.assertEqual(reason["evidence"], [f"it is {stub}"])

    def test_a_real_driver_without_a_gpu(self) -> None:
        driver = VERSIONS / "cuda-compat/cuda-compat"
        library = harness.BUILD / "lib/libgpuscope.so"
        if not driver.exists() or harness.gpu_count():
            self.skipTest("needs no GPU, and cuda-compat, which tools/test --all unpacks")
        script = (
            f"import ctypes as c, time; c.CDLL('{library}'); "
            "print(c.CDLL('libcuda.so.1').cuInit(0)); time.sleep(0.3)"
        )
        # As root, the driver would leave a /dev/nvidiactl behind.
        without_mknod = [] if os.geteuid() else ["setpriv", "--bounding-set", "-mknod"]
        result = harness.run_unharmed(
            [*without_mknod, sys.executable, "-c", script],
            {
                "GPUSCOPE": "cuda,telemetry",
                "LD_LIBRARY_PATH": f"{driver}:{nvidia.NVML}",
                "STAND_IN": "forbid_nvml",
            },
        )
        self.assertEqual(result.stdout, "100\n")
        self.assertEqual(result.reason()["code"], "cuda.no_device")
        self.assertEqual(result.reason(TELEMETRY), result.reason())


if __name__ == "__main__":
    nvidia.need_stand_in()
    harness.main()
