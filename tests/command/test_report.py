"""gpuscope report: the summary again, JSON and CSV."""

from __future__ import annotations

import json
import unittest

import harness
import staging
from reports import (
    HOSTILE_NAMES,
    MS,
    STORED,
    CommandTest,
    as_shown,
    report_of,
    report_with_every_key,
    rows_of,
    without_gpu,
)


def measured(value: object) -> object:
    """Without the nulls, which say the same as an absent key, and the writer's name."""
    if isinstance(value, dict):
        return {k: measured(v) for k, v in value.items() if v is not None and k != "producer"}
    return [measured(item) for item in value] if isinstance(value, list) else value


class Summary(CommandTest):
    @unittest.skipUnless(staging.CUDA_PROGRAM.exists(), "needs the CUDA stand-ins")
    def test_it_is_the_one_printed_at_exit(self) -> None:
        result = staging.run_cuda(
            "enter name=step; launch name=k start=1000 ns=900; copy bytes=64 start=3000 ns=50; sync;"
            "launch name=bad faults=1; sync; leave",
            compare=False,
        )
        at_exit = result.stderr[result.stderr.index("gpuscope |") : result.stderr.index("Report: ")]
        self.assertIn("CUDA error", at_exit)
        path = self.save(result.report)
        self.assertEqual(self.gpuscope("report", path).stdout, at_exit)
        self.assertEqual(self.gpuscope("report", self.folder).stdout, at_exit)
        self.assertEqual(json.loads(self.gpuscope("report", path, "--json").stdout), result.report)

    def test_the_stored_report_opens_whole(self) -> None:
        said = self.said("report", STORED)
        self.assertIn("smooth 2000 776 ms - 4000 141 ms 428 us", said)
        self.assertIn("solve/step/smooth 1.91 TB/s (57% of peak)", said)
        self.assertIn("smooth: memory-bound", said)

    def test_reading_and_writing_loses_nothing(self) -> None:
        overflowing = report_with_every_key()
        kernel = overflowing["kernels"][0]
        kernel["scopes"] = [{"other": True, "count": 1, "total_ns": 2**53 + 1}]
        overflowing["errors"][0]["code"] = None
        for row in (kernel, kernel["shapes"][0], overflowing["scopes"][0], *overflowing["errors"]):
            row["other"] = True
        for report in (json.loads(STORED.read_bytes()), report_with_every_key(), overflowing):
            written = json.loads(self.gpuscope("report", self.save(report), "--json").stdout)
            self.assertEqual(measured(written), measured(report))

    def test_all_shows_every_row_within_the_page(self) -> None:
        path = self.save(report_of({f"k{i}_": [MS + i] for i in range(150)}))
        self.assertIn("and 142 more kernels", self.said("report", path))
        printed = self.gpuscope("report", path, "--all").stdout
        names = [line.split()[0] for line in printed.splitlines() if line.lstrip()[:1] == "k"]
        in_order = [f"k{i}_" for i in range(150)]
        self.assertEqual(names, in_order + in_order[::-1])
        self.assertNotIn("... and", printed)
        self.assertLessEqual(max(map(len, printed.splitlines())), 100)

    def test_kernels_that_shorten_alike_stay_apart(self) -> None:
        names = [f"void f<{'a' * 50}, {i}, {'z' * 50}>()" for i in range(500)]
        path = self.save(report_of({name: [MS] for name in names}))
        lines = self.gpuscope("report", path, "--all").stdout.splitlines()
        shown = {line.split("  ")[0] for line in lines if line[:2] in ("f<", "f ")}
        self.assertEqual(len(shown), 500)

    def test_all_cuts_no_name(self) -> None:
        kernel = "_".join(f"word{n}" for n in range(120))
        job = self.save_all("job", [report_of({kernel: [MS]}, rank) for rank in range(2)])
        for arguments in (
            ("report", job / "0.gpuscope.json"),
            ("report", job),
            ("compare", job, job),
        ):
            self.assertNotIn(kernel, self.said(*arguments))
            tables = self.gpuscope(*arguments, "--all").stdout.split("\n\n")
            for table in (table for table in tables if "word" in table and "  " * 3 in table):
                self.assertEqual(table.count("word0"), table.count(kernel), table)
            self.assertGreater(sum(kernel in table for table in tables), 1)

    def test_a_directory_is_shown_merged_without_its_other_files(self) -> None:
        job = self.save_all("j\u00f6b", [report_of({"k": [MS]}, rank) for rank in range(2)])
        for name in ("x.trace.json", "settings.json", ".x.tmp", "._0.gpuscope.json"):
            self.save(b"[", f"{job.name}/{name}")
        self.assertIn("app, 2 ranks on 1 host", self.said("report", job))


class Csv(CommandTest):
    def test_the_figures_are_the_reports(self) -> None:
        report = json.loads(STORED.read_bytes())
        for table, options in (("kernels", ["--csv"]), ("scopes", ["--csv", "--table", " Scopes"])):
            rows = rows_of(self.gpuscope("report", STORED, *options).stdout)
            self.assertEqual(len(rows), len(report[table]))
            for row, stored in zip(rows, report[table]):
                numbers = {key: str(v) for key, v in stored.items() if isinstance(v, int)}
                self.assertEqual({key: row[key] for key in numbers}, numbers)
                self.assertNotIn(None, [*row, *row.values()])
        self.assertEqual(rows[1]["inclusive_kernel_ns"], str(140696480 + 6343271))

    def test_what_was_not_measured_is_empty_and_has_its_reason(self) -> None:
        path = self.save(without_gpu(report_of({"k": [MS]})))
        for row in rows_of(self.gpuscope("report", path, "--table", "scopes").stdout):
            self.assertEqual([row["kernel_count"], row["inclusive_kernel_ns"]], ["", ""])
            self.assertIn("cuda.no_driver", row["note"])
        kernels = self.gpuscope("report", path, "--csv")
        self.assertEqual(rows_of(kernels.stdout), [])
        self.assertIn("no NVIDIA driver was found", kernels.stderr)

    def test_names_stay_text(self) -> None:
        report = report_of({name: [MS] for name in HOSTILE_NAMES})
        report["scopes"] = [{**row, "path": row["path"][1:]} for row in report["scopes"][1:]]
        path = self.save(report)
        expected = ["'" * (n.strip(" ")[0] in "=+-@\uff1d") + as_shown(n) for n in HOSTILE_NAMES]
        for table, column in (("kernels", "name"), ("kernels", "symbol"), ("scopes", "path")):
            rows = rows_of(self.gpuscope("report", path, "--table", table).stdout)
            self.assertEqual([row[column] for row in rows], expected)
        self.assertIn(r"\x1b[2J", self.said("report", path, "--all"))

    def test_kernels_have_their_family(self) -> None:
        path = self.save(report_of({"volta_sgemm_128x64_nn": [2 * MS], "mine": [MS]}))
        rows = rows_of(self.gpuscope("report", path, "--csv").stdout)
        self.assertEqual([row["family_by_name"] for row in rows], ["matrix product", "other"])

    def test_an_unknown_table_is_named(self) -> None:
        result = self.gpuscope("report", STORED, "--table", "copy", code=2)
        self.assertIn('kernels or scopes, not "copy"', result.stderr)


if __name__ == "__main__":
    harness.main()
