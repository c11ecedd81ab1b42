// What the core keeps for one back end. That back end sees none of it: it talks to a `recorder`.
#pragma once

#include "../../rows.hpp"
#include "../platform/lock.hpp"
#include "launches/error_log.hpp"
#include "launches/ledger.hpp"
#include "launches/unseen_calls.hpp"
#include "launches/untraced_streams.hpp"
#include "totals/allocations.hpp"
#include "totals/backlog.hpp"

GPUSCOPE_BEGIN_DETAIL

struct device_identity {
    u32 index;
    text name;
    text uuid;
    device_limits limits;
};

struct backend_state {
    const text name;

    // Guarded by `run_state::totals_mutex`.
    work_totals* totals;
    record_backlog backlog{};
    live_allocations allocations{};
    growing_list<device_identity> devices{};

    /// Guards the rest.
    mutable os::brief_mutex launches_mutex{};
    launch_ledger ledger{};
    recent_launches recent{};
    error_log errors{};
    kernel_symbols symbols{};
    unseen_calls unseen{};
    untraced_streams untraced{};
};

GPUSCOPE_END_DETAIL
