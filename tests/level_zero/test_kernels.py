"""Kernels, copies and waits through the real loader, against the stand-in's known durations."""

from __future__ import annotations

import harness
import intel
from intel import KERNELS, LOADERS, US, loader_from, run, times

SETUP = "init; kernel a 40; kernel b 100; immediate now; queue q; list recorded; event done;"
WAIT = "barrier now signal=done; EventHostSynchronize done; EventHostReset done;"
EXECUTE = "execute q recorded; CommandQueueSynchronize q;"


class Launches(intel.Case):
    def test_both_kinds_of_list_on_every_loader(self) -> None:
        script = f"""{SETUP}
            scope record {{ launch recorded a; launch recorded b; CommandListClose recorded }}
            scope direct {{ repeat 700 {{ launch now a }} {WAIT} }}
            scope first {{ repeat 3 {{ {EXECUTE} }} }}
            scope second {{ repeat 5 {{ {EXECUTE} }} }}
            CommandListDestroy now; CommandListDestroy recorded; CommandQueueDestroy q
            EventDestroy done; EventPoolDestroy done.pool; ContextDestroy context"""
        for loader in LOADERS:
            for wrapped in (None, 1):
                with self.subTest(loader=loader.release, wrapped_handles=wrapped):
                    result = run(script, env={"ZE_ENABLE_LOADER_INTERCEPT": wrapped}, loader=loader)
                    self.assert_whole(result)
                    self.assertEqual(times(result, "a"), (708, 708, 708 * 40 * US))
                    self.assertEqual(times(result, "b"), (8, 8, 800 * US))
                    for scope, expected in (
                        ("record", (0, 0, 0)),
                        ("direct", (700, 28_000 * US, 1)),
                        ("first", (6, 420 * US, 3)),
                        ("second", (10, 700 * US, 5)),
                    ):
                        row = result.scope(scope)
                        self.assertEqual(
                            (row["kernel_count"], row["kernel_ns"], row["wait_count"]), expected
                        )
                    (device,) = result.report["devices"]
                    self.assertEqual(device["name"], "Stand-in GPU")
                    self.assertEqual(device["busy_ns"], 29_120 * US)
        print(result.stderr)

    def test_the_older_launch_calls(self) -> None:
        result = run(
            f"""{SETUP} launch now a via=CooperativeKernel; launch now b via=KernelIndirect
            launch now b via=MultipleKernelsIndirect; {WAIT}"""
        )
        self.assert_whole(result)
        (shape,) = result.kernel("a")["shapes"]
        self.assertEqual((shape["grid"], shape["block"]), ([8, 2, 1], [64, 1, 1]))
        self.assertEqual(times(result, "b"), (1, 1, 100 * US))
        self.assertNotIn("grid", result.kernel("b")["shapes"][0])
        self.assertEqual(times(result, "(several kernels, launched indirectly)"), (1, 1, 100 * US))

    def test_the_newer_calls(self) -> None:
        result = run(
            f"""{SETUP.replace("init", "init drivers")} memory d device; memory h host
            launch recorded b; CommandListClose recorded
            scope direct {{ launch now a via=KernelWithParameters; launch now a via=KernelWithArguments
              copy now d h 8000 via=WithParameters; fill now d 800 via=WithParameters }}
            scope one {{ append_list now recorded; CommandListHostSynchronize now }}
            scope two {{ append_list now recorded via=WithParameters; DeviceSynchronize }}""",
            loader=loader_from(32),
        )
        self.assert_whole(result)
        blocks = sorted(shape["block"] for shape in result.kernel("a")["shapes"])
        self.assertEqual(blocks, [[32, 4, 1], [64, 1, 1]])
        direct = result.scope("direct")
        self.assertEqual(
            [direct[f"{n}_ns"] for n in ("kernel", "copy", "memset")], [80 * US, 8000, 800]
        )
        for name in ("one", "two"):
            row = result.scope(name)
            self.assertEqual((row["kernel_ns"], row["wait_count"]), (100 * US, 1))

    def test_clones_are_not_given_our_events(self) -> None:
        result = run(
            f"""{SETUP} list original cloneable; launch original a; CommandListClose original
            clone twin original; execute q twin; execute q original; CommandQueueSynchronize q""",
            loader=loader_from(32),
        )
        self.assertEqual((result.stdout, times(result, "a")), ("", (2, 0, None)))
        self.assert_reason(result, KERNELS, "records.lost", "cloneable")

    def test_building_kernels_is_compilation(self) -> None:
        script = "init; scope build { kernel a 40; link a } immediate now; launch now a"
        for call in ("zeModuleCreate", "zeModuleDynamicLink", "zeKernelCreate"):
            with self.subTest(call):
                result = run(script, f"slow={call}", compare=False)
                build = result.scope("build")
                self.assertTrue(99_000 * US < build["compile_ns"] <= build["host_ns"], build)

    def test_copies_fills_and_allocations(self) -> None:
        result = run(
            f"""{SETUP} memory d device; memory d2 device; memory h host; memory s shared
            memory p pageable; device 1; memory peer device; MemFree context d2
            copy now d h 8000; copy now d p 16000; copy now h d 800 via=Region
            copy now d d 1600 via=FromContext; copy now peer d 2400; copy now s h 3200
            copy now h p 4000; fill now d 4800; {WAIT}""",
            "devices=2",
        )
        self.assert_whole(result)
        self.assertEqual(
            {row["direction"]: (row["bytes"], row["total_ns"]) for row in result.report["copies"]},
            {
                "host_to_device": (24000, 24000),
                "device_to_host": (800, 800),
                "device_to_device": (1600, 1600),
                "peer_to_peer": (2400, 2400),
                "unknown": (3200, 3200),
                "host_to_host": (4000, 4000),
            },
        )
        self.assertEqual(result.copies("host_to_device")["pageable_bytes"], 16000)
        self.assertEqual(result.report["memsets"][0]["total_ns"], 4800)
        self.assertEqual(result.report["peak_bytes"], 4_000_000)

    def test_a_thread_without_scopes_works_for_the_one_with(self) -> None:
        work = f"launch now a; {WAIT} launch recorded b; CommandListClose recorded; {EXECUTE}"
        result = run(f"{SETUP} scope step {{ threads 1 {{ {work} }} }}")
        self.assertEqual(result.scope("step", "(other threads)")["kernel_count"], 2)

    def test_devices_tiles_and_threads(self) -> None:
        work = f"""threads 3 {{ immediate now; event done; kernel a 8
            scope worker {{ repeat 4 {{ repeat 100 {{ launch now a }} {WAIT} }} }} }}"""
        result = run(f"init; {work} device 1; {work} device 1 1; {work}", "devices=2 tiles=2")
        self.assert_whole(result)
        self.assertEqual(
            [(row["index"], row["name"]) for row in result.report["devices"]],
            [(0, "Stand-in GPU"), (1, "Stand-in GPU"), (3, "Stand-in GPU, tile 1")],
        )
        for device in range(3):
            self.assertEqual(times(result, "a", device), (1200, 1200, 9600 * US))
        self.assertEqual(result.scope("worker")["kernel_count"], 3600)

    def test_fences_and_synchronous_lists(self) -> None:
        result = run(
            f"""{SETUP} fence f q; launch recorded a; CommandListClose recorded
            scope fenced {{ repeat 4 {{ execute q recorded fence=f; FenceHostSynchronize f; FenceReset f }} }}
            CommandListReset recorded; launch recorded b; CommandListClose recorded; {EXECUTE}
            immediate blocking synchronous; scope blocked {{ repeat 3 {{ launch blocking b }} }}"""
        )
        self.assert_whole(result)
        self.assertEqual(times(result, "a"), (4, 4, 160 * US))
        self.assertEqual(times(result, "b"), (4, 4, 400 * US))
        self.assertEqual([result.scope(s)["wait_count"] for s in ("fenced", "blocked")], [4, 3])

    def test_a_list_run_again_too_soon_is_counted_and_then_timed_again(self) -> None:
        result = run(
            f"""{SETUP} event gate; launch recorded a wait=gate; CommandListClose recorded
            scope early {{ execute q recorded; execute q recorded }} scope last {{ execute q recorded }}
            EventHostSignal gate; CommandQueueSynchronize q; scope after {{ {EXECUTE} }}"""
        )
        self.assertEqual(times(result, "a"), (4, 2, 80 * US))
        self.assertEqual(
            [result.scope(s)["timed_count"] for s in ("early", "last", "after")], [0, 1, 1]
        )
        self.assert_reason(result, KERNELS, "records.lost", "a list was run again")

    def test_a_kernel_handle_that_comes_back_has_its_new_name(self) -> None:
        result = run(
            f"{SETUP} launch now a; {WAIT} KernelDestroy a; kernel c 8; launch now c; {WAIT}"
        )
        self.assertEqual(
            (times(result, "a"), times(result, "c")), ((1, 1, 40 * US), (1, 1, 8 * US))
        )

    def test_an_npu_is_left_alone(self) -> None:
        result = run(f"{SETUP} launch now a signal=done; EventHostSynchronize done", "npu=1")
        self.assertEqual((result.stdout, result.report["kernels"]), ("", []))


class Clocks(intel.Case):
    def test_any_width_across_a_wrap(self) -> None:
        for bits in (24, 32, 36, 63, 64):
            with self.subTest(bits):
                result = run(
                    f"{SETUP} kernel long 20000; repeat 5 {{ launch now long }} {WAIT}",
                    f"bits={bits} wrap_in=50000000",
                    compare=False,
                )
                self.assert_whole(result)
                self.assertEqual(times(result, "long"), (5, 5, 100_000 * US))
                (device,) = result.report["devices"]
                self.assertEqual(device["busy_ns"], 100_000 * US)
                self.assertIsNotNone(device["idle"]["host_ns"])

    def test_the_exact_frequency(self) -> None:
        result = run(f"{SETUP} kernel k 12000; launch now k; {WAIT}", "hertz=12000048")
        self.assertEqual(result.kernel("k")["total_ns"], round(144_001 * 1e9 / 12_000_048))

    def test_a_whole_wrap_is_not_taken_for_a_short_kernel(self) -> None:
        # 22 bits wrap in 335 ms.
        script = f"{SETUP} kernel long 400000; launch now a; launch now long; launch now b; {WAIT}"
        result = run(script, "bits=22", compare=False)
        self.assertEqual(times(result, "long"), (1, 0, None))
        self.assertEqual(
            (times(result, "a"), times(result, "b")), ((1, 1, 40 * US), (1, 1, 100 * US))
        )
        self.assert_reason(result, KERNELS, "records.lost", "wrapped")
        self.assertTrue(result.report["devices"][0]["estimated"])
        self.assertIsNone(result.scope().get("idle_ns"))

    def test_nothing_lasts_longer_than_the_time_since_its_launch(self) -> None:
        for bits in (32, 36, 64):
            with self.subTest(bits):
                result = run(f"{SETUP} launch now a; {WAIT}", f"torn=1 bits={bits}")
                self.assertEqual(times(result, "a"), (1, 0, None))
                self.assert_reason(result, KERNELS, "records.lost", "a list was run again")

    def test_idle_time_lands_in_the_scope_that_slept(self) -> None:
        result = run(f"{SETUP} launch now a; {WAIT} scope nap {{ sleep 30 }} launch now a; {WAIT}")
        nap = result.scope("nap")
        self.assertAlmostEqual(nap["idle_ns"], nap["host_ns"], delta=nap["host_ns"] / 20)

    def test_a_preempted_reading_of_the_clocks_is_taken_again(self) -> None:
        script = f"{SETUP} launch now a; {WAIT} sleep 10; launch now a; {WAIT}"
        (device,) = run(script, "preempted=2").report["devices"]
        self.assertIsNotNone(device["idle"]["host_ns"])

    def test_work_may_end_while_earlier_work_is_being_read(self) -> None:
        script = f"{SETUP} kernel k 400; repeat 70 {{ launch now k }} {WAIT}"
        (device,) = run(script, "query_us=600").report["devices"]
        self.assertIsNotNone(device["idle"]["host_ns"])

    def test_durations_need_no_mapping(self) -> None:
        result = run(
            f"{SETUP} repeat 3 {{ launch now a }} {WAIT}",
            "fail=zeDeviceGetGlobalTimestamps:0x70000001",
        )
        self.assert_whole(result)
        self.assertEqual(times(result, "a"), (3, 3, 120 * US))
        self.assertIsNone(result.report["devices"][0].get("queue_delay_ns"))


class LifeCycle(intel.Case):
    def test_work_that_nobody_waits_for(self) -> None:
        result = run(
            f"""{SETUP} kernel long 30000; event never; launch now long
            launch now a wait=never; gpuscope snapshot"""
        )
        self.assertRegex(result.text, r"Records: [12] pending")
        self.assertEqual(times(result, "long"), (1, 1, 30_000 * US))
        self.assertEqual(result.report["lost"], {**harness.NOTHING_LOST, "missing": 1})

    def test_pause_reset_finish_and_fork(self) -> None:
        result = run(
            f"""{SETUP} launch recorded b; CommandListClose recorded; launch now b; gpuscope reset
            launch now a; gpuscope pause; launch now b; {EXECUTE} gpuscope resume; launch now a
            {WAIT} fork {{ scope child {{ }} }} gpuscope finish
            launch now b; {WAIT} {EXECUTE} ContextDestroy context""",
            "leaks=1",
        )
        self.assert_whole(result)
        self.assertEqual(
            [(row["name"], row["count"]) for row in result.report["kernels"]], [("a", 2)]
        )

    def test_exit_handlers_that_destroy_everything(self) -> None:
        work = """kernel long 20000; launch now long; launch now a signal=done; at_exit {
            EventHostSynchronize done; EventDestroy done; EventPoolDestroy done.pool
            CommandListDestroy now; ContextDestroy context } exit"""
        for script in (work, f"threads 1 {{ {work} }}"):
            result = run(SETUP + script, "leaks=1")
            self.assert_whole(result)
            self.assertEqual(times(result, "a"), (1, 1, 40 * US))

    def test_work_in_exit_handlers_is_said_to_be_unseen(self) -> None:
        late = f"repeat 50 {{ launch now b }} {WAIT}"
        result = run(f"{SETUP} launch now a; {WAIT} at_exit {{ scope flush {{ {late} }} }}")
        self.assert_reason(result, KERNELS, "level_zero.exit_handlers", "began to exit: 1")
        self.assertEqual(result.capability(KERNELS)["state"], "partial")
        result = run(f"{SETUP} launch now a; {WAIT} at_exit {{ {late} }}")
        self.assertIn("hides any work of exit handlers", result.text)
        result = run(f"{SETUP} launch now a; {WAIT} gpuscope finish")
        self.assertNotIn("hides", result.text)

    def test_so_is_work_in_thread_local_destructors(self) -> None:
        script = f"{SETUP} threads 1 {{ launch now a; {WAIT} at_thread_end {{ launch now b }} }}"
        for ending in ("", "gpuscope finish"):
            self.assertIn("thread_local destructors", run(f"{script} {WAIT} {ending}").text)

    def test_a_thread_local_object_that_destroys_what_is_unread(self) -> None:
        result = run(
            f"""{SETUP} event gate; threads 1 {{ queue own; event e; event f; launch now a signal=f
            {WAIT} launch recorded b wait=gate; CommandListClose recorded
            execute own recorded; execute own recorded; launch now a wait=gate signal=e
            at_thread_end {{ EventHostSignal gate; EventHostSynchronize e; EventDestroy e
            EventDestroy f; CommandQueueSynchronize own; CommandQueueDestroy own }} }}
            gpuscope snapshot; launch now a; {WAIT} CommandListDestroy recorded"""
        )
        self.assertEqual(times(result, "a"), (3, 2, 80 * US))
        self.assert_reason(result, KERNELS, "records.lost", "a thread ended")

    def test_a_driver_that_hangs_on_us(self) -> None:
        result = run(f"{SETUP} launch now a", "hang=zeEventQueryKernelTimestamp bits=64")
        self.assertEqual(result.code, 0)
        self.assert_reason(result, KERNELS, "level_zero.timeout")


class Errors(intel.Case):
    def test_a_refused_launch(self) -> None:
        result = run(
            f"{SETUP} launch now a; scope bad {{ repeat 300 {{ launch now b }} launch recorded b }}"
            f"CommandListClose recorded; {EXECUTE} {WAIT}",
            "fail=launch:0x78000013:1",
        )
        error = result.error("zeCommandListAppendLaunchKernel")
        self.assertEqual(
            (error["call"], error["code_name"], error["kind"], error["path"], error["count"]),
            (
                "zeCommandListAppendLaunchKernel",
                "INVALID_GROUP_SIZE_DIMENSION",
                "refused",
                ["bad"],
                301,
            ),
        )
        self.assertEqual(error["kernel"]["name"], "b")
        self.assertEqual([row["name"] for row in result.report["kernels"]], ["a"])
        self.assertEqual(result.report["lost"], harness.NOTHING_LOST)

    def test_a_refused_execution_and_allocation(self) -> None:
        result = run(
            f"{SETUP} launch recorded a; CommandListClose recorded; {EXECUTE} {EXECUTE} memory m device",
            "fail=zeCommandQueueExecuteCommandLists:0x70000003:1 fail=zeMemAllocDevice:0x70000003",
        )
        self.assertEqual(times(result, "a"), (1, 1, 40 * US))
        self.assertEqual(result.report["lost"], harness.NOTHING_LOST)
        for call in ("zeCommandQueueExecuteCommandLists", "zeMemAllocDevice"):
            self.assertEqual(result.error(call)["code"], 0x70000003)

    def test_device_loss_has_suspects(self) -> None:
        result = run(
            f"""{SETUP} kernel faulty 40; event gate; launch recorded a; CommandListClose recorded
            {EXECUTE} scope risky {{ launch now faulty wait=gate; launch now b signal=done }}
            EventHostSignal gate; EventHostSynchronize done"""
        )
        error = result.error("zeEventHostSynchronize")
        self.assertEqual((error["kind"], error["code_name"]), ("fault", "DEVICE_LOST"))
        self.assertEqual([row["name"] for row in error["suspects"]], ["b", "faulty"])
        self.assertEqual(times(result, "a"), (1, 1, 40 * US))
        self.assertIn("Level Zero error: zeEventHostSynchronize returned 0x70000001", result.text)

    def test_sync_names_the_kernel(self) -> None:
        for work in (
            "launch now faulty",
            "launch recorded faulty; CommandListClose recorded; execute q recorded",
        ):
            with self.subTest(work):
                result = run(
                    f"{SETUP} kernel faulty 400; launch now a; scope risky {{ {work} }}",
                    env={"GPUSCOPE": "sync"},
                )
                (error,) = result.report["errors"]
                self.assertEqual((error["kernel"]["name"], error["path"]), ("faulty", ["risky"]))
                self.assertIn("GPUSCOPE=sync caught it", result.text)

    def test_sync_does_not_hang_behind_a_gate(self) -> None:
        result = run(
            f"{SETUP} event gate; launch now a wait=gate; repeat 20 {{ launch now a }} EventHostSignal gate; {WAIT}",
            env={"GPUSCOPE": "sync"},
        )
        self.assertEqual(times(result, "a"), (21, 21, 840 * US))
        self.assertIn("sync gave up", result.text)


if __name__ == "__main__":
    intel.main()
