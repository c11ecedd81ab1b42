#include <doctest/doctest.h>

#include <gpuscope/detail/core/telemetry/health.hpp>
#include <memory>

using namespace gpuscope::detail;

namespace {

/// A device at 300 W and 50% activity, on one clock for all purposes.
class read_device {
public:
    void read_after(i64 ns, i64 measured_ns) {
        now_ += ns;
        measured_ += measured_ns;
        device_reading reading;
        reading.values[quantity::energy] = 300e-9 * static_cast<double>(now_);
        for (size_t i = quantity::sm_active; i <= quantity::memory; ++i) reading.values[i] = 50;
        health->add(reading, {now_, now_, now_, measured_, true});
    }

    /// It runs a kernel through that share of the coming second.
    void run_for_a_second(const scope_path* path, double share = 1) {
        gpuscope::abi::work_record record;
        record.start_ns = static_cast<u64>(now_);
        record.end_ns = record.start_ns + static_cast<u64>(share * 1e9);
        health->since.by_scope.occupy(record, path);
    }

    i64 samples_of(const scope_path& path) const {
        scope_activity sum{&path};
        health->since.by_scope.add_to(sum);
        return sum.samples;
    }

    const std::unique_ptr<device_health> health = std::make_unique<device_health>();

private:
    i64 now_ = 0, measured_ = 0;
};

}  // namespace

TEST_CASE("the series stays bounded and even, loses nothing, and ends with the latest second") {
    read_device device;
    for (int i = 0; i <= 10'000; ++i) device.read_after(second, second);
    const auto& kept = device.health->since;
    REQUIRE(kept.sample_count == device_health::max_samples);
    i64 covered = 0, longest = 0;
    for (const telemetry_sums& each : kept.samples) {
        covered += each.covered_ns;
        longest = larger(longest, each.covered_ns);
        CHECK(each.end_ns == covered + second);
        CHECK(each.as_row().power_watts.or_zero() == doctest::Approx(300));
    }
    CHECK(covered == 10'000 * second);
    CHECK(longest < 2 * covered / 119);
    CHECK(kept.samples[119].covered_ns == second);
}

TEST_CASE("time between two readings counts only if nine tenths of it were measured") {
    read_device device;
    for (const i64 ms : {0, 1000, 500, 950, 0}) device.read_after(second, ms * millisecond);
    const telemetry_sums& whole = device.health->since.whole;
    CHECK(static_cast<double>(whole.covered_ns) == doctest::Approx(1.95e9));
    CHECK(whole.of[quantity::energy].total / 1e9 == doctest::Approx(1.95 * 300));
}

TEST_CASE("a scope gets the samples that it alone filled, however long the run") {
    read_device device;
    const scope_path alone, brief, first, other;
    device.read_after(second, second);
    for (int i = 0; i < 300; ++i) {
        device.run_for_a_second(&alone);
        device.read_after(second, second);
        device.run_for_a_second(&brief, 0.8);
        device.read_after(second, second);
        device.run_for_a_second(&first);
        device.run_for_a_second(i % 2 ? &other : nullptr, 0.01);
        device.read_after(second, second);
    }
    CHECK(device.samples_of(alone) == 300);
    CHECK(device.samples_of(brief) + device.samples_of(first) + device.samples_of(other) == 0);
}
