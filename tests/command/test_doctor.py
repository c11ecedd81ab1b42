"""`gpuscope doctor`, on this machine and over the stand-ins."""

from __future__ import annotations

import json
import tempfile
import unittest
from pathlib import Path

import harness
import staging
from harness import Env, Run, program
from staging import Files

COMMAND = program("gpuscope")
NO_OPENCL: Env = {"OCL_ICD_VENDORS": "/nowhere", "OCL_ICD_FILENAMES": None}
needs_stand_ins = unittest.skipUnless(
    staging.CUDA_PROGRAM.exists(), "the stand-ins need the CUDA toolkit"
)
needs_every_probe = unittest.skipIf(
    harness.SANITIZED, "a sanitizer ends the probe that loads Intel's driver"
)


def doctor(*arguments: str, env: Env | None = None) -> Run:
    result = harness.run([COMMAND, "doctor", *arguments], env)
    assert not result.reports and "gpuscope |" not in result.stderr
    return result


def staged_doctor(stand_in: str, *arguments: str) -> Run:
    with staging.machine(staging.ADMIN_ONLY) as staged:
        path = f"{staging.DRIVER}:{staging.CUPTI_13}"
        return doctor(
            *arguments,
            env={**staged, **NO_OPENCL, "GPUSCOPE_LIBRARY_PATH": path, "STAND_IN": stand_in},
        )


def states(result: Run) -> dict[str, list[str]]:
    """For each capability, its state or reason code on each device."""
    found: dict[str, list[str]] = {}
    for row in json.loads(result.stdout)["capabilities"]:
        found.setdefault(f"{row['backend']}.{row['name']}", []).append(
            row.get("reason", {}).get("code", row["state"])
        )
    return found


class Doctor(unittest.TestCase):
    def test_this_machine(self) -> None:
        if harness.gpu_count() or harness.run([program("opencl_program"), "gate_opens"]).code:
            self.skipTest("needs a machine with OpenCL and no NVIDIA GPU")
        result = doctor(env={"SECRET_TOKEN": "hunter2", "CUDA_VISIBLE_DEVICES": "1\x1b"})
        print(result.stdout)
        self.assertEqual(result.code, 0)
        self.assertLess(len(result.stdout.splitlines()), 50)
        self.assertRegex(result.stdout, r"\nopencl.kernels +GPU 0 +ok\n")
        self.assertRegex(result.stdout, r"^(Ready|Partly ready): kernels can be timed on .*OpenCL")
        self.assertIn("CUDA_VISIBLE_DEVICES=1\\x1b", result.stdout)
        self.assertNotIn("hunter2", result.stdout)
        self.assertEqual(doctor("--require", " OpenCL.Kernels; opencl.driver").code, 0)
        unmet = doctor("--require", "opencl.kernels,cuda.kernels")
        self.assertEqual(
            (unmet.code, unmet.stderr),
            (1, "gpuscope: cuda.kernels is required but unavailable [cuda.no_driver]\n"),
        )
        self.assertEqual(unmet.stdout.count("no NVIDIA driver was found"), 1)

    def without_drivers(self, files: Files, *arguments: str) -> str:
        if harness.gpu_count():
            self.skipTest("needs a machine without an NVIDIA driver")
        with staging.machine({**staging.NO_GPU, **files}) as staged:
            return doctor(*arguments, env={**staged, **NO_OPENCL}).stdout

    @needs_every_probe
    def test_vendors_without_hardware_are_folded(self) -> None:
        printed = self.without_drivers({})
        self.assertRegex(
            printed, r"^Not ready: no GPU was found, so only host scopes can be timed.\n"
        )
        self.assertRegex(
            printed,
            r"\nNot here +CUDA: no NVIDIA GPU \[cuda.no_driver]\n"
            r" +Level Zero: no Intel GPU \[level_zero.no_\w+]\n +OpenCL: no device \[opencl.no_\w+]\n$",
        )
        self.assertNotIn("unavailable", printed)
        whole = json.loads(self.without_drivers({}, "--json"))
        self.assertEqual(
            list(whole), ["format", "version", "producer", "system", "devices", "capabilities"]
        )
        self.assertEqual(len(whole["capabilities"]), 15)

    @needs_every_probe
    def test_hardware_without_a_driver_is_not_folded(self) -> None:
        def card(kind: str, pci_id: str) -> Files:
            return {
                "/sys/bus/pci/devices/0000:01:00.0/uevent": f"PCI_CLASS={kind}\nPCI_ID={pci_id}\n"
            }

        for files, missed in (
            (card("30200", "10DE:2330"), "CUDA or OpenCL"),
            (staging.kernel_module("580.105.08"), "CUDA or OpenCL"),
            (card("30000", "8086:56A0"), "Level Zero or OpenCL"),
            (card("30000", "1002:744C"), "OpenCL"),
            (staging.WSL2, "CUDA or Level Zero or OpenCL"),
        ):
            with self.subTest(str(files)):
                printed = self.without_drivers(files)
                self.assertRegex(printed, f"^Not ready: kernels cannot be timed on {missed}.\n")
                self.assertEqual(printed.count("\n  Fix "), missed.count(" or ") + 1)
        self.assertIn("no GPU was found", self.without_drivers(card("60000", "8086:1237")))

    @needs_stand_ins
    @needs_every_probe
    def test_the_first_line_is_the_verdict(self) -> None:
        for stand_in, verdict in (
            ("", "Ready: kernels can be timed on CUDA, with counters."),
            (
                "fail=cuptiProfilerInitialize:35",
                "Ready: kernels can be timed on CUDA, without counters.",
            ),
            ("fail=cuptiSubscribe_v2:39", "Not ready: kernels cannot be timed on CUDA."),
        ):
            self.assertEqual(staged_doctor(stand_in).stdout.splitlines()[0], verdict)

    def test_bad_arguments(self) -> None:
        for requirement in ("cuda.kernal", "cuda", ""):
            result = doctor("--require", requirement)
            self.assertEqual((result.code, result.stdout), (2, ""))
            self.assertIn("kernels", result.stderr)
        self.assertEqual(doctor("--nonsense").code, 2)

    def test_more_than_one_toolkit_on_the_path(self) -> None:
        with tempfile.TemporaryDirectory() as parent:
            for version in (12040, 13000):
                for name, content in (
                    ("bin/nvcc", ""),
                    ("include/cuda.h", f"#define CUDA_VERSION {version}\r\n"),
                ):
                    path = Path(parent, str(version), name)
                    path.parent.mkdir(parents=True)
                    path.write_text(content)
            printed = doctor(
                env={**NO_OPENCL, "PATH": f"{parent}/12040/bin:{parent}/13000/bin"}
            ).stdout
        self.assertRegex(printed, r"CUDA 12.4, .*\(on PATH\)\n +CUDA 13.0, .*\(on PATH\)")
        self.assertIn("more than one toolkit is on PATH", printed)

    @needs_stand_ins
    def test_a_line_for_each_device(self) -> None:
        result = staged_doctor(
            "devices=2 fail=cuptiProfilerInitialize:35", "--json", "--require", "cuda.counters"
        )
        found = states(result)
        self.assertEqual((result.code, found["cuda.kernels"]), (1, ["ok", "ok"]))
        self.assertEqual(found["cuda.counters"], ["counters.permission"] * 2)
        self.assertIn("13.0 (API 130001)", result.stdout)

    @needs_stand_ins
    def test_capabilities_are_proved_by_use(self) -> None:
        self.assertEqual(staged_doctor("", "--require", "cuda.kernels,cuda.counters").code, 0)
        self.assertEqual(
            states(staged_doctor("lose=1", "--json"))["cuda.kernels"], ["records.lost"]
        )
        self.assertEqual(
            states(staged_doctor("fail=cuLaunchKernel:2", "--json"))["cuda.kernels"],
            ["doctor.workload_failed"],
        )

    @needs_stand_ins
    def test_a_crash_or_hang_names_its_step_and_the_rest_goes_on(self) -> None:
        cases = [
            (
                "divide=cuptiProfilerInitialize",
                "counters",
                "doctor.crashed",
                "with counters",
                "SIGFPE",
            ),
            (
                "abort=cuptiSubscribe_v2",
                "tracing",
                "doctor.crashed",
                "subscribing to CUPTI",
                "SIGABRT",
            ),
            ("hang=cuInit", "driver", "doctor.timeout", "cuInit", "stopped after 2 s"),
        ]
        for stand_in, capability, code, step, ending in cases:
            with self.subTest(stand_in):
                result = staged_doctor(stand_in, "--json", "--timeout", "2")
                found = states(result)
                self.assertEqual((result.code, found[f"cuda.{capability}"]), (0, [code]))
                self.assertRegex(result.stdout, f'at this step: [^"]*{step}')
                self.assertIn(ending, result.stdout)
                self.assertEqual(
                    found["cuda.kernels"], ["ok" if capability == "counters" else code]
                )
                self.assertIn(found["opencl.driver"], (["opencl.no_device"], ["opencl.no_loader"]))


if __name__ == "__main__":
    if not COMMAND.exists():
        harness.skip_all("the command needs CLI11 and nlohmann-json")
    harness.main()
