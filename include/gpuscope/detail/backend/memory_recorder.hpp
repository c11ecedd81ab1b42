// Where a back end reports the device memory that the program holds. A key is an address or a
// handle.
#pragma once

#include "../core/run_state.hpp"

GPUSCOPE_BEGIN_DETAIL

class memory_recorder {
public:
    memory_recorder(run_state& run, live_allocations& live) : run_(run), live_(live) {}

    /// Destroying `context` frees it; 0 if it outlives every context.
    GPUSCOPE_COLD void allocated(u64 key, u64 context, u64 bytes) const {
        scope_path& path = run_.scopes.path_of_work();
        const os::lock held(run_.totals_mutex);
        const bool is_paused = run_.paused();
        if (is_paused) run_.has_allocated_in_pause = true;
        live_.add(key, context, static_cast<i64>(bytes), path, !is_paused);
        run_.trace_memory();
    }

    /// It now takes one more `freed` to free it.
    void retained(u64 key) const { change(&live_allocations::retain, key); }
    void freed(u64 key) const { change(&live_allocations::remove, key); }
    void context_destroyed(u64 context) const { change(&live_allocations::remove_all_of, context); }

    /// Memory stays for as long as it is mapped, even once its key has been freed.
    void mapped(u64 address, u64 bytes, u64 key) const {
        change(&live_allocations::map, address, bytes, key);
    }
    void unmapped(u64 address, u64 bytes) const {
        change(&live_allocations::unmap, address, bytes);
    }

    /// Charges the host time of a call that allocates or frees.
    GPUSCOPE_COLD void end_call(abi::wait_mark began) const {
        if (run_.paused()) return;
        scope_work& work = run_.scopes.path_of_work().work;
        const os::lock held(run_.totals_mutex);
        work.allocation_ticks +=
            static_cast<i64>(os::ticks_between(began.ticks, run_.scopes.clock().now()));
    }

private:
    template <class... Keys>
    GPUSCOPE_COLD void change(void (live_allocations::*how)(Keys...), Keys... keys) const {
        const os::lock held(run_.totals_mutex);
        (live_.*how)(keys...);
        run_.trace_memory();
    }

    run_state& run_;
    live_allocations& live_;
};

GPUSCOPE_END_DETAIL
