"""Programs that are built or behave so as to trouble a profiler. Each must end with exactly one
correct report. CXX names the compiler."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import building
import harness
from building import WHOLE_SURFACE
from harness import ROOT, Env, Run

CXX = os.environ.get("CXX", "g++")
PROGRAMS = ROOT / "tests/hosts"
FLAGS = ["-std=c++17", f"-I{ROOT}/include", "-fPIC", *building.WARNINGS]
LINKED = ["-DGPUSCOPE_FMT_LINKED"]
EXTENSION = """
#include <Python.h>
#include <gpuscope/scope.hpp>
static PyObject* work(PyObject*, PyObject*) { GPUSCOPE_SCOPE("extension"); Py_RETURN_NONE; }
static PyMethodDef methods[] = {{"work", work, METH_NOARGS, ""}, {}};
static PyModuleDef definition{PyModuleDef_HEAD_INIT, "extension", "", -1, methods, {}, {}, {}, {}};
PyMODINIT_FUNC PyInit_extension() { return PyModule_Create(&definition); }
"""
EMBEDS_PYTHON = """
#include <Python.h>
#include <csignal>
#include <gpuscope/scope.hpp>
int main() {
    std::signal(SIGINT, SIG_DFL);
    GPUSCOPE_SCOPE("main");
    Py_Initialize();
    PyRun_SimpleString("import signal as s; print(s.getsignal(2) is s.default_int_handler)");
    return Py_FinalizeEx();
}
"""


def one_report(*argv: object, env: Env | None = None) -> Run:
    result = harness.run_unharmed(argv, env)
    assert (
        result.stderr.count("gpuscope |") == 1 and "gpuscope: " not in result.stderr
    ), result.stderr
    assert result.report["complete"]
    return result


def calls(result: Run) -> dict[str, int]:
    rows = result.report["scopes"]
    return {"/".join(s["path"]): s["calls"] for s in rows if not s["path"][0].startswith("static ")}


class Hosts(building.Case):
    """What all tests share is compiled once."""

    runtime: Path
    host_object: Path
    host: Path

    @classmethod
    def setUpClass(cls) -> None:
        shared = Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, shared)
        cls.runtime, cls.host_object, cls.host = (
            shared / name for name in ("runtime.o", "host_program.o", "host")
        )
        building.call(
            shared,
            CXX,
            *FLAGS,
            *LINKED,
            "-c",
            ROOT / "tests/support/runtime.cpp",
            PROGRAMS / "host_program.cpp",
        )
        building.call(shared, CXX, cls.runtime, cls.host_object, "-lfmt", "-o", cls.host)

    def build(self, output: str, *arguments: str | Path) -> Path:
        self.call(CXX, *FLAGS, *arguments, "-o", output)
        return self.folder / output

    def plugin(self, name: str, *more: str | Path) -> Path:
        return self.build(
            f"{name}.so", "-shared", f'-DPLUGIN_NAME="{name}"', PROGRAMS / "plugin.cpp", *more
        )

    def light_host(self) -> Path:
        return self.build("light_host", self.host_object)

    def test_many_source_files(self) -> None:
        files = [
            self.write(
                f"{i}.cpp",
                f'#include <gpuscope/scope.hpp>\nint v{i} = [] {{ GPUSCOPE_SCOPE("file"); return 0; }}();',
            )
            for i in range(30)
        ]
        again = shutil.copy(self.runtime, self.folder / "again.o")
        app = self.build("app", *files, self.host_object, self.runtime, again, "-lfmt")
        self.assertEqual(calls(one_report(app, "nothing")), {"file": 30})

    def test_hidden_visibility_version_scripts_and_lto(self) -> None:
        script = self.write("exports.map", "{ global: plugin_work; local: *; };")
        strict = [
            "-flto",
            "-fvisibility=hidden",
            f"-Wl,--version-script={script},--gc-sections,-Bsymbolic,-s",
        ]
        full = self.plugin("full", *strict, *LINKED, ROOT / "tests/support/runtime.cpp", "-lfmt")
        light = self.plugin("light", *strict, "-O2")
        self.assertEqual(
            calls(one_report(self.host, "plugins", full, light)),
            {"host": 1, "host/full": 2, "host/light": 2},
        )
        self.assertEqual(
            calls(one_report(harness.program("plugin_host"), full, light)), {"full": 2, "light": 2}
        )

    def test_plugins_loaded_from_several_threads_at_once(self) -> None:
        plugins = [self.plugin(name, self.runtime, "-lfmt") for name in "abc"]
        light, light_host = self.plugin("light"), self.light_host()
        for _ in range(5):
            result = one_report(light_host, "plugins_at_once", *plugins)
            self.assertEqual(calls(result), dict.fromkeys("abc", 80))
        result = one_report(self.host, "plugins_at_once", *plugins, light)
        self.assertEqual(calls(result), dict.fromkeys([*"abc", "light"], 80))

    def test_scopes_from_before_any_module_had_the_runtime_are_said_to_be_missing(self) -> None:
        full = self.plugin("full", self.runtime, "-lfmt")
        for host, is_late in ((self.light_host(), True), (self.host, False)):
            result = one_report(host, "plugins", full)
            self.assertEqual("before the runtime had started" in result.text, is_late)

    def test_only_the_light_header_everywhere(self) -> None:
        host = self.light_host()
        argv = [host, "plugins", self.plugin("a"), self.plugin("b")]
        result = harness.run_unharmed(argv)
        self.assertRegex(result.stderr, r"^gpuscope: .*no file .* includes <gpuscope.hpp>.*\n$")
        self.assertEqual(harness.run(argv, {"GPUSCOPE": " Off"}).stderr, "")
        self.assertEqual(self.with_broken_stderr(host).returncode, 7)

    def test_a_python_extension_in_a_plain_interpreter(self) -> None:
        headers = sysconfig.get_paths()["include"]
        if not Path(headers, "Python.h").exists():
            self.skipTest("needs Python's headers")
        source = self.write("extension.cpp", EXTENSION)
        self.build("extension.so", "-shared", f"-isystem{headers}", source, self.runtime, "-lfmt")
        script = """if True:
            import extension, multiprocessing, os, signal, threading
            threads = [threading.Thread(target=extension.work) for _ in range(3)]
            [t.start() for t in threads], [t.join() for t in threads]
            worker = multiprocessing.get_context("fork").Process(target=extension.work)
            worker.start(), worker.join()
            try:
                os.kill(os.getpid(), signal.SIGINT)
            except KeyboardInterrupt:
                print("interrupted", worker.exitcode)
            raise SystemExit(3)"""
        result = harness.run_unharmed([sys.executable, "-c", script], {"PYTHONPATH": self.folder})
        self.assertEqual((result.code, result.stdout), (3, "interrupted 0\n"))
        (parent,) = [report for report in result.reports if report["complete"]]
        self.assertEqual([row["calls"] for row in parent["scopes"]], [3])
        self.assertIn("for one that leaves by _exit or exec, use gpuscope run", result.text)

    def test_a_python_that_is_started_later_gets_sigint(self) -> None:
        headers = sysconfig.get_paths()["include"]
        if not Path(headers, "Python.h").exists():
            self.skipTest("needs Python's headers")
        python = "-lpython" + sysconfig.get_config_var("LDVERSION")
        source = self.write("embeds.cpp", EMBEDS_PYTHON)
        host = self.build("embeds", f"-isystem{headers}", source, self.runtime, "-lfmt", python)
        self.assertEqual(one_report(host).stdout, "True\n")

    def test_no_exceptions_and_no_rtti(self) -> None:
        app = self.build(
            "app",
            "-fno-exceptions",
            "-fno-rtti",
            *LINKED,
            self.write("app.cpp", WHOLE_SURFACE),
            "-lfmt",
        )
        self.assertEqual(len(harness.run([app]).report["scopes"]), 5)

    def test_static_constructors_and_destructors(self) -> None:
        rows = one_report(self.host, "nothing").report["scopes"]
        self.assertEqual([s["path"] for s in rows], [["static constructor"], ["static destructor"]])

    def test_exit_from_another_thread(self) -> None:
        result = one_report(self.host, "exit_from_a_thread")
        self.assertEqual(
            (result.code, result.scope("main")["open"], result.scope("worker")["open"]), (5, 1, 1)
        )

    def test_fork_under_load(self) -> None:
        result = harness.run([self.host, "fork_under_load"], {"GPUSCOPE_INTERVAL": "0.01"})
        self.assertEqual(result.stdout, "100 children ended well\ndone\n")
        rows = [{row["path"][-1]: row["calls"] for row in r["scopes"]} for r in result.reports]
        self.assertEqual([row["fork"] for row in rows if "fork" in row], [100])
        self.assertEqual(rows.count({"child": 1, "static destructor": 1}), 100)

    def test_scopes_closed_out_of_order_or_on_another_thread(self) -> None:
        result = one_report(self.host, "like_coroutines")
        self.assertEqual(calls(result), {"a": 100, "a/b": 100, "a/b/c": 100, "after": 1})
        self.assertNotIn("still open", result.stderr)

    def with_broken_stderr(self, app: Path) -> subprocess.CompletedProcess[bytes]:
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        env = harness.environment({"GPUSCOPE": "1,typo", "GPUSCOPE_OUT": self.folder})
        return subprocess.run(
            [app, "nothing"], env=env, stdout=subprocess.PIPE, stderr=writer, check=False
        )

    def test_a_broken_stderr(self) -> None:
        done = self.with_broken_stderr(self.host)
        self.assertEqual((done.returncode, done.stdout), (7, b"done\n"))
        self.assertEqual([r["complete"] for r in harness.read_reports(self.folder)], [True])

    def test_a_closed_stderr_whose_number_goes_to_the_programs_data(self) -> None:
        data = self.folder / "data"
        for redirection in ("2>&-", ""):
            result = harness.run(
                ["sh", "-c", f"exec $0 reuse_stderr $1 {redirection}", self.host, data]
            )
            self.assertEqual(
                (result.code, result.report["complete"], data.read_text()), (7, True, "data")
            )

    def on_a_full_disk(self, prepare: str, cause: str) -> None:
        script = f'{prepare} && GPUSCOPE_OUT=$1 "$0" nothing; echo $?; ls -A $1'
        result = harness.run(
            ["unshare", "-rm", "sh", "-c", script, self.host, self.folder]
            if "mount" in prepare
            else ["sh", "-c", script, self.host, self.folder]
        )
        self.assertEqual(result.stdout.replace("filler\n", ""), "done\n7\n")
        self.assertEqual((result.stderr.count(cause), result.stderr.count("gpuscope |")), (1, 1))

    def test_a_full_disk(self) -> None:
        mount = "mount -t tmpfs -o size=4k none $1 && head -c 4096 /dev/zero > $1/filler"
        if harness.run(["unshare", "-rm", "sh", "-c", mount, "sh", self.folder]).code:
            self.skipTest("needs to mount a small file system in a namespace")
        self.on_a_full_disk(mount, "No space left on device")

    def test_a_limit_on_file_size_raises_no_signal(self) -> None:
        self.on_a_full_disk("ulimit -f 0", "File too large")

    def test_set_user_id_ignores_the_variables(self) -> None:
        if os.geteuid() or os.statvfs(self.folder).f_flag & os.ST_NOSUID:
            self.skipTest("needs root, and a file system that honours set-user-ID")
        self.folder.chmod(0o777)
        for app in (Path(shutil.copy(self.host, self.folder)), self.light_host()):
            os.chown(app, 65534, -1)
            app.chmod(0o4755)
            result = harness.run([app, "nothing"], {"GPUSCOPE_OUT": self.folder / "out"})
            self.assertEqual(
                (result.code, result.stderr, (self.folder / "out").exists()), (7, "", False)
            )


if __name__ == "__main__":
    harness.main()
