// The life cycle: start, snapshots, first error, finish. The runtime is never destroyed, because
// vendors and other threads call into it until the process is gone.
#pragma once

#include <atomic>
#include <ctime>

#include "../analysis/findings.hpp"
#include "../core/report_builder.hpp"
#include "../output/report_json.hpp"
#include "../output/trouble.hpp"
#include "backends.hpp"
#include "owned_report.hpp"
#include "report_file.hpp"
#include "trace_file.hpp"

GPUSCOPE_BEGIN_DETAIL

class runtime {
public:
    static inline runtime* instance = nullptr;

    GPUSCOPE_COLD explicit runtime(const raw_settings& raw)
        : options_(parse_settings(memory_, raw)) {
        for (backend* const each : make_backends(memory_, core)) {
            memory_.append(backends_) = each;
            if (options_.uses(each->events.name)) memory_.append(used_backends_) = each;
        }
        describe_process();
    }

    GPUSCOPE_COLD void start() {
        os::on_fork(os::before_fork, os::after_fork, [] { instance->become_child(); });
        // No vendor's library may be loaded under that lock, and no thread runs until it is free.
        if (os::holds_loader_lock()) {
            os::run_in_background(os::task_of<&runtime::start_collecting>(*this));
        } else {
            start_collecting();
        }
        // After the vendors' libraries have registered their handlers, so that ours runs first.
        os::at_teardown([] { instance->finish(false); });
        os::at_exit([] { instance->finish(false); });
    }

    /// So that work which the caller is about to launch is seen.
    void await_start() noexcept {
        if (os::on_windows && start_state_.load(std::memory_order_acquire) == start_state::pending)
            wait_for_start();
    }

    /// Null in a forked child.
    GPUSCOPE_COLD abi::shared_report* snapshot() {
        if (os::process_id() != process_.pid) return nullptr;
        if (owned_report* const last = final_report_) return last->share();
        await_start();
        catch_up();
        auto* const made = new owned_report;
        const report owner(made);
        fill(*made, false, true, true);
        return made->share();
    }

    /// `detach` when the program runs on.
    GPUSCOPE_COLD void finish(bool detach) noexcept {
        // Being inside means that a signal handler interrupted us, perhaps under a lock.
        if (os::process_id() != process_.pid || inside_gpuscope || finished_) return;
        guarded([&] {
            if (finishing_.exchange(true)) {
                for (os::deadline end(os::holds_loader_lock() ? 0 : finish_limit);
                     !finished_ && end.wait();) {
                }
                return;
            }
            detach_ = detach;
            await_start();
            if (os::in_teardown() && !is_unlocked()) {
                voice_.say(
                    "no summary, because the process ended its threads while one was updating the "
                    "totals. Call gpuscope::finish() before ExitProcess");
            } else {
                run_off_host_thread(os::task_of<&runtime::report_at_end>(*this), finish_limit);
            }
            core.scopes.stop();
            finished_ = true;
        });
    }

private:
    static constexpr i64 finish_limit = 10 * second;

    enum class start_state { pending, overdue, done };

    GPUSCOPE_COLD void describe_process() {
        process_.program = os::program_name(memory_);
        process_.host = os::host_name(memory_);
        process_.pid = os::process_id();
        start_ns_ = os::steady_ns();
        process_.start = os::format_utc(memory_, std::time(nullptr));
        for (const char* const name :
             {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}) {
            if (!process_.rank) process_.rank = parse_integer(os::variable_or_empty(name));
        }
    }

    GPUSCOPE_COLD void start_collecting() {
        for (backend* const each : used_backends_) guarded([&] { each->start(); });
        start_state_ = start_state::done;
        if (!is_injected()) start_output();
    }

    /// Under `gpuscope run` a process has no thread, file or word of ours until it is active.
    bool is_injected() const { return !options_.run_directory.empty(); }
    bool wants_snapshots() const { return files_.wanted() && options_.interval_ns; }

    GPUSCOPE_COLD void start_output() {
        for (const text complaint : options_.complaints) voice_.say("{}", {complaint});
        mark_active();
        if (wants_snapshots()) guarded([this] { save_snapshot(false); });
        if (wants_snapshots() || core.trace)
            os::run_in_background(os::task_of<&runtime::keep_files_recent>(*this));
    }

    /// Tells `gpuscope run` that it need not explain a silence.
    GPUSCOPE_COLD void mark_active() {
        arena scratch;
        if (is_injected())
            os::make_directory(os::path_in(scratch, options_.run_directory, "active").data());
    }

    GPUSCOPE_COLD void become_child() noexcept {
        os::after_fork();
        // The child has our locks in any state, and none of the vendors' threads. Only if the
        // parent had used neither can it carry on, as the workers of a launcher do.
        bool untouched =
            is_injected() && core.running() && !core.active && !finishing_ && is_unlocked();
        for (backend* const each : used_backends_) untouched = untouched && each->is_dormant();
        if (!untouched) return core.scopes.stop();
        guarded([this] { describe_process(); });
    }

    GPUSCOPE_COLD void wait_for_start() noexcept {
        const saved_errors saved;
        if (os::holds_loader_lock()) return;
        for (os::deadline end(5 * second); start_state_ == start_state::pending && end.wait();) {
        }
        start_state expected = start_state::pending;
        start_state_.compare_exchange_strong(expected, start_state::overdue);
    }

    bool may_call_vendors() const {
        return start_state_ == start_state::done && !os::holds_loader_lock();
    }

    GPUSCOPE_COLD bool is_unlocked() {
        bool unlocked = core.scopes.is_unlocked() && os::is_free(core.totals_mutex);
        for (channel* const each : core.channels) unlocked &= os::is_free(each->launches_mutex);
        return unlocked;
    }

    GPUSCOPE_COLD void catch_up() {
        if (!may_call_vendors()) return;
        for (backend* const each : used_backends_) each->catch_up();
    }

    GPUSCOPE_COLD void fill(owned_report& made, bool complete, bool with_summary, bool with_json) {
        made.rows.complete = complete;
        process_row& process = made.memory.append(made.rows.processes) = process_;
        process.wall_ns = (complete ? end_ns_ : os::steady_ns()) - start_ns_;
        const bool started = start_state_ == start_state::done;
        report_builder(made.memory, made.rows, core).build(started ? backends_ : list<backend*>());
        if (!started) {
            made.memory.append(made.rows.notes,
                               "GPU work is not measured until Windows has finished loading DLLs.");
        } else if (made.rows.lost.missing && !may_call_vendors()) {
            made.memory.append(made.rows.notes,
                               "The last records could not be fetched while Windows was unloading "
                               "DLLs. Call gpuscope::finish() before the program ends.");
        }
        analyse(made.memory, made.rows);
        if (with_summary) summary(made.summary_text, made.rows).print();
        if (with_json) write_json(made.json_text, made.rows);
    }

    GPUSCOPE_COLD void report_at_end() {
        end_ns_ = os::steady_ns();
        if (core.trace) core.scopes.trace_open_scopes();
        core.scopes.pause();  // open scopes should not grow while we wait for records
        for (backend* const each : used_backends_) {
            if (may_call_vendors()) guarded([&] { each->stop(detach_); });
        }
        if (core.trace) end_trace();
        auto* const made = new owned_report;
        fill(*made, true, detach_ || !options_.quiet, detach_ || !options_.out.empty());
        made->share();
        final_report_ = made;
        if (!core.active && is_injected() && !lacks_measurements(made->rows)) return;
        mark_active();
        print(*made, files_.save(string_view(made->json_text), true));
    }

    GPUSCOPE_COLD void end_trace() {
        if (!core.active && !is_injected()) core.restart_trace(0);  // an empty one
        core.trace->queue.flush();
        core.trace->queue.close();
        if (core.trace->queue.stalled())
            voice_.say("the trace ends early, because writing it held the program up for 2 s");
    }

    GPUSCOPE_COLD void print(const owned_report& made, text report_path) {
        if (options_.quiet) return;
        std::string printed;
        if (*process_.rank > 0 && !report_path.empty()) {
            print_trouble(printed, made.rows);
        } else {
            arena scratch;
            printed = made.summary_text;
            // Paths are not wrapped, so that they can be copied.
            if (!report_path.empty())
                format_to(printed, "Report: {}\n", {printable(scratch, report_path)});
            if (!trace_.path().empty())
                format_to(printed, "Trace: {}\n", {printable(scratch, trace_.path())});
        }
        if (!printed.empty()) voice_.write(string_view(printed));
    }

    /// The report is built on the calling thread, which may hold the loader's lock.
    GPUSCOPE_COLD void save_snapshot(bool fetch_records) {
        if (fetch_records) catch_up();
        auto* const made = new owned_report;
        const report owner(made);
        fill(*made, false, false, true);
        const auto write = [](void* shared) {
            const report held(static_cast<abi::shared_report*>(shared));
            instance->files_.save(held.json(), false);
        };
        run_off_host_thread({write, made->share()}, write_limit);
    }

    GPUSCOPE_COLD void keep_files_recent() {
        constexpr i64 longest_sleep = second / 2;
        for (i64 due = os::steady_ns() + options_.interval_ns; !finishing_;) {
            const i64 left = wants_snapshots() ? due - os::steady_ns() : longest_sleep;
            if (left <= 0) {
                due = os::steady_ns() + options_.interval_ns;
                guarded([this] { save_snapshot(true); });
                continue;
            }
            os::sleep_ns(left < longest_sleep ? left : longest_sleep);
            if (os::is_last_thread()) return;  // else we would keep the process alive
            if (!core.trace || !core.trace->queue.is_open() || finishing_) continue;
            catch_up();
            core.trace->queue.flush();
        }
    }

    GPUSCOPE_COLD static void on_activity() {
        if (!instance->core.active.exchange(true) && instance->is_injected())
            instance->start_output();
    }

    GPUSCOPE_COLD static void write_trace(list<trace_event> events) {
        if (!instance->trace_.write(events)) instance->core.trace->queue.close();
    }

    /// The program may not reach its exit, so its first error is told at once; so is its first
    /// fault.
    GPUSCOPE_COLD static void on_new_error(const channel& events, const logged_error& error) {
        const bool first_error = !instance->told_of_error_.exchange(true);
        const bool first_fault =
            error.kind == abi::error_kind::fault && !instance->told_of_fault_.exchange(true);
        if (!first_error && !first_fault) return;
        std::string message;
        page out(message);
        print_error(out, "gpuscope: ", make_error_row(out.memory, events.name, error));
        instance->voice_.tell(string_view(message));
        on_activity();
        if (instance->files_.wanted()) instance->save_snapshot(true);
        instance->core.note_disturbance();
    }

    arena memory_;
    const settings options_;

public:
    collector core{options_, {on_activity, on_new_error, write_trace}};

private:
    list<backend*> backends_;
    list<backend*> used_backends_;
    process_row process_;
    i64 start_ns_ = 0;
    i64 end_ns_ = 0;
    /// Resolved now, since the program may change its working directory.
    const text directory_ = os::absolute_path(memory_, options_.out.empty() ? "." : options_.out);
    voice voice_{process_, directory_};

    report_files files_{options_.out.empty() ? text() : directory_, options_.run_directory,
                        process_, voice_};
    trace_file trace_{directory_, process_, core.scopes.clock(), voice_};

    std::atomic<start_state> start_state_{start_state::pending};
    std::atomic<bool> told_of_error_{false};
    std::atomic<bool> told_of_fault_{false};
    std::atomic<bool> finishing_{false};
    std::atomic<bool> finished_{false};
    std::atomic<owned_report*> final_report_{nullptr};
    bool detach_ = false;
};

GPUSCOPE_END_DETAIL
