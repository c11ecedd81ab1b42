"""Every ordinary ending gives the results, and stays the ending that it was."""

from __future__ import annotations

import os
import random
import signal
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path
from signal import SIGHUP, SIGINT, SIGKILL, SIGTERM

import harness
from harness import Env, Run, program
from signalling import signalled

HOST = program("ending_host")
ALONE: list[object] = [HOST]
MOMENTS = 100 if harness.THOROUGH else 40
UNDER_RUN: list[object] = [program("gpuscope"), "run", HOST]
WAYS = [ALONE] if harness.SANITIZED else [ALONE, UNDER_RUN]
NO_FILES: Env = {"GPUSCOPE_OUT": None}
needs_run = unittest.skipIf(harness.SANITIZED, "gpuscope run cannot preload into a sanitizer")


def like_off(way: list[object], *scenario: str, env: Env | None = None) -> Run:
    off = harness.run([HOST, *scenario], {**(env or {}), "GPUSCOPE": None})
    on = harness.run([*way, *scenario], env)
    assert (on.code, on.stdout) == (off.code, off.stdout), (on, off)
    return on


def ending_of(report: harness.Json) -> tuple[str | None, bool]:
    return report["processes"][0].get("ended_by"), report["complete"]


def calls_of(report: harness.Json) -> dict[str, int]:
    return {"/".join(row["path"]): row["calls"] for row in report["scopes"] if row["path"]}


@harness.takes_signals
class Signals(unittest.TestCase):
    def check_death(self, result: Run, number: signal.Signals) -> None:
        self.assertEqual(result.code, -number, result.stderr)
        self.assertLess(result.seconds, 3, result.stderr)
        self.assertEqual(result.stderr.count(f", ended by {number.name}\n"), 1, result.stderr)
        self.assertNotIn("last snapshot", result.stderr)
        for report in result.reports:
            self.assertEqual(ending_of(report), (number.name, False))
            self.assertEqual(calls_of(report)["work"], 7)

    def test_each_gives_the_report_and_no_more_of_the_program(self) -> None:
        for way in WAYS:
            for number in (SIGINT, SIGTERM, SIGHUP):
                with self.subTest(way=way, number=number):
                    result = signalled([*way, "sleep"], (0.05, number))
                    self.check_death(result, number)
                    self.assertEqual(len(result.reports), 1)
                    self.assertEqual(result.stdout, "ready\n")

    @unittest.skipIf(harness.SANITIZED, "a sanitizer has its own allocator, and delays signals")
    def test_at_random_moments(self) -> None:
        chance = random.Random(1)
        cases: list[tuple[list[object], str, Env]] = [
            (ALONE, "alone", NO_FILES),
            (ALONE, "threads", {"GPUSCOPE": "trace", "GPUSCOPE_INTERVAL": "0.01"}),
            (UNDER_RUN, "threads", {}),
        ]
        for way, option, env in cases:
            for _ in range(MOMENTS):
                number = chance.choice([SIGINT, SIGTERM, SIGHUP])
                result = signalled([*way, "busy", option], (chance.random() / 50, number), env=env)
                self.check_death(result, number)
                self.assertEqual(len(result.reports), env is not NO_FILES)

    def test_at_random_moments_with_a_handler_of_its_own(self) -> None:
        chance = random.Random(2)
        for _ in range(MOMENTS):
            argv = [*chance.choice(WAYS), "busy", "handler"]
            result = signalled(argv, (chance.random() / 50, SIGTERM))
            self.assertEqual((result.code, result.stdout), (0, "ready\nleft its loop\n"))
            self.assertEqual(ending_of(result.report), ("exit", True))

    def test_a_report_that_hangs_ends_at_the_deadline_or_a_second_signal(self) -> None:
        for second_signal, limit in ((False, 3), (True, 0.5)):
            reader, writer = os.pipe()
            os.set_blocking(writer, False)
            with self.assertRaises(BlockingIOError):
                while True:
                    os.write(writer, b"x" * 4096)
            os.set_blocking(writer, True)
            process = subprocess.Popen(
                [HOST, "sleep"],
                env=harness.environment({"GPUSCOPE": "1"}),
                stdout=subprocess.PIPE,
                stderr=writer,
            )
            self.addCleanup(process.kill)
            assert process.stdout
            process.stdout.readline()
            process.terminate()
            if second_signal:
                time.sleep(0.5)
                self.assertIsNone(process.poll())
                process.terminate()
            self.assertEqual(process.wait(timeout=limit), -SIGTERM)
            process.stdout.close()
            os.close(reader)
            os.close(writer)

    def test_one_that_is_sent_twice_at_once_counts_once(self) -> None:
        self.check_death(signalled([HOST, "sleep"], (0, SIGTERM), (0.0003, SIGTERM)), SIGTERM)

    def test_a_thread_that_sends_it_gets_no_further(self) -> None:
        for way in WAYS:
            for option in ["raise", "kill"] + ["thread"] * (way is UNDER_RUN):
                with self.subTest(way=way, option=option):
                    result = like_off(way, "raise", option)
                    self.assertEqual(ending_of(result.report), ("SIGTERM", False))

    def test_a_program_that_handles_ignores_or_blocks_it_is_left_alone(self) -> None:
        for way in WAYS:
            for action in ("handle", "ignore", "block"):
                for time_set in ("early", "late"):
                    with self.subTest(way=way, action=action, time_set=time_set):
                        result = like_off(way, "with_action", f"{action} {time_set}")
                        self.assertEqual(ending_of(result.report), ("exit", True))

    def test_a_handler_that_chains_to_ours_ends_nothing(self) -> None:
        for way in WAYS:
            result = like_off(way, "chain")
            self.assertEqual((result.code, calls_of(result.report)), (0, {"work": 8}))

    @needs_run
    def test_under_run_the_handler_cannot_be_seen(self) -> None:
        self.assertEqual(like_off(UNDER_RUN, "ask").stdout, "default\n" * 3)
        result = like_off(UNDER_RUN, "raise_again")
        self.assertEqual(ending_of(result.report), ("SIGTERM", False))

    def test_the_word_no_signals(self) -> None:
        self.assertEqual(harness.run([HOST, "ask"]).stdout, "taken\n" * 3)
        for word in ("no_signals", '"1, No-Signals"'):
            result = like_off(ALONE, "ask", env={"GPUSCOPE": word})
            self.assertNotIn("unknown word", result.stderr)


class WithoutExitHandlers(unittest.TestCase):
    def test_quick_exit(self) -> None:
        for way in WAYS:
            result = like_off(way, "leave", "quick_exit")
            self.assertEqual(ending_of(result.report), ("_exit", True))
            self.assertEqual(calls_of(result.report), {"work": 7})

    @needs_run
    def test_immediate_exit(self) -> None:
        for option, has_finished in (("_exit", True), ("_Exit", True), ("failure", False)):
            result = like_off(UNDER_RUN, "leave", option)
            self.assertEqual(ending_of(result.report), ("_exit", has_finished))
            self.assertEqual(calls_of(result.report), {"work": 7})
            self.assertEqual(result.stderr.count("gpuscope |"), 1)

    @needs_run
    def test_the_handler_of_a_crash_leaves_only_the_snapshot(self) -> None:
        self.assertEqual(ending_of(like_off(UNDER_RUN, "leave", "crash").report), (None, False))

    @needs_run
    def test_exec(self) -> None:
        for call in ("execv", "execve", "execvp", "execl", "execlp", "execle"):
            with self.subTest(call):
                env = {"PATH": f"/nowhere:{HOST.parent}"}
                result = like_off(UNDER_RUN, "leave", call, env=env)
                self.assertEqual(result.stdout, "second image a\n")
                self.assertEqual(
                    {ending_of(report): calls_of(report) for report in result.reports},
                    {("exec", True): {"work": 7}, ("exit", True): {"second image": 2}},
                )
                self.assertNotIn("last snapshot", result.stderr)

    @needs_run
    def test_an_exec_that_fails_ends_nothing(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            no_program = Path(folder, "text")
            no_program.write_text("text")
            no_program.chmod(0o755)
            for path, summaries in (("/nowhere", 1), (folder, 1), (no_program, 2)):
                result = like_off(UNDER_RUN, "fail_to_exec", str(path))
                self.assertEqual(ending_of(result.report), ("exit", True))
                self.assertEqual(calls_of(result.report), {"work": 10})
                self.assertEqual(result.stderr.count("gpuscope |"), summaries)

    @needs_run
    def test_the_child_of_a_vfork_reports_nothing(self) -> None:
        result = like_off(UNDER_RUN, "vfork")
        self.assertEqual(calls_of(result.report), {"work": 10})
        self.assertEqual(result.stderr.count("gpuscope |"), 1)


class Kills(unittest.TestCase):
    def test_the_snapshot_of_a_young_process_is_under_a_second_old(self) -> None:
        for age in (1.3, 2.6):
            result = signalled([HOST, "work_steadily"], (age, SIGKILL))
            process = result.report["processes"][0]
            self.assertEqual(ending_of(result.report), (None, False))
            self.assertGreater(process["wall_ns"], (age - 1) * 1e9)
            self.assertLess(process["next_snapshot_ns"], 1e9)

    def test_the_first_snapshot_says_what_it_is(self) -> None:
        result = signalled([HOST, "work_steadily"], (0, SIGKILL))
        self.assertIn("start-up snapshot", result.report["notes"][0])

    @needs_run
    def test_run_tells_how_old_the_snapshot_is(self) -> None:
        script = f"timeout -s KILL 1.2 {HOST} work_steadily"
        result = harness.run([program("gpuscope"), "run", "--", "sh", "-c", script])
        self.assertRegex(result.text, r"last snapshot, written [0-9.]+ m?s ago")


class Children(unittest.TestCase):
    def test_workers_report_for_themselves(self) -> None:
        for way in WAYS:
            for option in ["exit"] + ["_exit"] * (way is UNDER_RUN):
                with self.subTest(way=way, option=option):
                    result = like_off(way, "workers", option)
                    self.assertCountEqual(
                        [calls_of(report) for report in result.reports],
                        [{"set up": 5, "pool": 1}] + [{"work": 100}] * 3,
                    )
                    processes = [report["processes"][0] for report in result.reports]
                    self.assertEqual(len({process["pid"] for process in processes}), 4)
                    self.assertEqual(len({process["run"] for process in processes}), 1)
                    self.assertTrue(all(report["complete"] for report in result.reports))

    def test_without_files_each_prints_a_summary(self) -> None:
        result = like_off(ALONE, "workers", env=NO_FILES)
        self.assertEqual(result.stderr.count("gpuscope |"), 4)
        self.assertEqual(sum("set up" in each for each in result.stderr.split("gpuscope |")), 1)

    def test_each_has_a_trace_of_its_own(self) -> None:
        with tempfile.TemporaryDirectory() as out:
            harness.run([HOST, "workers"], {"GPUSCOPE": "trace", "GPUSCOPE_OUT": out})
            traces = [path.read_text() for path in Path(out).glob("*.trace.json")]
        self.assertCountEqual(
            [(trace.count('"set up"'), trace.count('"work"')) for trace in traces],
            [(5, 0)] + [(0, 100)] * 3,
        )

    def test_daemons(self) -> None:
        for way in WAYS:
            for option in ("daemon", "fork"):
                with self.subTest(way=way, option=option):
                    result = harness.run([*way, "daemon", option])
                    self.assertEqual((result.code, result.stdout), (0, "measured\n"))
                    self.assertCountEqual(
                        [(calls_of(report), report["complete"]) for report in result.reports],
                        [({"set up": 5}, True), ({"work": 100}, True)],
                    )
                    self.assertIn("This process has forked", result.text)


class Runs(unittest.TestCase):
    def process(self, **env: object) -> harness.Json:
        rows: list[harness.Json] = harness.run([HOST, "second_image", "secret"], env).report[
            "processes"
        ]
        return rows[0]

    def test_a_program_shares_its_run_with_its_children_only(self) -> None:
        for way in WAYS:
            runs = [
                {report["processes"][0]["run"] for report in result.reports}
                for result in (harness.run([*way, "start_children"]) for _ in range(2))
                if len(result.reports) == 3
            ]
            self.assertEqual([len(each) for each in runs], [1, 1])
            self.assertNotEqual(runs[0], runs[1])

    @needs_run
    def test_one_gpuscope_run_is_one_run(self) -> None:
        script = f"{HOST} second_image; {HOST} second_image"
        result = harness.run([program("gpuscope"), "run", "--", "sh", "-c", script])
        first, second = (report["processes"][0]["run"] for report in result.reports)
        self.assertEqual(first, second)

    def test_the_ranks_of_a_job_share_theirs(self) -> None:
        launchers: list[Callable[[int, int], dict[str, object]]] = [
            lambda job, rank: {
                "OMPI_COMM_WORLD_RANK": rank,
                "OMPI_COMM_WORLD_SIZE": 4,
                "PMIX_NAMESPACE": f"prterun-node-{job}@1",
            },
            lambda job, rank: {
                "SLURM_PROCID": rank,
                "SLURM_NTASKS": 4,
                "SLURM_JOB_ID": 7,
                "SLURM_STEP_ID": job,
            },
            lambda job, rank: {
                "RANK": rank,
                "WORLD_SIZE": 4,
                "LOCAL_WORLD_SIZE": 4,
                "TORCHELASTIC_RUN_ID": "none",
                "TORCHELASTIC_ERROR_FILE": f"/logs/none_{job}/attempt_0/{rank}/error.json",
            },
            lambda job, rank: {
                "RANK": f'"{rank}"',
                "WORLD_SIZE": "4\r",
                "TORCHELASTIC_RUN_ID": job,
            },
        ]
        for launcher in launchers:
            first, peer, later = (self.process(**launcher(*at)) for at in ((1, 0), (1, 3), (2, 0)))
            self.assertEqual((peer["rank"], peer["job_size"]), (3, 4))
            self.assertEqual(first["run"], peer["run"])
            self.assertNotEqual(first["run"], later["run"])

    def test_a_rank_of_a_job_without_a_name_claims_no_run(self) -> None:
        self.assertNotIn("run", self.process(RANK=1, WORLD_SIZE=2))

    def test_programs_in_one_batch_script_are_runs_of_their_own(self) -> None:
        batch = {"SLURM_PROCID": 0, "SLURM_NTASKS": 4, "SLURM_JOB_ID": 7}
        first, second = self.process(**batch), self.process(**batch)
        self.assertNotEqual(first["run"], second["run"])
        self.assertNotIn("job_size", first)

    def test_rank_alone_silences_nothing(self) -> None:
        self.assertIn("Report: ", harness.run([HOST, "second_image"], {"RANK": 8}).stderr)
        in_job = {"RANK": 8, "WORLD_SIZE": 16}
        self.assertEqual(harness.run([HOST, "second_image"], in_job).stderr, "")

    def test_the_command_has_a_script_but_no_other_argument(self) -> None:
        self.assertEqual(self.process()["command"], "ending_host")
        for words, command in (
            (["python3.11", "-u", "-W", "error", "jobs/train.py", "key"], "python3.11 train.py"),
            (["python", "-Xdev", "-um", "pkg.serve", "key"], "python -m pkg.serve"),
            (["python3", "-c", "key"], "python3 -c"),
            (["julia", "solve.jl", "key"], "julia solve.jl"),
            (["perl", "-e", "key"], "perl"),
        ):
            with tempfile.TemporaryDirectory() as out:
                env = harness.environment({"GPUSCOPE": "quiet", "GPUSCOPE_OUT": out})
                subprocess.run(words, executable=HOST, env=env, check=False)
                self.assertEqual(harness.read_reports(out)[0]["processes"][0]["command"], command)


if __name__ == "__main__":
    harness.main()
