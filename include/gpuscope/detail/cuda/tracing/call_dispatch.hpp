// Turns CUPTI's callbacks around driver and runtime calls into launches, waits, allocations and
// errors. A runtime call makes driver calls with the same correlation id; only the outermost
// counts.
#pragma once

#include <atomic>

#include "../../backend/recorder.hpp"
#include "../../base/kernel_names.hpp"
#include "../counters/sampler.hpp"
#include "../objects/graph_scopes.hpp"
#include "allocation_calls.hpp"
#include "call_timer.hpp"
#include "failures.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace cuda {

class call_dispatch {
public:
    call_dispatch(const libraries& vendor, recorder& recorder)
        : vendor_(vendor), recorder_(recorder) {}

    /// Whether this tells us nothing new, as three of a launch's four callbacks usually do not:
    /// those of the driver's launch inside the runtime's, and the return. If so, it has been dealt
    /// with.
    static bool is_routine(call_kind kind, const callback_data& call) {
        thread_state& thread = this_thread;
        if (!runs_kernels(kind) || !thread.has_launch || thread.launch_id != call.correlation_id)
            return false;
        if (call.site == call_entry) {
            if (thread.depth != 1) return false;
            thread.depth = 2;
            return true;
        }
        const bool is_done = thread.depth == 1 && thread.ends_plainly &&
                             !thread.times.call.is_watched && call.return_value &&
                             *call.return_value == 0;
        if (thread.depth != 2 && !is_done) return false;
        --thread.depth;
        return true;
    }

    /// Returns the number of launches so far if this call is one, else 0.
    GPUSCOPE_ALWAYS_INLINE u64 enter(call_kind kind, const callback_data& call) {
        thread_state& thread = this_thread;
        if (GPUSCOPE_UNLIKELY(thread.switches != switches_.load(std::memory_order_relaxed)))
            forget_unfinished_call(call);
        if (thread.depth++ == 0) {
            thread.call_id = call.correlation_id;
            thread.has_launch = false;
            thread.times.call = {};
        }
        if (GPUSCOPE_UNLIKELY(kind.timed != timing::none)) begin_timing(kind, call);
        if (GPUSCOPE_UNLIKELY(kind.is_unseen) && !thread.unseen_depth)
            thread.unseen_depth = thread.depth;
        if (GPUSCOPE_UNLIKELY(kind.does == role::graph || may_wait_) && thread.depth == 1 &&
            runs_kernels(kind))
            before_kernels(kind, call);
        if (is_launch(kind)) return enter_launch(kind, call);
        if (is_rare(kind)) enter_rare(kind, call);
        return 0;
    }

    GPUSCOPE_ALWAYS_INLINE void exit(call_kind kind, const callback_data& call) {
        thread_state& thread = this_thread;
        if (thread.depth == 0) return;  // the call began before we subscribed
        const u32 depth = thread.depth--;
        const int code = call.return_value ? *call.return_value : 0;
        if (GPUSCOPE_UNLIKELY(kind.timed != timing::none)) end_timing(kind, call, depth, code);
        if (GPUSCOPE_UNLIKELY(kind.is_unseen) && thread.unseen_depth == depth) {
            thread.unseen_depth = 0;
            if (code == 0) recorder_.unseen_call(base_name(call.function_name));
        }
        if (GPUSCOPE_UNLIKELY(thread.holding_depth == depth)) {
            thread.holding_depth = 0;
            streams_.end_holding_call(queue_of(kind, call), code == 0);
        }
        if (is_rare(kind)) exit_rare(kind, call, code);
        if (depth > 1) return;
        if (thread.times.call.is_watched && !thread.is_sampling)
            timer_.end_launch(thread.times, kind, call);
        if (runs_kernels(kind) && recorder_.options().counters) end_sample(kind, call, code);
        if (thread.has_launch && (code != 0 || !thread.record_is_certain))
            end_uncertain_launch(kind, call, code);
        if (code != 0) {
            failures_.call_failed(kind, call, code, thread.has_launch);
        } else if (recorder_.options().sync && runs_kernels(kind)) {
            synchronise(kind, call);
        }
    }

    /// Callbacks have been switched on or off, so a call in progress may lack one of its two.
    void note_switch() { ++switches_; }

    /// Whether the calling thread's launch is running under the profiler.
    static bool is_sampling() { return this_thread.is_sampling; }

    /// Tracing is taking time inside the calling thread's call.
    static void note_delay() { call_timer::note_delay(this_thread.times); }

    /// Whether the call that is beginning may destroy a context, and its records with it.
    bool is_teardown(call_kind kind, const callback_data& call) {
        if (GPUSCOPE_LIKELY(kind.does < role::teardown)) return false;
        if (kind.does != role::release_context) return kind.does == role::teardown;
        std::atomic<int>& retains = retains_of(call, 0);
        if (--retains > 0) return false;
        retains = 0;  // some may be from before we subscribed
        return true;
    }

    /// By CUPTI's clock, the calling thread's launch is far from its last one.
    static bool clock_jumped() { return this_thread.clock_jumped; }

    /// Ends the calling thread's sample without reading it, because gpuscope has stopped meanwhile.
    void abandon_sample() { close_sample(nullptr, {}, false); }

    /// Counters or `sync` were asked for.
    bool may_wait() const { return may_wait_; }

    stream_tracker& streams() { return streams_; }
    graph_scopes& graphs() { return graphs_; }

    /// The program has waited for a whole context since its last launch.
    bool has_drained() const { return drained_launches_ == recorder_.launch_count(); }

    GPUSCOPE_COLD void context_destroyed(const void* context) {
        recorder_.memory().context_destroyed(key_of(context));
        streams_.context_destroyed(key_of(context));
        failures_.context_destroyed(key_of(context));
    }

    bool saw_fault() const { return failures_.saw_fault(); }

    counter_sampler& sampler() { return sampler_; }

private:
    struct thread_state {
        u32 depth;
        /// The outermost call's correlation id, and `switches_` as it was before that call.
        u32 call_id, switches;
        /// The depths of the calls that are being timed, or 0. One that waits may load code first.
        u32 timed_depth, load_depth;
        abi::wait_mark timed_call, load;
        call_timer::thread_state times;
        /// The stream tracker's mark as that call, or a query, began.
        u64 streams_mark;
        /// The depths of the call that holds a stream and of the one that begins a capture, or 0.
        u32 holding_depth, capture_depth;
        u32 unseen_depth;
        u32 launch_id;
        bool has_launch;
        /// It leaves a record if it runs, and it is sure to run.
        bool has_work, record_is_certain;
        /// Nothing is left to do once it has succeeded, unless it took long.
        bool ends_plainly;
        bool is_sampling, is_waiting;
        bool clock_jumped;
        u64 last_queued_ns;
        abi::wait_mark allocation_call, query;
    };

    static inline thread_local thread_state this_thread{};

    GPUSCOPE_COLD void forget_unfinished_call(const callback_data& call) {
        thread_state& thread = this_thread;
        if (thread.depth && thread.call_id == call.correlation_id) return;  // it goes on
        if (thread.is_waiting) recorder_.note_waiting(false);
        if (thread.holding_depth) streams_.end_holding_call({}, false);
        thread.depth = thread.timed_depth = thread.load_depth = thread.holding_depth = 0;
        thread.capture_depth = thread.unseen_depth = 0;
        thread.is_waiting = false;
        thread.switches = switches_;
    }

    GPUSCOPE_NOINLINE void begin_timing(call_kind kind, const callback_data& call) {
        thread_state& thread = this_thread;
        if (kind.timed >= timing::load) return begin_load(kind.timed);
        if (thread.timed_depth || (kind.does == role::transfer && stays_on_device(call))) return;
        thread.timed_depth = thread.depth;
        thread.is_waiting = kind.timed != timing::allocation;
        if (thread.is_waiting) recorder_.note_waiting(true);
        if (kind.timed == timing::possible_wait) {
            thread.times.call.may_block = thread.times.call.is_watched = true;
            return;
        }
        thread.streams_mark = streams_.mark();
        thread.timed_call = recorder_.begin_wait();
    }

    GPUSCOPE_COLD void begin_load(timing timed) {
        thread_state& thread = this_thread;
        if (thread.has_launch && !thread.timed_depth) {  // the launch is timed as a whole
            if (timed == timing::load)
                thread.times.call.may_load = thread.times.call.is_watched = true;
        } else if (!thread.load_depth) {
            thread.load_depth = thread.depth;
            thread.load = recorder_.begin_wait();
        }
    }

    GPUSCOPE_NOINLINE void end_timing(call_kind kind, const callback_data& call, u32 depth,
                                      int code) {
        thread_state& thread = this_thread;
        if (thread.load_depth == depth) {
            thread.load_depth = 0;
            timer_.end_load(kind.timed, thread.load);
            thread.timed_call.ticks = recorder_.clock().now();
        }
        if (thread.timed_depth != depth) return;
        thread.timed_depth = 0;
        if (kind.timed == timing::allocation) return timer_.end_allocation(thread.timed_call);
        thread.is_waiting = false;
        recorder_.note_waiting(false);
        if (kind.timed == timing::wait) end_wait(kind, call, code);
        if (kind.timed == timing::release && thread.timed_call.launches != drained_launches_)
            timer_.end_release(thread.times, thread.timed_call);
    }

    void end_wait(call_kind kind, const callback_data& call, int code) {
        const abi::queue_key queue = queue_of(kind, call);
        const bool drained = kind.drains && code == 0;
        timer_.waited(this_thread.times, this_thread.timed_call, drained ? &queue : nullptr);
        if (drained && queue.stream == abi::queue_key::no_stream) {
            drained_launches_ = this_thread.timed_call.launches;
            streams_.context_drained(queue.context, this_thread.timed_call.ticks);
        }
        if (code == 0 && kind.does == role::wait && streams_.any_held())
            streams_.finished(drained ? queue : event_of(call, 0), this_thread.streams_mark);
    }

    u64 enter_launch(call_kind kind, const callback_data& call) {
        thread_state& thread = this_thread;
        thread.has_work = kind.does < role::graph || moves_bytes(kind, call) ||
                          (kind.does == role::graph && kind.stream_offset != call_kind::none &&
                           streams_.every_graph_has_work());
        // A launch that may not run is neither awaited nor suspected.
        const bool runs = GPUSCOPE_LIKELY(!streams_.any_captured()) || !may_be_captured(kind, call);
        thread.record_is_certain = thread.has_work && runs;
        thread.ends_plainly =
            runs && kind.does < role::graph && !may_wait_ && !kind.is_unseen && !thread.has_launch;
        if (thread.has_launch && thread.launch_id == call.correlation_id) return 0;

        // Records carry the innermost id, should a release give nested calls their own.
        if (thread.has_launch) recorder_.expect_no_record(thread.launch_id);
        const bool is_suspect = runs_kernels(kind) && !thread.has_launch && runs;
        thread.has_launch = true;
        thread.launch_id = call.correlation_id;
        abi::launch_event event{call.correlation_id,
                                is_suspect ? symbol_of(kind, call) : nullptr,
                                shape_of(kind, call),
                                queue_of(kind, call),
                                0,
                                thread.is_sampling};
        event.queued_ns = vendor_.cupti.now();
        thread.clock_jumped = event.queued_ns - thread.last_queued_ns > 10 * second;
        thread.last_queued_ns = event.queued_ns;
        const u64 launches = recorder_.launched(event);
        timer_.begin_launch(thread.times, kind, call, event.queued_ns, launches);
        return launches;
    }

    GPUSCOPE_COLD void end_uncertain_launch(call_kind kind, const callback_data& call, int code) {
        recorder_.expect_no_record(this_thread.launch_id);
        if (code == 0 && this_thread.has_work) streams_.note_captured_work(queue_of(kind, call));
    }

    GPUSCOPE_COLD bool may_be_captured(call_kind kind, const callback_data& call) {
        return streams_.may_be_captured(queue_of(kind, call));
    }

    GPUSCOPE_COLD void begin_holding_call() {
        if (this_thread.holding_depth) return;
        streams_.begin_holding_call();
        sampler_.end_session();
        this_thread.holding_depth = this_thread.depth;
    }

    GPUSCOPE_COLD void before_kernels(call_kind kind, const callback_data& call) {
        if (kind.does == role::graph ? streams_.graphs_may_hold()
                                     : is_collective(symbol_of(kind, call)))
            begin_holding_call();
        if (recorder_.options().counters) begin_sample(kind, call);
    }

    GPUSCOPE_COLD void begin_sample(call_kind kind, const callback_data& call) {
        sampler_.enter_launch();
        if (kind.does == role::graph) return sampler_.end_session();
        auto* const context = reinterpret_cast<void*>(streams_.context_of(queue_of(kind, call)));
        const bool is_elsewhere = call.context && context != call.context;
        const char* obstacle = streams_.begin_own_wait();
        const bool may_wait = !obstacle;
        if (this_thread.holding_depth) obstacle = "a collective could hang under the profiler";
        if (is_elsewhere) obstacle = "launched on a stream of another context than the current one";
        if (kind.does == role::shapeless_kernel) obstacle = "the launch call gives no shape";
        if (saw_fault()) obstacle = "the device had faulted";
        guarded([&] {
            this_thread.is_sampling =
                sampler_.begin({context, symbol_of(kind, call), shape_of(kind, call), obstacle});
        });
        if (may_wait && !this_thread.is_sampling) streams_.end_own_wait();
    }

    GPUSCOPE_COLD void end_sample(call_kind kind, const callback_data& call, int code) {
        if (this_thread.is_sampling)
            close_sample(symbol_of(kind, call), shape_of(kind, call), code == 0);
        sampler_.leave_launch();
    }

    GPUSCOPE_COLD void close_sample(const char* symbol, const abi::launch_shape& shape,
                                    bool launched) {
        sampler_.end(symbol, shape, launched);
        this_thread.is_sampling = false;
        streams_.end_own_wait();
    }

    GPUSCOPE_COLD void enter_rare(call_kind kind, const callback_data& call) {
        thread_state& thread = this_thread;
        if (kind.does <= role::release) {
            thread.allocation_call = recorder_.begin_wait();
            if (!is_captured(kind, call)) allocations_.enter(kind.does, call.params);
        } else if (kind.does == role::gate ||
                   (kind.does == role::memory_operations && batch_has_wait(call))) {
            begin_holding_call();
        } else if (kind.does == role::add_gate_node) {
            streams_.note_holding_node();
        } else if (kind.does == role::edit_graph || kind.does == role::add_condition) {
            streams_.note_edited_graph();
        } else if (kind.does == role::query) {
            thread.streams_mark = streams_.mark();
            if (thread.depth == 1) thread.query = recorder_.begin_wait();
        } else if (kind.does == role::begin_capture && !thread.capture_depth) {
            thread.capture_depth = thread.depth;
            streams_.begin_capture(queue_of(kind, call), graph_recorder(recorder_).scope_of_work());
            sampler_.end_session();
        }
    }

    GPUSCOPE_COLD void exit_rare(call_kind kind, const callback_data& call, int code) {
        thread_state& thread = this_thread;
        const abi::queue_key queue = queue_of(kind, call);
        if (kind.does == role::begin_capture && thread.capture_depth == thread.depth + 1) {
            thread.capture_depth = 0;
            code ? streams_.end_capture(queue, true)
                 : streams_.confirm_capture(queue, recorder_.clock().now());
        } else if (kind.does == role::end_capture) {
            const bool still_open =
                code == driver_code::capture_wrong_thread || code == driver_code::capture_unmatched;
            if (!still_open) streams_.end_capture(queue, false);
        } else if (kind.does <= role::find_managed_variable) {
            if (kind.does <= role::release && !thread.times.call.is_accounted)
                recorder_.memory().end_call(thread.allocation_call);
            if (code == 0 && !is_captured(kind, call)) allocations_.succeeded(kind, call);
        } else if (code == 0 && kind.does == role::add_condition) {
            constexpr u32 traces_their_bodies = 26;
            if (vendor_.facts.cupti_api_version < traces_their_bodies)
                recorder_.unseen_from_now(
                    "the program built a conditional graph, whose body CUPTI is sure to trace only "
                    "from 12.8");
        } else if (code == 0 && kind.does == role::instantiate_graph) {
            if (allows_device_launch(call))
                recorder_.unseen_from_now("the program made a graph that kernels may launch");
        } else if (code == 0 && kind.does == role::update_graph) {
            graphs_.updated(parameter<void*>(call.params, 0),
                            parameter<void*>(call.params, offsets::updating_graph));
        } else if (kind.does == role::start_profiler || kind.does == role::stop_profiler) {
            if (thread.depth == 0) recorder_.profiler_requested(kind.does == role::start_profiler);
        } else if (code == 0 && kind.does == role::retain_context) {
            ++retains_of(call, offsets::retained_device);
        } else if (code == 0 && kind.does == role::record_event) {
            streams_.event_recorded(event_of(call, 0), queue);
        } else if (code == 0 && kind.does == role::follow_event) {
            streams_.stream_waits(queue, event_of(call, offsets::followed_event));
        } else if (kind.does == role::query) {
            if (thread.depth == 0) timer_.end_query(thread.times, thread.query, code);
            const bool is_of_stream = kind.stream_offset != call_kind::none;
            if (code == 0)
                streams_.finished(is_of_stream ? queue : event_of(call, 0), thread.streams_mark);
        }
    }

    std::atomic<int>& retains_of(const callback_data& call, size_t device_offset) {
        return retains_[parameter<u32>(call.params, device_offset) % std::size(retains_)];
    }

    bool is_captured(call_kind kind, const callback_data& call) {
        return kind.stream_offset != call_kind::none && may_be_captured(kind, call);
    }

    /// GPUSCOPE=sync. The driver's call leaves the runtime's last error alone, so the program meets
    /// a fault at its next call, as it could have anyway.
    GPUSCOPE_COLD void synchronise(call_kind kind, const callback_data& call) {
        const char* const symbol = symbol_of(kind, call);
        if (!vendor_.driver.synchronize_stream || !recorder_.wants_sync(symbol)) return;
        const cancellation_deferred deferred;
        const abi::queue_key queue = queue_of(kind, call);
        if (queue.stream == abi::queue_key::no_stream || streams_.begin_own_wait()) return;
        const abi::wait_mark mark = recorder_.begin_wait();
        const u64 stream = queue.stream % 2 ? per_thread_stream : queue.stream;
        const int code = vendor_.driver.synchronize_stream(reinterpret_cast<void*>(stream));
        streams_.end_own_wait();

        code ? failures_.sync_failed(kind, call, code) : recorder_.end_own_wait(mark, queue);
    }

    const libraries& vendor_;
    recorder& recorder_;
    counter_sampler sampler_{vendor_, recorder_};
    stream_tracker streams_;
    graph_scopes graphs_{vendor_.cupti, recorder_};
    allocation_calls allocations_{recorder_};
    const bool may_wait_ = recorder_.options().counters || recorder_.options().sync;
    std::atomic<u64> drained_launches_{0};
    std::atomic<u32> switches_{0};
    failure_watch failures_{vendor_, recorder_};
    /// Of each device's primary context.
    std::atomic<int> retains_[64] = {};
    call_timer timer_{vendor_.cupti, recorder_};
};

}  // namespace cuda
GPUSCOPE_END_DETAIL
