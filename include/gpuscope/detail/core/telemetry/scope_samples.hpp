// Gives a whole device's activity to a scope, for the samples that its kernels alone filled.
// Records come late, so the latest samples stay open to them.
#pragma once

#include "../../abi/events.hpp"
#include "../scopes/paths.hpp"
#include "reading.hpp"

GPUSCOPE_BEGIN_DETAIL

/// The quantities from `sm_active` to `memory`, each weighted by time.
struct scope_activity {
    static constexpr size_t metric_count = 4;

    const scope_path* path = nullptr;
    i64 samples = 0;
    double ns = 0, totals[metric_count] = {};

    GPUSCOPE_COLD void add(const scope_activity& other) {
        samples += other.samples;
        ns += other.ns;
        for (size_t i = 0; i < metric_count; ++i) totals[i] += other.totals[i];
    }
};

class scope_samples {
public:
    /// `path` is null for work that is left out of the report.
    GPUSCOPE_COLD void occupy(const abi::work_record& record, const scope_path* path) {
        for (size_t back = 1; back <= smaller(count_, max_open); ++back) {
            sample& each = open_[(count_ - back) % max_open];
            const i64 from = larger(each.start, static_cast<i64>(record.start_ns));
            const i64 to = smaller(each.end, static_cast<i64>(record.end_ns));
            if (from >= each.end) return;
            if (to <= from) continue;
            each.is_mixed |= !path || (each.sums.path && each.sums.path != path);
            each.sums.path = path;
            if (record.kind != abi::work_kind::kernel || to <= each.reached) continue;
            each.filled_ns += to - larger(from, each.reached);
            each.reached = to;
        }
    }

    /// Ends a sample and begins the next. `values` is null if no scope may have this one.
    GPUSCOPE_COLD void close(i64 time, const maybe<double>* values) {
        if (count_) {
            sample& last = open_[(count_ - 1) % max_open];
            last.end = time;
            last.sums.samples = 1;
            last.sums.ns = static_cast<double>(time - last.start);
            for (size_t i = 0; i < scope_activity::metric_count; ++i) {
                last.is_mixed |= !values || !values[i];
                if (!last.is_mixed) last.sums.totals[i] = *values[i] * last.sums.ns;
            }
        }
        sample& oldest = open_[count_++ % max_open];
        for (scope_activity& each : closed_) {
            if (!oldest.counts() || (each.path && each.path != oldest.sums.path)) continue;
            each.path = oldest.sums.path;
            each.add(oldest.sums);
            break;
        }
        oldest = {time, INT64_MAX};
    }

    GPUSCOPE_COLD void add_to(scope_activity& sum) const {
        for (const scope_activity& each : closed_) {
            if (each.path == sum.path) sum.add(each);
        }
        for (const sample& each : open_) {
            if (each.sums.path == sum.path && each.counts()) sum.add(each.sums);
        }
    }

private:
    static constexpr size_t max_open = 256, max_scopes = 64;

    struct sample {
        i64 start = 0, end = 0, reached = 0, filled_ns = 0;
        bool is_mixed = false;
        scope_activity sums = {};

        bool counts() const {
            return !is_mixed && sums.samples && filled_ns && filled_ns >= (end - start) / 10 * 9;
        }
    };

    sample open_[max_open];
    size_t count_ = 0;
    scope_activity closed_[max_scopes];
};

GPUSCOPE_END_DETAIL
