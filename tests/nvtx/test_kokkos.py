"""Kokkos' regions and loops under `gpuscope run`, and tools that the user has chosen instead."""

import sys
import tempfile
import unittest
from pathlib import Path

import building
import harness
from annotated import by_path, profile
from harness import Run

NEW, OLD = "KOKKOS_TOOLS_LIBS", "KOKKOS_PROFILE_LIBRARY"
HEADERS = Path("/usr/include/trilinos")
# It leaves Kokkos' fences on, and one of its functions calls another.
OTHER_TOOL = r"""
#include <stdio.h>
void kokkosp_pop_profile_region(void) { puts("theirs"); }
void kokkosp_push_profile_region(const char* name) { kokkosp_pop_profile_region(); }
"""
# Calls a tool as Kokkos does from 3.7.
LIKE_KOKKOS = """
import ctypes as c, os
tool = c.CDLL(os.environ["KOKKOS_TOOLS_LIBS"], c.RTLD_GLOBAL)
fences, number = c.c_bool(True), c.c_uint64()
if hasattr(tool, "kokkosp_init_library"):
    tool.kokkosp_init_library(0, c.c_uint64(20211015), 0, None)
    tool.kokkosp_request_tool_settings(1, c.byref(fences))
tool.kokkosp_push_profile_region(b"step")
for label in (b"N4heat4coolE/3tag", b"2D stencil", b"Norm", b"i") * (not fences):
    tool.kokkosp_begin_parallel_for(label, 0, c.byref(number))
    tool.kokkosp_end_parallel_for(number)
tool.kokkosp_pop_profile_region()
"""


def run(*argv: object, **variables: object) -> Run:
    command = [harness.program("gpuscope"), "run", "--", *argv]
    return harness.run(command, {NEW: None, OLD: None, **variables})


def build_other_tool(folder: Path) -> Path:
    (folder / "tool.c").write_text(OTHER_TOOL)
    building.call(folder, "cc", "-shared", "-fPIC", "tool.c", "-o", "tool.so")
    return folder / "tool.so"


class Tool(building.Case):
    def test_regions_and_loops_are_scopes_with_no_fence(self) -> None:
        loops = {f"step/{name}": 1 for name in ("heat::cool/tag", "2D stencil", "Norm", "i")}
        result = run(sys.executable, "-c", LIKE_KOKKOS)
        self.assertEqual(by_path(result.report, "calls"), {"step": 1, **loops})

    def test_only_the_variable_that_draws_no_warning_is_set(self) -> None:
        self.assertRegex(run("printenv", NEW, OLD).stdout, r"^\S+libgpuscope\S+\n$")

    def test_the_users_tool_stays(self) -> None:
        for variable in (NEW, OLD):
            result = run("printenv", NEW, OLD, **{variable: "theirs.so"})
            self.assertEqual(result.stdout, "theirs.so\n")
            self.assertIn(f"{variable} is theirs.so and stays so; Kokkos' regions", result.stderr)

    def test_a_scripts_tool_does_not_meet_ours(self) -> None:
        for shell in ("sh", "bash"):
            for variable in (NEW, OLD):
                script = f"{variable}=theirs.so {shell} -c 'printenv {NEW} {OLD}'"
                self.assertEqual(run(shell, "-c", script).stdout, "theirs.so\n")

    def test_a_tool_that_the_program_names_does_not_meet_ours(self) -> None:
        for call in (f"setenv(b'{OLD}', b'theirs.so', 1)", f"putenv(entry := b'{OLD}=theirs.so')"):
            script = f"import ctypes; c = ctypes.CDLL(None); c.{call}; print(c.getenv(b'{NEW}'))"
            self.assertEqual(run(sys.executable, "-c", script).stdout, "0\n")

    def test_another_tools_calls_to_itself_reach_it(self) -> None:
        result = profile(
            sys.executable, "-c", LIKE_KOKKOS, env={NEW: build_other_tool(self.folder)}
        )
        self.assertEqual((result.stdout, result.reports), ("theirs\n" * 2, []))


@harness.only_with_all
@unittest.skipUnless((HEADERS / "Kokkos_Core.hpp").exists(), "needs libtrilinos-kokkos-dev")
class RealKokkos(unittest.TestCase):
    program: Path

    @classmethod
    def setUpClass(cls) -> None:
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.program = Path(folder.name, "heat")
        source = Path(__file__).with_name("kokkos_program.cpp")
        flags = [f"-I{HEADERS}", "-ltrilinos_kokkoscore", "-o", "heat"]
        building.call(cls.program.parent, "g++", "-std=c++17", source, *flags)

    def test_regions_loops_and_sections_are_scopes_with_no_fence(self) -> None:
        result = profile(self.program)
        print(result.stderr)
        paths = ["", "/stencil", "/heat::cool", "/check", "/check/norm", "/check/offsets"]
        self.assertEqual(
            by_path(result.report, "calls"),
            {
                "Kokkos::View::initialization [field]": 1,
                **{f"step{path}": 10 for path in paths},
                "output": 10,
            },
        )
        self.assertTrue(result.stderr.startswith("gpuscope |"))

    def test_the_users_tool_runs_as_it_does_alone(self) -> None:
        tool = build_other_tool(self.program.parent)
        for result in (
            profile(self.program, env={OLD: tool}),
            profile(self.program, f"--kokkos-tools-library={tool}"),
            profile("sh", "-c", f"{OLD}={tool} {self.program}"),
        ):
            self.assertEqual((result.stdout.count("theirs"), result.reports), (40, []))
            self.assertGreaterEqual(int(result.stdout.split()[-1]), 40, "its fences were counted")


if __name__ == "__main__":
    harness.main()
