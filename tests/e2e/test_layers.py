"""Each layer includes only what it may."""

import re
import unittest
from pathlib import Path

import harness
from harness import ROOT

DETAIL = ROOT / "include/gpuscope/detail"
VENDORS = {"cuda", "level_zero", "opencl"}
MAY_INCLUDE: dict[str, set[str]] = {
    "base": set(),
    "platform": {"base"},
    "core": {"base", "platform"},
    **{vendor: {"base", "platform", "core"} for vendor in VENDORS},
    "analysis": {"base"},
    "output": {"base", "analysis"},
    "runtime": {"base", "platform", "core", "analysis", "output", *VENDORS},
}
# The trace is the one output that is drawn from events, not from the report.
EXCEPTIONS = {("output/trace_json.hpp", "core")}
HEADERS = {path: path.read_text() for path in DETAIL.rglob("*.hpp")}


def layer_of(path: Path) -> str:
    return path.relative_to(DETAIL).parts[0] if DETAIL in path.parents else "public"


class Layers(unittest.TestCase):
    def test_includes_point_one_way(self) -> None:
        self.assertEqual(set(map(layer_of, HEADERS)), set(MAY_INCLUDE))
        for path, source in HEADERS.items():
            own = layer_of(path)
            for name in re.findall(r'#include "(.*)"', source):
                other = layer_of((path.parent / name).resolve())
                if (path.relative_to(DETAIL).as_posix(), other) not in EXCEPTIONS:
                    self.assertIn(other, {own, "public", *MAY_INCLUDE[own]}, f"{path}: {name}")

    def test_only_the_platform_layer_knows_the_system(self) -> None:
        for path, source in HEADERS.items():
            if layer_of(path) != "platform" and path.name != "compiler.hpp":
                self.assertNotRegex(
                    source,
                    r"#include <(?!fmt/|std(def|int)\.h).*\.h>|_WIN32|__linux__|win32::",
                    path,
                )

    def test_one_door_to_fmt(self) -> None:
        self.assertEqual(
            [p.name for p, source in HEADERS.items() if "fmt::" in source], ["format.hpp"]
        )

    def test_only_one_file_of_the_runtime_lists_the_vendors(self) -> None:
        pattern = rf'#include "\.\./({"|".join(VENDORS)})/'
        self.assertEqual(
            [p.name for p, source in HEADERS.items() if re.search(pattern, source)],
            ["backends.hpp"],
        )


if __name__ == "__main__":
    harness.main()
