// Collects what no call of the program's brings in: metric reports, timestamps that would
// otherwise wrap before they are read, and whatever is left at a snapshot or at the end.
#pragma once

#include "../counters/metric_stream.hpp"
#include "call_dispatch.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace level_zero {

/// Threads of ours that have called Level Zero. Each runs code of the tracing layer as it ends,
/// after its task has returned, and the layer must not be torn down before that.
class own_threads {
public:
    GPUSCOPE_COLD void add_this_thread() {
        static thread_local bool is_added = false;
        if (is_added) return;
        is_added = true;
        static const os::thread_exit_hook& hook = *new os::thread_exit_hook(
            [](void* erased) { --static_cast<own_threads*>(erased)->alive_; });
        ++alive_;
        hook.arm(this);
    }

    GPUSCOPE_COLD void wait_until_gone() {
        os::wait_until(200 * millisecond, [this] { return !alive_; });
    }

private:
    std::atomic<int> alive_{0};
};

class poller final : public work_listener, tracing_part {
public:
    using tracing_part::tracing_part;

    /// Counters wait for the first work that is measured.
    GPUSCOPE_COLD bool prepare(device& on) override {
        if (!on.has_run_work) on_first_work(on);
        if (!recorder_.options().counters || on.has_tried_counters) return true;
        if (recorder_.is_paused()) return false;
        start_counters(on);
        return true;
    }

    GPUSCOPE_COLD void on_work_while_not_polling() override {
        is_polling = true;
        if (interval_ == day || state_ != states::open) return;
        thread_runs_ = true;
        if (!os::run_in_background(os::task_of<&poller::watch>(*this))) thread_runs_ = false;
    }

    /// Waits for nothing but the metric reports of finished work. Returns how much work is left.
    GPUSCOPE_COLD i64 collect(bool thoroughly) {
        const os::lock collecting(collect_mutex_);
        if (state_ == states::closed) return 0;
        i64 pending = 0;
        const device* devices = nullptr;
        {
            const os::lock held(shared_.mutex);
            objects_.streams.poll_all(thoroughly ? work_reader::whole_stream : 4);
            pending = objects_.reader.pending();
            // Only a wait for its stream would show whose timestamps such an event holds, and
            // that wait is the program's to make: it prints the kernels' printf.
            if (thoroughly)
                objects_.streams.for_each_queued(
                    [&](tracked_event& each) { pending -= each.may_be_resignalled; });
            devices = shared_.devices;
        }
        while (devices) devices = drain_metrics(*devices, thoroughly && !pending);
        return pending;
    }

    /// Sampling goes on until the measured work is over. Returns whether it has stopped.
    GPUSCOPE_COLD bool suspend_counters() {
        if (!metrics_) return true;
        if (on_own_thread) threads.add_this_thread();
        collect(true);
        if (recorder_.records().outstanding) return false;
        const os::lock collecting(collect_mutex_);
        for (metric_stream* each = metrics_; each; each = each->next) each->suspend();
        return true;
    }

    GPUSCOPE_COLD void resume_counters() {
        if (!metrics_) return;
        if (on_own_thread) threads.add_this_thread();
        const os::lock collecting(collect_mutex_);
        for (metric_stream* each = metrics_; each && state_ == states::open; each = each->next)
            each->resume();
    }

    /// Call while the tracer still sees contexts end.
    GPUSCOPE_COLD void release_events() {
        const os::lock held(shared_.mutex);
        objects_.streams.for_each_queued([this](tracked_event& each) {
            if (each.may_be_resignalled) objects_.reader.record_untimed(each, overwritten);
        });
        for (event_stock* each = objects_.own_events.first(); each; each = each->next) {
            if (objects_.own_events.is_surely_alive(*each))
                objects_.own_events.empty_if_idle(*each);
        }
    }

    /// After this it makes no vendor call.
    GPUSCOPE_COLD void close() {
        state_ = states::closing;
        const os::lock collecting(collect_mutex_);
        const os::lock held(shared_.mutex);
        state_ = states::closed;
        for (device* each = shared_.devices; each; each = each->next) {
            if (each->metrics) each->metrics->close();
        }
    }

    GPUSCOPE_COLD list<counter_facts> counter_outcomes(arena& memory) {
        growing_list<counter_facts> outcomes;
        for (metric_stream* each = metrics_; each; each = each->next)
            memory.append(outcomes) = each->published.read();
        return outcomes;
    }

    own_threads threads;

private:
    enum class states { open, closing, closed };

    static constexpr i64 step = 10 * millisecond;
    static constexpr i64 day = 86400 * second;

    GPUSCOPE_COLD void on_first_work(device& on) {
        const cancellation_deferred deferred;
        on.has_run_work = true;
        if (on.clock.usable()) on.clock.pair(api_, on.id, shared_.log);
        if (on.clock.usable() && on.clock.wrap_ns() < 4.0 * day) {
            const auto quarter = static_cast<i64>(on.clock.wrap_ns() / 4);
            if (quarter < interval_) interval_ = smaller(quarter, second);
        }
        if (!shared_.log.read().pci_id) shared_.log->pci_id = on.pci_id;
        is_polling = thread_runs_;
    }

    GPUSCOPE_COLD void start_counters(device& on) {
        const cancellation_deferred deferred;
        on.has_tried_counters = true;
        const abi::wait_mark began = recorder_.begin_wait();
        auto* const metrics = new metric_stream(shared_, on);
        if (metrics->open()) {
            on.metrics = metrics;
            interval_ = step;
            is_polling = thread_runs_;
        }
        metrics->next = metrics_;
        metrics_ = metrics;
        shared_.mutex.unlock();
        guarded_quickly([&] { recorder_.held_up(began); });
        shared_.mutex.lock();
    }

    /// Ends when there has been no work for a while, so that it cannot keep the process alive.
    GPUSCOPE_COLD void watch() {
        threads.add_this_thread();
        u64 launches = 0;
        u32 steps = 0;
        for (i64 collected = os::steady_ns(), busy = collected; state_ == states::open;) {
            os::sleep_ns(step);
            if (++steps % 128 == 0 && os::is_last_thread()) break;
            const i64 now = os::steady_ns();
            if (now - collected >= interval_) {
                collected = now;
                guarded([this] { collect(false); });
            }
            const os::lock held(shared_.mutex);
            if (objects_.reader.pending() || launches != recorder_.launch_count()) busy = now;
            launches = recorder_.launch_count();
            if (now - busy < second) continue;
            is_polling = thread_runs_ = false;
            return;
        }
        thread_runs_ = false;
    }

    /// Returns the next device.
    GPUSCOPE_COLD const device* drain_metrics(const device& on, bool to_the_end) {
        device copy;
        i64 known_until = 0;
        i64 last_end = 0;
        {
            const os::lock held(shared_.mutex);
            copy = on;
            known_until = os::raw_steady_ns();
            for (const stream* each = objects_.streams.first(); copy.metrics && each;
                 each = each->next) {
                if (each->on != &on && each->on->parent != &on && each->on != on.parent) continue;
                objects_.reader.note_untimed_interval(*each, os::raw_steady_ns());
                if (each->last_end > last_end) last_end = each->last_end;
                if (!each->first) continue;
                // A stream starts its work in order.
                const auto queued = static_cast<i64>(each->first->work.record.queued_ns);
                known_until = smaller(known_until, larger(queued, each->last_start));
            }
        }
        if (last_end > known_until) last_end = known_until;
        for (os::deadline end(to_the_end ? 5 * step : 0);
             copy.metrics && copy.metrics->drain(copy.clock, known_until) < last_end &&
             end.wait();) {
        }
        return copy.next;
    }

    /// Taken before the shared state's lock. The program's threads take it only to resume.
    os::mutex collect_mutex_;
    std::atomic<metric_stream*> metrics_{nullptr};
    std::atomic<i64> interval_{day};
    std::atomic<bool> thread_runs_{false};
    std::atomic<states> state_{states::open};
};

}  // namespace level_zero
GPUSCOPE_END_DETAIL
