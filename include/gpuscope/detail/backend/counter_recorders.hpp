// Where a back end reports hardware counters. Vendors give them in one of two ways.
#pragma once

#include "recorder.hpp"

GPUSCOPE_BEGIN_DETAIL

/// For counters that are read around one launch at a time.
class launch_counter_recorder {
public:
    explicit launch_counter_recorder(recorder& of) : of_(of) {}

    /// Which of `set_count` sets of counters to read for this launch; absent to leave it alone. An
    /// `obstacle` rules it out, and is what the report says of the kernel.
    GPUSCOPE_COLD maybe<size_t> choose_set(const char* symbol, u32 device,
                                           const abi::launch_shape& shape, size_t set_count,
                                           const char* obstacle) const {
        if (of_.is_paused()) return {};
        const os::lock held(of_.run_.totals_mutex);
        return of_.state_.totals->by_launch.choose(of_.symbol_of(symbol), device, shape, set_count,
                                                   obstacle);
    }

    /// `names` must outlive the process. A value that is not finite was not measured.
    GPUSCOPE_COLD void sampled(const char* symbol, u32 device, const abi::launch_shape& shape,
                               list<counter_name> names, const double* values) const {
        const os::lock held(of_.run_.totals_mutex);
        of_.state_.totals->by_launch.add(of_.symbol_of(symbol), device, shape, names, values);
    }

private:
    recorder& of_;
};

/// For counters that a device gives at intervals, whatever it runs.
class interval_counter_recorder {
public:
    explicit interval_counter_recorder(recorder& of) : of_(of) {}

    /// `launch` is null for work that no counter may be charged to. Else it has been recorded.
    GPUSCOPE_COLD void device_was_busy(u32 device, i64 start, i64 end,
                                       const held_launch* launch = nullptr,
                                       bool passes_filter = false) const {
        const bool is_kernel = launch && launch->record.start_ns && launch->kernel;
        const scope_path* const path = is_kernel ? launch->origin.path : nullptr;
        const os::lock held(of_.run_.totals_mutex);
        of_.state_.totals->by_interval.occupy(
            device, {start, end, path, path ? &launch->record : nullptr, passes_filter},
            path ? launch->kernel : nullptr);
    }

    /// `samples` are in order, and all work that they overlap has been reported. No later one
    /// begins before `done_until`. `counters` must outlive the process.
    GPUSCOPE_COLD void sampled(u32 device, list<interval_counter> counters,
                               list<interval_sample> samples, i64 done_until) const {
        const os::lock held(of_.run_.totals_mutex);
        of_.state_.totals->by_interval.charge(device, counters, samples, done_until);
    }

private:
    recorder& of_;
};

GPUSCOPE_END_DETAIL
