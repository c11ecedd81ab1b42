"""Each layer includes only what it may, and knows only what it should."""

from __future__ import annotations

import re
import unittest
from pathlib import Path

import harness
from harness import ROOT

DETAIL = ROOT / "include/gpuscope/detail"
LIBRARY = ROOT / "tools/libgpuscope"
BACKENDS = re.findall(r'^    \{"(\w+)", "', (DETAIL / "descriptors.hpp").read_text(), re.MULTILINE)
BELOW = {"abi", "base", "descriptors.hpp"}
MAY_INCLUDE: dict[str, set[str]] = {
    "base": set(),
    "abi": {"base"},
    "descriptors.hpp": BELOW,
    "platform": BELOW,
    "core": {*BELOW, "platform"},
    "backend": {*BELOW, "platform", "core"},
    **{name: {*BELOW, "platform", "backend"} for name in BACKENDS},
    "telemetry": {*BELOW, "platform", "core", "backend"},
    "report": BELOW,
    "output": {*BELOW, "report"},
    "runtime": {*BELOW, "platform", "core", "backend", "telemetry", "report", "output"},
}
FURTHER = {
    # These turn the totals into a report. All else in report/ sees only rows.
    "report/builder.hpp": {"core", "backend", "telemetry"},
    "report/rows_from_totals.hpp": {"core"},
    "report/scope_rows.hpp": {"core"},
    "report/scope_folding.hpp": {"core"},
    # The trace is the one output that is drawn from events, not from the report.
    "output/trace.hpp": {"core"},
    "runtime/backends.hpp": set(BACKENDS),
}
HEADERS = {path.relative_to(DETAIL).as_posix(): path.read_text() for path in DETAIL.rglob("*.hpp")}


def layers_included_by(path: Path) -> set[str]:
    source = path.read_text()
    files = [(path.parent / name).resolve() for name in re.findall(r'#include "(.*)"', source)]
    files += [ROOT / "include" / name for name in re.findall(r"#include <(gpuscope.*)>", source)]
    return {file.relative_to(DETAIL).parts[0] for file in files if DETAIL in file.parents}


def code_of(source: str) -> str:
    return re.sub(r"//.*", "", source)


class Layers(unittest.TestCase):
    def test_includes_point_one_way(self) -> None:
        self.assertEqual({name.split("/")[0] for name in HEADERS}, set(MAY_INCLUDE))
        for name in HEADERS:
            own = name.split("/")[0]
            allowed = {own, *MAY_INCLUDE[own], *FURTHER.get(name, ())}
            self.assertLessEqual(layers_included_by(DETAIL / name), allowed, name)

    def test_the_back_ends_in_libgpuscope_do_not_include_the_core(self) -> None:
        files = list(LIBRARY.glob("*/*.?pp"))
        self.assertGreater(len(files), 5)
        for path in files:
            allowed = {*BELOW, "platform", *["cuda"] * (path.name == "cupti.cpp")}
            self.assertLessEqual(layers_included_by(path), allowed, path)

    def test_back_ends_do_not_reach_the_core_through_another_header(self) -> None:
        for name, source in HEADERS.items():
            if name.split("/")[0] in BACKENDS:
                self.assertNotRegex(code_of(source), r"\b(run|backend)_state\b|work_totals", name)

    def test_only_the_descriptors_and_their_factories_name_back_ends(self) -> None:
        pattern = rf'(?i)\b({"|".join(BACKENDS)})(::|_backend|")'
        naming = {
            name
            for name, source in HEADERS.items()
            if name.split("/")[0] not in BACKENDS and re.search(pattern, code_of(source))
        }
        # The runtime's table has two entries that are named after back ends.
        naming.discard("runtime/entry_points.hpp")
        self.assertEqual(naming, {"descriptors.hpp", "runtime/backends.hpp"})

    def test_only_the_platform_layer_knows_the_system(self) -> None:
        pattern = r"#include <(?!fmt/|std(def|int)\.h).*\.h>|_WIN32|__linux__|__ELF__|win32::"
        for name, source in HEADERS.items():
            # These two deal with compilers and linkers.
            if not name.startswith(("platform/", "base/compiler.hpp", "base/format.hpp")):
                self.assertIsNone(re.search(pattern, source), name)

    def test_one_file_calls_fmt(self) -> None:
        calling = [name for name, source in HEADERS.items() if "fmt::" in source]
        self.assertEqual(calling, ["base/format.hpp"])

    def test_no_folder_has_more_than_a_dozen_files(self) -> None:
        for folder in (ROOT / "include").glob("**"):
            self.assertLessEqual(len(list(folder.glob("*.*"))), 12, folder)

    def test_nothing_in_a_host_needs_microsofts_newest_cxx_runtime(self) -> None:
        """Since Visual Studio 17.10, std::mutex crashes with the older DLL that a host may bring."""
        for folder in ("include", "tools/libgpuscope"):
            for path in (ROOT / folder).rglob("*.?pp"):
                code = re.sub("//.*", "", path.read_text())
                self.assertNotRegex(code, r"std::(\w*mutex|condition_variable|future)\b", path)


if __name__ == "__main__":
    harness.main()
