// Where back ends report what they see.
//
// Locks, in the order in which they may nest: the scope timer's, the collector's totals, a
// channel's launches. Launching takes only the last, so it rarely meets the thread that folds
// records. None is held across a vendor call.
#pragma once

#include <atomic>

#include "allocations.hpp"
#include "error_log.hpp"
#include "launch_ledger.hpp"
#include "scope_timer.hpp"
#include "settings.hpp"
#include "work_totals.hpp"

GPUSCOPE_BEGIN_DETAIL

class channel;

class collector {
public:
    using error_listener = void (*)(const channel&, const logged_error&);

    GPUSCOPE_COLD collector(const settings& chosen, error_listener listener)
        : options(chosen), on_new_error(listener) {}

    GPUSCOPE_COLD void pause() {
        paused_.store(true, std::memory_order_relaxed);
        scopes.pause();
    }

    GPUSCOPE_COLD void resume() {
        scopes.resume();
        paused_.store(false, std::memory_order_relaxed);
    }

    bool paused() const { return paused_.load(std::memory_order_relaxed); }
    bool running() const { return !scopes.stopped(); }

    void reset();

    const settings& options;
    const error_listener on_new_error;
    scope_timer scopes;
    /// Guards each channel's `totals` and `allocations`, and each path's `work`.
    os::mutex totals_mutex;
    list<channel*> channels;
    arena memory;

private:
    std::atomic<bool> paused_{false};
};

struct device_identity {
    u32 index;
    text name;
    text uuid;
};

/// One back end's share of the collector.
class channel {
public:
    GPUSCOPE_COLD channel(collector& owner, text backend) : core(owner), name(backend) {
        core.memory.append(core.channels) = this;
    }

    /// Returns how many launches there have been.
    GPUSCOPE_NOINLINE u64 launched(const abi::launch_event& event) {
        scope_path& path = core.scopes.current();
        const os::lock held(launches_mutex);
        ledger.add(event.id, core.paused() ? nullptr : &path);
        if (event.symbol) recent.add(event, symbols_.intern(event.symbol), path, ledger.count());
        launch_count_.store(ledger.count(), std::memory_order_relaxed);
        return ledger.count();
    }

    /// The launch may rightly yield no record.
    GPUSCOPE_COLD void waive(u64 launch_id) {
        const os::lock held(launches_mutex);
        ledger.waive(launch_id);
    }

    /// The launch never reached the device, so it cannot be behind a fault.
    GPUSCOPE_COLD void refused(u64 launch_id) {
        const os::lock held(launches_mutex);
        if (launch_note* const note = recent.find(launch_id)) note->refused = true;
    }

    GPUSCOPE_NOINLINE void recorded(const abi::work_record& record) {
        const os::lock totals_held(core.totals_mutex);
        const kernel_symbol* kernel = nullptr;
        scope_path* path = nullptr;
        {
            const os::lock held(launches_mutex);
            path = ledger.claim(record.launch_id, core.paused() ? nullptr : &core.scopes.root());
            if (record.kind == abi::work_kind::kernel) {
                kernel = &symbols_.intern(record.symbol ? record.symbol : "(unnamed)");
            }
        }
        if (path) totals->add(record, kernel, *path);
    }

    GPUSCOPE_COLD void dropped(i64 count) {
        const os::lock held(core.totals_mutex);
        totals->dropped += count;
    }

    abi::wait_mark begin_wait() const {
        return {core.scopes.clock().now(), launch_count_.load(std::memory_order_relaxed)};
    }

    /// `drained` is the queue or context that the wait proved empty, or null.
    GPUSCOPE_NOINLINE void end_wait(abi::wait_mark mark, const abi::queue_key* drained) {
        const u64 ticks = os::ticks_between(mark.ticks, core.scopes.clock().now());
        if (drained) settle(mark, *drained);
        if (core.paused()) return;
        scope_path& path = core.scopes.current();
        const os::lock held(core.totals_mutex);
        ++path.work.wait_count;
        path.work.wait_ticks += static_cast<i64>(ticks);
    }

    GPUSCOPE_NOINLINE void settle(abi::wait_mark mark, const abi::queue_key& drained) {
        const os::lock held(launches_mutex);
        recent.settle(drained, mark.launches);
    }

    GPUSCOPE_COLD void allocated(u64 key, u64 context, u64 bytes) {
        if (core.paused()) return;
        const os::lock held(core.totals_mutex);
        allocations.add(key, context, static_cast<i64>(bytes), core.scopes.current());
    }

    GPUSCOPE_COLD void freed(u64 key) {
        const os::lock held(core.totals_mutex);
        allocations.remove(key);
    }

    GPUSCOPE_COLD void context_destroyed(u64 context) {
        const os::lock held(core.totals_mutex);
        allocations.remove_all_of(context);
    }

    /// Errors are kept through pauses and resets: they explain what comes after.
    GPUSCOPE_COLD void failed(const abi::error_event& event) {
        logged_error added;
        {
            const os::lock held(launches_mutex);
            const logged_error* const entry = errors.add(event, core.scopes.current(), recent);
            if (!entry) return;
            added = *entry;
        }
        core.on_new_error(*this, added);
    }

    /// `uuid` is 16 bytes, or null.
    GPUSCOPE_COLD void describe_device(u32 index, text device_name, const unsigned char* uuid) {
        std::string printed;
        for (int i = 0; uuid && i < 16; ++i) {
            format_to(printed, "{}{:02x}", {i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", uuid[i]});
        }
        const os::lock held(core.totals_mutex);
        const device_identity identity{index, core.memory.copy(device_name),
                                       core.memory.copy(printed)};
        core.memory.append(identities) = identity;
    }

    /// Whether GPUSCOPE=sync applies to this launch by the calling thread.
    GPUSCOPE_COLD bool wants_sync(const char* symbol) {
        if (!core.options.sync) return false;
        if (core.options.filter.empty()) return true;
        arena memory;
        list<text> candidates;
        if (symbol) {
            const os::lock held(launches_mutex);
            const text kernel = symbols_.intern(symbol).name;
            const text function = starts_with(kernel, "void ") ? slice(kernel, 5) : kernel;
            const text bare = slice(function, 0, function.view().find_first_of("<("));
            memory.append(candidates, kernel);
            memory.append(candidates, memory.copy(bare));
        }
        for (const scope_path* at = &core.scopes.current(); at->depth; at = at->parent) {
            memory.append(candidates, memory.copy(at->name->value));
            memory.append(candidates, memory.join(at->names(memory), "/"));
        }
        for (const text glob : core.options.filter) {
            for (const text candidate : candidates) {
                if (os::matches_glob(glob.data(), candidate.data())) return true;
            }
        }
        return false;
    }

    /// Launches whose record has neither come nor been dropped.
    GPUSCOPE_COLD i64 outstanding() {
        const os::lock held(core.totals_mutex);
        return outstanding_with_totals_locked();
    }

    GPUSCOPE_COLD i64 outstanding_with_totals_locked() {
        const os::lock held(launches_mutex);
        return ledger.awaited() > totals->dropped ? ledger.awaited() - totals->dropped : 0;
    }

    bool saw_launch() const { return launch_count_.load(std::memory_order_relaxed) != 0; }

    collector& core;
    const text name;

    work_totals* totals = new work_totals;
    live_allocations allocations;
    list<device_identity> identities;

    /// Guards the three below.
    os::mutex launches_mutex;
    launch_ledger ledger;
    recent_launches recent;
    error_log errors;

private:
    kernel_symbols symbols_;
    std::atomic<u64> launch_count_{0};
};

inline void collector::reset() {
    scopes.reset();
    const scope_timer::reading tree(scopes);
    const os::lock totals_held(totals_mutex);
    for (channel* const each : channels) {
        auto* const fresh = new work_totals;
        delete each->totals;
        each->totals = fresh;
        const os::lock held(each->launches_mutex);
        each->ledger.reset();
    }
    for (scope_path* path = &scopes.root(); path; path = path->next_in_tree()) {
        path->work = {};
        path->work.peak_bytes = path->live_bytes;
    }
}

GPUSCOPE_END_DETAIL
