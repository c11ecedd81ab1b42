// This process's report on disk.
#pragma once

#include <atomic>

#include "user_log.hpp"

GPUSCOPE_BEGIN_DETAIL

class report_file {
public:
    explicit report_file(text directory) : directory_(directory) {}

    text directory() const { return directory_; }
    /// Empty until the first write has succeeded.
    text path() const { return path_; }

    /// Whether it is there, or is not wanted.
    GPUSCOPE_COLD bool touch() const { return directory_.empty() || os::touch_file(path_.data()); }

    /// Returns 0 or an errno.
    GPUSCOPE_COLD int write(const process_row& process, text content) {
        if (!path_.empty()) return os::publish_file(path_.data(), temporary_.data(), content, true);

        arena scratch;
        int error = EEXIST;
        for (int number = 1; error == EEXIST && number <= max_namesakes; ++number) {
            const text stem = file_stem(scratch, process, number);
            const text path =
                os::path_in(scratch, directory_, scratch.format("{}.gpuscope.json", {stem}));
            const text temporary =
                os::path_in(scratch, directory_, scratch.format(".{}.tmp", {stem}));
            error = os::publish_file(path.data(), temporary.data(), content, false);
            if (error) continue;
            temporary_ = memory_.copy(temporary);
            path_ = memory_.copy(path);
        }
        return error;
    }

private:
    arena memory_;
    text directory_;
    text path_;
    text temporary_;
};

/// The file in GPUSCOPE_OUT, and the snapshot that `gpuscope run` shows if this process dies.
class report_files {
public:
    /// Either directory may be empty.
    report_files(text out, text for_run, const process_row& process, user_log& log)
        : out_(out), for_run_(for_run), process_(process), log_(log) {}

    bool wanted() const { return !out_.directory().empty() || !for_run_.directory().empty(); }

    static constexpr u64 final_report = ~u64{0};

    /// A forked child has files of its own.
    GPUSCOPE_COLD void forget_parent() {
        new (this) report_files(out_.directory(), for_run_.directory(), process_, log_);
    }

    /// `number` counts the snapshots, so that one whose write was held up replaces no later one.
    /// Returns the path in GPUSCOPE_OUT; empty if none was written.
    GPUSCOPE_COLD text save(text json, u64 number, bool is_snapshot) {
        const os::lock held(mutex_);
        if (number <= latest_saved_) return {};
        latest_saved_ = number;
        is_current_ =
            is_snapshot && (for_run_.directory().empty() || !for_run_.write(process_, json));
        if (!is_snapshot && !for_run_.path().empty()) os::remove_file(for_run_.path().data());
        if (out_.directory().empty()) return {};

        arena scratch;
        int error = os::make_directories(scratch, out_.directory());
        if (!error) error = out_.write(process_, json);
        if (error) is_current_ = false;
        if (error && !printed_error_) {
            printed_error_ = true;
            log_.write_line("cannot write the report in {} (GPUSCOPE_OUT): {}",
                            {out_.directory(), os::describe_errno(error)});
        }
        return error ? text() : out_.path();
    }

    /// Shows a reader that the process lives, and has nothing to add.
    GPUSCOPE_COLD void touch() {
        const os::lock held(mutex_);
        if (is_current_) is_current_ = out_.touch() && for_run_.touch();
    }

    /// The latest snapshot was written, and has not been found missing since.
    bool is_current() const { return is_current_; }

private:
    report_file out_;
    report_file for_run_;
    const process_row& process_;
    user_log& log_;
    os::mutex mutex_;
    u64 latest_saved_ = 0;
    std::atomic<bool> is_current_{false};
    bool printed_error_ = false;
};

GPUSCOPE_END_DETAIL
