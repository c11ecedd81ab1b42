// The CUDA back end: when vendor calls are made, on which thread, and what is said of them.
#pragma once

#include <atomic>

#include "../abi/backend_tables.hpp"
#include "../backend/fetching_backend.hpp"
#include "diagnosis/cupti.hpp"
#include "diagnosis/driver.hpp"
#include "tracing/devices.hpp"
#include "tracing/subscription.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace cuda {

class cuda_backend final : public fetching_backend, subscription_listener {
public:
    GPUSCOPE_COLD explicit cuda_backend(recorder& to) : fetching_backend(to) { instance = this; }

    /// Loads on the calling thread, because a plugin's initialiser holds the loader's lock, which a
    /// thread of ours would need.
    GPUSCOPE_COLD void start() override {
        environment_at_start_ = gather_environment_facts(memory_);
        // Loading CUPTI costs time and memory, which a process that never uses CUDA is spared.
        const bool awaits_injection = recorder_.options().is_injected() ||
                                      names_our_library(environment_at_start_.injection_path);
        loading_ = loading::awaiting_injection;
        if (!awaits_injection) load(loading::done_at_start);
    }

    GPUSCOPE_COLD bool vendor_has_started() override {
        return loading_ == loading::in_progress || initialised_by_program_ ||
               subscription_.saw_cuda() || subscription_.init_error();
    }

    GPUSCOPE_COLD const void* table() const override {
        static constexpr abi::cuda_table functions{sizeof functions, on_injection, on_other_tool};
        return &functions;
    }

    /// It needs no CUPTI, and initialises nothing.
    GPUSCOPE_COLD void find_devices_in_use() override {
        const driver_api& driver = vendor_.driver;
        int count = 0;
        if (!can_fetch() || !program_runs_on() || !driver.get_device_count ||
            driver.get_device_count(&count) != 0)
            return;
        initialised_by_program_ = true;
        if (!devices_read_)
            run_on_worker(os::task_of<&cuda_backend::read_devices>(*this), snapshot_limit);
        const run_facts run = run_.read();
        for (int device = 0; device < count; ++device) {
            const bool is_in_use = has_primary_context(driver, device);
            recorder_.describe_use(static_cast<u32>(device), is_in_use,
                                   run.mps ? "under MPS, one server stands for all its clients"
                                   : run.display_model
                                       ? "under WDDM, every program with a window is listed"
                                       : nullptr);
            if (is_in_use && !subscription_.listening()) recorder_.note_untraced_use();
        }
    }

    GPUSCOPE_COLD backend_status status(arena& memory) override {
        const library_facts& library = vendor_.facts;
        backend_status status;
        if (!is_loaded()) {  // the driver would have called us
            status.listening = names_our_library(environment_at_start_.injection_path);
            return status;
        }
        run_facts run = run_.read();
        run.stuck_in = stuck_in();
        run.could_not_start_thread = last_fetch() == os::outcome::no_thread;
        run.cupti_failure = subscription_.first_failure();
        run.other_tool =
            run.other_tool_call.empty() ? subscription_.other_tool() : other_tool_sign::asked;
        run.missing_records = missing_records();
        run.tracing_stayed_on = subscription_.stayed_on();
        run.may_mismatch_graphs =
            subscription_.was_restarted() && subscription_.restart_spoils_graphs();
        if (const int code = load_acquire(vendor_.cupti.clock_error);
            code && run.missing_records && !run.cupti_failure)
            run.cupti_failure = {"cuptiGetTimestamp", code, {}};

        // The program may have changed its variables; look again when that could matter.
        const system_facts system = gather_system_facts(
            memory, run.init_failure ? gather_environment_facts(memory) : environment_at_start_);

        // Without a GPU, CUPTI gives only this code, and the driver no longer tells at exit how
        // the program's cuInit failed.
        if (run.cupti_failure.code == cupti_code::unknown && initialised_by_program_ &&
            !devices_read_ && !run.init_failure && !system.device_node_count && !os::on_windows &&
            !system.machine.wsl2 && !system.jetson)
            run.init_failure = {"cuInit", driver_code::deinitialized};

        // Many a process links CUDA and never uses it.
        const bool only_links_cuda =
            was_never_injected() && !initialised_by_program_ && !recorder_.has_activity();
        status.in_use = shows_sign(memory) && !only_links_cuda;
        const text driver_file = os::real_path(memory, library.driver_path.data());
        status.problem = driver_diagnosis(memory, library, run, system, driver_file).decide();
        if (!status.problem && was_never_injected()) {
            if (initialised_by_program_) status.problem = explain_lack_of_injection(memory, system);
        } else if (!status.problem) {
            cupti_diagnosis diagnosis(memory, library, run, system);
            status.problem = diagnosis.decide();
            status.problem_spares_telemetry = true;
            if (!status.problem) status.note = diagnosis.advice();
        }
        status.listening = !status.problem;
        // CUPTI keeps the time of day, except under WSL2 from release 13.
        const bool is_monotonic = system.machine.wsl2 && library.cupti_api_version >= 130000;
        const i64 step = is_monotonic ? 0 : os::time_of_day_offset_ns() - time_of_day_offset_;
        status.clock_was_stepped =
            (step < 0 ? -step : step) > 10 * millisecond + recorder_.clock().age_ns() / 100;
        describe_counters(memory, system, status);
        return status;
    }

private:
    /// It only moves down this list, and ends at one of the last three.
    enum class loading {
        not_started,
        awaiting_injection,
        in_progress,
        done_at_start,
        done_on_injection,
        /// The driver never called us. It was opened at the end, only to learn why.
        done_to_diagnose
    };

    static inline cuda_backend* instance = nullptr;

    bool is_loaded() const { return loading_ > loading::in_progress; }
    bool was_never_injected() const { return loading_ == loading::done_to_diagnose; }

    GPUSCOPE_COLD void load(loading done) {
        loading expected = loading::awaiting_injection;
        if (!loading_.compare_exchange_strong(expected, loading::in_progress)) return;
        loader finder(memory_, recorder_.options().library_path, vendor_);
        if (finder.open_driver() && done != loading::done_to_diagnose && finder.open_cupti())
            subscription_.start(memory_, done == loading::done_on_injection);
        if (done == loading::done_on_injection) initialised_by_program_ = true;
        loading_ = done;
        // Without CUPTI, nothing will tell when the program starts to use a device.
        if (can_fetch() && !subscription_.listening() && done != loading::done_to_diagnose)
            recorder_.expect_device();
    }

    GPUSCOPE_COLD static void on_injection() noexcept {
        if (instance->recorder_.is_running())
            guarded([] { instance->load(loading::done_on_injection); });
    }

    /// Hands CUPTI over with none of our buffers in it, or the other tool would lose the records
    /// that go into them.
    GPUSCOPE_COLD static void on_other_tool(const char* call) noexcept {
        cuda_backend& self = *instance;
        if (inside_gpuscope || !self.recorder_.is_running() || !self.subscription_.listening())
            return;
        guarded([&] {
            self.run_->other_tool_call = call;
            self.stop(states::detached);
        });
    }

    bool can_fetch() const override { return is_loaded() && vendor_.facts.driver_version; }

    GPUSCOPE_COLD void on_stop() override {
        arena scratch;
        if (loading_ == loading::awaiting_injection &&
            (os::library::loaded(file_names.driver) || has_runtime(scratch)))
            load(loading::done_to_diagnose);
        fetching_backend::on_stop();
        subscription_.stop_listening();
        if (can_fetch() && program_runs_on()) recorder_.expect_device();
    }

    GPUSCOPE_COLD bool suspend_tracing() override {
        if (!subscription_.listening()) return true;
        if (!subscription_.saw_context()) return false;
        if (!pause_seen_at_) pause_seen_at_ = os::steady_ns();
        const auto outcome =
            run_on_worker(os::task_of<&cuda_backend::suspend>(*this), snapshot_limit);
        // No deadline: this thread is ours, and `resume_tracing` must not overtake the worker.
        while (!os::wait_until(second, [this] { return !is_suspending_; })) {
        }
        return outcome == os::outcome::done && !awaits_records_;
    }

    GPUSCOPE_COLD void resume_tracing() override {
        pause_seen_at_ = 0;
        subscription_.resume();
    }

    /// Exit handlers run in reverse, so this one comes before the driver's teardown. The report is
    /// printed later, after static destructors.
    GPUSCOPE_COLD void on_first_context() override {
        os::at_exit([] { instance->stop_before_vendor_exits(); });
        recorder_.expect_device();
        run_on_worker(os::task_of<&cuda_backend::read_devices>(*this), 0);
    }

    GPUSCOPE_COLD void on_flush_due(bool urgent) override {
        if (urgent) {
            catch_up();
        } else if (!has_stopped()) {
            fetch_in_background();
        }
    }

    GPUSCOPE_COLD void on_cooperative_launch() override {
        run_on_worker(os::task_of<&cuda_backend::read_devices>(*this), snapshot_limit);
        if (!run_->mps) return;
        run_->stopped_for_cooperative_launch = true;
        stop(states::detached_in_callback);
    }

    GPUSCOPE_COLD void on_takeover() override { stop(states::detached_in_callback); }

    GPUSCOPE_COLD bool shows_sign(arena& memory) const {
        return vendor_.facts.driver_was_loaded || initialised_by_program_ ||
               subscription_.saw_cuda() || has_runtime(memory);
    }

    GPUSCOPE_COLD static bool has_runtime(arena& memory) {
        return os::nvcc_major_in_process() ||
               !os::find_module(os::loaded_modules(memory), file_names.runtime).empty();
    }

    GPUSCOPE_COLD void describe_counters(arena& memory, const system_facts& system,
                                         backend_status& status) {
        if (!recorder_.options().counters && !status.problem)
            status.counter_forecast = predict_counter_access(memory, system);
        if (status.problem && !recorder_.records().any) return;
        for (counter_facts facts : subscription_.counter_outcomes(memory)) {
            facts.mps = run_.read().mps;
            const char* const note =
                facts.samples && status.counters.empty()
                    ? "Launches sampled for counters are counted but not timed, and they "
                      "lengthen host times."
                    : "";
            memory.append(status.counters) = {facts.device, facts.samples != 0,
                                              counter_diagnosis(memory, facts, system).decide(),
                                              note};
        }
    }

    // The rest runs on the worker thread.

    GPUSCOPE_COLD void fetch() override {
        learn_whether_cuda_came_up();
        if (subscription_.saw_cuda()) read_devices();
        about_to_call("cuptiActivityFlushAll");
        subscription_.flush(0);
    }

    /// A launch that was counted just before the pause may not have reached the driver yet, and
    /// would then leave no record. So tracing stays on for a while if some record is still to come.
    GPUSCOPE_COLD void suspend() {
        if (has_stopped()) return;
        about_to_call("cuptiActivityFlushAll");
        subscription_.flush(0);
        is_suspending_ = true;
        const i64 since = pause_seen_at_;
        const bool is_due =
            since && (!recorder_.records().outstanding || os::steady_ns() - since > second);
        about_to_call("cuptiActivityDisable");
        if (is_due && !has_stopped()) guarded([this] { subscription_.suspend(); });
        is_suspending_ = false;
        awaits_records_ = !is_due;
    }

    GPUSCOPE_COLD void fetch_last() override {
        const bool runs_on = program_runs_on();
        learn_whether_cuda_came_up();
        if (!subscription_.listening() && !subscription_.saw_cuda() && !runs_on)
            initialise_to_learn_why();
        if (subscription_.saw_cuda() || initialised_by_program_) read_devices();
        about_to_call("cuptiActivityFlushAll");
        subscription_.flush_to_the_end(runs_on);
        if (subscription_.first_failure() || recorder_.records().outstanding)
            narrow_to_devices_in_use();
        if (!runs_on || !subscription_.listening()) return;
        about_to_call("cuptiActivityDisable");
        subscription_.disable_tracing();
        // Another thread's launch may have been lent a buffer since, which the next tool would get.
        if (subscription_.other_tool() == other_tool_sign::none) subscription_.flush(forced_flush);
        about_to_call("cuptiUnsubscribe");
        if (state() == states::detached) subscription_.unsubscribe();
    }

    /// CUPTI calls nobody back when cuInit fails, but the driver answers differently once it has
    /// been tried.
    GPUSCOPE_COLD void learn_whether_cuda_came_up() {
        if (subscription_.saw_context() || !vendor_.driver.get_device_count) return;
        int count = 0;
        about_to_call("cuDeviceGetCount");
        const int code = vendor_.driver.get_device_count(&count);
        if (code != driver_code::not_initialized) initialised_by_program_ = true;
        const bool never_came_up = subscription_.listening() && !subscription_.saw_cuda();
        if (const int seen = subscription_.init_error()) {
            note_init_failure(vendor_.driver_failure("the program's first CUDA call", seen));
        } else if (code == driver_code::deinitialized ? never_came_up
                                                      : code != 0 && initialised_by_program_) {
            note_init_failure(vendor_.driver_failure("cuDeviceGetCount", code));
        }
    }

    /// CUPTI's codes hide why it could not start, but cuInit's tell. Call only as the process ends.
    GPUSCOPE_COLD void initialise_to_learn_why() {
        arena memory;
        const bool wanted = shows_sign(memory) || recorder_.options().names("cuda");
        if (!wanted || was_never_injected() || !vendor_.driver.init) return;
        if (subscription_.first_failure().code == cupti_code::multiple_subscribers ||
            subscription_.other_tool() != other_tool_sign::none)
            return;
        about_to_call("cuInit");
        const int code = vendor_.driver.init(0);
        if (code == driver_code::success) read_devices();
        if (code != 0 && code != driver_code::deinitialized)
            note_init_failure(vendor_.driver_failure("cuInit", code));
    }

    GPUSCOPE_COLD void note_init_failure(const failure& failed) {
        if (!run_.read().init_failure || failed.code != driver_code::deinitialized)
            run_->init_failure = failed;
    }

    GPUSCOPE_COLD void read_devices() {
        const driver_api& driver = vendor_.driver;
        int count = 0;
        about_to_call("cuDeviceGetCount");
        if (devices_read_ || !driver.get_device_count || driver.get_device_count(&count) != 0)
            return;
        about_to_call("a query of the device's properties");
        bool mps = false;
        for (int device = 0; device < count; ++device) {
            mps |= is_shared_through_mps(driver, device);
            const auto capability = static_cast<int>(
                describe_device(driver, device, recorder_).compute_capability.or_zero());
            if (!capability) continue;
            const bool display_model =
                os::on_windows && starts_with(driver_model(driver, device), "WDDM");
            const run_facts known = run_.read();  // only this thread changes these
            run_->display_model |= display_model;
            run_->oldest_device =
                known.oldest_device ? smaller(known.oldest_device, capability) : capability;
            run_->newest_device = larger(known.newest_device, capability);
        }
        if (!mps) subscription_.allow_cooperative_launches();
        run_->mps = mps;
        devices_read_ = true;
    }

    /// So that a GPU which the program leaves alone is not blamed for a failure.
    GPUSCOPE_COLD void narrow_to_devices_in_use() {
        const run_facts known = run_.read();
        if (known.oldest_device == known.newest_device) return;
        int count = 0;
        about_to_call("cuDevicePrimaryCtxGetState");
        if (vendor_.driver.get_device_count(&count) != 0) return;
        int oldest = known.newest_device;
        int newest = 0;
        for (int device = 0; device < count; ++device) {
            const int capability = capability_if_in_use(vendor_.driver, device);
            if (capability) oldest = smaller(oldest, capability);
            newest = larger(newest, capability);
        }
        if (!newest) return;
        run_->oldest_device = oldest;
        run_->newest_device = newest;
    }

    libraries vendor_;
    environment_facts environment_at_start_;
    subscription subscription_{vendor_, recorder_, *this};
    const i64 time_of_day_offset_ = os::time_of_day_offset_ns();
    std::atomic<loading> loading_{loading::not_started};
    std::atomic<bool> initialised_by_program_{false};

    /// When we were first asked to suspend tracing in this pause, or 0.
    std::atomic<i64> pause_seen_at_{0};
    std::atomic<bool> is_suspending_{false}, awaits_records_{false};

    arena memory_;
    std::atomic<bool> devices_read_{false};

    os::synchronised<run_facts> run_;
};

}  // namespace cuda
GPUSCOPE_END_DETAIL
