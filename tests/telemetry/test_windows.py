"""Telemetry on Windows, there or under Wine."""

import harness
import nvidia
from nvidia import TELEMETRY, causes, read, start


class Windows(nvidia.Case):
    def test_each_driver_model(self) -> None:
        display, compute = start(stand_in="listed=9"), start(stand_in="listed=2 tcc=1")
        telemetry = read(self.unharmed(display))
        self.assert_watts(telemetry, 200)
        self.assertEqual(set(causes(telemetry)), {"other_processes", "xid"})
        self.assertIn("WDDM", causes(telemetry)["other_processes"])
        self.assertIn("on Windows", causes(telemetry)["xid"])
        self.assertEqual(read(self.unharmed(compute))["other_processes"], 1)

    def test_the_remedy_speaks_of_windows(self) -> None:
        reason = self.unharmed(start("launch name=a", "fail=nvmlInit_v2:4")).reason(TELEMETRY)
        self.assertEqual(reason["remedy"], "run as administrator")


if __name__ == "__main__":
    nvidia.need_stand_in()
    harness.main()
