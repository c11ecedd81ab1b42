"""The headers under each compiler and setting, and the ways to use the project from outside."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import harness
from harness import ROOT, run

WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]
PUBLIC_HEADERS = sorted([ROOT / "include/gpuscope.hpp", *(ROOT / "include/gpuscope").glob("*.hpp")])
NVCC = os.environ.get("GPUSCOPE_NVCC", "")
OTHER_FMTS = sorted(Path(os.environ.get("GPUSCOPE_OTHER_VERSIONS_DIR", "/nowhere")).glob("fmt-*"))
WHOLE_SURFACE = """
#include <gpuscope.hpp>
#include <string>
int main(int argc, char** argv) {
    GPUSCOPE_SCOPE("a"); GPUSCOPE_SCOPE("b");
    gpuscope::scope c{argv[0]}, d{std::string("d")}, e{std::string_view("e"), gpuscope::current()};
    gpuscope::declare_work(sizeof(int), 2.5 * argc);
    gpuscope::pause(); gpuscope::resume(); gpuscope::reset();
    const bool on = gpuscope::enabled();
    gpuscope::finish();
    return on ? 0 : 1;
}
"""
PRINTS_A_REPORT = """
#include <gpuscope.hpp>
#include <fmt/format.h>
int main() {
    { GPUSCOPE_SCOPE("a"); }
    const gpuscope::report report = gpuscope::snapshot();
    fmt::print("{:>3}|{}", report.scopes[0].path[0], report);
}
"""


class Case(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)

    def call(self, *argv: str | Path, succeeds: bool = True) -> str:
        done = subprocess.run(
            [str(a) for a in argv], cwd=self.folder, capture_output=True, text=True, check=False
        )
        self.assertEqual(done.returncode == 0, succeeds, done.stdout + done.stderr[:3000])
        return done.stdout + done.stderr

    def compile(self, compiler: str, source: str, *flags: str | Path, succeeds: bool = True) -> str:
        if not shutil.which(compiler):
            self.skipTest(f"needs {compiler or 'nvcc'}")
        name = "app.cu" if compiler == NVCC else "app.cpp"
        (self.folder / name).write_text(source)
        standard = [] if any(str(flag).startswith("-std") for flag in flags) else ["-std=c++17"]
        return self.call(compiler, *standard, f"-I{ROOT}/include", name, *flags, succeeds=succeeds)


class Headers(Case):
    def test_each_public_header_alone(self) -> None:
        for compiler in ("g++", "clang++", NVCC):
            for standard in ("-std=c++17", "-std=c++20"):
                with self.subTest(compiler=compiler, standard=standard):
                    flags = (
                        ["--Werror=all-warnings", "--cuda"]
                        if compiler == NVCC
                        else [*WARNINGS, "-fsyntax-only"]
                    )
                    for header in PUBLIC_HEADERS:
                        self.compile(
                            compiler,
                            f"#include <{header.relative_to(ROOT / 'include')}>\n",
                            standard,
                            *flags,
                        )

    def test_the_light_header_brings_in_no_fmt_os_or_vendor_header(self) -> None:
        included = self.compile("g++", "#include <gpuscope/scope.hpp>\n", "-M")
        self.assertNotRegex(included, r"fmt/|unistd|pthread|dlfcn|/string\b|cuda")

    def test_misuse_does_not_compile(self) -> None:
        for body in (
            'const char* n = "a"; GPUSCOPE_SCOPE(n);',
            'gpuscope::scope a{"a"}; gpuscope::scope b{static_cast<gpuscope::scope&&>(a)};',
        ):
            for flag in ("-DON", "-DGPUSCOPE_DISABLE"):
                self.compile(
                    "g++",
                    f"#include <gpuscope/scope.hpp>\nvoid f() {{ {body} }}",
                    "-fsyntax-only",
                    flag,
                    succeeds=False,
                )

    def test_disable_leaves_nothing(self) -> None:
        for compiler in ("g++", "clang++"):
            self.compile(compiler, WHOLE_SURFACE, "-DGPUSCOPE_DISABLE", "-O0", *WARNINGS)
            self.assertNotIn("gpuscope", self.call("readelf", "-sSW", "a.out"))
            self.assertEqual(run([self.folder / "a.out"]).stderr, "")

    def test_the_bare_compiler_line(self) -> None:
        (self.folder / "second.cpp").write_text("#include <gpuscope.hpp>\n")
        for compiler, flags in (
            ("g++", ["-fno-exceptions", "-fno-rtti", "-flto", "-Wl,--gc-sections"]),
            ("clang++", ["second.cpp"]),
        ):
            with self.subTest(compiler):
                self.compile(compiler, WHOLE_SURFACE, *WARNINGS, *flags)
                result = run([self.folder / "a.out"])
                self.assertEqual((result.code, len(result.report["scopes"])), (0, 5))

    def test_aarch64(self) -> None:
        (self.folder / "fmt").symlink_to("/usr/include/fmt")
        self.compile(
            "aarch64-linux-gnu-g++",
            WHOLE_SURFACE,
            "-isystem.",
            "-DGPUSCOPE_FMT_LINKED",
            "-c",
            *WARNINGS,
        )
        self.assertIn("cntvct_el0", self.call("aarch64-linux-gnu-objdump", "-d", "app.o"))

    def test_a_report_prints_with_each_fmt(self) -> None:
        for flags in [
            ["-DGPUSCOPE_FMT_LINKED", "-lfmt"],
            *([f"-isystem{fmt}/include"] for fmt in OTHER_FMTS),
        ]:
            with self.subTest(flags[0]):
                self.compile("g++", PRINTS_A_REPORT, *WARNINGS, *flags)
                self.assertRegex(
                    run([self.folder / "a.out"]).stdout,
                    r"^  a\|gpuscope \| a.out, pid \d+ \| .* so far",
                )


class Consumers(Case):
    def use(self, find: str, targets: list[str], *options: str) -> None:
        (self.folder / "app.cpp").write_text(WHOLE_SURFACE)
        lines = ["cmake_minimum_required(VERSION 3.20)", "project(app CXX)", find]
        for target in targets:
            lines += [
                f"add_executable(app_{target} app.cpp)",
                f"target_link_libraries(app_{target} gpuscope::{target})",
            ]
        (self.folder / "CMakeLists.txt").write_text("\n".join(lines))
        self.call("cmake", "-B", "build", *options)
        self.call("cmake", "--build", "build")
        for target in targets:
            self.assertEqual(len(run([self.folder / f"build/app_{target}"]).report["scopes"]), 5)

    def test_find_package(self) -> None:
        self.call("cmake", "--install", harness.BUILD, "--prefix", "installed")
        self.use(
            "find_package(gpuscope 0.1 REQUIRED)",
            ["gpuscope", "shared"],
            f"-DCMAKE_PREFIX_PATH={self.folder}/installed",
        )

    def test_add_subdirectory_builds_only_what_is_linked(self) -> None:
        self.use(f"add_subdirectory({ROOT} gpuscope)", ["gpuscope"])
        self.assertEqual(list(self.folder.glob("build/gpuscope/**/*.o")), [])


if __name__ == "__main__":
    harness.main()
