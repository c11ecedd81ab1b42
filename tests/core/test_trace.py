"""GPUSCOPE=trace."""

from __future__ import annotations

import json
import os
import shutil
import signal
import subprocess
import time
import unittest
from collections import Counter
from pathlib import Path
from subprocess import PIPE

import building
import harness
import staging
from building import OTHER_VERSIONS
from harness import Env, Json, Run, program
from traces import assert_agrees, ns, slices, work_in

HOST = program("host_program")
ENGINE = OTHER_VERSIONS / "trace-engine/node_modules/@paulirish/trace_engine"
WORK = """
enter name=step
enter name=smooth; launch name=_Z1kv ns=2000 times=5; leave
enter name=copy; copy bytes=100 stream=1 ns=700; memset bytes=4 stream=1; leave
enter name=worker thread=1; launch name=other stream=2 thread=1; leave thread=1
plan name=node ns=10; plan name=node ns=20; graph
sync; leave
"""
needs_stand_ins = unittest.skipUnless(staging.CUDA_PROGRAM.exists(), "needs the CUDA stand-ins")


class Trace(building.Case):
    def variables(self, **more: object) -> Env:
        return {"GPUSCOPE": "trace", "GPUSCOPE_OUT": self.folder, **more}

    def path(self) -> Path:
        (path,) = self.folder.glob("*.trace.json")
        return path

    def events(self) -> list[Json]:
        events: list[Json] = json.loads(self.path().read_bytes())
        return events

    def cuda(self, script: str, stand_in: str = "", **more: object) -> Run:
        result = staging.run_cuda(script, stand_in, self.variables(**more))
        result.reports = harness.read_reports(self.folder)
        return result

    @needs_stand_ins
    def test_scopes_work_and_arrows(self) -> None:
        for settings in ("", "shuffle"):
            self.setUp()
            result = self.cuda(WORK, settings)
            assert_agrees(self, self.events(), result.report)
            self.assertIn(f"Trace: {self.path()}\n", result.stderr)
            tracks = {e["args"]["name"] for e in self.events() if e["ph"] == "M"}
            device = f"CUDA device 0 ({result.report['devices'][0]['name']})"
            self.assertLessEqual({"cuda_program", device, "stream 1", "stream 3"}, tracks)

    @needs_stand_ins
    def test_waits_and_shapes(self) -> None:
        result = self.cuda("enter name=a; launch name=k gx=7 bx=64 real_ms=30; sync; leave")
        (scope,), (wait,) = slices(self.events(), "scope"), slices(self.events(), "wait")
        self.assertAlmostEqual(ns(wait["dur"]) / result.scope("a")["wait_ns"], 1, delta=0.01)
        self.assertEqual(wait["tid"], scope["tid"])
        self.assertTrue(
            scope["ts"] < wait["ts"] < wait["ts"] + wait["dur"] < scope["ts"] + scope["dur"]
        )
        (kernel,), (shape,) = work_in(self.events()), result.kernel("k")["shapes"]
        self.assertEqual((kernel["args"]["grid"], kernel["args"]["block"]), ([7, 1, 1], [64, 1, 1]))
        self.assertEqual(kernel["args"]["registers"], shape["registers"])

    @needs_stand_ins
    def test_the_memory_track_follows_resets_and_pauses(self) -> None:
        self.cuda(
            """enter name=a; malloc name=a bytes=1; malloc name=b bytes=20; reset
            malloc name=c bytes=300; free name=a
            pause; malloc name=d bytes=4000; free name=c; resume; free name=d"""
        )
        levels = [e["args"]["value"] for e in self.events() if e["ph"] == "C"]
        self.assertEqual(levels, [21, 321, 320, 4020, 20])

    def test_threads_have_their_latest_names(self) -> None:
        harness.run([HOST, "named_threads"], self.variables())
        names = {e["tid"]: e["args"]["name"] for e in self.events() if e["name"] == "thread_name"}
        found = {e["name"]: names[e["tid"]] for e in slices(self.events(), "scope")}
        self.assertEqual((found["main"], found["load"]), ("host_program", 'loader "1"'))

    @unittest.skipIf(harness.SANITIZED, "too slow under a sanitizer")
    def test_a_stop_is_not_taken_for_a_slow_disk(self) -> None:
        env = harness.environment(self.variables(GPUSCOPE="trace,host"))
        argv = [str(HOST), "many_scopes", "300000"]
        with subprocess.Popen(argv, env=env, stdout=PIPE, stderr=PIPE, text=True) as host:
            # The writer is slower than the program, which is by now waiting for it.
            while sum(path.stat().st_size for path in self.folder.glob("*.trace.json")) < 3e6:
                self.assertIsNone(host.poll())
                time.sleep(0.001)
            host.send_signal(signal.SIGSTOP)
            time.sleep(2.1)
            host.send_signal(signal.SIGCONT)
            self.assertNotIn("ends early", host.communicate()[1])
        self.assertEqual(self.path().read_text().count('"name":"many"'), 300000)

    @unittest.skipUnless(program("opencl_program").exists(), "needs OpenCL")
    def test_real_kernels_lie_inside_the_scope_that_waits_for_them(self) -> None:
        harness.run([program("opencl_program"), "own_profiling"], self.variables())
        assert_agrees(self, self.events(), harness.read_reports(self.folder)[0])
        (scope,) = [e for e in slices(self.events(), "scope") if e["name"] == "read"][-1:]
        last = max(work_in(self.events()), key=lambda e: float(e["ts"]))
        self.assertLess(last["ts"] + last["dur"], scope["ts"] + scope["dur"] + 1000)

    @needs_stand_ins
    def test_pause_and_reset_apply(self) -> None:
        script = "enter name=warm; launch name=early; sync; leave; reset; pause; enter name=hidden; launch name=paused; leave; resume;"
        report = self.cuda(script + WORK).report
        assert_agrees(self, self.events(), report)
        self.assertNotRegex(self.path().read_text(), "warm|early|hidden|paused")

    @needs_stand_ins
    def test_only_windows_are_drawn(self) -> None:
        script = "enter name=a; launch name=k; sync; leave; enter name=out; launch name=out; sync; leave;"
        report = self.cuda(script * 4, GPUSCOPE_WINDOW="scope=a,skip=1,count=2").report
        assert_agrees(self, self.events(), report)
        drawn = Counter(
            e["name"] for e in self.events() if e["ph"] == "X" and e["cat"] != "compile"
        )
        self.assertEqual(drawn, {"a": 2, "k": 2, "launch": 2, "wait": 2})

    @needs_stand_ins
    def test_the_filter(self) -> None:
        self.cuda(WORK, GPUSCOPE_FILTER="smooth, oth*")
        self.assertEqual(
            {e["name"] for e in self.events() if e["cat"] in ("scope", "gpu")},
            {"smooth", "k()", "other", "launch"},
        )

    def test_any_name_and_the_working_directory(self) -> None:
        names = ['a"\\\n</script>', "世界"]
        harness.run([HOST, "named", *names], self.variables(GPUSCOPE_OUT=None), cwd=self.folder)
        self.assertEqual([e["name"] for e in slices(self.events(), "scope")][1:-1], names)
        self.assertEqual(len(os.listdir(self.folder)), 1)

    def test_scopes_open_at_exit_or_closed_elsewhere(self) -> None:
        for scenario, expected in (
            ("exit_from_a_thread", {"main": 1, "worker": 1}),
            ("like_coroutines", {"b": 100}),
        ):
            self.setUp()
            harness.run_unharmed([HOST, scenario], self.variables())
            counts = Counter(e["name"] for e in slices(self.events(), "scope"))
            self.assertEqual({name: counts[name] for name in expected}, expected)
            ends: dict[int, list[int]] = {}
            for each in sorted(slices(self.events(), "scope"), key=lambda e: (e["ts"], -e["dur"])):
                start, around = ns(each["ts"]), ends.setdefault(each["tid"], [])
                around[:] = [end for end in around if end > start] + [start + ns(each["dur"])]
                self.assertEqual(around, sorted(around, reverse=True), "slices cross")

    @needs_stand_ins
    def test_a_killed_program_leaves_a_whole_file(self) -> None:
        result = self.cuda(WORK + "sleep ms=1500; abort")
        self.assertEqual((result.code, len(work_in(self.events()))), (-6, 10))

    @unittest.skipIf(harness.SANITIZED, "too slow under a sanitizer")
    def test_it_stops_at_its_cap_in_bounded_memory(self) -> None:
        result = harness.run([HOST, "many_scopes", "4000000"], self.variables())
        self.assertEqual(result.stderr.count("the trace stopped at its limit of 250 MB"), 1)
        self.assertLess(int(result.stdout.split()[0]), 25)
        self.assertTrue(249e6 < self.path().stat().st_size <= 250e6)
        with self.path().open("rb") as trace:
            trace.seek(-300, os.SEEK_END)
            self.assertRegex(trace.read(), rb"stopped at its limit.*}\n]\n$")
        self.assertEqual(harness.read_reports(self.folder)[0]["scopes"][1]["calls"], 4000000)

    def test_a_full_disk_keeps_what_was_written(self) -> None:
        script = "ulimit -f 5000; exec $0 many_scopes 100000"
        result = harness.run(["sh", "-c", script, HOST], self.variables())
        self.assertEqual((result.code, result.stderr.count("cannot write the trace")), (7, 1))
        self.assertGreater(len(self.events()), 1000)

    @needs_stand_ins
    def test_chromes_trace_engine_finds_the_nesting_and_the_arrows(self) -> None:
        if not ENGINE.exists() or not shutil.which("node"):
            self.skipTest("needs Node.js and the trace engine, which tools/test --all fetches")
        report = self.cuda(WORK).report
        found = json.loads(
            self.call("node", Path(__file__).with_name("read_trace.mjs"), ENGINE, self.path())
        )
        self.assertEqual(
            Counter(found["arrows"]),
            {
                "step/smooth/launch -> k()": 5,
                "step/copy/launch -> copy host_to_device": 1,
                "step/copy/launch -> memset": 1,
                "worker/launch -> other": 1,
                "step/launch -> node": 2,
            },
        )
        for kernel in report["kernels"]:
            self.assertEqual(ns(found["totals"][kernel["name"]]), kernel["total_ns"])


if __name__ == "__main__":
    harness.main()
