"""The documents keep up with the code."""

import re
import unittest

import harness
from harness import ROOT

SOURCES = "".join(
    path.read_text() for folder in ("include", "tools") for path in (ROOT / folder).rglob("*.?pp")
)


class Docs(unittest.TestCase):
    def test_the_list_of_reasons_is_whole(self) -> None:
        in_code = set(
            re.findall(
                r'"((?:cuda|cupti|level_zero|opencl|counters|telemetry|records|work|window|doctor)\.(?!hpp)[a-z_]+)"',
                SOURCES,
            )
        )
        rows = re.findall(
            r"^\| `([a-z_.]+)` \| \S.+ \| \S.+ \|$",
            (ROOT / "docs/reasons.md").read_text(),
            re.MULTILINE,
        )
        self.assertEqual(set(rows), in_code | {"unknown"})

    def test_every_variable_is_in_the_reference(self) -> None:
        reference = (ROOT / "docs/reference.md").read_text()
        for name in set(re.findall(r'variable_or_empty\("(GPUSCOPE\w*)"', SOURCES)):
            self.assertIn(f"| `{name}` |", reference)

    def test_links_lead_somewhere(self) -> None:
        for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
            for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text()):
                self.assertTrue((page.parent / target).exists(), (page, target))


if __name__ == "__main__":
    harness.main()
