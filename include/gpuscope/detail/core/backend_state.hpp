// What the core keeps for one back end. That back end sees none of it: it talks to a `recorder`.
#pragma once

#include "../../rows.hpp"
#include "../platform/lock.hpp"
#include "launches/error_log.hpp"
#include "launches/ledger.hpp"
#include "launches/unseen_calls.hpp"
#include "launches/untraced_streams.hpp"
#include "telemetry/health.hpp"
#include "totals/allocations.hpp"
#include "totals/backlog.hpp"

GPUSCOPE_BEGIN_DETAIL

struct device_identity {
    u32 index;
    text name;
    text uuid;
    device_limits limits;
    // The rest is for telemetry.
    /// As 0000:03:00.0; empty when unknown.
    text pci_address = {};
    bool is_in_use = false;
    /// Why a list of its processes would mislead; null if it would not.
    const char* hides_processes = nullptr;
    /// Null until it is read.
    device_health* health = nullptr;
};

struct backend_state {
    const text name;

    // Guarded by `run_state::totals_mutex`.
    work_totals* totals;
    record_backlog backlog{};
    live_allocations allocations{};
    growing_list<device_identity> devices{};
    /// The telemetry of some device has activity to give to scopes.
    bool samples_scopes = false;

    /// Guards the rest.
    mutable os::brief_mutex launches_mutex{};
    launch_ledger ledger{};
    recent_launches recent{};
    error_log errors{};
    kernel_symbols symbols{};
    unseen_calls unseen{};
    untraced_streams untraced{};

    /// Call with `run_state::totals_mutex` held. Null if that device is not read.
    GPUSCOPE_COLD device_health* health_of(u32 index) const {
        for (const device_identity& each : devices) {
            if (each.index == index) return each.health;
        }
        return nullptr;
    }
};

GPUSCOPE_END_DETAIL
