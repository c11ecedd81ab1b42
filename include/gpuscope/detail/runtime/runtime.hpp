// The life cycle: start, snapshots, first error, finish. The runtime is never destroyed, because
// vendors and other threads call into it until the process is gone.
#pragma once

#include <atomic>
#include <ctime>

#include "../analysis/findings.hpp"
#include "../core/report_builder.hpp"
#include "../output/report_json.hpp"
#include "../output/summary.hpp"
#include "backends.hpp"
#include "owned_report.hpp"
#include "report_file.hpp"
#include "voice.hpp"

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
        os::on_fork(os::before_fork, os::after_fork, [] {
            os::after_fork();
            // The child has our locks in any state, and none of the vendors' threads.
            instance->core.scopes.stop();
        });
        for (const text complaint : options_.complaints) voice_.say("{}", {complaint});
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
        process_.start = os::format_utc(memory_, std::time(nullptr));
        for (const char* const name :
             {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}) {
            if (!process_.rank) process_.rank = parse_integer(os::variable_or_empty(name));
        }
    }

    GPUSCOPE_COLD void start_collecting() {
        for (backend* const each : used_backends_) guarded([&] { each->start(); });
        start_state_ = start_state::done;
        if (options_.out.empty() || !options_.interval_ns) return;
        guarded([this] { save_snapshot(false); });
        os::run_in_background(os::task_of<&runtime::save_snapshots_for_ever>(*this));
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
        core.scopes.pause();  // open scopes should not grow while we wait for records
        for (backend* const each : used_backends_) {
            if (may_call_vendors()) guarded([&] { each->stop(detach_); });
        }
        auto* const made = new owned_report;
        fill(*made, true, detach_ || !options_.quiet, detach_ || !options_.out.empty());
        made->share();
        final_report_ = made;
        const bool saved = !options_.out.empty() && save(string_view(made->json_text), true);
        if (options_.quiet) return;
        arena scratch;
        // A path is not wrapped, so that it can be copied.
        voice_.write(scratch.format(saved ? "{}Report: {}\n" : "{}",
                                    {made->summary_text, printable(scratch, file_.path())}));
    }

    /// Call from a thread of ours.
    GPUSCOPE_COLD bool save(text json, bool is_final) {
        const os::lock held(file_mutex_);
        if (final_saved_) return false;
        final_saved_ = is_final;
        const int error = file_.write(directory_, process_, json);
        if (error && !told_of_write_error_) {
            told_of_write_error_ = true;
            voice_.say("cannot write the report in {} (GPUSCOPE_OUT): {}",
                       {directory_, os::describe_errno(error)});
        }
        return !error;
    }

    /// The report is built on the calling thread, which may hold the loader's lock.
    GPUSCOPE_COLD void save_snapshot(bool fetch_records) {
        if (fetch_records) catch_up();
        auto* const made = new owned_report;
        const report owner(made);
        fill(*made, false, false, true);
        const auto write = [](void* shared) {
            const report held(static_cast<abi::shared_report*>(shared));
            instance->save(held.json(), false);
        };
        run_off_host_thread({write, made->share()}, write_limit);
    }

    GPUSCOPE_COLD void save_snapshots_for_ever() {
        constexpr i64 longest_sleep = second / 2;
        for (i64 due = os::steady_ns() + options_.interval_ns; !finishing_;) {
            const i64 left = due - os::steady_ns();
            if (left > 0) {
                os::sleep_ns(left < longest_sleep ? left : longest_sleep);
                if (os::is_last_thread()) return;  // else we would keep the process alive
                continue;
            }
            due = os::steady_ns() + options_.interval_ns;
            guarded([this] { save_snapshot(true); });
        }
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
        if (!instance->options_.out.empty()) instance->save_snapshot(true);
        instance->core.note_disturbance();
    }

    arena memory_;
    const settings options_;

public:
    collector core{options_, on_new_error};

private:
    list<backend*> backends_;
    list<backend*> used_backends_;
    process_row process_;
    const i64 start_ns_ = os::steady_ns();
    i64 end_ns_ = 0;
    /// Resolved now, since the program may change its working directory.
    const text directory_ = os::absolute_path(memory_, options_.out.empty() ? "." : options_.out);
    voice voice_{process_, directory_};

    os::mutex file_mutex_;
    report_file file_;
    bool final_saved_ = false;
    bool told_of_write_error_ = false;

    std::atomic<start_state> start_state_{start_state::pending};
    std::atomic<bool> told_of_error_{false};
    std::atomic<bool> told_of_fault_{false};
    std::atomic<bool> finishing_{false};
    std::atomic<bool> finished_{false};
    std::atomic<owned_report*> final_report_{nullptr};
    bool detach_ = false;
};

GPUSCOPE_END_DETAIL
