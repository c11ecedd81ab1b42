"""The headers under each compiler and setting."""

from __future__ import annotations

import itertools
from pathlib import Path

import harness
from building import NVCC, OTHER_VERSIONS, WARNINGS, WHOLE_SURFACE, Case
from harness import ROOT, run

WHOLE_HEADER = ROOT / "include/gpuscope.hpp"
PUBLIC_HEADERS = sorted([WHOLE_HEADER, *(ROOT / "include/gpuscope").glob("*.hpp")])
PRINTS_A_REPORT = """
#include <gpuscope.hpp>
#include <fmt/format.h>
int main() {
    { GPUSCOPE_SCOPE("a"); }
    const gpuscope::report report = gpuscope::snapshot();
    fmt::print("{:>3}|{}", report.scopes[0].path[0], report);
}
"""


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
                    for header in PUBLIC_HEADERS if standard == "-std=c++17" else [WHOLE_HEADER]:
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
        moved = "gpuscope::scope b{static_cast<gpuscope::scope&&>(a)};"
        for right, wrong, complaint in (
            ('const char* n = "a"; (void)n;', "GPUSCOPE_SCOPE(n);", r"expected .* before .n"),
            ('gpuscope::scope a{"a"};', moved, "use of deleted function"),
        ):
            for flags in (["-fsyntax-only"], ["-fsyntax-only", "-DGPUSCOPE_DISABLE"]):
                source = f"#include <gpuscope/scope.hpp>\nvoid f() {{ {right} %s }}"
                self.compile("g++", source % "", *flags)
                said = self.compile("g++", source % wrong, *flags, succeeds=False)
                self.assertRegex(said, complaint)

    def test_an_old_standard_is_named_and_nothing_else(self) -> None:
        for compiler, header in itertools.product(("g++", "clang++"), PUBLIC_HEADERS):
            source = f"#include <{header.relative_to(ROOT / 'include')}>\n"
            said = self.compile(compiler, source, "-std=c++14", "-fsyntax-only", succeeds=False)
            errors = [line for line in said.splitlines() if "error: " in line]
            self.assertIn("Compile with -std=c++17", errors[0])
            self.assertTrue(all("needs C++17" in line for line in errors), said)

    def test_disable_leaves_nothing(self) -> None:
        for compiler in ("g++", "clang++"):
            self.compile(compiler, WHOLE_SURFACE, "-DGPUSCOPE_DISABLE", "-O0", *WARNINGS)
            self.assertNotIn("gpuscope", self.call("readelf", "-sSW", "a.out"))
            self.assertEqual(run([self.folder / "a.out"]).stderr, "")

    def test_under_gccs_undefined_behaviour_sanitizer(self) -> None:
        self.compile("g++", WHOLE_SURFACE, "-fsanitize=undefined", "-fsyntax-only")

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

    def prints_a_report(self, compiler: str, *flags: str) -> None:
        self.compile(compiler, PRINTS_A_REPORT, *flags, *([] if compiler == NVCC else WARNINGS))
        printed = run([self.folder / "a.out"]).stdout
        self.assertRegex(printed, r"^  a\|gpuscope \| a.out, pid \d+ \| .* so far")

    def test_header_only_fmt_12_under_nvcc(self) -> None:
        if not (OTHER_VERSIONS / "fmt-12").exists():
            self.skipTest("needs fmt 12 from conda-forge")
        self.prints_a_report(NVCC, "-isystem", f"{OTHER_VERSIONS}/fmt-12/include")

    @harness.only_with_all
    def test_each_fmt_in_each_mode_with_each_compiler(self) -> None:
        for prefix in [Path("/usr"), *(OTHER_VERSIONS / f"fmt-{major}" for major in (10, 11, 12))]:
            own = prefix != Path("/usr")
            headers = ["-isystem", f"{prefix}/include"] * own
            library = [f"-L{prefix}/lib", "-Xlinker", f"-rpath={prefix}/lib"] * own + ["-lfmt"]
            for compiler in ("g++", "clang++", NVCC):
                for linked in (False, True):
                    mode = ["-DGPUSCOPE_FMT_LINKED", *library] * linked
                    with self.subTest(str(prefix), compiler=compiler, linked=linked):
                        self.assertTrue(prefix.exists())
                        self.prints_a_report(compiler, *headers, *mode)


if __name__ == "__main__":
    harness.main()
