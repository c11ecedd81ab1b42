#include <doctest/doctest.h>

#include <gpuscope/detail/report/analysis/findings.hpp>
#include <ostream>

using namespace gpuscope;
using namespace gpuscope::detail;

namespace {

device_telemetry activity(maybe<double> kernels, double units, double memory, double tensor) {
    device_telemetry read;
    read.utilization_percent = kernels;
    read.sm_active_percent = units;
    read.memory_percent = memory;
    read.tensor_active_percent = tensor;
    return read;
}

std::string limit_by(const device_telemetry& read) {
    arena memory;
    return std::string(judge_whole_device(memory, read).or_zero().limit.view());
}

/// Of a device that worked for four seconds.
std::string finding_if_throttled(i64 power_ns, i64 thermal_ns) {
    arena memory;
    device_telemetry read;
    read.covered_ns = 4 * second;
    read.power_limit_watts = 300;
    read.throttled_ns = throttled_time{power_ns, thermal_ns};
    device_row device;
    device.busy_ns = read.covered_ns;
    device.telemetry = read;
    report_values report;
    report.devices = {&device, 1};
    const list<finding> found = finding_search(memory, report).run();
    return found.empty() ? ""
                         : std::string(memory.format("{}: {}", {found[0].kind, found[0].message}));
}

}  // namespace

TEST_CASE("throttling is a finding that names its cause") {
    CHECK(finding_if_throttled(3 * second, 0) ==
          "throttled: GPU 0 was throttled by its power limit of 300 W for 3.00 s, 75% of the time. "
          "Compare only with runs under the same limit.");
    CHECK(finding_if_throttled(millisecond, second) ==
          "throttled: GPU 0 was throttled by its thermal limit for 1.00 s, 25% of the time. Check "
          "its cooling.");
    CHECK(finding_if_throttled(100 * millisecond, 0).empty());
}

TEST_CASE("a whole device is judged by the time in which its kernels ran") {
    CHECK(limit_by(activity(100, 95, 80, 10)) == "memory_bound");
    CHECK(limit_by(activity(40, 38, 30, 0)) == "memory_bound");
    CHECK(limit_by(activity(100, 95, 62, 70)) == "compute_bound");
    CHECK(limit_by(activity(100, 20, 5, 0)) == "too_small");
    CHECK(limit_by(activity(100, 95, 30, 0)) == "unclear");
    // It may as well have been idle.
    CHECK(limit_by(activity({}, 20, 5, 0)) == "unclear");
    CHECK(limit_by(activity(4, 4, 4, 0)).empty());
    CHECK(limit_by({}).empty());
}

TEST_CASE("only a device whose kernels have no counters is judged as a whole") {
    arena memory;
    device_row devices[2];
    devices[1].id = 1;
    devices[0].telemetry = devices[1].telemetry = activity(100, 95, 80, 10);
    counter_row counter;
    shape_row shape;
    shape.counters = {&counter, 1};
    kernel_row kernel;
    kernel.shapes = {&shape, 1};
    report_values report;
    report.devices = {devices, 2};
    report.kernels = {&kernel, 1};
    judge_whole_devices(memory, report);
    CHECK(!devices[0].telemetry->verdict);
    CHECK(devices[1].telemetry->verdict.or_zero().evidence.size() == 4);
}
