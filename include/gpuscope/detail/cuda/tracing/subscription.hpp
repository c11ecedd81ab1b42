// Our subscription to CUPTI, from start to last flush. CUPTI is never finalised: that races with
// other threads, and has crashed programs that use graphs.
#pragma once

#include <atomic>

#include "../../backend/backend.hpp"
#include "activity.hpp"
#include "call_dispatch.hpp"
#include "call_table.hpp"
#include "other_tools.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace cuda {

/// What the subscription tells its back end. All of these are called on the program's threads.
class subscription_listener {
public:
    /// The first context exists. The driver's exit handlers are registered by now.
    virtual void on_first_context() = 0;
    /// Records should be fetched: now if `urgent`, else when convenient.
    virtual void on_flush_due(bool urgent) = 0;
    /// A cooperative kernel is about to be launched, and this CUPTI may hang on it under MPS.
    virtual void on_cooperative_launch() = 0;
    /// Another tool has taken CUPTI's records without subscribing.
    virtual void on_takeover() = 0;

protected:
    ~subscription_listener() = default;
};

class subscription {
public:
    subscription(libraries& vendor, recorder& recorder, subscription_listener& listener)
        : vendor_(vendor),
          cupti_(vendor.cupti),
          recorder_(recorder),
          listener_(listener),
          calls_(vendor, recorder) {}

    GPUSCOPE_COLD void start(arena& memory, bool inside_init) {
        instance = this;
        if (!check("cuptiGetVersion", cupti_.get_version(&vendor_.facts.cupti_api_version))) return;
        // Activity state is shared with whoever holds the subscription, so without it touch
        // nothing.
        if (!subscribe(memory)) return;
        int devices = 0;
        const bool cuda_is_up = !inside_init && vendor_.driver.get_device_count &&
                                vendor_.driver.get_device_count(&devices) == 0;
        other_tool_ = find_earlier_tool(vendor_, cuda_is_up);
        watches_cooperative_ = vendor_.facts.cupti_api_version < 130000;
        check("cuptiGetCallbackName", table_.classify(cupti_));
        const bool ready = other_tool_ == other_tool_sign::none &&
                           check("cuptiActivityRegisterCallbacks",
                                 cupti_.register_buffers(on_request, on_complete)) &&
                           enable(resource_domain, init_finished) &&
                           enable(resource_domain, context_created) &&
                           enable(resource_domain, context_destroy_starting) &&
                           enable(resource_domain, stream_created) &&
                           enable(resource_domain, stream_destroy_starting) &&
                           enable_calls(call_table::selection::all, true);
        if (!ready) {
            cupti_.unsubscribe(subscriber_);
            return;
        }
        cupti_.enable_callback(1, subscriber_, state_domain, fatal_error);  // only from 12.2
        for (const u32 id : {node_created, node_destroy_starting, node_cloned})
            cupti_.enable_callback(cupti_.get_node_id != nullptr, subscriber_, resource_domain, id);
        state_ = states::listening;
        if (inside_init || cuda_is_up) begin_tracing();
    }

    GPUSCOPE_COLD bool flush(u32 flags) {
        if (!tracing_ || !saw_context() || is_finalised()) return false;
        const bool flushed = check("cuptiActivityFlushAll", cupti_.flush(flags));
        take_dropped(nullptr, 0);
        return flushed;
    }

    /// A flush does not wait for running work, and forcing one gives that work no times.
    GPUSCOPE_COLD void flush_to_the_end(bool program_runs_on) {
        sample_is_over_ = calls_.streams().close(second);
        if (sample_is_over_ && !is_finalised()) calls_.sampler().end_session();
        final_wait end(recorder_, program_runs_on, limit_for_unfinished_work(program_runs_on));
        while (flush(0) &&
               (buffers_.any_lent() || (recorder_.records().outstanding && !first_failure())) &&
               end.wait()) {
        }
        const bool had_lent = buffers_.any_lent();
        const u64 handovers = buffers_.handovers();
        if (!flush(forced_flush) || buffers_.handovers() != handovers) return;
        if (other_tool_ == other_tool_sign::replaced_clock) return;
        if (had_lent) {
            other_tool_ = other_tool_sign::kept_our_buffers;
        } else if (other_tool_ == other_tool_sign::none && recorder_.records().outstanding &&
                   !recorder_.is_cut_short() && last_kernel_ > launches_at_last_buffer_) {
            other_tool_ = other_tool_sign::silence;
        }
    }

    /// From now on, callbacks only end a sample that they have begun.
    void stop_listening() {
        states expected = states::listening;
        state_.compare_exchange_strong(expected, states::stopped);
    }

    /// Frees the program from the cost of tracing.
    GPUSCOPE_COLD void disable_tracing() {
        if (!may_disable_tracing()) return;
        for (const u32 kind : traced_kinds) cupti_.disable_activity(kind);
        if (asked_for_ids_) cupti_.disable_activity(driver_activity);
    }

    /// The same for a pause. Waits, allocations and captures are still followed.
    GPUSCOPE_COLD void suspend() {
        if (is_suspended_ || !listening() || is_pytorch_profiling()) return;
        calls_.sampler().end_session();
        const bool spoils_graphs = restart_spoils_graphs();
        if (spoils_graphs || vendor_.facts.cupti_api_version == 130000) stayed_on_ = true;
        if (spoils_graphs || !may_disable_tracing()) return;
        is_suspended_ = true;
        for (const u32 kind : traced_kinds) cupti_.disable_activity(kind);
        // Before a wait of ours, we must know of every launch that may hold a stream up.
        if (calls_.may_wait()) return;
        enable_calls(call_table::selection::per_launch, false);
        recorder_.note_unwatched_launches();
    }

    /// Returns whether tracing had been off.
    GPUSCOPE_COLD bool resume() {
        if (!is_suspended_.exchange(false) || !listening()) return false;
        was_restarted_ = true;
        recorder_.expect_untraced_work();
        enable_calls(call_table::selection::per_launch, true);
        if (!calls_.may_wait()) recorder_.note_unwatched_launches();
        // The next launch gives way to it.
        if (!is_pytorch_profiling()) enable_tracing();
        return true;
    }

    /// Before 13.1 Update 1, tracing that has been off can give a graph's work the wrong launch.
    bool restart_spoils_graphs() {
        return vendor_.facts.cupti_api_version < 130101 && calls_.streams().any_graph();
    }
    bool was_restarted() const { return was_restarted_; }
    /// In a pause, because of a fault of this CUPTI.
    bool stayed_on() const { return stayed_on_; }

    /// Frees the subscription for another profiler, unless a sample needs a callback to end.
    GPUSCOPE_COLD void unsubscribe() {
        if (!is_finalised() && sample_is_over_) cupti_.unsubscribe(subscriber_);
    }

    /// Call once it is known that no GPU is shared through MPS.
    void allow_cooperative_launches() { watches_cooperative_ = false; }

    other_tool_sign other_tool() const { return other_tool_; }

    GPUSCOPE_COLD failure first_failure() {
        const os::lock held(failure_mutex_);
        return failure_;
    }

    list<counter_facts> counter_outcomes(arena& memory) { return calls_.sampler().facts(memory); }

    bool listening() const { return state_.load(std::memory_order_acquire) == states::listening; }
    /// The program has initialised CUDA.
    bool saw_cuda() const { return progress_ != progress::none; }
    bool saw_context() const { return progress_ == progress::has_context; }
    /// How the program's own attempt to initialise CUDA failed, where CUPTI showed it; else 0.
    int init_error() const { return init_error_; }

private:
    /// `finalised` means that CUPTI has shut itself down, and may no longer be called.
    enum class states { absent, listening, stopped, finalised };
    /// How far the program has got with CUDA.
    enum class progress { none, initialised, has_context };

    static constexpr u32 traced_kinds[] = {kernel_activity, copy_activity, peer_copy_activity,
                                           memset_activity};
    /// CUPTI hands over only full buffers, so an idle thread's records would fall far behind.
    static constexpr u64 launches_between_flushes = 16384;

    /// The buffer callbacks have no user pointer.
    static inline subscription* instance = nullptr;

    bool is_finalised() const { return state_ == states::finalised; }

    /// In CUPTI 13.0.0, switching kernel tracing off can deadlock. And it is on for all tools or
    /// for none.
    bool may_disable_tracing() const {
        return !is_finalised() && tracing_ && vendor_.facts.cupti_api_version != 130000 &&
               other_tool_ == other_tool_sign::none;
    }

    bool is_pytorch_profiling() const { return has_foreign_clock(cupti_) && has_pytorch(); }

    /// How long work that is still running is waited for.
    GPUSCOPE_COLD i64 limit_for_unfinished_work(bool program_runs_on) {
        // A host function that exit would have cut off must not get to run.
        if (calls_.saw_fault() || (!program_runs_on && calls_.streams().any_held())) return 0;
        if (other_tool_ == other_tool_sign::replaced_clock) return 0;
        const bool nothing_runs = calls_.has_drained() && contexts_made_ == 1;
        return nothing_runs ? 100 * millisecond : backend::unfinished_work_limit;
    }

    GPUSCOPE_COLD bool check(const char* call, int code) {
        if (code != cupti_code::success) remember(vendor_.cupti_failure(call, code));
        return code == cupti_code::success;
    }

    GPUSCOPE_COLD void remember(const failure& failed) {
        const os::lock held(failure_mutex_);
        if (failure_) return;
        failure_ = {failed.call, failed.code, failure_memory_.copy(failed.detail)};
    }

    GPUSCOPE_COLD bool subscribe(arena& memory) {
        char holder[128] = {};
        subscriber_params params;
        params.name = "gpuscope";
        params.holder_name = holder;
        params.holder_name_size = sizeof holder - 1;
        // From 13.3, a subscriber of the second form may be refused the first form of other calls.
        const bool is_named = cupti_.subscribe_named && vendor_.facts.cupti_api_version < 130300;
        const int code = is_named ? cupti_.subscribe_named(&subscriber_, on_callback, this, &params)
                                  : cupti_.subscribe(&subscriber_, on_callback, this);
        if (code == cupti_code::success) return true;
        if (!contains(holder, "<not provided>")) vendor_.facts.holder = memory.copy(holder);
        const char* const call = is_named ? "cuptiSubscribe_v2" : "cuptiSubscribe";
        // Not even the code's name is asked for.
        remember(
            {call, code,
             code == cupti_code::multiple_subscribers ? "CUPTI has a subscriber already" : ""});
        return false;
    }

    GPUSCOPE_COLD bool enable(u32 domain, u32 id) {
        return check("cuptiEnableCallback", cupti_.enable_callback(1, subscriber_, domain, id));
    }

    GPUSCOPE_COLD bool enable_calls(call_table::selection which, bool on) {
        const int code = table_.enable(cupti_, subscriber_, which, on);
        calls_.note_switch();
        return check("cuptiEnableCallback", code);
    }

    /// Call once the program has initialised CUDA, and not before. A child forked before that has
    /// lost the thread that returns CUPTI's full buffers, and gets them only by our flushes.
    GPUSCOPE_COLD void begin_tracing() {
        progress expected = progress::none;
        if (progress_.compare_exchange_strong(expected, progress::initialised)) enable_tracing();
    }

    GPUSCOPE_COLD void enable_tracing() {
        const cancellation_deferred deferred;
        for (const u32 kind : traced_kinds) {
            if (!check("cuptiActivityEnable", cupti_.enable_activity(kind))) return;
            tracing_ = true;
        }
    }

    GPUSCOPE_COLD void note_context() {
        begin_tracing();
        if (progress_.exchange(progress::has_context) != progress::has_context)
            listener_.on_first_context();
    }

    /// NVIDIA documents correlation ids only with API records on, though it gives them anyway. Once
    /// it has given one, a 0 only means that they have wrapped.
    GPUSCOPE_COLD void note_first_id(u32 id) {
        if (id) has_ids_ = true;
        if (id || !tracing_ || asked_for_ids_.exchange(true)) return;
        const cancellation_deferred deferred;
        check("cuptiActivityEnable", cupti_.enable_activity(driver_activity));
    }

    GPUSCOPE_COLD void take_dropped(void* context, u32 stream) {
        size_t count = 0;
        const int code = cupti_.take_dropped_count(context, stream, &count);
        if (check("cuptiActivityGetNumDroppedRecords", code) && count)
            recorder_.dropped(static_cast<i64>(count));
    }

    void on_call(call_kind kind, const callback_data& call) {
        if (call.site != call_entry) {
            if (!saw_context()) note_early_result(call);
            calls_.exit(kind, call);
            return;
        }
        const bool needs_context = kind.does != role::plain && kind.does != role::last_error &&
                                   kind.does != role::retain_context &&
                                   kind.does != role::release_context;
        if (needs_context && !saw_context()) call.context ? note_context() : begin_tracing();
        if (!has_ids_.load(std::memory_order_relaxed)) note_first_id(call.correlation_id);
        if (GPUSCOPE_UNLIKELY(watches_cooperative_.load(std::memory_order_relaxed)) &&
            runs_kernels(kind) && is_cooperative(kind, call)) {
            listener_.on_cooperative_launch();
            if (!listening()) return;
        }
        if (calls_.is_teardown(kind, call)) {
            calls_.sampler().end_session();
            listener_.on_flush_due(true);
        }
        const u64 launches = calls_.enter(kind, call);
        if (!launches) return;
        if (GPUSCOPE_UNLIKELY(call_dispatch::clock_jumped()) && yield_to_pytorch()) return;
        if (kind.does < role::graph) last_kernel_.store(launches, std::memory_order_relaxed);
        if (launches % launches_between_flushes != 0) return;
        call_dispatch::note_delay();
        listener_.on_flush_due(false);
    }

    /// PyTorch's profiler replaces CUPTI's clock as it starts. It drops buffers that are not its
    /// own, so ours must be out of CUPTI before this launch's record is written.
    GPUSCOPE_COLD bool yield_to_pytorch() {
        if (!is_pytorch_profiling()) return false;
        other_tool_ = other_tool_sign::replaced_clock;
        listener_.on_takeover();
        return true;
    }

    GPUSCOPE_COLD void note_early_result(const callback_data& call) {
        const int code = call.return_value ? *call.return_value : 0;
        if (code == driver_code::no_device || code == driver_code::insufficient_driver ||
            code == driver_code::system_driver_mismatch ||
            code == driver_code::compat_not_supported ||
            (code && starts_with(call.function_name, "cuInit"))) {
            init_error_ = code;
        }
    }

    GPUSCOPE_COLD void on_event(u32 domain, u32 id, const void* data) {
        if (domain == state_domain && id == fatal_error) {
            const auto& state = *static_cast<const state_data*>(data);
            state_ = states::finalised;
            remember(
                {"CUPTI's fatal error callback", state.result, state.message ? state.message : ""});
        } else if (domain == resource_domain && id == init_finished) {
            begin_tracing();
        } else if (domain == resource_domain && id == context_created) {
            if (++contexts_made_ > 1) calls_.sampler().note_second_context();
            note_context();
        } else if (domain == resource_domain && id >= node_created) {
            const void* const graph = static_cast<const resource_data*>(data)->graph;
            if (graph)
                calls_.graphs().on_node_event(id, *static_cast<const graph_data*>(graph),
                                              calls_.streams());
        } else if (domain == resource_domain) {
            const auto& resource = *static_cast<const resource_data*>(data);
            stream_tracker& streams = calls_.streams();
            if (id == context_destroy_starting) calls_.context_destroyed(resource.context);
            if (id == stream_created) streams.stream_created(resource.context, resource.stream);
            if (id == stream_destroy_starting)
                streams.stream_destroyed({key_of(resource.context), key_of(resource.stream)});
        }
    }

    static void on_callback(void* user, u32 domain, u32 id, const void* data) noexcept {
        auto& self = *static_cast<subscription*>(user);
        const bool is_call = domain == driver_domain || domain == runtime_domain;
        if (!data || (is_call && (inside_gpuscope || id >= call_table::max_id))) return;
        const auto& call = *static_cast<const callback_data*>(data);
        if (is_call && call_dispatch::is_routine(self.table_.kind_of(domain, id), call)) return;
        self.dispatch(domain, id, data);
    }

    /// Kept out of `on_callback`, so that the calls which that skips set up no large stack
    /// frame.
    GPUSCOPE_NOINLINE void dispatch(u32 domain, u32 id, const void* data) noexcept {
        if (!listening() || !recorder_.is_running()) return dispatch_when_stopped(domain, id, data);
        guarded_quickly([&] {
            if (domain != driver_domain && domain != runtime_domain)
                return on_event(domain, id, data);
            on_call(table_.kind_of(domain, id), *static_cast<const callback_data*>(data));
        });
    }

    GPUSCOPE_COLD void dispatch_when_stopped(u32 domain, u32 id, const void* data) noexcept {
        if (domain != driver_domain && domain != runtime_domain) return;
        const call_kind kind = table_.kind_of(domain, id);
        if (is_launch(kind) ||
            (kind.does >= role::allocate && kind.does <= role::allocate_physical))
            recorder_.note_unmeasured_work();
        // Left open, a sample would keep NVIDIA's profiler on, and make every later kernel wait.
        if (call_dispatch::is_sampling() &&
            static_cast<const callback_data*>(data)->site != call_entry && !is_finalised())
            guarded([this] { calls_.abandon_sample(); });
    }

    static void on_request(std::uint8_t** buffer, size_t* size, size_t* max_records) noexcept {
        subscription& self = *instance;
        *max_records = 0;
        call_dispatch::note_delay();
        self.buffers_.lend(*buffer, *size, self.vendor_.facts.cupti_api_version >= 27);
        self.launches_at_last_buffer_ = self.recorder_.launch_count();
    }

    static void on_complete(void* context, u32 stream, std::uint8_t* buffer, size_t /*size*/,
                            size_t valid_size) noexcept {
        subscription& self = *instance;
        if (buffer && !self.buffers_.is_ours(buffer)) {
            self.other_tool_ = other_tool_sign::foreign_buffer;
            return;
        }
        guarded([&] {
            if (!self.recorder_.is_running()) return;
            self.check("cuptiActivityGetNextRecord",
                       fold_records(self.cupti_, self.vendor_.facts.cupti_api_version,
                                    self.recorder_, self.calls_.graphs(), buffer, valid_size));
            self.take_dropped(context, stream);
        });
        self.launches_at_last_buffer_ = self.recorder_.launch_count();
        self.buffers_.take_back(buffer);
    }

    libraries& vendor_;
    const cupti_api& cupti_;
    recorder& recorder_;
    subscription_listener& listener_;
    call_dispatch calls_;
    activity_buffers buffers_;
    void* subscriber_ = nullptr;
    call_table table_;

    std::atomic<states> state_{states::absent};
    std::atomic<progress> progress_{progress::none};
    std::atomic<bool> tracing_{false};
    std::atomic<bool> is_suspended_{false}, was_restarted_{false}, stayed_on_{false};
    std::atomic<bool> has_ids_{false};
    std::atomic<bool> asked_for_ids_{false};
    std::atomic<bool> watches_cooperative_{false};
    std::atomic<int> init_error_{0};
    std::atomic<int> contexts_made_{0};
    std::atomic<other_tool_sign> other_tool_{other_tool_sign::none};
    /// The launch counts at the latest kernel, and when CUPTI last took or returned a buffer.
    std::atomic<u64> last_kernel_{0};
    std::atomic<u64> launches_at_last_buffer_{0};
    bool sample_is_over_ = true;

    os::mutex failure_mutex_;
    failure failure_;
    arena failure_memory_;
};

}  // namespace cuda
GPUSCOPE_END_DETAIL
