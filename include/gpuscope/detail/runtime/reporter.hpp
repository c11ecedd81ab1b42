// Makes this process's reports, and puts them where they belong.
#pragma once

#include <atomic>
#include <ctime>

#include "../output/json/report.hpp"
#include "../output/text/summary.hpp"
#include "../report/analysis/findings.hpp"
#include "../report/builder.hpp"
#include "backend_set.hpp"
#include "files/report_file.hpp"
#include "files/snapshot_pace.hpp"
#include "files/trace_file.hpp"
#include "identity.hpp"
#include "owned_report.hpp"
#include "window_report.hpp"

GPUSCOPE_BEGIN_DETAIL

/// What a report is made for.
struct ending {
    static ending on_request() { return {"", true, true}; }

    /// The report's `ended_by`.
    const char* by = "exit";
    bool is_complete = true;
    /// gpuscope::finish() was called, so the program may yet ask for the report.
    bool runs_on = false;
};

class reporter {
public:
    GPUSCOPE_COLD reporter(run_state& run, backend_set& backends) : run_(run), backends_(backends) {
        const job_place place = find_job_place();
        process_.program = os::program_name(memory_);
        process_.command = describe_command(memory_, process_.program);
        process_.host = os::host_name(memory_);
        process_.rank = place.rank;
        process_.job_size = place.size;
        another_rank_prints_ = place.is_certain && place.rank.or_zero() > 0;
        process_.run = find_run_id(memory_, place);
        if (!process_.run.empty() && !os::variable(run_id_variable))
            os::add_variable(memory_, run_id_variable, process_.run);
        begin(os::utc_stamp(std::time(nullptr)));
        start_ns_ -= run.scopes.clock().age_ns();
    }

    /// This is a forked child, and from now on a process of its own. Allocates nothing.
    GPUSCOPE_COLD void forget_parent(const os::utc_stamp& start) {
        begin(start);
        is_child_ = true;
        has_forked_ = printed_error_ = printed_fault_ = false;
        left_ns_ = 0;
        log_.forget_parent();
        files_.forget_parent();
        pace_ = {};
        trace_.forget_parent();
    }

    void note_fork() { has_forked_ = true; }

    /// Most processes under `gpuscope run`, and most forked children, have nothing to do with a
    /// GPU. They get no file and no word until their first scope or launch.
    bool is_silent_until_active() const { return options_.is_injected() || is_child_; }
    i64 start_ns() const { return start_ns_; }

    /// True in a child that is not measured, and in that of a vfork.
    bool in_forked_child() const { return os::process_id() != process_.pid; }
    bool has_files() const { return files_.wanted(); }
    user_log& log() { return log_; }
    bool write_trace(list<trace_event> events) { return trace_.write(events); }

    /// Null until there is one.
    owned_report* final_report() const { return final_; }

    GPUSCOPE_COLD abi::shared_report* snapshot() {
        return make(false, [this](owned_report& made) { write_out(made, true, true); });
    }

    /// It is saved before the first scope, when there may be no thread of ours yet.
    GPUSCOPE_COLD void save_startup_snapshot() {
        const report content(make(false, [this](owned_report& made) {
            made.memory.extend(made.rows.notes,
                               "This is the start-up snapshot, written as gpuscope started. What "
                               "the program did after that is not known.");
            write_out(made, false, true);
        }));
        files_.save(content.json(), ++snapshot_count_, true);
    }

    /// For the service thread. A periodic one may be left out while nothing happens.
    GPUSCOPE_COLD void save_snapshot(maybe<i64> time_to_next, bool is_periodic) {
        const u64 number = ++snapshot_count_;
        if (has_just_left()) return;
        bool is_written = true;
        const report content(make(false, [&](owned_report& made) {
            made.rows.processes.items->next_snapshot_ns = time_to_next;
            is_written =
                pace_.admits(made.rows, os::steady_ns()) || !is_periodic || !files_.is_current();
            if (is_written) write_out(made, false, true);
        }));
        run_off_host_thread([this, content, number, is_written] {
            if (!is_written) return files_.touch();
            files_.save(content.json(), number, true);
        });
    }

    /// Saves the last report, and prepares the summary.
    GPUSCOPE_COLD void conclude(i64 end_ns, ending how) {
        owned_report& made = make_report(end_ns, how);
        final_ = &made;
        summary_ = save_report(made, report_files::final_report);
        is_concluded_ = true;
    }
    bool is_concluded() const { return is_concluded_; }

    /// Call these two after `conclude`. Only the first call prints, and another waits for it.
    bool has_summary() const { return !summary_.empty(); }
    GPUSCOPE_COLD void print_summary() {
        const os::lock held(printing_);
        if (has_summary() && !printed_summary_) log_.write(string_view(summary_), 10 * second);
        printed_summary_ = true;
    }

    /// For an ending that may not come about, as when an exec fails. Snapshots then resume.
    GPUSCOPE_COLD void conclude_for_now(i64 end_ns, ending how) {
        left_ns_ = os::steady_ns() + 10 * second;
        owned_report& made = make_report(end_ns, how);
        const report owner(&made);
        const std::string printed = save_report(made, ++snapshot_count_);
        if (!printed.empty()) log_.write(string_view(printed));
        left_ns_ = os::steady_ns();
    }
    bool has_just_left() const { return left_ns_ && os::steady_ns() - left_ns_ < second; }

    /// Tells `gpuscope run` that it need not explain a silence.
    GPUSCOPE_COLD void mark_active() const {
        arena scratch;
        if (options_.is_injected())
            os::make_directory(os::path_in(scratch, options_.run_directory, "active").data());
    }

    /// The program may not reach its exit, so its first error is told at once; so is its first
    /// fault. Returns whether this was one of them.
    GPUSCOPE_COLD bool print_if_first(text backend, const logged_error& error) {
        const bool first_error = !printed_error_.exchange(true);
        const bool first_fault =
            error.kind == abi::error_kind::fault && !printed_fault_.exchange(true);
        if (!first_error && !first_fault) return false;
        std::string message;
        page out(message);
        print_error(out, "gpuscope: ", make_error_row(out.memory, backend, error));
        log_.write_from_own_thread(string_view(message));
        return true;
    }

private:
    GPUSCOPE_COLD void begin(const os::utc_stamp& start) {
        start_ = start;
        start_ns_ = os::steady_ns();
        process_.start = start_.printed;
        process_.pid = os::process_id();
    }

    /// `complete` gives it its last rows and its texts.
    template <class Complete>
    GPUSCOPE_ALWAYS_INLINE abi::shared_report* make(bool is_complete, Complete complete) {
        auto* const made = new owned_report;
        const report owner(made);
        fill(*made, is_complete);
        complete(*made);
        return made->share();
    }

    GPUSCOPE_COLD void fill(owned_report& made, bool is_complete) {
        const i64 wall_ns = os::steady_ns() - start_ns_;
        const list<backend_status> statuses = backends_.statuses(made.memory);
        const window_gate::progress windows = run_.windows.read();
        made.rows = report_builder::build(made.memory, run_, statuses, is_complete);
        made.rows.processes = made.memory.make_list<process_row>(1);
        (*made.rows.processes.items = process_).wall_ns = wall_ns;
        if (statuses.empty()) {
            made.memory.extend(made.rows.notes,
                               "GPU work is not measured until Windows has finished loading DLLs.");
        } else if (made.rows.lost.missing && !backends_.may_call_vendors()) {
            made.memory.extend(made.rows.notes,
                               "The last records could not be fetched while Windows was unloading "
                               "DLLs. Call gpuscope::finish() before the program ends.");
        }
        if (has_forked_) note_children(made);
        if (options_.window.is_set()) describe_windows(made, windows);
    }

    GPUSCOPE_COLD void describe_windows(owned_report& made, window_gate::progress windows) {
        made.rows.window = options_.window.printed;
        // One may have opened since they were counted.
        const bool has_measured = made.rows.measured_ns.or_zero() > 0;
        made.rows.window_count = larger<i64>(windows.count, has_measured);
        const bool has_news = run_.active || backends_.any_used() || !is_silent_until_active();
        if (has_measured && backends_.any_used()) note_empty_windows(made.memory, made.rows);
        if (has_measured || !has_news) return;
        report_closed_window(made.memory, made.rows,
                             explain_closed_window(made.memory, run_, windows));
    }

    GPUSCOPE_COLD static void note_children(owned_report& made) {
        const bool sees_every_ending = os::termination::is_interposed();
        if (sees_every_ending && !made.rows.devices.empty()) return;
        made.memory.extend(
            made.rows.notes,
            "This process has forked. A child with scopes or GPU work reports them itself{}.",
            {sees_every_ending ? "" : "; for one that leaves by _exit or exec, use gpuscope run"});
    }

    GPUSCOPE_COLD void write_out(owned_report& made, bool with_summary, bool with_json) const {
        // The two come from different clocks, which are not read at the same instant.
        const i64 wall_ns = made.rows.processes[0].wall_ns;
        made.rows.measured_ns =
            run_.time.read().is_whole ? wall_ns : smaller(wall_ns, *made.rows.measured_ns);
        analyse(made.memory, made.rows);
        if (with_summary) summary(made.summary_text, made.rows).print();
        if (with_json) write_json(made.json_text, made.rows);
        made.seal();
    }

    /// The caller gets one reference.
    GPUSCOPE_COLD owned_report& make_report(i64 end_ns, ending how) {
        return *static_cast<owned_report*>(make(how.is_complete, [&](owned_report& made) {
            made.rows.processes.items->wall_ns = end_ns - start_ns_;
            made.rows.processes.items->ended_by = how.by;
            write_out(made, how.runs_on || !options_.quiet, how.runs_on || !options_.out.empty());
        }));
    }

    /// Returns what is to be printed.
    GPUSCOPE_COLD std::string save_report(const owned_report& made, u64 number) {
        std::string printed;
        // A child inherits every sign of a vendor's use but this one.
        const bool has_trouble =
            lacks_measurements(made.rows) && (!is_child_ || backends_.started_vendor());
        const bool has_worked = run_.active || (options_.window.is_set() && backends_.any_used());
        if (!has_worked && is_silent_until_active() && !has_trouble) return printed;
        mark_active();
        const text path = files_.save(string_view(made.json_text), number, false);
        if (options_.quiet) return printed;
        if (another_rank_prints_ && !path.empty()) {
            print_trouble(printed, made.rows);
            return printed;
        }
        arena scratch;
        printed = made.summary_text;
        // Paths are not wrapped, so that they can be copied.
        if (!path.empty()) format_to(printed, "Report: {}\n", {printable(scratch, path)});
        if (!trace_.path().empty())
            format_to(printed, "Trace: {}\n", {printable(scratch, trace_.path())});
        return printed;
    }

    run_state& run_;
    backend_set& backends_;
    const settings& options_ = run_.options;
    arena memory_;
    process_row process_;
    os::utc_stamp start_;
    i64 start_ns_ = 0;
    bool another_rank_prints_ = false;
    bool is_child_ = false;
    std::atomic<bool> has_forked_{false};
    /// Resolved now, since the program may change its working directory.
    const text directory_ = os::absolute_path(memory_, options_.out.empty() ? "." : options_.out);
    user_log log_{process_, directory_};
    report_files files_{options_.out.empty() ? text() : directory_, options_.run_directory,
                        process_, log_};
    trace_file trace_{directory_, process_, run_.scopes.clock(), log_};
    snapshot_pace pace_;
    std::string summary_;
    std::atomic<bool> is_concluded_{false};
    os::mutex printing_;
    bool printed_summary_ = false;
    /// When `conclude_for_now` last ended; in the future while it runs.
    std::atomic<i64> left_ns_{0};
    std::atomic<u64> snapshot_count_{0};
    std::atomic<bool> printed_error_{false};
    std::atomic<bool> printed_fault_{false};
    std::atomic<owned_report*> final_{nullptr};
};

GPUSCOPE_END_DETAIL
