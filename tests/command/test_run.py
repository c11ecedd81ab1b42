"""`gpuscope run`, on programs that were not built for gpuscope."""

from __future__ import annotations

import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import harness
import staging
from harness import NOTHING_LOST, Env, Run, program
from staging import CUDA_SCRIPT

COMMAND = program("gpuscope")
NVTX = program("nvtx_program")
#: Run as a program, it prints its version.
LIBC_32_BIT = Path("/usr/lib32/libc.so.6")
needs_stand_ins = unittest.skipUnless(staging.CUDA_PROGRAM.exists(), "needs the CUDA stand-ins")
needs_nvtx = unittest.skipUnless(NVTX.exists(), "needs the CUDA toolkit's NVTX headers")


def profile(*argv: object, env: Env | None = None, stdin: str = "") -> Run:
    return harness.run([COMMAND, "run", *argv], {"GPUSCOPE": None, **(env or {})}, stdin)


def with_cuda(script: str, *options: str, env: Env | None = None) -> Run:
    paths = {"LD_LIBRARY_PATH": f"{staging.DRIVER}:{staging.CUPTI_13}"}
    return profile(
        *options, "--", sys.executable, "-c", CUDA_SCRIPT, script, env={**paths, **(env or {})}
    )


class Passing(unittest.TestCase):
    def test_streams_arguments_and_status_of_a_program_with_no_gpu_work(self) -> None:
        script = 'cat; echo "$@" >&2; ls /proc/$$/task | wc -l; exit 5'
        for separator in ("--", ""):
            result = profile(
                "--trace",
                *separator.split(),
                "sh",
                "-c",
                script,
                "sh",
                "--trace",
                "--",
                "a b",
                "-h",
                "[a,b]",
                stdin="in\n",
            )
            self.assertEqual(
                (result.code, result.stdout, result.stderr, result.reports),
                (5, "in\n1\n", "--trace -- a b -h [a,b]\n", []),
            )

    def test_a_program_that_cannot_start(self) -> None:
        for name, code in (("no-such-program", 127), ("/", 126)):
            result = profile("--", name)
            self.assertEqual(result.code, code)
            self.assertIn(f"gpuscope: cannot start {name}: ", result.stderr)
        self.assertEqual(profile().code, 2)

    def test_a_death_is_explained_and_repeated(self) -> None:
        result = profile("--", "sh", "-c", "kill -SEGV $$")
        self.assertEqual(result.code, -signal.SIGSEGV)
        self.assertIn("sh was killed by SIGSEGV (a segmentation fault", result.stderr)

    def test_a_missing_temporary_directory(self) -> None:
        result = profile("--", "sh", "-c", "echo ran; exit 5", env={"TMPDIR": "/nowhere"})
        self.assertEqual((result.code, result.stdout, result.stderr), (5, "ran\n", ""))

    @unittest.skipUnless(LIBC_32_BIT.exists(), "needs a 32-bit C library (Debian: libc6-i386)")
    def test_a_32_bit_child(self) -> None:
        result = profile("--", LIBC_32_BIT)
        self.assertEqual((result.stdout, result.stderr), (harness.run([LIBC_32_BIT]).stdout, ""))

    def test_a_reader_sees_the_program_close_its_output(self) -> None:
        argv = [str(COMMAND), "run", "sh", "-c", "exec >&-; read line"]
        with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as running:
            self.assertTrue(select.select([running.stdout], [], [], 10)[0])

    def test_a_person_is_told_when_nothing_was_seen(self) -> None:
        reader, terminal = os.openpty()
        subprocess.run([COMMAND, "run", "true"], stderr=terminal, check=True)
        self.assertIn(b"no GPU work or scope was seen in true", os.read(reader, 1000))

    def test_other_tools_variables_are_kept(self) -> None:
        env = {
            "LD_PRELOAD": "libm.so.6",
            "OPENCL_LAYERS": "other.so",
            "NVTX_INJECTION64_PATH": "theirs.so",
        }
        result = profile("--", "printenv", *env, env=env)
        self.assertRegex(result.stdout, r"^libm.so.6:\S+libgpuscope\S+\nother.so:\S+\ntheirs.so\n$")
        self.assertIn("NVTX_INJECTION64_PATH is theirs.so and stays so", result.stderr)

    def test_the_library_takes_little_out_of_each_threads_stack(self) -> None:
        segments = harness.run(["readelf", "-lW", harness.BUILD / "lib/libgpuscope.so"]).stdout
        (thread_local,) = [line.split() for line in segments.splitlines() if " TLS " in line]
        self.assertLess(int(thread_local[5], 16), 640)

    def test_the_library_brings_no_cpp_library_of_its_own(self) -> None:
        self.assertNotRegex(profile("--", "cat", "/proc/self/maps").stdout, r"libstdc\+\+|libfmt")

    @needs_nvtx
    def test_installed_under_a_name_with_a_space(self) -> None:
        with tempfile.TemporaryDirectory(prefix="a b") as folder:
            shutil.copy(harness.BUILD / "lib/libgpuscope.so.0", folder)
            result = harness.run([shutil.copy(COMMAND, folder), "run", NVTX], {"TMPDIR": "/tmp"})
        self.assertEqual(result.scope("step")["calls"], 1)
        self.assertTrue(result.stderr.startswith("gpuscope |"))


@needs_stand_ins
class Cuda(unittest.TestCase):
    def test_by_injection(self) -> None:
        result = with_cuda("kernel(3)")
        self.assertEqual(
            (result.kernel("kernel")["count"], result.report["lost"]), (3, NOTHING_LOST)
        )

    def test_cupti_is_not_loaded_before_cuda_starts(self) -> None:
        result = with_cuda(
            "c.CDLL('libcuda.so.1'); print('cupti' in open('/proc/self/maps').read())"
        )
        self.assertEqual((result.stdout, result.stderr, result.reports), ("False\n", "", []))
        self.assertEqual(with_cuda("kernel(0)").stderr, "")

    def test_child_processes_forked_or_started_anew(self) -> None:
        anew = f"os.execv(sys.executable, [sys.executable, '-c', {CUDA_SCRIPT!r}, 'kernel(2)'])"
        result = with_cuda(
            f"(os.wait() if os.fork() else {anew}), (os.wait() if os.fork() else kernel(1))"
        )
        self.assertEqual(sorted(r["kernels"][0]["count"] for r in result.reports), [1, 2])
        self.assertEqual(result.stderr.count("gpuscope |"), 2)

    def test_the_last_snapshot_follows_a_death(self) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            env = {"GPUSCOPE_OUT": None, "TMPDIR": scratch}
            result = with_cuda(
                "kernel(4); time.sleep(0.5); os.abort()", "--interval", "0.05", env=env
            )
            self.assertEqual(os.listdir(scratch), [])
        self.assertEqual(result.code, -signal.SIGABRT)
        self.assertRegex(
            result.text,
            r"killed by SIGABRT \(it aborted.* last snapshot, written .* ago: gpuscope \| .* so far .* kernel 4 ",
        )

    def test_why_the_driver_did_not_call(self) -> None:
        result = with_cuda("kernel(1)", env={"CUDA_INJECTION64_PATH": "libm.so.6"})
        self.assertEqual(result.reason()["code"], "cupti.in_use")
        result = with_cuda("del os.environ['CUDA_INJECTION64_PATH']; kernel(1)")
        self.assertEqual(result.reason()["code"], "cuda.not_injected")
        with staging.machine() as staged:
            refusing = dict(staged, STAND_IN="fail=cuptiSubscribe_v2:999")
            del refusing["LD_LIBRARY_PATH"]
            result = with_cuda("kernel(1)", env=refusing)
        self.assertEqual(result.reason()["code"], "unknown")

    def test_an_instrumented_program_has_one_runtime(self) -> None:
        script = staging.commands("enter name=step; launch name=k times=3; sync")
        result = profile(
            "--counters",
            "--",
            staging.CUDA_PROGRAM,
            env={"GPUSCOPE_LIBRARY_PATH": staging.CUPTI_13},
            stdin=script,
        )
        self.assertEqual((result.code, result.scope("step")["kernel_count"]), (7, 3))
        self.assertEqual(result.capability("cuda.counters")["state"], "ok")


@needs_nvtx
class Nvtx(unittest.TestCase):
    def test_ranges_become_scopes(self) -> None:
        result = profile("--", NVTX)
        self.assertEqual((result.code, result.stdout), (7, harness.run([NVTX]).stdout))
        self.assertEqual(
            {"/".join(s["path"]): s["calls"] for s in result.report["scopes"]},
            {
                "step": 1,
                "step/plain": 3,
                "step/plain/solver:registered": 3,
                "step/世界 😀": 1,
                "step/déjà:vu": 1,
                "step/(unnamed)": 1,
                "worker": 1,
                "step/solver:last": 1,
                "step/solver:last/inside": 1,
                "step/solver:last/inside/after": 1,
            },
        )
        self.assertNotIn("still open", result.stderr)

    def test_ranges_past_every_limit_stay_balanced(self) -> None:
        result = profile("--", NVTX, "deep")
        self.assertEqual(result.scope("step", "solver:last", "inside", "after")["calls"], 1)
        self.assertEqual(
            sum(s["calls"] for s in result.report["scopes"] if "deep" in s["path"]), 1000
        )

    def test_options_and_a_relative_directory(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            argv = [
                COMMAND,
                "run",
                "-o",
                "out",
                "--trace",
                "--quiet",
                "sh",
                "-c",
                f"cd / && {NVTX}",
            ]
            self.assertEqual(harness.run(argv, cwd=Path(folder)).stderr, "")
            endings = sorted(path.name.split(".")[-2] for path in Path(folder, "out").iterdir())
        self.assertEqual(endings, ["gpuscope", "trace"])


class OpenCl(unittest.TestCase):
    @unittest.skipUnless(shutil.which("clpeak"), "needs clpeak")
    def test_clpeak(self) -> None:
        result = profile("--", "clpeak", "--kernel-latency")
        print(result.stderr)
        (kernel,) = result.report["kernels"]
        self.assertIn("Kernel launch latency", result.stdout)
        self.assertRegex(kernel["name"], "global_bandwidth")
        self.assertGreater(kernel["timed_count"], 100)
        self.assertEqual(result.report["lost"], NOTHING_LOST)


if __name__ == "__main__":
    if not COMMAND.exists():
        harness.skip_all("the command was not built")
    harness.main()
