#include "followed_file.hpp"

#include <algorithm>

#include "../io/repeated_reports.hpp"
#include "../merge/processes.hpp"

namespace gpuscope::command {

using namespace detail;
namespace fs = std::filesystem;

namespace {

/// Long enough for a scraper to get the last figures.
constexpr i64 kept_after_the_end_ns = 300 * second;

template <class Duration>
i64 ns_in(Duration time) {
    const double seconds = std::chrono::duration<double>(time).count();
    return static_cast<i64>(std::clamp(seconds, 0.0, 1e9) * 1e9);
}

}  // namespace

i64 followed_file::silence_ns() const { return ns_in(clock::now() - changed_at_); }

i64 followed_file::longest_silence_ns() const {
    const i64 due_ns = latest->values.processes[0].next_snapshot_ns.value_or(10 * second);
    return due_ns + due_ns / 2 + 3 * second;
}

void followed_file::refresh(const fs::path& path, bool was_there) {
    has_news = has_changed = false;
    std::error_code time_error, size_error;
    const fs::file_time_type written = fs::last_write_time(path, time_error);
    const std::uintmax_t size = fs::file_size(path, size_error);
    if (!time_error && !size_error && (!is_known_ || written != written_ || size != size_)) {
        // A file server's clock may be off, so its times count only for what we did not see happen.
        changed_at_ = clock::now();
        if (was_there)
            changed_at_ -=
                std::chrono::nanoseconds(ns_in(decltype(written)::clock::now() - written));
        written_ = written;
        size_ = size;
        is_known_ = has_changed = true;
        read(path, was_there);
        was_overtaken_ = fs::last_write_time(path, time_error) != written;
    }
    if (state == states::live && silence_ns() > longest_silence_ns()) {
        state = states::silent;
        has_news = has_changed = true;
    }
    problem = silence_ns() > second ? read_error_ : "";
    if (state == states::live || silence_ns() < kept_after_the_end_ns) return;
    has_changed |= metrics.has_value();
    latest.reset();
    metrics.reset();
    last.reset();
    last_measured.reset();
}

void followed_file::read(const fs::path& path, bool was_there) {
    read_error_.clear();
    try {
        loaded_report report = load_report(path.u8string());
        if (!is_merged(report.values)) take(std::move(report), was_there);
    } catch (const bad_input& cause) {
        read_error_ = cause.what();
    }
}

void followed_file::take(loaded_report report, bool was_there) {
    const process_row& process = report.values.processes[0];
    const states now = is_snapshot(report.values, process) ? states::live : states::ended;
    const bool is_same_process = latest &&
                                 identity_of(latest->values.processes[0]) == identity_of(process) &&
                                 latest->values.processes[0].wall_ns <= process.wall_ns;
    if (is_same_process && now == states::live &&
        latest->values.processes[0].wall_ns == process.wall_ns)
        return take_touch();

    metric_set figures = metrics_of(report.values);
    if (is_same_process) {
        last = interval_between(latest->values, report, idle_ns_);
        if (last->measured_ns) last_measured = last;
        figures.continue_from(*metrics, last->was_reset);
    } else {
        last.reset();
        last_measured.reset();
    }
    has_news = is_same_process || (now == states::ended && !was_there);
    is_measuring_ = report.values.window.empty() &&
                    (last ? last->is_wholly_measured() : !is_partly_measured(report.values));
    state = now;
    idle_ns_ = 0;
    report_written_ = written_;
    metrics = std::move(figures);
    latest = std::move(report);
}

void followed_file::take_touch() {
    const i64 length_ns = was_overtaken_ ? 0 : ns_in(written_ - report_written_);
    report_written_ = written_;
    has_news = state == states::silent || length_ns;
    state = states::live;
    if (!length_ns) return;
    idle_ns_ += length_ns;
    last = interval_between(latest->values, *latest, 0);
    last->length_ns = length_ns;

    // Else its time would stand still and then leap, and rates would be wrong on both sides.
    report_values aged = latest->values;
    process_row process = aged.processes[0];
    process.wall_ns += idle_ns_;
    aged.processes = {&process, 1};
    if (aged.measured_ns && is_measuring_) aged.measured_ns = *aged.measured_ns + idle_ns_;
    metric_set figures = metrics_of(aged);
    figures.continue_from(*metrics, false);
    metrics = std::move(figures);
}

}  // namespace gpuscope::command
