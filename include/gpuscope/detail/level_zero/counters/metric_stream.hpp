// Samples one device's counters over time, through a streamer in a context of our own. The
// program's lists are left alone. A context does not isolate which groups are active, though:
// the driver keeps one set for the device, which every activation replaces.
#pragma once

#include "metric_group.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace level_zero {

/// After `open`, one thread at a time may use it.
class metric_stream {
public:
    static constexpr u32 period_ns = 100'000;
    /// Reports wait here until all the work that they could overlap has been read.
    static constexpr size_t max_waiting = 65536;

    GPUSCOPE_COLD metric_stream(shared_state& shared, const device& on)
        : shared_(shared), api_(shared.api), on_(on) {
        facts_.device = on.index;
        facts_.pci_id = on.pci_id;
    }

    /// Returns whether it is running.
    GPUSCOPE_COLD bool open() {
        // Where this fails, the variable may have enabled them; the groups will show.
        const result enabled = api_.enable_metrics ? api_.enable_metrics(on_.id) : code::success;
        group_chooser chooser(memory_, api_, facts_);
        group_ = chooser.choose(on_.id, shared_.recorder.options().metrics);
        if (facts_.groups.empty() && enabled != code::success)
            facts_.failed = {"zetDeviceEnableMetricsExp", enabled};
        if (group_.id && create_context() && is_unit_free(chooser.samplable)) open_streamer();
        if (!streamer_) close();
        published.write(facts_);
        return streamer_ != nullptr;
    }

    /// Takes what the driver has, and charges the reports that are older than `known_until`, before
    /// which all work has been read. Returns the time of the latest report.
    GPUSCOPE_COLD i64 drain(const device_clock& clock, i64 known_until) {
        constexpr int most_reads = 64;
        for (int i = 0; streamer_ && i < most_reads && read_some(clock); ++i) {
        }
        size_t ready = 0;
        while (ready < waiting_ && reports_[ready].time + reports_[ready].ns <= known_until)
            ++ready;
        // The driver hands reports over late, but not by a second.
        const i64 next_report = ready < waiting_ ? reports_[ready].time : latest_;
        const i64 done_until = smaller(larger(next_report, known_until - second), known_until);
        interval_counter_recorder(shared_.recorder)
            .sampled(on_.index, group_.counters, {reports_, ready},
                     done_until - 4 * i64{facts_.period_ns});
        // Swapped, since each report owns its place for values.
        for (size_t i = ready; ready && i < waiting_; ++i)
            std::swap(reports_[i], reports_[i - ready]);
        waiting_ -= ready;
        facts_.silent = !facts_.reports && os::raw_steady_ns() - opened_at_ > 40 * millisecond;
        published.write(facts_);
        return streamer_ ? latest_ : known_until;
    }

    GPUSCOPE_COLD void suspend() {
        if (streamer_) api_.close_streamer(streamer_);
        streamer_ = nullptr;
    }

    /// The group is not activated again, since that would replace one of the program's.
    GPUSCOPE_COLD void resume() {
        if (!context_ || streamer_ || facts_.failed) return;
        check("zetMetricStreamerOpen", start_streamer());
        published.write(facts_);
    }

    /// Frees the counter unit for others. The group stays active, which keeps nobody from it, since
    /// the active set may be the program's by now.
    GPUSCOPE_COLD void close() {
        if (streamer_) api_.close_streamer(streamer_);
        if (context_) api_.destroy_context(context_);
        streamer_ = context_ = nullptr;
    }

    /// For other threads.
    os::synchronised<counter_facts> published;
    metric_stream* next = nullptr;

private:
    GPUSCOPE_COLD bool check(const char* call, result returned) {
        if (returned == code::dropped_data) facts_.overflowed = true;
        const bool usable = returned == code::success || returned == code::dropped_data;
        if (!usable && !facts_.failed) facts_.failed = {call, returned};
        return usable;
    }

    GPUSCOPE_COLD bool create_context() {
        const flags_desc context{context_desc_type};
        return check("zeContextCreate", on_.driver
                                            ? api_.create_context(on_.driver, &context, &context_)
                                            : code::uninitialized);
    }

    /// No call tells what is active, but a streamer is refused as not ready on a group that is not.
    GPUSCOPE_COLD bool is_unit_free(list<handle> groups) {
        for (size_t i = 0; i < groups.size(); ++i) {
            streamer_desc desc;
            desc.buffered_reports = 2048;
            desc.period_ns = period_ns;
            handle opened = nullptr;
            const result returned =
                api_.open_streamer(context_, on_.id, groups[i], &desc, nullptr, &opened);
            if (returned == code::not_ready) continue;
            if (returned != code::success) return check("zetMetricStreamerOpen", returned);
            api_.close_streamer(opened);
            facts_.programs_group = facts_.groups[i];
            return false;
        }
        return true;
    }

    GPUSCOPE_COLD void open_streamer() {
        if (!check("zetContextActivateMetricGroups",
                   api_.activate_groups(context_, on_.id, 1, &group_.id)))
            return;
        opened_at_ = os::raw_steady_ns();
        if (!check("zetMetricStreamerOpen", start_streamer()))
            api_.activate_groups(context_, on_.id, 0, nullptr);
        reports_ =
            static_cast<interval_sample*>(memory_.allocate(max_waiting * sizeof(interval_sample)));
    }

    GPUSCOPE_COLD result start_streamer() {
        // Too large a buffer gives the same code as every other refusal.
        result returned = code::unknown;
        streamer_desc desc;
        for (u32 reports = 32768; returned == code::unknown && reports >= 2048; reports /= 4) {
            desc.buffered_reports = reports;
            desc.period_ns = period_ns;
            returned = api_.open_streamer(context_, on_.id, group_.id, &desc, nullptr, &streamer_);
        }
        if (returned != code::success) streamer_ = nullptr;
        facts_.period_ns = desc.period_ns;
        return returned;
    }

    GPUSCOPE_COLD void* room(list<char>& buffer, size_t size) {
        if (size > buffer.count)
            buffer = {static_cast<char*>(memory_.allocate(2 * size)), 2 * size};
        return buffer.items;
    }

    /// Returns whether there may be more.
    GPUSCOPE_COLD bool read_some(const device_clock& clock) {
        constexpr u32 most_reports = 1024;
        const char* const read = "zetMetricStreamerReadData";
        const char* const calculate = "zetMetricGroupCalculateMultipleMetricValuesExp";
        size_t size = 0;
        if (facts_.failed || !check(read, api_.read_streamer(streamer_, most_reports, &size, {})) ||
            !size)
            return false;
        const size_t offered = size;
        auto* const raw = static_cast<std::uint8_t*>(room(raw_, size));
        const result filled = api_.read_streamer(streamer_, most_reports, &size, raw);
        if (!check(read, filled)) return false;
        if (filled == code::dropped_data) return true;  // the buffer is not to be trusted
        if (!size) return false;

        // There is a set for each tile. Where none has a report, drivers give one of two codes.
        u32 sets = 0, count = 0;
        const result sized = api_.calculate_metrics(group_.id, 0, size, raw, &sets, &count, {}, {});
        if (sized == code::not_ready || sized == code::invalid_size) return false;
        if (!check(calculate, sized) || !sets || !count) return false;
        auto* const counts = static_cast<u32*>(room(counts_, sets * sizeof(u32)));
        auto* const values = static_cast<typed_value*>(room(values_, count * sizeof(typed_value)));
        if (!check(calculate, api_.calculate_metrics(group_.id, 0, size, raw, &sets, &count, counts,
                                                     values))) {
            return false;
        }
        const i64 now = os::raw_steady_ns();
        const size_t width = group_.columns.size();
        for (size_t set = 0, first = 0; set < sets; first += counts[set++]) {
            for (size_t at = first; at + width <= first + counts[set] && at + width <= count;
                 at += width)
                keep_report(values + at, sets, clock, now);
        }
        if (sets > 1) sort_rows<by_time>(list<interval_sample>{reports_, waiting_});
        return size > offered / 2;
    }

    static int by_time(const interval_sample& a, const interval_sample& b) {
        return larger_first(b.time, a.time);
    }

    static double number_in(const typed_value& value) {
        switch (value.type) {
            case u32_value: return value.as_u32;
            case u64_value: return static_cast<double>(value.as_u64);
            case float_value: return value.as_float;
            case double_value: return value.as_double;
            case bool_value: return value.as_bool;
            default: return 1e300;  // beyond what the core takes as measured
        }
    }

    GPUSCOPE_COLD void keep_report(const typed_value* values, u32 tiles, const device_clock& clock,
                                   i64 now) {
        ++facts_.reports;
        if (waiting_ == max_waiting) {
            facts_.overflowed = true;
            return;
        }
        const size_t size = group_.counters.size() * sizeof(double);
        interval_sample& report = reports_[waiting_];
        if (waiting_ == provided_) {
            report.values = static_cast<double*>(memory_.allocate(size));
            ++provided_;
        }
        std::memset(report.values, 0, size);
        report.tiles = tiles;
        bool flagged = false;
        for (size_t i = 0; i < group_.columns.size(); ++i) {
            const int column = group_.columns[i];
            if (column == metric_group::unused) continue;
            const double value = number_in(values[i]);
            if (column >= 0) report.values[column] += value;
            if (column == metric_group::time) report.time = clock.report_to_host(value, now);
            if (column == metric_group::duration)
                report.ns = value > 0 && value < 1e9 ? static_cast<i64>(value) : 0;
            flagged |= column == metric_group::bad_flag && value != 0;
        }
        if (flagged || !report.ns) {
            ++facts_.flagged;
        } else if (!clock.is_mapped() || report.time < opened_at_ - device_clock::slack_ns ||
                   report.time > now + device_clock::slack_ns) {
            ++facts_.off_the_clock;
        } else {
            if (report.time > latest_) latest_ = report.time;
            ++waiting_;
        }
    }

    shared_state& shared_;
    const vendor_api& api_;
    const device& on_;
    arena memory_;
    counter_facts facts_;
    metric_group group_;
    handle context_ = nullptr;
    handle streamer_ = nullptr;
    i64 opened_at_ = 0;
    i64 latest_ = 0;
    list<char> raw_, counts_, values_;
    interval_sample* reports_ = nullptr;
    size_t waiting_ = 0;
    size_t provided_ = 0;
};

}  // namespace level_zero
GPUSCOPE_END_DETAIL
