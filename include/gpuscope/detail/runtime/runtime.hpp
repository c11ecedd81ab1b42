// The life cycle: start, snapshots, first error, finish. The runtime is never destroyed, because
// vendors and other threads call into it until the process is gone.
#pragma once

#include <atomic>
#include <cstdlib>
#include <ctime>

#include "../analysis/findings.hpp"
#include "../core/report_builder.hpp"
#include "../output/report_json.hpp"
#include "../output/summary.hpp"
#include "backends.hpp"
#include "owned_report.hpp"
#include "report_file.hpp"

GPUSCOPE_BEGIN_DETAIL

class runtime {
public:
    static inline runtime* instance = nullptr;

    GPUSCOPE_COLD explicit runtime(const raw_settings& raw)
        : options_(parse_settings(memory_, raw)) {
        backends_ = make_backends(memory_, core);
        describe_process();
        file_.choose(options_.out, process_);
    }

    GPUSCOPE_COLD void start() {
        os::on_fork([] { os::module_walk_mutex.lock(); }, [] { os::module_walk_mutex.unlock(); },
                    [] {
                        os::module_walk_mutex.unlock();
                        // The child has our locks in any state, and none of the vendors' threads.
                        instance->core.scopes.stop();
                    });
        for (const text complaint : options_.complaints) say(complaint);
        for (backend* const each : backends_) {
            if (options_.uses(each->events.name)) guarded([&] { each->start(); });
        }
        // After the vendors' libraries have registered their handlers, so that ours runs first.
        std::atexit([] { instance->finish(false); });
        if (!file_.wanted() || !options_.interval_ns) return;
        save_snapshot(false);
        os::run_in_background(os::task_of<&runtime::save_snapshots_for_ever>(*this));
    }

    /// Null in a forked child.
    GPUSCOPE_COLD abi::shared_report* snapshot() {
        if (os::process_id() != process_.pid) return nullptr;
        if (owned_report* const last = final_report_) return last->share();
        catch_up();
        auto* const made = new owned_report;
        const report owner(made);
        fill(*made, false, true, true);
        return made->share();
    }

    /// `detach` when the program runs on.
    GPUSCOPE_COLD void finish(bool detach) noexcept {
        // Being inside means that a signal handler interrupted us, perhaps under a lock.
        if (os::process_id() != process_.pid || inside_gpuscope) return;
        guarded([&] {
            if (finishing_.exchange(true)) {
                for (os::deadline end(finish_limit); !finished_ && end.wait();) {
                }
                return;
            }
            detach_ = detach;
            run_off_host_thread(os::task_of<&runtime::report_at_end>(*this), finish_limit);
            core.scopes.stop();
            finished_ = true;
        });
    }

private:
    static constexpr i64 finish_limit = 10 * second;
    static constexpr i64 write_limit = 2 * second;

    /// Output goes through a thread of ours, where a broken pipe raises no signal and a full one
    /// holds up only that thread.
    GPUSCOPE_COLD static void run_off_host_thread(os::task work, i64 limit) {
        if (os::run_on_thread(work, limit) == os::outcome::no_thread) work.run(work.subject);
    }

    GPUSCOPE_COLD void describe_process() {
        process_.program = memory_.copy(os::program_name());
        process_.host = os::host_name(memory_);
        process_.pid = os::process_id();
        process_.start = os::format_utc(memory_, std::time(nullptr));
        for (const char* const name :
             {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}) {
            if (!process_.rank) process_.rank = parse_integer(os::variable_or_empty(name));
        }
    }

    GPUSCOPE_COLD void catch_up() {
        for (backend* const each : backends_) {
            if (options_.uses(each->events.name)) each->catch_up();
        }
    }

    GPUSCOPE_COLD void fill(owned_report& made, bool complete, bool with_summary, bool with_json) {
        made.rows.complete = complete;
        process_row& process = made.memory.append(made.rows.processes) = process_;
        process.wall_ns = (complete ? end_ns_ : os::steady_ns()) - start_ns_;
        report_builder(made.memory, made.rows, core).build(backends_);
        analyse(made.memory, made.rows);
        if (with_summary) summary(made.summary_text, made.rows).print();
        if (with_json) write_json(made.json_text, made.rows);
    }

    GPUSCOPE_COLD void report_at_end() {
        end_ns_ = os::steady_ns();
        core.scopes.pause();  // open scopes should not grow while we wait for records
        for (backend* const each : backends_) {
            if (options_.uses(each->events.name)) guarded([&] { each->stop(detach_); });
        }
        auto* const made = new owned_report;
        fill(*made, true, detach_ || !options_.quiet, detach_ || file_.wanted());
        made->share();
        final_report_ = made;

        const bool saved = file_.wanted() && save(string_view(made->json_text), true);
        if (options_.quiet) return;
        std::string tail;
        page footer(tail);
        if (saved) footer.paragraph("Report: ", file_.path());
        errors_.write(memory_.format("{}{}", {made->summary_text, tail}));
    }

    /// Call from a thread of ours.
    GPUSCOPE_COLD bool save(text json, bool is_final) {
        const os::lock held(file_mutex_);
        if (final_saved_) return false;
        final_saved_ = is_final;
        const int error = file_.write(json);
        if (error && !told_of_write_error_) {
            told_of_write_error_ = true;
            arena scratch;
            errors_.write(
                scratch.format("gpuscope: cannot write the report in {} (GPUSCOPE_OUT): {}\n",
                               {printable(scratch, file_.directory()), os::describe_errno(error)}));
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

    GPUSCOPE_COLD static void write_to_stderr(std::string* message) {
        const auto write = [](void* erased) {
            auto* const own = static_cast<std::string*>(erased);
            instance->errors_.write(string_view(*own));
            delete own;
        };
        run_off_host_thread({write, message}, write_limit);
    }

    GPUSCOPE_COLD static void say(text line) {
        arena scratch;
        auto* const message = new std::string;
        format_to(*message, "gpuscope: {}\n", {printable(scratch, line)});
        write_to_stderr(message);
    }

    /// The program may not reach its exit, so its first error is told at once; so is its first
    /// fault.
    GPUSCOPE_COLD static void on_new_error(const channel& events, const logged_error& error) {
        const bool first_error = !instance->told_of_error_.exchange(true);
        const bool first_fault =
            error.kind == abi::error_kind::fault && !instance->told_of_fault_.exchange(true);
        if (!first_error && !first_fault) return;
        auto* const message = new std::string;
        page out(*message);
        print_error(out, "gpuscope: ", make_error_row(out.memory, events.name, error));
        write_to_stderr(message);
        if (instance->file_.wanted()) instance->save_snapshot(true);
        instance->core.note_disturbance();
    }

    arena memory_;
    const settings options_;

public:
    collector core{options_, on_new_error};

private:
    list<backend*> backends_;
    process_row process_;
    const i64 start_ns_ = os::steady_ns();
    i64 end_ns_ = 0;
    const os::error_stream errors_;

    os::mutex file_mutex_;
    report_file file_;
    bool final_saved_ = false;
    bool told_of_write_error_ = false;

    std::atomic<bool> told_of_error_{false};
    std::atomic<bool> told_of_fault_{false};
    std::atomic<bool> finishing_{false};
    std::atomic<bool> finished_{false};
    std::atomic<owned_report*> final_report_{nullptr};
    bool detach_ = false;
};

GPUSCOPE_END_DETAIL
