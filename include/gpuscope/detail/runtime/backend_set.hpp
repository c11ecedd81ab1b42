// The back ends together, and when they may be called.
#pragma once

#include <atomic>

#include "../telemetry/poller.hpp"
#include "backends.hpp"

GPUSCOPE_BEGIN_DETAIL

class backend_set {
public:
    GPUSCOPE_COLD explicit backend_set(run_state& run)
        : telemetry_(run, by_descriptor_, fork_mutex_) {
        for (size_t i = 0; i < std::size(backend_descriptors); ++i) {
            const text name = backend_descriptors[i].name;
            recorder& to = *new recorder(run, name);
            if (run.options.uses(name))
                memory_.append(used_) = by_descriptor_[i] = backend_factories[i](to);
        }
    }

    GPUSCOPE_COLD void start() {
        const bool was_alone = os::thread_count() == 1;
        for (backend* const each : used_) guarded([&] { each->start(); });
        started_ = true;
        if (was_alone && os::thread_count() > 1) first_threads_ = os::threads_in_process(memory_);
    }

    bool started() const { return started_; }
    bool may_call_vendors() const { return started() && !os::holds_loader_lock(); }

    /// One for each descriptor; none until the back ends have started.
    GPUSCOPE_COLD list<backend_status> statuses(arena& memory) {
        const os::lock held(fork_mutex_);
        const list<backend_status> all =
            memory.make_list<backend_status>(started() ? std::size(by_descriptor_) : 0);
        for (size_t i = 0; i < all.size(); ++i) {
            if (by_descriptor_[i]) all.items[i] = by_descriptor_[i]->status(memory);
        }
        return all;
    }

    /// Null if that back end is switched off, or has no table.
    GPUSCOPE_COLD const void* table_of(text name) const {
        const backend_descriptor* const known = find_backend(name);
        const backend* const used = known ? by_descriptor_[known - backend_descriptors] : nullptr;
        return used ? used->table() : nullptr;
    }

    /// The main thread and those that vendors' libraries made as we started them; or none.
    list<text> first_threads() const { return first_threads_; }

    GPUSCOPE_COLD void catch_up() {
        const bool holds_forks_back = !started_vendor();
        if (holds_forks_back) fork_mutex_.lock();
        for (backend* const each : used_) {
            if (may_call_vendors()) guarded([&] { each->catch_up(); });
        }
        if (holds_forks_back) fork_mutex_.unlock();
    }

    GPUSCOPE_COLD void stop(backend::states final_state) {
        for (backend* const each : used_) {
            if (may_call_vendors()) guarded([&] { each->stop(final_state); });
        }
    }

    /// For the service thread. Neither waits. The first returns the time until it is due again.
    GPUSCOPE_COLD i64 suspend_tracing() {
        i64 due_in = second;
        for (backend* const each : used_)
            due_in = smaller(due_in, each->begin_switching_tracing_off());
        return due_in;
    }
    GPUSCOPE_COLD void prepare_tracing() {
        for (backend* const each : used_) each->switch_tracing_on();
    }

    /// False in a signal handler, which may have interrupted the vendor's own code.
    GPUSCOPE_COLD bool restore_tracing() {
        for (backend* const each : used_) {
            if (each->is_tracing()) continue;
            if (!may_call_vendors() || os::find_interruption(true) != os::interruption::none)
                return false;
            each->await_tracing();
        }
        return true;
    }

    /// Whether the program has made a vendor's call that one of them has seen.
    GPUSCOPE_COLD bool any_used() const {
        bool any = false;
        for (const backend* const each : used_) any |= each->is_used();
        return any;
    }

    /// The title of one that the program has started; null if it has started none.
    GPUSCOPE_COLD const char* started_vendor() const {
        for (size_t i = 0; i < std::size(by_descriptor_); ++i) {
            if (by_descriptor_[i] && by_descriptor_[i]->vendor_has_started())
                return backend_descriptors[i].title;
        }
        return nullptr;
    }

    /// While this is held no snapshot is in a back end, so a fork copies none of their locks held.
    bool try_lock_for_fork() { return fork_mutex_.try_lock(); }
    void unlock_after_fork() { fork_mutex_.unlock(); }
    GPUSCOPE_COLD void forget_parent() {
        first_threads_ = {};
        telemetry_.forget_parent();
    }

    telemetry_poller& telemetry() { return telemetry_; }

private:
    arena memory_;
    /// Null for those that are switched off.
    backend* by_descriptor_[std::size(backend_descriptors)] = {};
    growing_list<backend*> used_;
    list<text> first_threads_;
    os::mutex fork_mutex_;
    std::atomic<bool> started_{false};
    telemetry_poller telemetry_;
};

GPUSCOPE_END_DETAIL
