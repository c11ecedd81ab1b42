"""Searching, sorting, the keyboard and narrow windows on the HTML page."""

from __future__ import annotations

import json

from harness import Json
from pages import FULL_NAMES, KERNELS, PageTest, main
from reports import MS, STORED, report_of

LONG_NAME = "void at::native::elementwise_kernel<" + "SomeLongFunctorName, " * 12 + "int>(float*)"
BOX = "e.getBoundingClientRect()"
FOCUS_IS_ON_TOP = f"""{{
    const e = document.activeElement, box = {BOX}, x = box.x + box.width / 2;
    box.width >= 2 &&
        [box.top + 2, box.bottom - 2].every((y) => e.contains(document.elementFromPoint(x, y)))
}}"""


def many_kernels(count: int) -> Json:
    return report_of({f"k{i}": [(count - i) * MS] for i in range(count)})


class Search(PageTest):
    def test_every_scope_of_a_path_is_found_and_shown(self) -> None:
        report = report_of({"send": [3 * MS], "other": [MS]})
        inner = ["## all2all_data:kjt lengths ##", "a scope of some length", "nccl:all_to_all"]
        paths = [["wait_sparse", *inner], ["forward", *inner]]
        report["kernels"][0]["scopes"] = [{"path": p, "count": 1, "total_ns": MS} for p in paths]
        self.open(report)
        self.browser.type("#search", "wait_sparse")
        self.assertEqual(self.browser.each(FULL_NAMES), ["send"])
        self.assertEqual(self.browser.each(".details .place")[:2], ["/".join(p) for p in paths])
        mostly_in = self.browser.each(f"{KERNELS} .place", "[e.textContent, e.title]")[0]
        self.assertEqual(mostly_in, ["../nccl:all_to_all", "/".join(paths[0])])

    def test_scopes_that_are_not_listed_are_owned_up_to(self) -> None:
        report = report_of({"spread": [9 * MS], "local": [MS]})
        report["kernels"][0]["scopes"] = [
            {"path": ["first"], "count": 1, "total_ns": MS},
            {"other": True, "count": 8, "total_ns": 8 * MS},
        ]
        for copies in (1, 2):
            self.open(*[report] * copies)
            self.assertEqual(self.shown(f"{KERNELS} .place")[0], "(many scopes)")
            self.assertRegex(self.said("report", self.reports, "--all"), r"ms \(many scopes\)")
            self.assertRegex(self.said("report", self.reports), r"ms \(many scopes\)")
            self.browser.type("#search", "local")
            self.assertEqual(
                self.shown("#matches"), ["1 of 2; 1 more also ran in scopes that are not listed"]
            )

    def test_going_back_keeps_the_search(self) -> None:
        self.open(report_of({"nccl": [MS], "gemm": [MS]}))
        self.browser.type("#search", "nccl")
        elsewhere = self.folder / "elsewhere.html"
        elsewhere.write_text("<p>Another page")
        self.browser.open(elsewhere)
        self.browser.go_back()
        self.assertEqual(self.browser.each("#search", "e.value"), ["nccl"])
        self.assertEqual(self.browser.each(FULL_NAMES), ["nccl"])
        self.assertEqual(self.shown("#matches"), ["1 of 2"])

    def test_sorting_returns_to_the_first_row(self) -> None:
        self.open(many_kernels(60))
        self.browser.each("#kernels .scroll", "e.scrollTop = 900")
        self.sort_by(6)
        self.assertEqual(self.browser.each("#kernels .scroll", "e.scrollTop"), [0])


class Keyboard(PageTest):
    def test_the_detail_of_a_frame_starts_with_its_figures(self) -> None:
        self.open(report_of({LONG_NAME: [3 * MS], "k": [MS]}), width=1280)
        self.browser.click(".flame .kernel")
        self.assertRegex(self.shown("#flame-detail")[0], "^3.00 ms, 75%: void at::native")

    def test_tab_stops_only_at_frames_that_can_be_seen(self) -> None:
        self.open(report_of({"a": [900 * MS], "b": [500 * MS], "c": [100 * MS], "thin": [MS]}))

        def stops_after_the_root() -> list[str]:
            self.browser.settle()
            self.browser.each(".flame .root", "e.focus()")
            stops: list[str] = []
            while True:
                self.browser.press_tab()
                if not (frame := self.browser.each(".flame :focus")):
                    return stops
                self.assertTrue(self.browser.evaluate(FOCUS_IS_ON_TOP), frame)
                stops.append(frame[0].split()[0])

        self.assertEqual(stops_after_the_root(), ["step", *"aabbcc"])
        self.browser.click(".flame [title*='500 ms']")
        self.assertEqual(stops_after_the_root(), ["step", *"bb"])
        self.browser.click(".flame .root")
        self.assertEqual(stops_after_the_root(), ["step", *"aabbcc"])

    def test_focus_is_never_under_a_heading(self) -> None:
        self.open(many_kernels(60))
        self.browser.each(f"{KERNELS}:last-child button", "e.focus()")
        for _ in range(59):
            self.browser.press_tab(backwards=True)
            self.assertTrue(self.browser.evaluate(FOCUS_IS_ON_TOP), self.shown(":focus"))


class NarrowWindows(PageTest):
    def assert_within(self, container: str, selector: str) -> None:
        frame = self.browser.each(container, f"{BOX}.toJSON()")[0]
        boxes = self.browser.each(selector, f"[e.textContent, {BOX}.left, {BOX}.right]")
        self.assertTrue(boxes)
        for text, left, right in boxes:
            self.assertTrue(frame["left"] <= left + 1 and right <= frame["right"] + 1, text)

    def test_figures_details_and_labels_can_be_read(self) -> None:
        report = json.loads(STORED.read_bytes())
        report["kernels"][0]["name"] = LONG_NAME
        for width in (400, 700, 1000):
            with self.subTest(width):
                self.open(report, width=width)
                self.browser.each(f"{KERNELS} .name button", "e.click()")
                figures = f"{KERNELS} > tr:first-child > td:nth-child(-n + 4)"
                self.assert_within("#kernels .scroll", figures)
                for scrolled in (0, 1000):
                    self.browser.each("#kernels .scroll", f"e.scrollLeft = {scrolled}")
                    self.assert_within(
                        "#kernels .scroll", ".details :is(code, .limits, .columns td)"
                    )
                heights = self.browser.each(".roofline text", f"{BOX}.height")
                self.assertGreaterEqual(min(heights), 11)
                self.assert_within("#roofline", ".roofline text")
                self.assert_page_is_sound()


if __name__ == "__main__":
    main()
