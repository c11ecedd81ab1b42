"""Command buffers, native kernels, maps, memory, compilation and hidden waits, on a real driver."""

from __future__ import annotations

import unittest

import harness
import loaders
from harness import NOTHING_LOST, Env, Run
from staging import STAND_INS

PROGRAM = harness.program("opencl_calls")
MEBIBYTE = 1 << 20


def play(scenario: str, env: Env | None = None) -> Run:
    result = loaders.run_unharmed([PROGRAM, scenario], env)
    if result.code == 4:
        raise unittest.SkipTest("the driver lacks what this needs")
    assert result.code == 0, result
    return result


def play_on_reluctant_driver(scenario: str) -> Run:
    if loaders.CHOSEN in ("current", "nvidia"):
        raise unittest.SkipTest("the stand-in is a layer, which this loader does not take")
    return play(scenario, {"OPENCL_LAYERS": STAND_INS / "opencl/libreluctant_driver.so"})


def bytes_by_direction(result: Run) -> dict[str, int]:
    return {row["direction"]: row["bytes"] for row in result.report["copies"]}


class Work(unittest.TestCase):
    def test_a_command_buffer_is_timed_as_a_whole(self) -> None:
        result = play("command_buffer")
        replays = result.kernel("command buffer of 1 x scale, 9 x grind")
        self.assertEqual((replays["count"], replays["timed_count"]), (20, 20))
        scope = result.scope("replay")
        self.assertGreater(scope["kernel_ns"], scope["host_ns"] / 2)
        self.assertLess(scope["kernel_ns"], scope["host_ns"] * 1.01)
        self.assertEqual(result.capability("opencl.kernels")["state"], "partial")
        self.assertIn("clEnqueueCommandBufferKHR", result.reason("opencl.kernels")["evidence"][0])
        self.assertEqual(result.report["lost"], NOTHING_LOST)

    def test_one_that_cannot_be_timed_is_named_and_not_called_idle(self) -> None:
        result = play("unordered_command_buffer")
        reason = result.reason("opencl.kernels")
        self.assertEqual(reason["code"], "work.unseen")
        self.assertEqual(reason["evidence"], ["clEnqueueCommandBufferKHR was called 20 times"])
        self.assertTrue(result.report["devices"][0]["has_unseen_work"])
        self.assertNotIn("idled", result.text)

    def test_native_kernels(self) -> None:
        result = play("native_kernels")
        self.assertEqual(result.scope("native")["kernel_count"], 5)
        self.assertGreaterEqual(result.kernel("native kernel")["min_ns"], 19e6)

    def test_compilation(self) -> None:
        result = play("compiling", {"POCL_KERNEL_CACHE": 0})
        for name, count in (("build", 1), ("compile_and_link", 2)):
            scope = result.scope(name)
            self.assertEqual(scope["compile_count"], count)
            self.assertAlmostEqual(scope["compile_ns"] / scope["host_ns"], 1, delta=0.1)


@unittest.skipIf(loaders.CHOSEN != "system", "the loader makes no difference")
class Launches(unittest.TestCase):
    def test_a_reused_handle_has_the_new_kernels_name(self) -> None:
        result = play("short_lived_kernels")
        self.assertEqual([result.kernel(name)["count"] for name in ("scale", "grind")], [80, 80])

    def test_a_deep_queue(self) -> None:
        result = play("deep_queue")
        counts = [result.kernel(name)["timed_count"] for name in ("scale", "grind")]
        self.assertEqual(counts, [2000, 1000])


class Memory(unittest.TestCase):
    def test_images_and_svm_count_until_they_are_freed(self) -> None:
        result = play("memory")
        for name, size in (("image", MEBIBYTE), ("svm", 2 * MEBIBYTE)):
            scope = result.scope(name)
            self.assertEqual((scope["allocation_bytes"], scope["peak_bytes"]), (3 * size, size))
        self.assertEqual(result.stdout, "1\n0\n")
        self.assertEqual(result.scope("nothing_new")["allocation_bytes"], 0)
        self.assertEqual(result.error("clSVMAlloc")["path"], ["nothing_new"])

    def test_maps_and_migrations_count_what_they_may_move(self) -> None:
        result = play("mappings")
        expected = {
            **{"map_read": 100, "unmap_read": 0, "map_write": 200, "unmap_write": 200},
            **{"map_overwrite": 0, "unmap_overwrite": 400, "map_svm": 800, "unmap_svm": 800},
            **{"migrate_svm": 1600, "migrate": 32768, "migrate_nothing": 0},
        }
        self.assertEqual({name: result.scope(name)["copy_bytes"] for name in expected}, expected)
        self.assertEqual(result.scope("map_overwrite")["wait_count"], 1)
        self.assertEqual(result.report["lost"], NOTHING_LOST)
        self.assertIn("the driver may have moved less", result.text)
        if "pthread" in result.report["devices"][0]["name"]:
            self.assertEqual(list(bytes_by_direction(result)), ["host_to_host"])

    def test_and_have_directions_where_the_device_has_memory_of_its_own(self) -> None:
        self.assertEqual(
            bytes_by_direction(play_on_reluctant_driver("mappings")),
            {"device_to_host": 100 + 200 + 800 + 32768, "host_to_device": 200 + 400 + 800 + 1600},
        )

    def test_initial_contents_are_copies_without_times(self) -> None:
        result = play("initial_contents")
        row = result.copies("host_to_device")
        self.assertEqual((row["count"], row["timed_count"], row["bytes"]), (2, 0, 2 * MEBIBYTE))
        self.assertEqual(result.scope("create")["copy_count"], 2)
        self.assertGreater(result.scope("think")["idle_ns"], 90e6)
        self.assertEqual(result.capability("opencl.kernels")["state"], "ok")
        self.assertIn("CL_MEM_COPY_HOST_PTR", result.text)


class Waits(unittest.TestCase):
    def test_a_launch_that_blocks(self) -> None:
        result = play("launches", {"POCL_DEVICES": "basic"})
        if "basic" not in result.report["devices"][0]["name"]:
            self.skipTest("needs PoCL's device that runs a kernel within its launch")
        scope = result.scope("launch")
        self.assertEqual(scope["wait_count"], 5)
        self.assertGreaterEqual(scope["wait_ns"], scope["kernel_ns"] * 0.99)

    def test_frees_that_block(self) -> None:
        result = play_on_reluctant_driver("frees_behind_work")
        self.assertEqual([result.scope(name)["wait_count"] for name in ("free", "release")], [1, 1])

    def test_the_last_wait_flushes_what_it_waits_for(self) -> None:
        result = play_on_reluctant_driver("unflushed_task")
        self.assertEqual(result.report["lost"], NOTHING_LOST)
        self.assertEqual(result.kernel("scale")["timed_count"], 1)

    def test_sync_outlasts_a_user_event_that_is_released_unset(self) -> None:
        result = loaders.run([PROGRAM, "released_user_event"], {"GPUSCOPE": "sync"})
        self.assertEqual(result.stdout, "5\n")

    def test_unless_a_command_waits_for_it(self) -> None:
        self.assertEqual(play("awaited_user_event", {"GPUSCOPE": "sync"}).stdout, "0\n")


if __name__ == "__main__":
    loaders.main()
