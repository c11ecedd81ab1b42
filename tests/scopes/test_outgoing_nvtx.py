"""Our scopes as ranges in the tool that NVTX_INJECTION64_PATH names."""

import shutil
import sqlite3
import subprocess
import tempfile
import unittest
from contextlib import closing

import harness
import staging
from scenarios import calls, run

TOOL = staging.STAND_INS / "nvtx_tool/libtool.so"


class OutgoingNvtx(unittest.TestCase):
    def test_each_scope_is_one_range_and_is_still_measured(self) -> None:
        result = run("for_a_tool", NVTX_INJECTION64_PATH=TOOL)
        self.assertEqual(
            "; ".join(result.stdout.splitlines()),
            "push outer; push step 1; pop; start request; end 1; "
            "push first; push second; pop; pop; start first; push second; end 2; pop; "
            "push moved; pop; pop",
        )
        self.assertEqual(calls(result), calls(run("for_a_tool")))

    @unittest.skipUnless(shutil.which("nsys") and not harness.SANITIZED, "needs Nsight Systems")
    def test_nsight_systems_records_them(self) -> None:
        options = "-t nvtx -s none --cpuctxsw=none --export=sqlite -o ranges".split()
        argv = ["nsys", "profile", *options, str(harness.program("scopes_program")), "for_a_tool"]
        with tempfile.TemporaryDirectory() as folder:
            env = harness.environment({"GPUSCOPE": "host"})
            subprocess.run(argv, cwd=folder, env=env, capture_output=True, timeout=120, check=True)
            with closing(sqlite3.connect(f"{folder}/ranges.sqlite")) as database:
                rows = database.execute("SELECT text FROM NVTX_EVENTS WHERE end ORDER BY start")
                names = [name for (name,) in rows]
        self.assertEqual(names, ["outer", "step 1", "request", *["first", "second"] * 2, "moved"])

    def test_a_name_that_folds_here_stays_whole_there(self) -> None:
        result = run("loops", "step {n}", 1100, NVTX_INJECTION64_PATH=TOOL)
        self.assertIn("\npush step 1099\npop\n", result.stdout)

    def test_off_means_off(self) -> None:
        self.assertEqual(run("for_a_tool", GPUSCOPE=None, NVTX_INJECTION64_PATH=TOOL).stdout, "")

    def test_a_tool_that_is_absent_or_takes_nothing_is_named(self) -> None:
        for tool, said in ((TOOL.with_name("none.so"), "cannot open"), (TOOL, "takes no ranges")):
            result = run("for_a_tool", NVTX_INJECTION64_PATH=tool, STAND_IN_WANTS_NOTHING=1)
            self.assertRegex(result.text, f"tool in NVTX_INJECTION64_PATH: .*{said}")
            self.assertEqual(result.scope("outer")["calls"], 1)

    def test_our_own_library_is_no_other_tool(self) -> None:
        result = run("for_a_tool", NVTX_INJECTION64_PATH=TOOL.with_name("libgpuscope.so.0"))
        self.assertNotIn("NVTX", result.text)


if __name__ == "__main__":
    if not TOOL.exists():
        harness.skip_all("needs NVTX's headers")
    harness.main()
