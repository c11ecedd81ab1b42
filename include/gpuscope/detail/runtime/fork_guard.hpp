// Decides at each fork whether the child can be measured, and keeps the state that it will copy
// whole meanwhile.
#pragma once

#include "service_thread.hpp"

GPUSCOPE_BEGIN_DETAIL

/// Nothing here allocates: an allocator may hold its own locks across the fork.
class fork_guard {
public:
    fork_guard(run_state& run, backend_set& backends, const service_thread& service)
        : run_(run), backends_(backends), service_(service) {}

    /// With `is_measured`, this process itself is.
    GPUSCOPE_COLD void before_fork(bool is_measured) {
        const saved_errors saved;
        const cancellation_deferred deferred;
        plan next;
        next.is_wanted = is_measured || is_unmeasured_child_;
        next.started_vendor = started_vendor_;
        if (is_measured && !inside_gpuscope && os::find_interruption() == os::interruption::none) {
            next.started_vendor = backends_.started_vendor();
            next.holds_locks = !next.started_vendor && take_locks();
        }
        // The C library's lock for times may be lost with another thread.
        if (next.holds_locks) next.start = os::utc_stamp(std::time(nullptr));
        own_plan = next;
        os::before_fork();
    }

    /// Returns whether the child is measured.
    GPUSCOPE_COLD bool in_parent() {
        os::after_fork();
        release_locks();
        return own_plan.holds_locks;
    }

    /// Returns when the child began, if it is to be measured.
    GPUSCOPE_COLD const os::utc_stamp* in_child() {
        os::after_fork();
        run_.scopes.leave_parents_scopes();
        // Another thread may have started a vendor at the last moment.
        const bool is_measured = own_plan.holds_locks && !run_.has_gpu_figures();
        if (is_measured) run_.forget_parent();
        release_locks();
        started_vendor_ = own_plan.started_vendor;
        is_unmeasured_child_ = owes_explanation_ = own_plan.is_wanted && !is_measured;
        return is_measured ? &own_plan.start : nullptr;
    }

    /// Once, in a child that is not measured.
    GPUSCOPE_COLD void explain(const os::error_stream& errors) {
        if (!owes_explanation_.load(std::memory_order_relaxed) ||
            !owes_explanation_.exchange(false))
            return;
        const saved_errors saved;
        const cancellation_deferred deferred;
        char line[256];
        std::snprintf(
            line, sizeof line, "gpuscope: pid %lld is not measured, because it was forked %s%s%s\n",
            static_cast<long long>(os::process_id()),
            started_vendor_ ? "after its parent had started " : "",
            started_vendor_ ? started_vendor_ : "in a signal handler, or while gpuscope was busy",
            started_vendor_ ? ". Fork before that, or start workers anew (Python: spawn)"
                            : ". Start workers anew (Python: spawn)");
        errors.write_without_allocating(line);
    }

private:
    struct plan {
        bool is_wanted = false;
        bool holds_locks = false;
        const char* started_vendor = nullptr;
        os::utc_stamp start;
    };

    /// A snapshot holds them for a moment. The wait has a limit, as that snapshot may itself be
    /// waiting for the allocator.
    GPUSCOPE_COLD bool take_locks() {
        // Not every allocator takes care that a child finds its locks free.
        os::wait_until(50 * millisecond, [this] { return service_.is_all_quiet(); });
        if (!os::wait_until(second, [this] { return backends_.try_lock_for_fork(); })) return false;
        if (os::wait_until(second, [this] { return run_.report_mutex.try_lock(); })) {
            if (os::wait_until(second, [this] { return run_.scopes.try_lock_for_fork(); }))
                return true;
            run_.report_mutex.unlock();
        }
        backends_.unlock_after_fork();
        return false;
    }

    GPUSCOPE_COLD void release_locks() {
        if (!own_plan.holds_locks) return;
        run_.scopes.unlock_after_fork();
        run_.report_mutex.unlock();
        backends_.unlock_after_fork();
    }

    /// Several threads may fork at once.
    static thread_local plan own_plan;

    run_state& run_;
    backend_set& backends_;
    const service_thread& service_;
    bool is_unmeasured_child_ = false;
    const char* started_vendor_ = nullptr;
    std::atomic<bool> owes_explanation_{false};
};

inline thread_local fork_guard::plan fork_guard::own_plan;

GPUSCOPE_END_DETAIL
