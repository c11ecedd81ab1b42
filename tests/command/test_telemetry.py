"""The devices' telemetry in merge and compare."""

from __future__ import annotations

import harness
from harness import Json
from reports import MS, CompareTest, as_process, report_of, with_telemetry

CAPPED = {"power": 4000 * MS, "thermal": 0}
XID = {"backend": "cuda", "call": "Xid", "code": 79, "kind": "device", "count": 1, "device": 0}


def run_of(rank: int | None = None, uuid: str = "GPU-1", **keys: object) -> Json:
    return with_telemetry(report_of({"solve": [10 * MS] * 10}, rank), uuid, **keys)


def energies_in(report: Json) -> list[float | None]:
    return [device["telemetry"].get("energy_joules") for device in report["devices"]]


class Merge(CompareTest):
    def test_a_shared_gpus_energy_counts_once(self) -> None:
        job = self.save_all("job", [run_of(0), run_of(1, energy_joules=3100.0), run_of(2, "GPU-2")])
        whole = self.merged(job)
        self.assertEqual(energies_in(whole), [None, 3100, 3000])
        self.assertEqual(whole["devices"][0]["telemetry"]["absent"][0]["keys"], ["energy_joules"])
        self.assertRegex(self.said("report", job), "6.10 kJ in all. A GPU that processes shared")
        again = self.merged(self.save_all("again", [whole, run_of(3, "GPU-2")]))
        self.assertEqual(energies_in(again), [None, 3100, 3000, None])

    def test_parts_of_one_gpu_share_its_energy(self) -> None:
        parts = [run_of(rank, f"MIG-{rank}", part_of="GPU-1") for rank in range(2)]
        self.assertEqual(energies_in(self.merged(self.save_all("job", parts))), [3000, None])

    def test_runs_that_took_turns_on_a_gpu_add_up(self) -> None:
        runs = self.save_all("runs", [as_process(run_of(), second) for second in (0, 10)])
        self.assertIn("Energy: 6.00 kJ in all.", self.said("report", runs))

    def test_a_throttled_rank_is_named(self) -> None:
        ranks = [run_of(0), run_of(1, "GPU-2", throttled_ns=CAPPED), run_of(2, "GPU-3")]
        findings = self.merged(self.save_all("job", ranks))["findings"]
        (message,) = [found["message"] for found in findings if found["kind"] == "throttled"]
        self.assertRegex(message, "rank 1 .* throttled by power for 40% of the time")

    def test_a_devices_error_stays_with_its_device(self) -> None:
        ranks = [{**run_of(r, f"GPU-{r}"), "errors": [XID]} for r in range(2)]
        errors = self.merged(self.save_all("job", ranks))["errors"]
        self.assertEqual([(error["device"], error["count"]) for error in errors], [(0, 1), (1, 1)])


class Compare(CompareTest):
    def notes(self, old: list[Json], new: list[Json]) -> str:
        return " ".join(self.compare(old, new, 0)["notes"])

    def test_a_throttled_or_shared_side_is_named(self) -> None:
        self.assertEqual(self.notes([run_of()], [run_of()]), "")
        notes = self.notes([run_of(other_processes=2)], [run_of(throttled_ns=CAPPED)])
        self.assertIn("In the old run, a GPU was shared with 2 other processes", notes)
        self.assertIn("In the new run, a GPU was throttled by power for 40% of the time", notes)
        repeats = [as_process(run_of(throttled_ns=CAPPED), 0), as_process(run_of(), 30)]
        self.assertIn("In 1 of the 2 old runs", self.notes(repeats, [run_of()]))

    def test_a_devices_error_is_no_failed_call(self) -> None:
        notes = self.notes([run_of()], [{**run_of(), "errors": [XID]}])
        self.assertEqual(notes, "In the new run, a GPU reported errors of its own.")

    def test_a_jobs_own_ranks_are_no_strangers(self) -> None:
        job = [run_of(rank, other_processes=1) for rank in range(2)]
        self.assertEqual(self.notes(job, job), "")


if __name__ == "__main__":
    harness.main()
