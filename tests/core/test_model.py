"""Random programs, whose reports must equal those of a naive model. SEEDS=FROM:TO runs others."""

from __future__ import annotations

import json
import os
import random
import unittest
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import harness
import staging
from harness import Json

Path = tuple[str, ...]
SEEDS = range(
    *map(int, os.environ.get("SEEDS", "0:20" if harness.SANITIZED else "0:150").split(":"))
)

INFERRED = "(other threads)"
#: The only scope that ends before those within it, and the one that windows follow.
OVERLAPPING, WATCHED = "r", "a"


@dataclass
class Call:
    path: Path
    is_counted: bool
    #: No pause or reset has cut it so far.
    is_whole: bool
    is_window: bool


@dataclass
class Work:
    name: str
    device: int
    ns: int
    path: Path
    launch: int
    fate: str
    start: int


@dataclass
class Expected:
    work: list[Work] = field(default_factory=list)
    calls: Counter[Path] = field(default_factory=Counter)
    whole_calls: Counter[Path] = field(default_factory=Counter)
    has_overlap: bool = False
    unseen_calls: int = 0
    #: Of the waits that no pause or reset can have cut short.
    longest_wait_ns: int = 0

    def shown(self, paths: Counter[Path]) -> Counter[Path]:
        """Once it has overlapped, that scope no longer lies within itself."""
        result: Counter[Path] = Counter()
        for path, count in paths.items():
            if self.has_overlap and OVERLAPPING in path:
                last = len(path) - 1 - path[::-1].index(OVERLAPPING)
                path = path[: path.index(OVERLAPPING)] + path[last:]
            result[path] += count
        return +result


class Program:
    """Writes the script and keeps the model, step by step."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.has_graphs = self.random.random() < 0.5
        self.every = {
            fate: self.random.randint(2, 9)
            for fate in ("drop", "lose", "untimed")
            if self.random.random() < 0.3
        }
        self.settings = " ".join(
            [f"{fate}={n}" for fate, n in self.every.items()]
            + ["devices=2", f"first_id={self.random.choice([0, 2**32 - 40])}"]
            + self.random.sample(["", "", "shuffle", "nested_ids"], 2)
        )
        self.lines = ["sync"]
        self.snapshots: list[Expected] = []
        self.now = Expected()
        self.stacks: dict[int, list[Call]] = defaultdict(list)
        self.launchers: set[int] = set()
        self.autograd: list[int] = [2, 3][self.random.randint(0, 2) :]
        self.lines += [f"name_thread name=pt_autograd_{n} thread={n}" for n in self.autograd]
        self.names = "abc" + OVERLAPPING * self.random.choice([0, 2])
        self.skip, self.count = self.random.randint(0, 2), self.random.randint(1, 2)
        self.watched_calls = 0
        # A loaded machine may switch tracing off in a pause, which would shift the records' fates.
        windows = ["", "manual", f"scope={WATCHED},skip={self.skip},count={self.count},every=3"]
        self.window = "" if self.every else self.random.choice(windows)
        self.is_held = self.window == "manual"
        self.paused = bool(self.window)
        self.executed = 0
        self.clock = 10**6
        #: The first graph is captured, which no wait may overlap.
        self.may_capture = self.has_graphs
        steps: dict[Callable[[int], None], float] = {
            self.enter: 20,
            self.leave: 18,
            self.leave_early: 4,
            self.launch: 40,
            self.graph: 5 * self.has_graphs,
            self.wait: 3,
            self.unseen: 0.5 * (seed % 3 == 0),
            self.toggle: 4,
            self.reset: 1,
            self.snapshot: 2,
        }
        for step in self.random.choices(
            list(steps), list(steps.values()), k=self.random.randint(1, 300)
        ):
            step(self.random.randint(0, 3))
        if seed % 10 == 5 and not (self.every or harness.SANITIZED):
            self.deep_queue()
        self.concurrent_waits()
        for thread in range(4):
            while self.stacks[thread]:
                self.leave(thread)

    def path_of(self, thread: int) -> Path:
        """Thread 0 is the main one."""
        if self.stacks[thread] or thread == 0:
            return self.stacks[thread][-1].path if self.stacks[thread] else ()
        peers = self.autograd if thread in self.autograd else []
        others = [n for n, stack in self.stacks.items() if stack and n not in peers]
        if len(others) > 1:
            others = [n for n in others if n in self.launchers]
        return (*self.path_of(others[0]), INFERRED) if len(others) == 1 else ()

    def enter(self, thread: int) -> None:
        nests = self.stacks[thread] or thread in self.autograd
        path = (*(self.path_of(thread) if nests else ()), self.random.choice(self.names))
        self.lines.append(f"enter name={path[-1]} thread={thread}")
        call = Call(path, False, False, False)
        if self.window.startswith("scope") and path[-1] == WATCHED:
            number = self.watched_calls - self.skip
            call.is_window = number >= 0 and number % 3 < self.count
            self.watched_calls += 1
        self.stacks[thread].append(call)
        self.follow_pause()
        call.is_whole = not self.paused

    def leave(self, thread: int, under: int = 0) -> None:
        if self.stacks[thread]:
            self.lines.append(f"leave thread={thread} under={under}")
            call = self.stacks[thread].pop(-1 - under)
            self.now.whole_calls[call.path] += call.is_whole
            self.now.has_overlap |= under > 0
            self.follow_pause()

    def leave_early(self, thread: int) -> None:
        calls = self.stacks[thread][::-1]
        depths = [under for under, call in enumerate(calls) if call.path[-1] == OVERLAPPING]
        if depths:
            self.leave(thread, self.random.choice(depths))

    def may_launch(self, thread: int) -> bool:
        """Whether a first launch in a pause is seen would depend on the pause's length."""
        if not self.paused:
            self.launchers.add(thread)
        return thread in self.launchers

    def execute(self, verb: str, thread: int, launch: int) -> None:
        self.executed += 1
        fate = next((f for f, n in self.every.items() if self.executed % n == 0), "timed")
        work = Work(
            self.random.choice("klm"),
            self.random.randint(0, 1),
            self.random.randint(1, 10**6),
            self.path_of(thread),
            launch,
            fate,
            self.clock + self.random.randint(0, 10**6),
        )
        self.lines.append(
            f"{verb} name={work.name} device={work.device} ns={work.ns} stream={thread} "
            f"thread={thread} start={work.start} clock={self.clock}"
        )
        if not self.paused:
            self.now.work.append(work)

    def launch(self, thread: int) -> None:
        if not self.may_launch(thread):
            return
        self.clock += self.random.randint(1, 10**6)
        self.execute(
            f"launch api={self.random.choice(['', 'ex', 'driver'])}", thread, len(self.lines)
        )

    def graph(self, thread: int) -> None:
        if not self.may_launch(thread):
            return
        launch = len(self.lines)
        for _ in range(self.random.randint(1, 5)):
            self.execute("plan", thread, launch)
        self.lines.append(f"graph thread={thread} clock={self.clock}")
        self.may_capture = False

    def deep_queue(self) -> None:
        """Deeper than the launches that are remembered in full."""
        depth = 210_000
        self.enter(0)
        work = Work("deep", 0, 7, self.path_of(0), len(self.lines), "timed", self.clock + 9)
        self.lines += [
            "gate stream=9",
            f"launch name=deep ns=7 stream=9 start={work.start} clock={self.clock} times={depth}",
            "open_gates",
            "sync",
        ]
        if not self.paused:
            self.now.work += [work] * depth

    def wait(self, thread: int) -> None:
        """It runs on beside the steps that follow, on a thread that has no scopes."""
        takes = self.random.randint(1, 10**6)
        if self.may_capture:
            return
        self.lines.append(f"stream_sync takes={takes} thread={4 + thread} meanwhile=1")

    def concurrent_waits(self) -> None:
        """The short ones lie within the long one, and end before it."""
        longest = 8 * 10**6
        self.lines.append(f"stream_sync takes={longest} thread=8 meanwhile=1")
        self.lines += ["sleep ms=1", "stream_sync takes=1000"] * 4 + ["sleep thread=8"]
        self.now.longest_wait_ns = 0 if self.paused else longest

    def unseen(self, thread: int) -> None:
        self.lines.append(f"call name=cuMemPrefetchAsync thread={thread}")
        self.now.unseen_calls += not self.paused

    def open_calls(self) -> list[Call]:
        return [call for stack in self.stacks.values() for call in stack]

    def follow_pause(self) -> None:
        calls = self.open_calls()
        awaits_call = self.window.startswith("scope") and not any(c.is_window for c in calls)
        self.paused = self.is_held or awaits_call
        for call in calls:
            call.is_whole &= not self.paused
            if not (self.paused or call.is_counted):
                self.now.calls[call.path] += 1
                call.is_counted = True

    def toggle(self, thread: int) -> None:
        self.is_held = not self.is_held
        self.lines.append(f"{'pause' if self.is_held else 'resume'} thread={thread}")
        self.follow_pause()

    def reset(self, thread: int) -> None:
        self.lines.append(f"reset thread={thread}")
        self.now = Expected(has_overlap=self.now.has_overlap)
        for call in self.open_calls():
            call.is_counted = call.is_whole = False
        self.follow_pause()

    def snapshot(self, thread: int) -> None:
        self.lines.append(f"snapshot thread={thread}")
        now = self.now
        self.snapshots.append(
            replace(now, work=list(now.work), calls=+now.calls, whole_calls=+now.whole_calls)
        )


def covered_ns(work: list[Work]) -> int:
    total = reached = 0
    for start, end in sorted({(each.start, each.start + each.ns) for each in work}):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total


class Model(unittest.TestCase):
    def check_that_time_adds_up(self, report: Json, expected: Expected) -> None:
        has_lost = any(work.fate != "timed" for work in expected.work)
        for device in report["devices"]:
            timed = [w for w in expected.work if w.fate == "timed" and w.device == device["index"]]
            if not timed:
                self.assertIsNone(device["busy_ns"])
                continue
            extent = max(w.start + w.ns for w in timed) - min(w.start for w in timed)
            unmeasured = device.get("paused_ns", 0) + device.get("held_up_ns", 0)
            idle = [device["idle"][key] for key in ("host_ns", "queued_ns", "startup_ns")]
            self.assertEqual(device["busy_ns"], covered_ns(timed))
            self.assertEqual(device["span_ns"] + unmeasured, extent)
            if device.get("has_unseen_work"):
                self.assertEqual(idle, [None] * 3)
                self.assertTrue(expected.unseen_calls or any(report["lost"].values()))
            else:
                self.assertEqual(device["busy_ns"] + sum(idle) + unmeasured, extent)
                self.assertFalse(expected.unseen_calls)
        (kernels,) = [
            row
            for row in report["capabilities"]
            if (row["backend"], row["name"]) == ("cuda", "kernels")
        ]
        if not has_lost:
            evidence = str(kernels.get("reason", {}).get("evidence"))
            said = f"cuMemPrefetchAsync was called {expected.unseen_calls} time"
            self.assertEqual(said in evidence, bool(expected.unseen_calls))

        self.assertLessEqual(report["measured_ns"], report["processes"][0]["wall_ns"])
        if report["wait_ns"] is not None:
            rounding = report["wait_ns"] // 1000 + 100
            in_scopes = sum(scope["wait_ns"] for scope in report["scopes"])
            self.assertGreaterEqual(report["wait_ns"] + rounding, expected.longest_wait_ns)
            self.assertLessEqual(report["wait_ns"] - rounding, report["measured_ns"])
            if report["complete"]:
                self.assertLessEqual(report["wait_ns"] - rounding, in_scopes)

    def compare(self, report: Json, expected: Expected, has_graphs: bool) -> None:
        seen = [w for w in expected.work if w.fate in ("timed", "untimed")]
        index_of = {d["id"]: d["index"] for d in report["devices"]}
        times: dict[tuple[int, str], list[int]] = defaultdict(list)
        for work in seen:
            times[work.device, work.name] += [work.ns] * (work.fate == "timed")
        self.assertEqual(
            {
                (index_of[k["device"]], k["name"]): (
                    k["count"],
                    k["timed_count"],
                    k["total_ns"],
                    k["min_ns"],
                    k["max_ns"],
                )
                for k in report["kernels"]
            },
            {
                key: (
                    sum((w.device, w.name) == key for w in seen),
                    len(ns),
                    sum(ns) or None,
                    min(ns, default=None),
                    max(ns, default=None),
                )
                for key, ns in times.items()
            },
        )
        for key, wanted in (
            ("kernel_count", Counter(w.path for w in seen)),
            ("calls", expected.calls),
        ):
            self.assertEqual(
                {tuple(s["path"]): s[key] for s in report["scopes"] if s[key]},
                expected.shown(wanted),
            )
        timed = {tuple(s["path"]): s["histogram"] for s in report["scopes"] if "max_ns" in s}
        self.assertEqual(
            {path: sum(count for _, count in buckets) for path, buckets in timed.items()},
            expected.shown(expected.whole_calls),
        )
        for scope in report["scopes"]:
            self.assertEqual(scope.get("inferred", False), scope["path"][-1:] == [INFERRED])
        self.assertEqual("async_scope" in str(report["notes"]), expected.has_overlap)

        self.check_that_time_adds_up(report, expected)
        lost = report["lost"]
        self.assertEqual(lost["untimed"], sum(w.fate == "untimed" for w in seen))
        gone = lost["dropped"] + lost["missing"] + lost["pending"]
        if has_graphs:
            self.assertGreaterEqual(
                gone, len({w.launch for w in expected.work} - {w.launch for w in seen})
            )
        else:
            self.assertEqual(len(seen) + gone, len(expected.work))

    def test_reports_equal_the_model(self) -> None:
        for seed in SEEDS:
            made = Program(seed)
            # At exit gpuscope waits 2 s for records that never come.
            ends_quickly = "lose" in made.every and seed % 10
            if ends_quickly:
                made.snapshot(0)
            with self.subTest(seed=seed, settings=made.settings, window=made.window):
                script = "\n".join(made.lines + ["quit"] * bool(ends_quickly))
                env = {"GPUSCOPE_WINDOW": made.window or None}
                result = staging.run_cuda(script, made.settings, env, compare=False)
                snapshots = [json.loads(part + "\n}") for part in result.stdout.split("\n}\n")[:-1]]
                self.assertEqual((result.code, len(snapshots)), (7, len(made.snapshots)))
                for report, expected in zip(snapshots, made.snapshots):
                    self.compare(report, expected, made.has_graphs)
                if not ends_quickly:
                    self.compare(result.report, made.now, made.has_graphs)


if __name__ == "__main__":
    staging.main()
