"""A program that never reaches its exit still leaves a report."""

import random
import signal
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path
from subprocess import PIPE

import harness
from harness import Json, program

HOST = program("host_program")


def start(out: str, interval: str, how: str, lifetime_ms: int) -> "subprocess.Popen[bytes]":
    env = harness.environment({"GPUSCOPE": "1", "GPUSCOPE_OUT": out, "GPUSCOPE_INTERVAL": interval})
    service = subprocess.Popen(
        [HOST, "service", how, str(lifetime_ms)], env=env, stdout=subprocess.PIPE
    )
    assert service.stdout
    with service.stdout:
        service.stdout.readline()
    return service


class Survival(unittest.TestCase):
    def only_report(self, out: str) -> Json:
        (report,) = harness.read_reports(out)
        self.assertFalse(report["complete"])
        return report

    def test_the_file_is_recent_after_any_sudden_end(self) -> None:
        for how, code in (("kill", -signal.SIGKILL), ("abort", -signal.SIGABRT), ("_exit", 0)):
            with self.subTest(how), tempfile.TemporaryDirectory() as out:
                service = start(out, "0.2", how, 60000 if how == "kill" else 1500)
                if how == "kill":
                    time.sleep(1.5)
                    service.kill()
                self.assertEqual(service.wait(), code)
                age = time.time() - next(Path(out).glob("*.json")).stat().st_mtime
                self.assertLess(age, 0.2 + 1)
                (serve,) = [s for s in self.only_report(out)["scopes"] if s["path"] == ["serve"]]
                self.assertEqual(serve["open"], 1)

    def test_there_is_a_file_before_the_first_interval(self) -> None:
        with tempfile.TemporaryDirectory() as out:
            start(out, "", "abort", 0).wait()
            self.only_report(out)

    def test_an_idle_process_only_touches_its_file(self) -> None:
        def wait_for(is_so: Callable[[], object]) -> None:
            end = time.monotonic() + 30
            while not is_so():
                self.assertLess(time.monotonic(), end)
                time.sleep(0.005)

        def has_served(count: int) -> bool:
            rows = [row for report in harness.read_reports(out) for row in report["scopes"]]
            return any((row["path"], row["calls"]) == (["serve", "request"], count) for row in rows)

        with tempfile.TemporaryDirectory() as out:
            variables = {"GPUSCOPE": "host,quiet", "GPUSCOPE_OUT": out, "GPUSCOPE_INTERVAL": "20ms"}
            env = harness.environment(variables)
            with subprocess.Popen(
                [HOST, "idle"], env=env, stdin=PIPE, stdout=PIPE, bufsize=0
            ) as host:
                assert host.stdin
                host.stdin.write(b"\n")
                wait_for(lambda: has_served(1))
                (path,) = Path(out).glob("*.json")
                contents: dict[int, bytes] = {}
                wait_for(
                    lambda: contents.setdefault(path.stat().st_mtime_ns, path.read_bytes())
                    and len(contents) == 20
                )
                self.assertLess(len(set(contents.values())), 6)
                host.stdin.write(b"\n")
                wait_for(lambda: has_served(2))
                path.unlink()
                wait_for(path.exists)
                # A process that hangs shows for how long.
                wall_ns = self.only_report(out)["processes"][0]["wall_ns"]
                wait_for(lambda: self.only_report(out)["processes"][0]["wall_ns"] > wall_ns)
                host.communicate()

    def test_kills_at_random_moments_leave_no_torn_report(self) -> None:
        moments = random.Random(1)
        for _ in range(20 if harness.SANITIZED else 100):
            with tempfile.TemporaryDirectory() as out:
                service = start(out, "10 ms", "kill", 60000)
                time.sleep(moments.uniform(0, 0.05))
                service.kill()
                service.wait()
                self.only_report(out)


if __name__ == "__main__":
    harness.main()
