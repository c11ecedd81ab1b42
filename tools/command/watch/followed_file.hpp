// One file in the watched directory, and the process that keeps it.
//
// A process replaces its file at each snapshot. With nothing new to say it only touches it. So the
// file's time is its sign of life, which also serves for other hosts and containers.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>

#include "../report/metrics.hpp"
#include "interval.hpp"

namespace gpuscope::command {

class followed_file {
public:
    /// A file is `left_out` until it has been a process's own report.
    enum class states { left_out, live, silent, ended };

    /// Reads the file again if it has changed. `was_there` says that it is older than the watch.
    void refresh(const std::filesystem::path& path, bool was_there);

    states state = states::left_out;
    /// Whether the last refresh brought a new interval or state.
    bool has_news = false;
    /// Whether it found a sign of life, or changed `metrics`.
    bool has_changed = false;
    /// Why the file cannot be read, once it is clear that it is not just being written.
    std::string problem;

    /// These are dropped some minutes after the process has ended or fallen silent.
    std::optional<loaded_report> latest;
    std::optional<metric_set> metrics;
    /// Absent until there have been two signs of life.
    std::optional<interval> last;
    /// The latest one in which something was measured.
    std::optional<interval> last_measured;

    /// Since the last sign of life.
    std::int64_t silence_ns() const;

private:
    using clock = std::chrono::steady_clock;

    void read(const std::filesystem::path& path, bool was_there);
    void take(loaded_report report, bool was_there);
    void take_touch();
    std::int64_t longest_silence_ns() const;

    std::filesystem::file_time_type written_, report_written_;
    std::uintmax_t size_ = 0;
    clock::time_point changed_at_;
    /// How long the process has only touched its file.
    std::int64_t idle_ns_ = 0;
    /// It has no windows, and was not paused when it last wrote.
    bool is_measuring_ = false;
    bool is_known_ = false;
    /// The file was replaced while it was being read, so its new time is no sign of idleness.
    bool was_overtaken_ = false;
    std::string read_error_;
};

}  // namespace gpuscope::command
