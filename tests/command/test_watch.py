"""watch, on snapshots that the test writes and on a real process."""

from __future__ import annotations

import os
import pty
import re
import select
import subprocess
import termios
import time
import unittest
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import IO

import harness
from harness import Json
from prometheus import NODE_EXPORTER, Series, by_label, parse
from reports import (
    COMMAND,
    HOSTILE_NAMES,
    MS,
    CommandTest,
    as_process,
    as_snapshot,
    report_of,
    with_latency,
    with_telemetry,
)

SERVICE = harness.program("service_program")
PATIENCE_SECONDS = 60
ERROR: Json = {
    "backend": "cuda",
    "call": "cudaMalloc",
    "code": 2,
    "kind": "refused",
    "path": ["step"],
}


def snapshot(seconds: int, calls: int, name: str = "solve", **keys: object) -> Json:
    """Of a service that has run so long, and so many kernels of 10 ms."""
    report = report_of({"warm_up": [900 * MS], name: [10 * MS] * calls})
    ns = seconds * 1000 * MS
    report = as_snapshot(report, wall_ns=ns, next_snapshot_ns=600_000 * MS)
    return {**report, "measured_ns": ns, **keys}


class Watch(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        self.out = self.folder / "out"
        self.out.mkdir()
        self.file = self.folder / "gpuscope.prom"

    def publish(self, report: Json, name: str = "a") -> Path:
        return self.save(report, "new.tmp").replace(self.out / f"{name}.gpuscope.json")

    def start(
        self, *argv: object, stdout: int = subprocess.PIPE, **env: object
    ) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(
            [str(word) for word in argv],
            env=harness.environment(env),
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=subprocess.STDOUT,
            bufsize=0,
        )
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def wait_for(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.02)

    def read_until(self, stream: IO[bytes] | None, pattern: str) -> re.Match[str]:
        assert stream
        read, deadline = b"", time.monotonic() + PATIENCE_SECONDS
        while not (found := re.search(pattern, read.decode(errors="replace"))):
            self.assertLess(time.monotonic(), deadline, read[-2000:])
            self.assertTrue(select.select([stream], [], [], PATIENCE_SECONDS)[0], read)
            piece = stream.read(1 << 16)
            self.assertTrue(piece, read)
            read += piece
        return found

    def watch(self, *options: str) -> subprocess.Popen[bytes]:
        """Returns once it has read the directory."""
        self.file.unlink(missing_ok=True)
        watching = self.start(COMMAND, "watch", self.out, "--prometheus", self.file, *options)
        self.wait_for(self.file.exists)
        return watching

    def kept(self, name: str) -> Series:
        return parse(self.file.read_text()).get(f"gpuscope_{name}", [])

    def interval(self, earlier: Json, later: Json | None) -> str:
        """Without `later`, the file is only touched."""
        path = self.publish(earlier)
        watching = self.watch("--once")
        if later:
            self.publish(later)
        else:
            os.utime(path, ns=(0, path.stat().st_mtime_ns + 2000 * MS))
        assert watching.stdout
        printed = watching.stdout.read().decode()
        self.assertEqual(watching.wait(), 0, printed)
        self.assertNotRegex(printed, "[\0-\x09\x0b-\x1f\u202e]")
        return " ".join(printed.split())

    def test_only_the_last_interval_is_shown(self) -> None:
        earlier = snapshot(100, 10, errors=[{**ERROR, "count": 5}])
        later = snapshot(102, 60, errors=[{**ERROR, "count": 7}])
        earlier["scopes"][0] = with_latency(earlier["scopes"][0], [900 * MS] * 10)
        later["scopes"][0] = with_latency(later["scopes"][0], [900 * MS] * 10 + [2**23] * 4)
        said = self.interval(earlier, later)
        self.assertIn("app, pid 100 on node | last 2.00 s GPU 0 (Test GPU): busy 25%", said)
        self.assertIn("solve 50 25 10.0 ms 500 ms 100%", said)
        self.assertIn("step 4 2 33.6 ms 8.52 ms 8.52 ms 500 ms", said)
        self.assertIn("New error: cudaMalloc returned 2 in step, 2 times", said)
        self.assertNotIn("warm_up", said)

    def test_old_calls_that_are_folded_or_change_their_bucket_are_not_new(self) -> None:
        earlier, later = snapshot(100, 10), snapshot(102, 10)
        earlier["scopes"] = [with_latency({"path": [f"step {n}"]}, [2**30 - 1]) for n in range(9)]
        later["scopes"] = [
            with_latency({"path": ["step #"], "numbered": True}, [2**30] * 9 + [2**23] * 20)
        ]
        self.assertIn("step # 20 10 168 ms 8.52 ms 8.52 ms", self.interval(earlier, later))

    def test_shares_are_of_the_measured_time(self) -> None:
        earlier = snapshot(100, 10, measured_ns=1000 * MS, window="for=1s,every=100s")
        later = snapshot(110, 60, measured_ns=2000 * MS, window="for=1s,every=100s")
        self.assertRegex(self.interval(earlier, later), "10.0 s, 1.00 s of it measured .* busy 50%")

    def test_after_a_quiet_time_shares_are_still_exact(self) -> None:
        windows: Json = {"window": "for=1s,every=5s", "measured_ns": 20_000 * MS}
        cases: tuple[tuple[str, Json, Json, str], ...] = (
            ("whole", {}, {}, r"last 2.00 s\n.* busy 25%"),
            (
                "windows",
                windows,
                {"measured_ns": 25_000 * MS},
                "5.00 s of it measured\n.* busy 10%",
            ),
        )
        for name, first, later, expected in cases:
            path = self.publish(snapshot(100, 10, **first), name)
            watching = self.watch()
            os.utime(path, ns=(0, path.stat().st_mtime_ns + 23_000 * MS))
            self.read_until(watching.stdout, "last 23.0 s: alive")
            self.publish(snapshot(125, 60, **{**first, **later}), name)
            self.read_until(watching.stdout, expected)
            watching.kill()
            watching.wait()

    def test_a_reset_begins_the_interval(self) -> None:
        later = snapshot(110, 20, measured_ns=2000 * MS, reset_count=1)
        said = self.interval(snapshot(100, 10), later)
        self.assertRegex(said, "2.00 s since a reset .* busy 55% .* solve 20 10 ")

    def test_telemetry_is_that_of_the_interval(self) -> None:
        earlier = with_telemetry(snapshot(10, 10))
        later = with_telemetry(
            snapshot(12, 60),
            covered_ns=12_000 * MS,
            energy_joules=4000.0,
            throttled_ns={"power": 0, "thermal": 1000 * MS},
        )
        later["processes"][0]["wall_ns"] = 12_000 * MS
        self.assertRegex(self.interval(earlier, later), "500 W, .* by heat for 50% of the time")

    def test_names_stay_text(self) -> None:
        name = HOSTILE_NAMES[-2]
        self.assertIn("\\x1b[2J", self.interval(snapshot(1, 1, name), snapshot(2, 2, name)))

    def test_an_idle_process_is_told_from_a_dead_one(self) -> None:
        os.utime(self.publish(as_process(snapshot(5, 1), pid=7), "dead"), (0, time.time() - 5000))
        killed = as_process(snapshot(5, 1), pid=8, next_snapshot_ns=MS)
        os.utime(self.publish(killed, "killed"), (0, time.time() - 60))
        self.publish(as_process(report_of({"solve": [MS]}), pid=9), "done")
        said = self.interval(snapshot(100, 10), None)
        self.assertIn("1 live, 2 silent, 1 ended", said)
        self.assertIn("pid 100 on node | last 2.00 s: alive, with nothing new", said)
        self.assertRegex(said, r"pid 8 on node \| silent for \S+ s: killed")
        self.assertEqual(by_label(self.kept("process_live"), "pid"), {"100": 1, "8": 0, "9": 0})
        self.assertEqual(by_label(self.kept("measured_seconds_total"), "pid"), {"100": 102, "8": 5})

    def test_bad_input_is_named(self) -> None:
        missing = self.gpuscope("watch", self.folder / "typo", "--once", code=2)
        self.assertIn("typo does not exist", missing.stderr)
        unwritable = self.gpuscope("watch", self.out, "--prometheus", self.out / "a/b", code=2)
        self.assertIn("cannot be written", unwritable.stderr)
        os.utime(self.save(b"{", "out/cut.gpuscope.json"), (0, 0))
        result = self.gpuscope("watch", self.out, "--once")
        self.assertIn("No live process", result.stdout)
        self.assertRegex(result.stderr, "cut.gpuscope.json .* it is left out")

    def test_counters_fall_only_at_a_reset(self) -> None:
        self.publish(snapshot(100, 50))
        self.watch()
        wavering = snapshot(101, 50, reset_count=0)
        wavering["devices"][0]["busy_ns"] -= MS
        for report, busy in ((wavering, 1.4), (snapshot(102, 10, reset_count=1), 1.0)):
            self.publish(report)
            seconds = report["measured_ns"] / 1e9
            self.wait_for(lambda: self.kept("run_seconds_total")[0][1] == seconds)
            self.assertEqual(self.kept("device_busy_seconds_total")[0][1], busy)
        (self.out / "a.gpuscope.json").unlink()
        self.wait_for(lambda: not self.kept("run_seconds_total"))

    def test_a_terminal_is_drawn_over_and_never_scrolls(self) -> None:
        for pid in range(20):
            self.publish(as_process(snapshot(1, 1), pid=pid), str(pid))
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (10, 100))
        self.start(COMMAND, "watch", self.out, stdout=theirs, TERM="xterm")
        os.close(theirs)
        with open(ours, "rb", buffering=0) as terminal:
            screen = self.read_until(terminal, r"(?s)\x1b\[H.*?\x1b\[J")[0]
        self.assertEqual(screen.count("\n"), 9)
        self.assertIn("and 13 more lines", screen)

    @unittest.skipUnless(NODE_EXPORTER, "needs Debian's prometheus-node-exporter")
    def test_the_node_exporter_serves_the_file(self) -> None:
        hostile = 'a"\\\n} \u6838'
        self.publish(snapshot(1, 10, hostile))
        self.publish(as_process(snapshot(1, 5, hostile), pid=101, rank=1), "b")
        self.watch()
        exporter = self.start(
            NODE_EXPORTER,
            "--web.listen-address=127.0.0.1:0",
            "--web.disable-exporter-metrics",
            "--collector.disable-defaults",
            "--collector.textfile",
            f"--collector.textfile.directory={self.folder}",
        )
        address = self.read_until(exporter.stdout, r'Listening on" address=(127.0.0.1:\d+)\s')[1]
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def scrape() -> dict[str, Series]:
            with opener.open(f"http://{address}/metrics", timeout=PATIENCE_SECONDS) as answer:
                return parse(answer.read().decode())

        def calls() -> dict[str, float]:
            series = scrape()["gpuscope_kernel_calls_total"]
            return by_label([row for row in series if row[0]["kernel"] == hostile], "pid")

        self.assertEqual(calls(), {"100": 10, "101": 5})
        self.publish(snapshot(2, 30, hostile))
        self.wait_for(lambda: calls() == {"100": 30, "101": 5})
        served = scrape()
        self.assertEqual(served["node_textfile_scrape_error"], [({}, 0)])
        for name, series in parse(self.file.read_text()).items():
            self.assertCountEqual(served[name], series)

    @unittest.skipUnless(SERVICE.exists(), "needs the OpenCL headers and loader")
    def test_a_real_service_works_idles_and_is_killed(self) -> None:
        if harness.run([SERVICE], {"GPUSCOPE": None}).code:
            self.skipTest("needs an OpenCL driver, such as pocl-opencl-icd")
        printed = self.watch().stdout
        service = self.start(SERVICE, GPUSCOPE=1, GPUSCOPE_OUT=self.out, GPUSCOPE_INTERVAL=0.1)
        assert service.stdin
        service.stdin.write(b"enter\tname=request\nlaunch\tcount=5\nsync\nleave\n" * 4)
        self.wait_for(lambda: by_label(self.kept("kernel_calls_total"), "kernel") == {"scale": 20})
        self.assertEqual(by_label(self.kept("scope_calls_total"), "scope")["request"], 4)
        self.read_until(printed, "alive, with nothing new")
        service.kill()
        self.read_until(printed, "silent for .*: killed")
        self.wait_for(lambda: by_label(self.kept("process_live"), "pid") == {str(service.pid): 0})


if __name__ == "__main__":
    harness.main()
