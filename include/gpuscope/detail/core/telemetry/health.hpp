// A device's readings, summed over the measured time and as a series of bounded length.
#pragma once

#include <cstring>
#include <new>

#include "scope_samples.hpp"

GPUSCOPE_BEGIN_DETAIL

/// Each quantity over a stretch of the run. Energy is in watts here, and throttling is a share.
struct telemetry_sums {
    struct sum {
        double total = 0, ns = 0, highest = 0;
    };

    i64 end_ns = 0, covered_ns = 0;
    sum of[quantity::count];

    GPUSCOPE_COLD void add(const telemetry_sums& later) {
        end_ns = later.end_ns;
        covered_ns += later.covered_ns;
        for (size_t i = 0; i < quantity::count; ++i) {
            of[i].total += later.of[i].total;
            of[i].ns += later.of[i].ns;
            of[i].highest = larger(of[i].highest, later.of[i].highest);
        }
    }

    /// Rounded, so that a steady value comes back as it was read.
    GPUSCOPE_COLD maybe<double> mean(size_t what) const {
        if (of[what].ns <= 0) return {};
        const double millionths = smaller(of[what].total / of[what].ns * 1e6, 1e18);
        // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is never negative, and <cmath> is dear
        return static_cast<double>(static_cast<i64>(millionths + 0.5)) / 1e6;
    }
    GPUSCOPE_COLD maybe<double> highest(size_t what) const {
        return of[what].ns > 0 ? of[what].highest : maybe<double>();
    }

    /// The count of energy steps ten times a second, so over less time the device's own mean is
    /// the better figure.
    GPUSCOPE_COLD maybe<double> mean_power(double least_ns) const {
        const bool is_counted =
            of[quantity::energy].ns >= least_ns && of[quantity::energy].total > 0;
        return mean(is_counted ? quantity::energy : quantity::power);
    }

    GPUSCOPE_COLD telemetry_sample as_row() const {
        telemetry_sample row;
        row.end_ns = end_ns;
        row.covered_ns = covered_ns;
        row.power_watts = mean_power(of[quantity::power].ns > 0 ? 2e9 : 5e8);
        row.clock_mhz = mean(quantity::clock);
        row.temperature_c = highest(quantity::temperature);
        const maybe<double> power = mean(quantity::power_throttled);
        const maybe<double> thermal = mean(quantity::thermal_throttled);
        if (power || thermal)
            row.throttled_percent = 100 * larger(power.or_zero(), thermal.or_zero());
        row.sm_active_percent = mean(quantity::sm_active);
        row.memory_percent = mean(quantity::memory);
        return row;
    }
};

class sensor;

struct device_health {
    static constexpr size_t max_samples = 120;

    /// Returns what it has added.
    GPUSCOPE_COLD telemetry_sums add(const device_reading& reading, const reading_time& now) {
        const auto ns = static_cast<double>(now.age_ns - since.read_at.age_ns);
        const double share =
            static_cast<double>(now.measured_ticks - since.read_at.measured_ticks) /
            static_cast<double>(larger<i64>(1, now.ticks - since.read_at.ticks));
        // A device cannot tell a window from the time around it, so only a little of that may lie
        // between two readings.
        const bool counts = since.read_at.ticks && ns > 0 && share >= 0.9;
        const double weight = counts ? ns * smaller(share, 1.0) : 0;
        telemetry_sums added;
        added.end_ns = now.age_ns;
        for (size_t i = 0; i < quantity::count; ++i) {
            if (!reading.values[i]) continue;
            was_read = true;
            if (!counts && (i < quantity::clock || !now.is_measuring)) continue;
            const maybe<double> value =
                i < quantity::power ? rate_since_latest(reading, i, ns) : reading.values[i];
            const double own_weight = counts ? weight : 1;
            if (value) added.of[i] = {*value * own_weight, own_weight, *value};
            if (value && i < quantity::other_processes) added.covered_ns = static_cast<i64>(weight);
        }
        const bool is_alone = reading.values[quantity::other_processes].or_zero() < 1;
        since.by_scope.close(now.record_ns,
                             counts && is_alone ? reading.values + quantity::sm_active : nullptr);
        since.whole.add(added);
        if (added.covered_ns) add_sample(added);
        since.read_at = now;
        latest = reading;
        return added;
    }

    /// Errors stay, as those of calls do.
    GPUSCOPE_COLD void reset() { new (&since) since_reset; }

    struct since_reset {
        reading_time read_at;
        telemetry_sums whole, samples[max_samples];
        size_t sample_count = 0;
        scope_samples by_scope;
    } since;
    device_reading latest;
    /// Some value was, at some time.
    bool was_read = false;
    /// Only the thread that reads the device uses it.
    sensor* source = nullptr;

private:
    GPUSCOPE_COLD maybe<double> rate_since_latest(const device_reading& reading, size_t what,
                                                  double ns) const {
        if (!latest.values[what]) return {};
        const double before = *latest.values[what], after = *reading.values[what];
        if (what == quantity::energy)
            return after < before ? maybe<double>() : (after - before) * 1e9 / ns;
        const bool is_counted =
            what == quantity::power_throttled && latest.power_capped_ns && reading.power_capped_ns;
        if (!is_counted) return (before + after) / 2;
        // The count leaves out a power brake, which shows only as a flag.
        const i64 capped_ns = *reading.power_capped_ns - *latest.power_capped_ns;
        return capped_ns > 0 ? smaller(static_cast<double>(capped_ns) / ns, 1.0) : before * after;
    }

    /// Makes room by joining the shortest two neighbours, so the latest sample is always fresh.
    GPUSCOPE_COLD void add_sample(const telemetry_sums& added) {
        telemetry_sums* const samples = since.samples;
        if (since.sample_count == max_samples) {
            size_t first = 0;
            for (size_t i = 1; i + 1 < max_samples; ++i) {
                if (samples[i].covered_ns + samples[i + 1].covered_ns <
                    samples[first].covered_ns + samples[first + 1].covered_ns)
                    first = i;
            }
            samples[first].add(samples[first + 1]);
            std::memmove(samples + first + 1, samples + first + 2,
                         (--since.sample_count - first - 1) * sizeof added);
        }
        samples[since.sample_count++] = added;
    }
};

GPUSCOPE_END_DETAIL
