"""Intel's real OpenCL driver, over the stand-in for the kernel's render node."""

from __future__ import annotations

import tempfile
import unittest
from pathlib import Path

import harness
import loaders
from harness import NOTHING_LOST, Run
from staging import STAND_INS

DRIVER = Path("/etc/OpenCL/vendors/intel.icd")
RENDER_NODE = STAND_INS / "level_zero/librender_node.so"


def run(argv: list[object], loader: str, *preloaded: Path) -> Run:
    with tempfile.TemporaryDirectory() as vendors:
        Path(vendors, DRIVER.name).write_text(DRIVER.read_text())
        env = {
            **loaders.variables(loader),
            "OCL_ICD_VENDORS": f"{vendors}/",
            "LD_PRELOAD": ":".join(map(str, (RENDER_NODE, *preloaded))),
            "STAND_IN_GPU": "tiger_lake",
            "NEOReadDebugKeys": 1,
            "EnableIpcSocketFallback": 0,
        }
        return harness.run_unharmed(argv, env)


def play(scenario: str, loader: str) -> Run:
    return run([harness.program("opencl_calls"), scenario], loader)


class Intel(unittest.TestCase):
    loader = "system"

    def test_unified_memory(self) -> None:
        result = play("unified_memory", self.loader)
        self.assertEqual(
            {row["direction"]: row["bytes"] for row in result.report["copies"]},
            {
                "host_to_device": 128,
                "device_to_host": 256,
                "device_to_device": 512,
                "unknown": 1024,
                "host_to_host": 2048,
            },
        )
        self.assertEqual([row["bytes"] for row in result.report["memsets"]], [1200])
        usm = result.scope("usm")
        self.assertEqual((usm["allocation_bytes"], usm["peak_bytes"]), (3 << 20, 2 << 20))
        self.assertEqual(result.scope("usm", "copy")["wait_count"], 4)
        self.assertEqual(result.scope("usm", "free")["wait_count"], 1)
        self.assertEqual(result.error("clEnqueueMemcpyINTEL")["code_name"], "CL_INVALID_VALUE")
        self.assertEqual(result.report["lost"], NOTHING_LOST)

    def test_a_function_from_the_older_look_up(self) -> None:
        self.assertEqual(play("older_look_up", self.loader).scope()["copy_bytes"], 64)


class IntelWithoutLayers(Intel):
    loader = "nvidia"

    def test_the_same_where_the_program_opens_the_loader(self) -> None:
        argv: list[object] = [harness.program("opencl_loader_user"), "fetch", "libOpenCL.so.1"]
        self.assertEqual(run(argv, self.loader, loaders.LIBRARY).scope()["allocation_bytes"], 4096)


if __name__ == "__main__":
    if not DRIVER.exists() or not RENDER_NODE.exists():
        harness.skip_all("needs intel-opencl-icd and libdrm-dev")
    loaders.main()
