"""Programs that open the loader after gpuscope has started, and those that never do."""

from __future__ import annotations

import sys
import tempfile
import unittest
from pathlib import Path

import harness
import intel
import staging
from harness import Env, Run
from intel import COUNTERS, KERNELS, LOADERS, NO_NODE, US, run, times

UNLINKED = harness.program("level_zero_program_unlinked")
LIBRARY = harness.BUILD / "lib/libgpuscope.so"
LOAD = "load libze_loader.so.1;"
WORK = "init; kernel a 40; immediate now; event e; launch now a signal=e; EventHostSynchronize e"
# Fills 8000 bytes, from the thread that opened the loader.
PYTHON = """
import ctypes, struct, threading
def work(loader="libze_loader.so.1"):
    ze = ctypes.CDLL(loader)
    driver, device, context, queue, memory = (ctypes.c_void_p() for _ in range(5))
    out, one, size = ctypes.byref, ctypes.c_uint32(1), ctypes.c_size_t
    desc = lambda kind, mode=0: struct.pack("IP6I", kind, 0, 0, 0, 0, mode, 0, 0)
    print(
        ze.zeInit(0),
        ze.zeDriverGet(out(one), out(driver)),
        ze.zeDeviceGet(driver, out(one), out(device)),
        ze.zeContextCreate(driver, desc(0xD), out(context)),
        ze.zeCommandListCreateImmediate(context, device, desc(0xE, 1), out(queue)),
        ze.zeMemAllocDevice(context, desc(0x15), size(8000), size(64), device, out(memory)),
        ze.zeCommandListAppendMemoryFill(queue, memory, b"x", size(1), size(8000), None, 0, None),
    )
"""


class OpenedLater(intel.Case):
    def test_with_the_header_alone(self) -> None:
        for loader in LOADERS:
            with self.subTest(loader.release):
                result = run(LOAD + WORK, loader=loader, program=UNLINKED)
                self.assert_whole(result)
                self.assertEqual(times(result, "a"), (1, 1, 40 * US))

    def test_counters(self) -> None:
        script = f"{LOAD} {WORK}".replace("a 40", "a 20000")
        result = run(script, env={"GPUSCOPE": "counters"}, program=UNLINKED)
        self.assertEqual(result.capability(COUNTERS)["state"], "ok", result.stderr)

    def test_in_a_forked_child(self) -> None:
        result = run(f"fork {{ {LOAD} {WORK} }}", program=UNLINKED)
        names = [row["name"] for report in result.reports for row in report["kernels"]]
        self.assertEqual(names, ["a"])

    def test_naming_the_back_end_or_the_folder_still_works(self) -> None:
        settings: list[Env] = [{"GPUSCOPE": "level_zero"}, {"GPUSCOPE_LIBRARY_PATH": "/nowhere"}]
        for env in settings:
            result = run(LOAD + WORK, env=env, program=UNLINKED)
            self.assertEqual(times(result, "a"), (1, 1, 40 * US))

    def test_without_an_intel_gpu_that_is_the_reason(self) -> None:
        result = run(LOAD, env={"ZE_ENABLE_ALT_DRIVERS": None}, files=NO_NODE, program=UNLINKED)
        self.assert_reason(result, KERNELS, "level_zero.no_device", "no Intel GPU is visible")

    @unittest.skipIf(harness.SANITIZED, "a sanitizer writes files of its own")
    def test_where_the_watch_cannot_be_set_up_the_word_is_the_remedy(self) -> None:
        with staging.machine(intel.render_node()) as staged:
            result = harness.run(
                ["prlimit", "--fsize=0", UNLINKED],
                {**staged, **intel.variables(), "GPUSCOPE_OUT": None},
                intel.as_words(LOAD + WORK),
            )
        self.assertEqual((result.code, result.stdout), (0, ""))
        self.assertIn("add level_zero to GPUSCOPE", result.text)


@unittest.skipIf(harness.SANITIZED, "Python cannot load a sanitized library")
class InPython(intel.Case):
    def assert_filled(self, result: Run) -> None:
        self.assert_whole(result, "0 0 0 0 0 0 0\n")
        self.assertEqual(result.report["memsets"][0]["total_ns"], 8000)

    def test_under_run(self) -> None:
        if not harness.program("gpuscope").exists():
            self.skipTest("the command needs CLI11 and nlohmann-json")
        for start in ("work()", "t = threading.Thread(target=work); t.start(); t.join()"):
            command = [harness.program("gpuscope"), "run", "--", sys.executable, "-c"]
            self.assert_filled(harness.run([*command, PYTHON + start], intel.variables()))

    def test_from_a_module_whose_symbols_are_private(self) -> None:
        script = f"{PYTHON}ctypes.CDLL('{LIBRARY}'); work()"
        self.assert_filled(harness.run_unharmed([sys.executable, "-c", script], intel.variables()))

    def test_the_program_keeps_a_loader_of_its_own(self) -> None:
        own = f"{intel.loader_from(32).folder}/libze_loader.so.1"
        script = f"""{PYTHON}ctypes.CDLL('{LIBRARY}'); work('{own}')
assert all('level-zero-' in line for line in open('/proc/self/maps') if 'libze_loader' in line)"""
        self.assert_filled(harness.run_unharmed([sys.executable, "-c", script], intel.variables()))


class NeverOpened(intel.Case):
    def test_nothing_is_loaded_or_set(self) -> None:
        result = run(
            """load libz.so.1; variable ZE_ENABLE_TRACING_LAYER; variable ZET_ENABLE_METRICS
            loaded libze_loader.so.1; loaded libze_tracing_layer.so.1""",
            env={"GPUSCOPE": "counters"},
            program=UNLINKED,
        )
        self.assertEqual(result.stdout, "ZE_ENABLE_TRACING_LAYER unset\nZET_ENABLE_METRICS unset\n")
        self.assertNotIn("Level Zero", result.text)

    @unittest.skipIf(harness.SANITIZED, "a sanitized library cannot be preloaded")
    def test_the_watch_leaves_no_file_or_executable_memory(self) -> None:
        with staging.machine(intel.render_node()) as staged:
            env: Env = {**staged, "LD_PRELOAD": f"{staged['LD_PRELOAD']}:{LIBRARY}"}
            maps = harness.run(["cat", "/proc/self/maps"], env).stdout
        self.assertRegex(maps, r"rw-p .*\[stack\]")
        (ours,) = (line for line in maps.splitlines() if "/dev/shm/gpuscope" in line)
        self.assertRegex(ours, r"rw-p .*\(deleted\)$")

    def test_the_watch_needs_an_intel_gpu(self) -> None:
        for files, is_watched in ((intel.render_node(), True), (NO_NODE, False)):
            with staging.machine(files) as staged, tempfile.TemporaryDirectory() as logs:
                harness.run(
                    [UNLINKED], {**staged, "LD_DEBUG": "files", "LD_DEBUG_OUTPUT": f"{logs}/ld"}
                )
                loaded = "".join(log.read_text() for log in Path(logs).iterdir())
            self.assertEqual("/dev/shm/gpuscope" in loaded, is_watched)


if __name__ == "__main__":
    intel.main()
