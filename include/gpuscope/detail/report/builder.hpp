// Assembles the report from the totals and from what the back ends say of themselves. It changes
// neither: what is worked out for one report stays in that report's memory.
#pragma once

#include "../backend/backend.hpp"
#include "../backend/reason_draft.hpp"
#include "../core/run_state.hpp"
#include "../telemetry/rows.hpp"
#include "field_access.hpp"
#include "rows_from_totals.hpp"
#include "scope_rows.hpp"

GPUSCOPE_BEGIN_DETAIL

class report_builder {
public:
    /// The report's lists go into `memory`. Its names point into the run, which is never destroyed.
    /// `statuses` go with the run's back ends, and are empty while those have not started.
    GPUSCOPE_COLD static report_values build(arena& memory, run_state& run,
                                             list<backend_status> statuses, bool complete) {
        const run_state::reading totals(run);
        const list<record_state> records = memory.make_list<record_state>(run.backends.size());
        {
            const os::lock held(run.totals_mutex);
            totals.begin();
            for (size_t i = 0; i < records.size(); ++i)
                records.items[i] = read_records(*run.backends[i], complete);
        }
        for (backend_state* const each : run.backends) each->totals->sort_timelines();
        return report_builder(memory, run, complete).read(statuses, records);
    }

private:
    /// As it was at the instant that the totals are of.
    struct record_state {
        lost_counts lost;
        /// Work that is lost after the last timed launch, as at exit, lies beyond the span.
        bool has_lost_amid_the_rest = false;
    };

    GPUSCOPE_COLD static record_state read_records(const backend_state& backend, bool complete) {
        const os::lock held(backend.launches_mutex);
        const i64 dropped = backend.totals->dropped;
        lost_counts lost{backend.ledger.missed_among(dropped), backend.totals->untimed};
        (complete ? lost.missing : lost.pending) = backend.ledger.outstanding(dropped);
        return {lost, lost.dropped + lost.untimed + lost.missing > backend.ledger.trailing()};
    }

    GPUSCOPE_COLD report_builder(arena& memory, run_state& run, bool complete)
        : memory_(memory), run_(run) {
        values_.complete = complete;
    }

    GPUSCOPE_COLD const report_values& read(list<backend_status> statuses,
                                            list<record_state> records) {
        for (size_t i = 0; i < statuses.size(); ++i)
            add_backend(*run_.backends[i], statuses[i], records[i]);
        sort_rows<kernel_order>(kernels_);
        add_scopes();

        if (run_.reset_count) values_.reset_count = run_.reset_count;
        if (run_.started_late)
            note(
                "A module used gpuscope before the runtime had started. Its scopes until then are "
                "not counted.",
                {});
        add_scope_notes(memory_, values_, run_.scopes);
        if (const i64 count = run_.scopes.skipped_in_handlers()) {
            note(
                "{} scopes of signal handlers are not counted: the signal came in the middle of an "
                "allocation, or of gpuscope's own work.",
                {count});
        }
        if (const i64 count = abandoned_steps.load(std::memory_order_relaxed))
            note("gpuscope ran out of memory {} times; all totals are lower bounds.", {count});
        values_.capabilities = capabilities_;
        values_.devices = devices_;
        values_.kernels = kernels_;
        values_.copies = copies_;
        values_.memsets = memsets_;
        values_.errors = errors_;
        values_.latest_launches = latest_launches_;
        return values_;
    }

    void note(const char* pattern, format_args args) {
        memory_.extend(values_.notes, pattern, args);
    }

    static int kernel_order(const kernel_row& a, const kernel_row& b) {
        int order = by_falling_time(a, b);
        if (!order) order = a.name.view().compare(b.name.view());
        return order ? order : larger_first(b.device, a.device);
    }

    GPUSCOPE_COLD void add_backend(const backend_state& backend, const backend_status& status,
                                   const record_state& records) {
        const bool is_used = run_.options.uses(backend.name);
        const list<capability_row> counters =
            counter_states(memory_, status, is_used && run_.options.counters);
        const list<text> unseen = describe_unseen(backend);
        const bool gaps_may_hold_work =
            !unseen.empty() || status.untimed_work_hides_gaps || records.has_lost_amid_the_rest;
        const size_t first_device = devices_.size();
        for (const device_totals* each = backend.totals->devices(); each; each = each->next) {
            if (!each->has_work) continue;
            device_row& row = add_device(backend, *each, reads_counters(counters, each->index));
            if (status.clock_was_stepped) {
                row.span_ns = row.queue_delay_ns = row.paused_ns = row.held_up_ns = {};
                note(
                    "GPU {} has no span or idle time: the system's clock was stepped during the "
                    "run.",
                    {row.id});
            }
            row.estimated |= status.clock_was_stepped || status.untimed_work_hides_gaps;
            if (status.clock_was_stepped || gaps_may_hold_work) {
                row.idle = {};
                idle_is_unknown_ = true;
            }
            row.has_unseen_work = gaps_may_hold_work;
        }
        const bool measured = devices_.size() > first_device;
        const bool wants_telemetry =
            is_used && (run_.options.telemetry || are_unavailable(counters));
        if (wants_telemetry && status.problem) add_untraced_devices(backend, first_device);

        const lost_counts& lost = records.lost;
        add_row(values_.lost, lost);
        const bool faulted = add_errors(backend);
        capability_row kernels;
        kernels.reason = status.problem;
        kernels.note = status.note;
        if (!kernels.reason && lost.dropped + lost.untimed + lost.missing > 0)
            kernels.reason = explain_loss(lost, faulted);
        const bool sees_the_rest = measured || (!unseen.empty() && !kernels.reason);
        if (!unseen.empty()) kernels.reason = explain_unseen(unseen, kernels.reason);
        if (!is_used) {
            kernels.state = "off";
        } else if (kernels.reason) {
            kernels.state = sees_the_rest ? "partial" : "unavailable";
        } else {
            kernels.state = measured || lost.pending ? "ok" : "unused";
        }
        const os::lock totals_held(run_.totals_mutex);
        const os::lock held(backend.launches_mutex);
        const bool in_use = status.in_use || sees_the_rest || backend.ledger.count() ||
                            run_.options.names(backend.name);
        add_capability(backend.name, "kernels", in_use, kernels);
        add_counters(backend.name, in_use, counters, first_device);
        capability_row telemetry;
        telemetry.state = "off";
        if (wants_telemetry) {
            telemetry = add_telemetry(
                memory_, run_, backend, status,
                {devices_.items + first_device, devices_.size() - first_device}, errors_);
        }
        add_capability(backend.name, "telemetry", in_use, telemetry);

        any_measured_ |= measured;
        any_listening_ |= status.listening;
        any_unavailable_ |= in_use && kernels.state == "unavailable";
        if (const i64 count = backend.ledger.unplaced())
            note("{} launches lay too deep in their queues to keep their scope.", {count});
        if (backend.allocations.overflowed())
            note("Over {} allocations were live; peaks are lower bounds.",
                 {live_allocations::max_live});
    }

    GPUSCOPE_COLD void add_capability(text backend, const char* name, bool in_use,
                                      capability_row row) {
        row.backend = backend;
        row.name = name;
        row.in_use = in_use;
        memory_.append(capabilities_) = row;
    }

    /// A back end names devices by index, the report by id; one that ran nothing has no id.
    GPUSCOPE_COLD void add_counters(text backend, bool in_use, list<capability_row> rows,
                                    size_t first_device) {
        const size_t before = capabilities_.size();
        for (capability_row row : rows) {
            const maybe<i64> index = row.device;
            row.device = {};
            for (size_t id = first_device; id < devices_.size(); ++id) {
                if (index == devices_[id].index) row.device = devices_[id].id;
            }
            if (row.device || !index) add_capability(backend, "counters", in_use, row);
        }
        if (capabilities_.size() > before) return;
        capability_row row;
        row.state = "unused";
        add_capability(backend, "counters", in_use, row);
    }

    GPUSCOPE_COLD static bool reads_counters(list<capability_row> counters, i64 device_index) {
        for (const capability_row& row : counters) {
            if (row.device.value_or(device_index) == device_index)
                return is_one_of(row.state, "ok partial unused");
        }
        return true;
    }

    GPUSCOPE_COLD device_row& add_bare_device(const backend_state& backend, u32 index) {
        device_row& row = memory_.append(devices_);
        row.id = static_cast<i64>(devices_.size() - 1);
        row.backend = backend.name;
        row.index = index;
        const os::lock held(run_.totals_mutex);
        for (const device_identity& identity : backend.devices) {
            if (identity.index != index) continue;
            row.name = identity.name;
            row.uuid = identity.uuid;
            row.limits = identity.limits;
        }
        return row;
    }

    /// Those whose work was not seen, for their telemetry. Where none is known to be in use, any
    /// may be.
    GPUSCOPE_COLD void add_untraced_devices(const backend_state& backend, size_t first_device) {
        growing_list<device_identity> known;
        bool any_in_use = devices_.size() > first_device;
        {
            const os::lock held(run_.totals_mutex);
            for (const device_identity& each : backend.devices)
                any_in_use |= (memory_.append(known) = each).is_in_use;
        }
        for (const device_identity& each : known) {
            bool is_wanted = each.health && (each.is_in_use || !any_in_use);
            for (size_t id = first_device; id < devices_.size(); ++id)
                is_wanted &= devices_[id].index != each.index;
            if (is_wanted) add_bare_device(backend, each.index);
        }
    }

    GPUSCOPE_COLD device_row& add_device(const backend_state& backend, const device_totals& device,
                                         bool has_counters) {
        const work_totals& totals = *backend.totals;
        device_row& row = add_bare_device(backend, device.index);
        const i64 id = row.id;
        if (!fill_device_times(
                row, device,
                totals.idle_attribution({latest_idle_ns_.items}, &run_.totals_mutex))) {
            idle_is_unknown_ = true;
            if (device.off_the_clock) {
                note(
                    "Idle time is not explained: {} records of GPU {} have times that the host's "
                    "clock rules out.",
                    {device.off_the_clock, id});
            }
        }

        for (const kernel_totals* each = device.kernels; each; each = each->next) {
            kernel_row& kernel = append_tally(memory_, kernels_, each->work);
            kernel.device = id;
            const os::lock held(counters_mutex_);
            fill_kernel_row(memory_, kernel, *each, totals, sampled_bytes_.items, folding_);
            if (has_counters) kernel.no_counters = why_no_counters(kernel, *each, totals);
        }
        for (size_t i = 0; i < copy_direction_count; ++i) {
            append_transfer_row(memory_, copies_, id, name_of(static_cast<abi::copy_direction>(i)),
                                device.copies[i]);
        }
        append_transfer_row(memory_, memsets_, id, "", device.memsets);
        return row;
    }

    /// Returns whether one of them is a fault.
    GPUSCOPE_COLD bool add_errors(const backend_state& backend) {
        const os::lock held(backend.launches_mutex);
        bool faulted = false;
        for (const logged_error& error : backend.errors.errors()) {
            memory_.append(errors_) = make_error_row(memory_, backend.name, error);
            faulted |= error.kind == abi::error_kind::fault;
        }
        if (backend.errors.unlisted()) {
            error_row& row = memory_.append(errors_);
            row.backend = backend.name;
            row.call = overflow_name;
            row.other = true;
            row.count = backend.errors.unlisted();
        }
        if (!values_.complete)
            append_launch_rows(memory_, latest_launches_, backend.recent.latest({}, false));
        return faulted;
    }

    GPUSCOPE_COLD list<text> describe_unseen(const backend_state& backend) {
        const os::lock held(backend.launches_mutex);
        return backend.unseen.describe(memory_);
    }

    /// A capability has one reason, so an `earlier` one takes the calls' names as evidence.
    GPUSCOPE_COLD reason explain_unseen(list<text> calls, maybe<reason> earlier) {
        if (earlier) {
            reason both = *earlier;
            for (const text line : calls)
                memory_.extend(both.evidence, "work that cannot be timed: {}", {line});
            return both;
        }
        reason_draft draft(memory_,
                           "counts and busy time are lower bounds, and idle time is not known");
        for (const text line : calls) draft.see(line);
        return draft.conclude("work.unseen",
                              "the program uses calls whose GPU work gpuscope cannot time",
                              "update gpuscope, or queue that work through other calls");
    }

    GPUSCOPE_COLD reason explain_loss(const lost_counts& lost, bool faulted) {
        reason_draft draft(memory_);
        draft.see_losses(lost);
        if (faulted) draft.suggest("mend the fault, which takes the times of earlier work too");
        if (lost.dropped)
            draft.suggest("free some host and device memory, or pause() around bursts");
        if (!faulted && lost.untimed + lost.missing > 0) {
            draft.suggest(
                "wait for the GPU before the program ends; if it does already, free some device "
                "memory or update the vendor's library");
        }
        return draft.conclude_loss();
    }

    /// A copy, since waits and allocations are added meanwhile.
    GPUSCOPE_COLD scope_work work_of(const scope_path& path) const {
        const i64 latest_idle_ns = latest_idle_ns_[path.number];
        const os::lock held(run_.totals_mutex);
        scope_work work = path.work;
        work.idle_ns += latest_idle_ns;
        return work;
    }

    /// After a reset or a pause, an empty scope is kept only as the way to one that is not.
    GPUSCOPE_COLD bool is_reported(const scope_path& path) const {
        if (path.number >= host_.size()) return false;  // it is newer than this report
        const host_totals& host = host_[path.number];
        if (host.calls > 0 || host.open || host.declared_bytes > 0 || host.declared_flops > 0)
            return true;
        const scope_work work = work_of(path);
        if (work.allocations.count || work.compile_count || work.wait_count || work.idle_ns ||
            work.kernels.count || work.copies.count || work.memsets.count)
            return true;
        for (const scope_path* child = path.first_child; child && path.depth;
             child = child->next_sibling) {
            if (is_reported(*child)) return true;
        }
        return false;
    }

    GPUSCOPE_COLD void add_scopes() {
        const bool gpu_measured = any_measured_ || (any_listening_ && !any_unavailable_);
        const double ns_per_tick = run_.scopes.clock().ns_per_tick();
        const time_account::sums time = run_.time.read();
        values_.measured_ns = ticks_to_ns(time.measured, ns_per_tick);
        if (time.held_up) values_.held_up_ns = ticks_to_ns(time.held_up, ns_per_tick);
        if (gpu_measured) {
            values_.peak_bytes = work_of(*scopes_.paths[0]).peak_bytes;
            values_.wait_ns = ticks_to_ns(time.waiting, ns_per_tick);
            if (time.compiling) values_.compile_ns = ticks_to_ns(time.compiling, ns_per_tick);
        }
        values_.scopes = {memory_.make_list<scope_row>(host_.size()).items, 0};
        for (const scope_path* const path : scopes_.paths) {
            if (!is_reported(*path)) continue;
            scope_row& row = values_.scopes.items[values_.scopes.count++];
            fill_host_figures(memory_, row, *path, host_[path->number], ns_per_tick);
            const scope_work work = work_of(*path);
            if (gpu_measured) fill_gpu_figures(row, work, ns_per_tick);
            if (sampled_bytes_[path->number] > 0)
                row.estimated_memory_bytes = sampled_bytes_[path->number];
            for (const backend_state* const each : run_.backends) {
                const os::lock held(counters_mutex_);
                if (row.counters.empty())
                    row.counters = each->totals->by_interval.of_scope(memory_, *path);
            }
            if (row.counters.empty()) row.counters = activity_of(memory_, run_, *path);
            if (any_measured_ && !idle_is_unknown_) row.idle_ns = work.idle_ns;
            folding_.add(*path, row);
        }
        values_.scopes = folding_.folded(values_.scopes);
    }

    arena& memory_;
    run_state& run_;
    /// Counters have no backlog. Without them, the program's threads are spared that lock.
    os::mutex unshared_;
    os::mutex& counters_mutex_ = run_.options.counters ? run_.totals_mutex : unshared_;
    const scope_reading scopes_ = run_.scopes.read(memory_);
    // These three are by the paths' numbers.
    const list<host_totals> host_ = scopes_.host;
    /// From the records that the timelines have not summed up for good.
    const list<i64> latest_idle_ns_ = memory_.make_list<i64>(host_.size());
    const list<double> sampled_bytes_ = memory_.make_list<double>(host_.size());
    scope_folding folding_{memory_, scopes_};

    report_values values_;
    growing_list<capability_row> capabilities_;
    growing_list<device_row> devices_;
    growing_list<kernel_row> kernels_;
    growing_list<transfer_row> copies_, memsets_;
    growing_list<error_row> errors_;
    growing_list<launch_row> latest_launches_;
    bool any_measured_ = false;
    bool any_listening_ = false;
    bool any_unavailable_ = false;
    bool idle_is_unknown_ = false;
};

GPUSCOPE_END_DETAIL
