"""What is particular to Windows, there or under Wine."""

from __future__ import annotations

import json
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import harness
import recordings
import staging
from harness import NOTHING_LOST, Env, Run, native, program, run, run_unharmed
from staging import CUPTI_12, CUPTI_13, DRIVER, run_cuda

WITH_DLL = program("windows_program")
CUDA_WITH_DLL = DRIVER / "windows_cuda_program.exe"
WORK = "enter name=step; launch name=k times=3; sync; leave"
PERMISSION_KEY = r"HKLM\SYSTEM\CurrentControlSet\Services\nvlddmkm\Global\NVTweak"
DEBUGGER_KEY = r"HKLM\SOFTWARE\NVIDIA Corporation\GPUDebugger"
needs_stand_ins = unittest.skipUnless(staging.CUDA_PROGRAM.exists(), "needs the stand-in DLLs")
needs_wine = unittest.skipUnless(harness.WINE, "would change this machine's registry")


class Case(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="é 世界 "))
        self.addCleanup(shutil.rmtree, self.folder)

    def copy(self, source: Path, place: str) -> Path:
        return Path(shutil.copytree(source, self.folder / place, dirs_exist_ok=True))

    def register(self, key: str, name: str, value: int) -> None:
        def reg(*words: str) -> None:
            subprocess.run([harness.WINE, "reg", *words, "/f"], capture_output=True, check=True)

        reg("add", key, "/v", name, "/t", "REG_DWORD", "/d", str(value))
        self.addCleanup(reg, "add", key)
        self.addCleanup(reg, "delete", key)


class Host(Case):
    def test_variables_as_cmd_leaves_them(self) -> None:
        out = self.folder / "new" / ("long" * 60)
        result = run([WITH_DLL], {"GPUSCOPE": "1 ", "GPUSCOPE_OUT": f'"{native(out)}" '})
        self.assertEqual(len(harness.read_reports(out)), 1)
        self.assertIn(f"Report: {native(out)}\\windows_program-", result.stderr)

    def test_the_hosts_last_error_is_kept(self) -> None:
        result = run_unharmed([WITH_DLL])
        self.assertEqual((result.code, result.stdout), (7, "last error 12345\n"))

    def test_no_console_leaves_the_summary_in_a_file(self) -> None:
        result = run([WITH_DLL, "no_console"], {"GPUSCOPE_OUT": None}, cwd=self.folder)
        (path,) = self.folder.glob("windows_program-*.gpuscope.txt")
        self.assertEqual(result.stderr, "")
        self.assertRegex(path.read_text(), r"^gpuscope \| windows_program, pid(.|\n)*\nlaunch +1 ")

    def test_ctrl_c_gives_the_report_unless_the_program_handles_it(self) -> None:
        for scenario, ending in (("ctrl_c", "SIGINT"), ("handled_ctrl_c", "exit")):
            result = run_unharmed([WITH_DLL, scenario])
            self.assertEqual("went on" in result.stdout, ending == "exit")
            self.assertEqual(result.report["processes"][0]["ended_by"], ending)
            self.assertEqual(result.scope("launch")["calls"], 1)
            self.assertEqual(result.stderr.count("gpuscope |"), 1)

    def test_threads_that_have_ended_are_counted(self) -> None:
        self.assertEqual(run_unharmed([WITH_DLL, "threads"]).scope("thread")["calls"], 200)

    def test_one_runtime_for_dlls_that_come_and_go(self) -> None:
        names = ("full", "light", "other_full")
        plugins = [harness.BUILD / f"lib/libplugin_{name}.dll" for name in names]
        result = run_unharmed([program("plugin_host"), *plugins])
        self.assertEqual([result.scope(name)["calls"] for name in names], [2, 2, 2])
        self.assertEqual(result.stderr.count("gpuscope |"), 1)

    def test_no_runtime_anywhere(self) -> None:
        result = run([program("plugin_host"), harness.BUILD / "lib/libplugin_light.dll"])
        self.assertIn("no file of this program includes <gpuscope.hpp>", result.stderr)

    def test_exit_process_never_hangs(self) -> None:
        for scenario in ("exit_process_under_load", "exit_process_amid_locks") * 10:
            result = run([WITH_DLL, scenario])
            self.assertEqual(result.code, 7)
            self.assertRegex(result.stderr, r"^\n(gpuscope \||gpuscope: no summary.*finish\(\))")

    def test_an_early_exit_process_leaves_one_report(self) -> None:
        for _ in range(20):
            result = run([WITH_DLL, "exit_process"])
            self.assertEqual((result.code, len(result.reports)), (7, 1))
            self.assertIn("gpuscope |", result.stderr)

    def test_exit_process_in_the_middle_of_a_snapshot_keeps_the_report(self) -> None:
        result = run([WITH_DLL, "exit_process_amid_snapshot"], {"GPUSCOPE_OUT": self.folder})
        (report,) = harness.read_reports(self.folder)
        self.assertEqual(report["processes"][0]["ended_by"], "exit", result.stderr)
        self.assertEqual([path.suffix for path in self.folder.iterdir()], [".json"])


@needs_stand_ins
class Cuda(Case):
    def test_a_dll_starts_cupti_outside_the_loader_lock_and_in_time(self) -> None:
        env = {"GPUSCOPE_LIBRARY_PATH": CUPTI_13, "STAND_IN": "watch_loader_lock"}
        result = run_unharmed([CUDA_WITH_DLL], env)
        self.assertEqual(result.scope("launch")["kernel_count"], 1)
        self.assertEqual(result.report["lost"], NOTHING_LOST)

    def test_no_vendor_is_called_in_teardown(self) -> None:
        result = run_unharmed([CUDA_WITH_DLL, "exit_process"], {"GPUSCOPE_LIBRARY_PATH": CUPTI_13})
        self.assertEqual(result.report["lost"]["missing"], 1)
        self.assertIn("Call gpuscope::finish() before the program ends", result.text)

    def test_a_recording(self) -> None:
        recording = recordings.RECORDINGS / "graphs-a100.tsv"
        if not recording.exists():
            self.skipTest("needs a folder of recordings")
        expected = json.loads(recording.with_suffix(".expected.json").read_text())
        report = recordings.replay(recording).report
        self.assertEqual(report["lost"], NOTHING_LOST)
        self.assertEqual(report["devices"][0]["busy_ns"], expected["devices"][0]["busy_ns"])
        self.assertEqual(
            *(
                {k["name"]: (k["count"], k["total_ns"]) for k in r["kernels"]}
                for r in (report, expected)
            )
        )

    def test_where_cupti_is_found(self) -> None:
        toolkit = "NVIDIA GPU Computing Toolkit/CUDA/v13.0/extras/CUPTI/lib64"
        for variable, place in (
            ("GPUSCOPE_LIBRARY_PATH", "."),
            ("WINEPATH" if harness.WINE else "PATH", "."),
            ("CUDA_PATH", "extras/CUPTI/lib64"),
            ("CUDA_PATH", "extras/CUPTI/lib/x64"),
            ("CONDA_PREFIX", "Library/bin"),
            ("VIRTUAL_ENV", "Lib/site-packages/nvidia/cuda_cupti/bin"),
            ("VIRTUAL_ENV", "Lib/site-packages/torch/lib"),
            *([] if harness.WINE else [("ProgramFiles", toolkit)]),
        ):
            with self.subTest(variable, place=place):
                self.setUp()
                self.copy(CUPTI_13, place)
                env = {"GPUSCOPE_LIBRARY_PATH": None, variable: self.folder}
                self.assertEqual(run_cuda(WORK, env=env, compare=False).kernel("k")["count"], 3)

    def test_the_release_that_suits_the_driver(self) -> None:
        self.copy(CUPTI_12, ".")
        env = {"GPUSCOPE_LIBRARY_PATH": f"C:\\nowhere;{native(self.copy(CUPTI_13, '.'))}"}
        self.assertEqual(run_cuda(WORK, "driver=12080", env).kernel("k")["count"], 3)
        self.assertEqual(run_cuda(WORK, "driver=12080").reason()["code"], "cupti.too_new")
        self.assertEqual(run_cuda(WORK, "api=140000").reason()["code"], "cupti.too_new")
        old = {"GPUSCOPE_LIBRARY_PATH": staging.STAND_INS / "cupti11"}
        self.assertEqual(run_cuda(WORK, env=old).reason()["code"], "cupti.too_old")

    def test_nothing_is_loaded_from_the_current_directory(self) -> None:
        self.copy(CUPTI_13, ".")
        shutil.copy(DRIVER / "nvcuda.dll", self.folder)
        env = {"GPUSCOPE": "cuda", "WINEPATH": "."}
        self.assertEqual(run([WITH_DLL], env, cwd=self.folder).reason()["code"], "cuda.no_driver")
        reason = run([CUDA_WITH_DLL], env, cwd=self.folder).reason()
        self.assertEqual(reason["code"], "cupti.not_found")
        self.assertIn("no cupti64_*.dll in the program's folder and PATH", str(reason["evidence"]))

    def test_a_damaged_dll(self) -> None:
        (self.folder / "cupti64_2025.3.1.dll").write_text("text")
        result = run_cuda(WORK, env={"GPUSCOPE_LIBRARY_PATH": self.folder})
        self.assertIn("not a 64-bit Windows library (error 193)", result.text)

    def test_remedies_speak_of_windows(self) -> None:
        for result in (
            run_cuda("launch name=k", "fail=cuInit:100"),
            run_cuda(WORK, "fail=cuptiProfilerInitialize:35", {"GPUSCOPE": "counters"}),
            run_cuda(WORK, "fail=cuptiProfilerInitialize:26", {"GPUSCOPE": "counters"}),
        ):
            self.assertIn("  Fix ", result.stderr)
            self.assertNotRegex(result.stderr, r"sudo|modprobe|/dev|/proc|CAP_|dcgmi|\.so\b")

    def test_counters(self) -> None:
        result = run_cuda(WORK, env={"GPUSCOPE": "counters"})
        self.assertEqual(result.capability("cuda.counters")["state"], "ok")

    @needs_wine
    def test_the_counter_permission(self) -> None:
        for value, remedy in ((1, "Manage GPU Performance Counters"), (0, "restart Windows")):
            self.register(PERMISSION_KEY, "RmProfilingAdminOnly", value)
            result = run_cuda(WORK, "fail=cuptiProfilerInitialize:35", {"GPUSCOPE": "counters"})
            reason = result.reason("cuda.counters")
            self.assertIn(f"RmProfilingAdminOnly is {value}", reason["evidence"])
            self.assertIn(remedy, reason["remedy"])

    def test_the_driver_model(self) -> None:
        self.assertIn("driver model WDDM", run_cuda(WORK, compare=False).text)
        self.assertNotIn("WDDM", run_cuda(WORK, "tcc=1", compare=False).text)


@needs_stand_ins
class Doctor(Case):
    def doctor(self, stand_in: str, *arguments: str) -> Run:
        env: Env = {
            "GPUSCOPE_LIBRARY_PATH": f"{native(DRIVER)};{native(CUPTI_13)}",
            "STAND_IN": stand_in,
        }
        result = run([program("gpuscope"), "doctor", *arguments], env)
        result.stdout = " ".join(result.stdout.split())
        return result

    @needs_wine
    def test_a_machine_that_works(self) -> None:
        self.register(DEBUGGER_KEY, "EnableInterface", 1)
        result = self.doctor("", "--require", "cuda.kernels,cuda.counters")
        self.assertEqual(result.code, 0, result)
        for fact in ("OS Windows", "elevated", "EnableInterface is 1", "driver model WDDM"):
            self.assertIn(fact, result.stdout)

    def test_a_division_by_zero_in_the_counters(self) -> None:
        result = self.doctor("divide=cuptiProfilerInitialize", "--require", "cuda.kernels")
        self.assertEqual(result.code, 0, result)
        self.assertIn("-1073741676 (0xC0000094, an integer division by zero)", result.stdout)

    def test_a_hang(self) -> None:
        self.assertIn(
            "hung at this step: cuInit", self.doctor("hang=cuInit", "--timeout", "2").stdout
        )


if __name__ == "__main__":
    harness.main()
