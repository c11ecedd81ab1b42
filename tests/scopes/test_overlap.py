"""Scopes that are in flight together on one thread."""

import unittest

import harness
from harness import Json, Run
from scenarios import calls, run


class Overlap(unittest.TestCase):
    def assert_exact(self, result: Run, rows: list[Json]) -> None:
        least, most = map(int, result.stdout.split())
        self.assertEqual(sum(row["calls"] for row in rows), 1000)
        self.assertEqual(sum(count for row in rows for _, count in row["histogram"]), 1000)
        self.assertTrue(0.995 * least < sum(row["host_ns"] for row in rows) < 1.005 * most)

    def test_any_number_in_flight_gives_one_exact_row(self) -> None:
        for how in ("nested", "elsewhere", "with_parent", "async"):
            for in_flight in (2, 100, 500):
                with self.subTest(how, in_flight=in_flight):
                    result = run("requests", "request", in_flight, how)
                    self.assertEqual(calls(result), {"serve": 1, "serve/request": 1000})
                    self.assert_exact(result, [result.scope("serve", "request")])
                    is_in_doubt = how in ("nested", "elsewhere")
                    self.assertEqual("gpuscope::async_scope" in result.text, is_in_doubt)
                    self.assertNotIn("(other)", result.text)

    def test_so_do_requests_with_ids(self) -> None:
        for name, in_flight in (("job {n}", 2), ("job {n}", 500), ("job {uuid}", 100)):
            with self.subTest(name, in_flight=in_flight):
                result = run("requests", name, in_flight, "nested")
                self.assertEqual(calls(result), {"serve": 1, "serve/job #": 1000})
                self.assert_exact(result, [result.scope("serve", "job #")])

    def test_ten_names_in_any_order_stay_shallow(self) -> None:
        result = run("requests", "to {word}", 200, "any_order")
        rows = result.report["scopes"][1:]
        self.assert_exact(result, rows)
        self.assertLessEqual(max(len(row["path"]) for row in rows), 4)

    @unittest.skipIf(harness.SANITIZED, "too slow under a sanitizer")
    def test_those_past_the_limit_are_counted_in_a_note(self) -> None:
        result = run("never_ending")
        self.assertEqual(calls(result), {"leaked": 2**20, "after": 1})
        self.assertIn("1000 scopes are not counted", result.text)

    def test_coroutines_are_exactly_right_with_async_scope(self) -> None:
        result = run("coroutines")
        if result.stdout:
            self.skipTest("the compiler has no coroutines")
        expected = {"serve": 1}
        for name in ("upload", "render"):
            expected |= {f"serve/{name}{inner}": 250 for inner in ("", f"/{name} work", "/reply")}
            self.assertEqual(result.scope("serve", name)["declared_bytes"], 250)
        self.assertEqual((calls(result), result.report["notes"]), (expected, []))


if __name__ == "__main__":
    harness.main()
