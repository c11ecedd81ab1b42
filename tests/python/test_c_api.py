"""The C header, from C, C++ and Fortran."""

from __future__ import annotations

import json
import unittest

import building
import harness
from building import WARNINGS
from harness import ROOT, run, run_unharmed
from scripts import calls

PROGRAM = harness.program("c_api_program")
LINK = [f"-L{harness.BUILD}/lib", f"-Wl,-rpath,{harness.BUILD}/lib", "-lgpuscope"]
C_PROGRAM = """
#include <gpuscope/gpuscope.h>
static void enter(const char* name) { gpuscope_push(name); gpuscope_declare_work(8, 2); gpuscope_pop(); }
int main(void) {
    enter("warm-up"); gpuscope_reset(); enter("kept");
    gpuscope_pause(); enter("paused"); gpuscope_resume(); enter("kept");
    gpuscope_finish(); enter("late");
    return gpuscope_enabled();
}
"""
C_PROJECT = """
cmake_minimum_required(VERSION 3.20)
project(app C)
find_package(gpuscope REQUIRED)
add_executable(app app.c)
target_link_libraries(app gpuscope::shared)
"""


class Functions(unittest.TestCase):
    def test_pushes_and_pops_that_do_not_pair(self) -> None:
        found = calls(run_unharmed([PROGRAM, "unbalanced"]))
        outermost = {path: count for path, count in found.items() if "/" not in path}
        self.assertEqual(outermost, {"deep": 1, "(null)": 1, "left open": 1, "next thread": 1})

    def test_tasks_that_move_to_another_thread(self) -> None:
        once = dict.fromkeys(["serve", "serve/helper", "serve/helper/part"], 1)
        self.assertEqual(
            calls(run_unharmed([PROGRAM, "tasks"])),
            {**once, "serve/request": 1000, "serve/request/decode": 1000},
        )

    def test_a_snapshot_is_a_report_or_null(self) -> None:
        harness.validate(json.loads(run([PROGRAM, "snapshot"]).stdout))
        self.assertEqual(run([PROGRAM, "snapshot"], {"GPUSCOPE": None}).stdout, "null\n")


@unittest.skipIf(harness.SANITIZED, "only a sanitized program can link a sanitized library")
class Languages(building.Case):
    def test_c99(self) -> None:
        source = self.write("app.c", C_PROGRAM)
        for compiler in ("gcc", "clang"):
            flags = ["-std=c99", "-Wstrict-prototypes", *WARNINGS, f"-I{ROOT}/include"]
            self.call(compiler, *flags, source, *LINK)
            result = run_unharmed([self.folder / "a.out"])
            self.assertEqual(calls(result), {"kept": 2})
            self.assertEqual(result.scope("kept")["declared_bytes"], 16)

    def test_a_cmake_project_without_cxx(self) -> None:
        self.write("app.c", C_PROGRAM)
        self.write("CMakeLists.txt", C_PROJECT)
        self.call("cmake", "--install", harness.BUILD, "--prefix", "installed")
        self.call("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={self.folder}/installed")
        self.call("cmake", "--build", "build")
        self.assertEqual(calls(run([self.folder / "build/app"])), {"kept": 2})

    def test_the_fortran_example(self) -> None:
        self.call("gfortran", ROOT / "examples/solver.f90", *LINK)
        result = run_unharmed([self.folder / "a.out"])
        steps = {"solve/step": 100, "solve/step/smooth": 200}
        self.assertEqual(calls(result), {"set up": 1, "solve": 1, **steps})
        self.assertEqual(result.scope("solve", "step", "smooth")["declared_flops"], 6e6)


if __name__ == "__main__":
    harness.main()
