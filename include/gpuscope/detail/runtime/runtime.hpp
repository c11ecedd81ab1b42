// The life cycle: start, snapshots, fork, finish. The runtime is never destroyed, because vendors
// and other threads call into it until the process is gone.
#pragma once

#include <atomic>

#include "exit_runner.hpp"
#include "fork_guard.hpp"

GPUSCOPE_BEGIN_DETAIL

class runtime {
public:
    static inline runtime* instance = nullptr;

    GPUSCOPE_COLD explicit runtime(const raw_settings& raw)
        : options_(parse_settings(memory_, raw)) {}

    GPUSCOPE_COLD void start() {
        os::locate_library_functions();
        os::on_fork([] { instance->before_fork(); }, [] { instance->stay_parent(); },
                    [] { instance->become_child(); });
        if (!options_.no_signals) os::termination::watch_console(on_console_event);
        // No vendor's library may be loaded under that lock, and no thread runs until it is free.
        if (os::holds_loader_lock()) {
            os::run_in_background(os::task_of<&runtime::start_collecting>(*this));
        } else {
            start_collecting();
        }
        // After the vendors' libraries have registered their handlers, so that ours runs first.
        os::at_teardown([] {
            if (!instance->reporter_.has_just_left()) instance->finish({});
        });
        os::at_exit([] { instance->finish({}); });
        os::at_quick_exit([] { instance->finish({"_exit"}); });
    }

    /// So that work which the caller is about to launch is seen, and the end of the process does
    /// not cut the start-up snapshot off.
    void await_start() noexcept { late_start_.await(); }

    /// Null in a forked child that is not measured.
    GPUSCOPE_COLD abi::shared_report* snapshot() {
        if (reporter_.in_forked_child()) return nullptr;
        if (owned_report* const last = reporter_.final_report()) return last->share();
        await_start();
        backends_.telemetry().catch_up();
        backends_.catch_up();
        return reporter_.snapshot();
    }

    GPUSCOPE_COLD void finish(ending how) noexcept {
        if (reporter_.in_forked_child()) return;
        os::termination::end_if_signalled();
        if (phase_ == phases::finished) return;
        const exit_runner runner(run, service_);
        // Code of the host's that we have called, such as its operator new, cannot finish us.
        if (how.runs_on && runner.interrupted_us() && !runner.in_handler()) return;
        guarded([&] {
            if (!begin_finishing(how)) {
                const bool may_wait = !os::holds_loader_lock() && !runner.interrupted_us();
                os::wait_until(may_wait ? exit_runner::usual_limit : 0,
                               [this] { return phase_ == phases::finished; });
                return;
            }
            await_start();
            if (run_last_step(runner, os::task_of<&runtime::report_at_end>(*this), runner.limit()))
                print_summary(runner);
            if (!how.runs_on || service_.outlives_main_thread()) return;
            service_.stop();
            os::await_end_of_own_threads();
        });
        run.scopes.stop();
        phase_ = phases::finished;
        os::termination::end_if_signalled();
        os::termination::give_signals_back();
    }

    GPUSCOPE_COLD void before_immediate_exit(int status) noexcept {
        if (may_report_abruptly()) finish({"_exit", status == 0});
    }

    /// Reports, and carries on measuring in case the process does not end after all.
    GPUSCOPE_COLD void before_leaving(ending how) noexcept {
        if (!may_report_abruptly() || phase_ != phases::running || is_leaving_.exchange(true))
            return;
        const exit_runner runner(run, service_);
        leaving_ = how;
        guarded([&] {
            run_last_step(runner, os::task_of<&runtime::report_for_now>(*this),
                          os::termination::limit);
        });
        is_leaving_ = false;
    }

    /// Makes a call that has failed once more, with no thread of ours in the process. Returns its
    /// result, or `failure` if there is no such thread.
    GPUSCOPE_COLD int retry_without_threads(int (*call)(void*), void* argument, int failure) {
        if (reporter_.in_forked_child() || inside_gpuscope) return failure;
        if (!run.active && !service_.is_running()) return failure;
        const bool was_serving = service_.stop();
        guarded(os::await_end_of_own_threads);
        const int result = call(argument);
        if (was_serving) guarded([this] { service_.start(); });
        return result;
    }

    const void* backend_table(text name) const { return backends_.table_of(name); }

    /// Safe in a signal handler, and in the child of a vfork.
    void note_stderr_redirection() {
        const saved_errors saved;
        if (!reporter_.in_forked_child()) reporter_.log().errors.note_redirection();
    }

private:
    enum class phases { running, finishing, finished };

    GPUSCOPE_COLD void start_collecting() {
        guarded([this] { backends_.start(); });
        // Should main leave by pthread_exit, a vendor's thread that is there for our sake would
        // keep the process alive.
        if (backends_.first_threads().size() > 1) main_thread_exit_.arm(this);
        if (backends_.telemetry().is_wanted()) guarded([this] { service_.keep_time(); });
        if (!options_.is_injected()) guarded([this] { announce_start(); });
        late_start_.end();
    }

    GPUSCOPE_COLD void announce_start() {
        print_warnings();
        if (service_.saves_periodically()) reporter_.save_startup_snapshot();
    }

    GPUSCOPE_COLD void print_warnings() {
        if (has_warned_.exchange(true)) return;
        for (const text warning : options_.warnings) reporter_.log().write_line("{}", {warning});
    }

    /// Until the first scope or launch a process has no thread and no signal handler of ours.
    GPUSCOPE_COLD void become_active() {
        if (!options_.no_signals) os::termination::take_signals(on_signal, is_reported);
        if (reporter_.is_silent_until_active()) {
            print_warnings();
            reporter_.mark_active();
            // The wait is short, as the caller may hold the loader's lock and the snapshot need it.
            if (service_.saves_periodically()) service_.save_snapshot(false, second / 2);
        }
        if (service_.saves_periodically() || run.trace) service_.start();
        if (backends_.telemetry().is_wanted()) service_.keep_time();  // anew in a forked child
    }

    GPUSCOPE_COLD void before_fork() noexcept {
        forks_.before_fork(run.running() && phase_ == phases::running &&
                           !reporter_.in_forked_child());
    }

    GPUSCOPE_COLD void stay_parent() noexcept {
        const saved_errors saved;
        if (forks_.in_parent()) reporter_.note_fork();
        if (may_report_abruptly() && os::forks_for_daemon()) before_leaving({"_exit"});
    }

    GPUSCOPE_COLD void become_child() noexcept {
        const saved_errors saved;
        os::termination::forget_parent();
        const os::utc_stamp* const start = forks_.in_child();
        if (!start || phase_ != phases::running) return run.scopes.stop();
        os::own_thread_count = 0;
        is_leaving_ = false;
        backends_.forget_parent();
        reporter_.forget_parent(*start);
        service_.forget_parent();
        run.windows.forget_parent();
    }

    /// For the endings that run no exit handler. Programs choose those where little is safe, so a
    /// process with nothing to say is left alone, and one that has crashed keeps its snapshot.
    GPUSCOPE_COLD bool may_report_abruptly() noexcept {
        if (reporter_.in_forked_child()) return false;
        os::termination::end_if_signalled();
        const bool has_news = run.active || !reporter_.is_silent_until_active() ||
                              (!inside_gpuscope && backends_.started_vendor());
        return has_news && !os::has_crashed();
    }

    /// False if another thread has begun.
    GPUSCOPE_COLD bool begin_finishing(ending how) {
        phases first = phases::running;
        if (!phase_.compare_exchange_strong(first, phases::finishing)) return false;
        ending_ = how;
        service_.cancel_timers();
        return true;
    }

    /// Returns whether it has ended, and says why if not.
    GPUSCOPE_COLD bool run_last_step(const exit_runner& runner, os::task step, i64 limit) {
        const char* obstacle = runner.obstacle();
        if (!obstacle && !runner.run(step, limit)) {
            obstacle =
                "gpuscope: no summary, because making it did not end in time. A file system may be "
                "hanging, or a signal handler has ended the program while it held a lock\n";
        }
        if (obstacle && (run.active || !reporter_.is_silent_until_active()))
            reporter_.log().errors.write_without_allocating(obstacle);
        return !obstacle;
    }

    GPUSCOPE_COLD void print_summary(const exit_runner& runner) {
        if (!reporter_.has_summary()) return;
        // The other endings drop what is in the program's buffers.
        if (text(ending_.by) == "exit") os::error_stream::flush_output_that_shares_it();
        runner.run(os::task_of<&reporter::print_summary>(reporter_), runner.limit());
    }

    GPUSCOPE_COLD void report_at_end() {
        const i64 end_ns = os::steady_ns();
        if (run.trace) run.scopes.trace_open_scopes();
        run.freeze();  // open scopes should not grow while we wait for records
        backends_.telemetry().stop();
        backends_.stop(ending_.runs_on ? backend::states::detached : backend::states::exiting);
        if (!run.is_cut_short) service_.await_snapshot(second);
        if (run.trace) end_trace();
        reporter_.conclude(end_ns, ending_);
    }

    GPUSCOPE_COLD void report_for_now() {
        const i64 end_ns = os::steady_ns();
        backends_.telemetry().catch_up();
        backends_.catch_up();
        if (run.trace && run.active) {
            run.scopes.trace_open_scopes();
            run.trace->queue.flush();
        }
        reporter_.conclude_for_now(end_ns, leaving_);
    }

    /// The program may have been ending already, on the thread that the signal has stopped.
    GPUSCOPE_COLD void report_after_signal() {
        guarded([this] {
            if (begin_finishing({os::termination::signal_name(), false})) report_at_end();
            if (os::wait_until(os::termination::limit, [this] { return reporter_.is_concluded(); }))
                reporter_.print_summary();
        });
        phase_ = phases::finished;
    }

    GPUSCOPE_COLD static void on_signal(os::interruption interrupted) {
        runtime& self = *instance;
        if (is_reported()) return;
        self.run.is_cut_short = true;
        const exit_runner runner(self.run, self.service_, interrupted);
        guarded([&] {
            const char* const obstacle = runner.obstacle();
            if (!obstacle) {
                runner.run(os::task_of<&runtime::report_after_signal>(self), 0);
                return;
            }
            self.reporter_.log().errors.write_without_allocating(obstacle);
            self.phase_ = phases::finished;
        });
    }

    static bool is_reported() { return instance->phase_ == phases::finished; }

    GPUSCOPE_COLD static void on_console_event(const char* signal) {
        instance->before_leaving({signal, false});
    }

    GPUSCOPE_COLD void end_trace() {
        trace_queue& queue = run.trace->queue;
        if (!run.active && reporter_.is_silent_until_active()) return queue.close();
        if (!run.active) run.trace->restart(0);  // an empty one
        queue.flush();
        queue.close();
        user_log& log = reporter_.log();
        if (queue.state() == trace_queue::states::stalled)
            log.write_line("the trace ends early, because writing it held the program up for 2 s");
        if (queue.state() == trace_queue::states::abandoned)
            log.write_line(
                "the trace ends early, because a signal handler interrupted its writing");
        if (const i64 count = queue.skipped_in_handlers) {
            log.write_line(
                "the trace lacks {} scopes of signal handlers that interrupted its writing",
                {count});
        }
    }

    GPUSCOPE_COLD static void on_activity() {
        guarded([&run = instance->run] {
            run.windows.notice_program();
            // Its scope may stay open until another thread ends the program.
            if (run.trace) run.trace->identify_thread(0);
        });
        if (!instance->run.active.exchange(true)) guarded([] { instance->become_active(); });
    }

    GPUSCOPE_COLD static void on_unmeasured_activity() {
        instance->forks_.explain(instance->reporter_.log().errors);
    }

    GPUSCOPE_COLD static void run_exit_step(os::task step) {
        if (!instance->run.running() || instance->reporter_.in_forked_child()) return;
        const exit_runner runner(instance->run, instance->service_);
        guarded([&] {
            if (!runner.obstacle()) runner.run(step, runner.limit());
        });
    }

    GPUSCOPE_COLD static void on_new_error(text backend_name, const logged_error& error) {
        const cancellation_deferred deferred;
        const u64 began = instance->run.scopes.clock().now();
        if (!instance->reporter_.print_if_first(backend_name, error)) return;
        on_activity();
        if (instance->reporter_.has_files()) {
            // A device reports a fault too, and the program may not live to the next reading.
            if (error.kind == abi::error_kind::fault) instance->backends_.telemetry().catch_up(0);
            instance->service_.save_snapshot(true, backend::snapshot_limit + write_limit);
        }
        instance->run.held_up_since(began);
    }

    GPUSCOPE_COLD static void on_held_up(i64 ns) {
        const os::tick_clock& clock = instance->run.scopes.clock();
        instance->run.held_up_since(
            clock.now() - static_cast<u64>(static_cast<double>(ns) / clock.ns_per_tick()));
    }

    GPUSCOPE_COLD static bool keep_time() {
        if (os::find_interruption(true) == os::interruption::in_allocator) return false;
        instance->service_.keep_time();
        return true;
    }

    GPUSCOPE_COLD static bool restore_tracing() {
        const bool is_restored = instance->backends_.restore_tracing();
        if (!is_restored) instance->service_.wake();
        return is_restored;
    }

    GPUSCOPE_COLD static void on_edge() {
        if (instance->backends_.telemetry().wants_edge()) instance->service_.wake();
    }

    GPUSCOPE_COLD static void on_device_expected() {
        runtime& self = *instance;
        if (!self.options_.telemetry && !self.options_.counters) return;
        self.backends_.telemetry().expect_device();
        // Until they have started, a new thread would be taken for a vendor's.
        if (self.backends_.started() && self.backends_.telemetry().is_wanted())
            self.service_.keep_time();
    }

    GPUSCOPE_COLD static void write_trace(list<trace_event> events) {
        if (!instance->reporter_.write_trace(events)) instance->run.trace->queue.close();
    }

    arena memory_;
    const settings options_;

public:
    run_state run{options_,
                  {on_activity,
                   on_new_error,
                   write_trace,
                   run_exit_step,
                   on_unmeasured_activity,
                   on_held_up,
                   {keep_time, restore_tracing, on_edge},
                   on_device_expected}};

private:
    os::late_start late_start_;
    backend_set backends_{run};
    reporter reporter_{run, backends_};
    service_thread service_{run, backends_, reporter_};
    fork_guard forks_{run, backends_, service_};
    os::thread_exit_hook main_thread_exit_{[](void*) {
        if (!instance->reporter_.in_forked_child())
            guarded([] { instance->service_.outlive_main_thread(); });
    }};
    std::atomic<phases> phase_{phases::running};
    ending ending_;
    /// Of `before_leaving`, which takes one caller at a time.
    ending leaving_;
    std::atomic<bool> is_leaving_{false};
    std::atomic<bool> has_warned_{false};
};

GPUSCOPE_END_DETAIL
