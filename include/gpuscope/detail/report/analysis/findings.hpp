// "Look here first": what stands out in a report. docs/analysis.md has the rules.
#pragma once

#include "../rollups.hpp"
#include "../short_names.hpp"
#include "../units.hpp"
#include "slow_calls.hpp"
#include "whole_device.hpp"

GPUSCOPE_BEGIN_DETAIL

class finding_search {
public:
    static constexpr size_t max_findings = 3;

    finding_search(arena& memory, const report_values& report)
        : memory_(memory), units_(memory), report_(report) {}

    GPUSCOPE_COLD list<finding> run() {
        units_.tell_apart(report_.scopes);
        for (const device_row& device : report_.devices) {
            busy_ns_ += device.busy_ns.or_zero();
            span_ns_ += device.busy_ns.or_zero() + device.idle.host_ns.or_zero() +
                        device.idle.queued_ns.or_zero();
            brief_gaps_ns_ += device.idle.brief_ns.or_zero();
            round_trips_ns_ += device.idle.round_trip_ns.or_zero();
            has_unseen_work_ |= device.has_unseen_work;
            stalled_ns_ += device.idle.queued_ns.or_zero() - device.idle.brief_ns.or_zero();
        }
        for (const kernel_row& kernel : report_.kernels) {
            kernel_ns_ += kernel.total_ns.or_zero();
            operations_ += kernel.count;
        }
        for (const transfer_row& copies : report_.copies) operations_ += copies.count;
        find_wait_after_every_launch();
        find_idle_scope();
        find_stalled_queues();
        find_dominant_kernel();
        find_pageable_copies();
        find_tiny_copies();
        find_transfers();
        find_tiny_launches();
        find_compilation();
        find_allocation_in_a_loop();
        sort_rows<by_stake>(found_);
        // No total shows these, so they take the last places whatever else is at stake.
        const list<finding> usual = found_;
        found_ = {};
        find_slow_calls();
        find_throttling();
        find_shared_device();
        for (const finding& each : usual) {
            if (found_.size() < max_findings) memory_.append(found_) = each;
        }
        sort_rows<by_stake>(found_);
        return found_;
    }

private:
    using scope_figure = maybe<i64> scope_row::*;
    static constexpr i64 many = 100;

    static int by_stake(const finding& a, const finding& b) {
        return larger_first(a.stake_ns, b.stake_ns);
    }

    /// A finding needs a tenth of `whole`, and a millisecond.
    static bool matters(i64 stake_ns, i64 whole) {
        return stake_ns >= millisecond && stake_ns >= whole / 10;
    }

    /// For a cost on the device, which is no news while the device mostly idles.
    bool slows_the_device(i64 stake_ns) const {
        return matters(stake_ns, busy_ns_) && stake_ns >= span_ns_ / 50;
    }

    GPUSCOPE_COLD void add(const char* kind, i64 stake_ns, const char* pattern, format_args args) {
        memory_.append(found_) = {kind, stake_ns, memory_.format(pattern, args)};
    }

    GPUSCOPE_COLD const scope_row* scope_with_most(scope_figure figure) const {
        const scope_row* best = nullptr;
        for (const scope_row& scope : report_.scopes) {
            if ((scope.*figure).or_zero() > (best ? (best->*figure).or_zero() : 0)) best = &scope;
        }
        return best;
    }

    GPUSCOPE_COLD text where(const scope_row& scope) {
        if (scope.path.empty()) return "outside any scope";
        // The program knows no scope "(other threads)", so the one that they work for is named.
        const scope_row* named = &scope;
        while (scope.inferred && named != report_.scopes.begin() &&
               named->path.size() >= scope.path.size())
            --named;
        return memory_.format("in {}{}{}", {units_.path_within(named->path, 60),
                                            units_.location(named->file, named->line),
                                            named == &scope ? "" : " on other threads"});
    }

    /// Nothing in a program without scopes.
    GPUSCOPE_COLD text mostly(const scope_row& scope, const char* ending) {
        if (report_.scopes.size() == 1 && scope.path.empty()) return {};
        return memory_.format(", mostly {}{}", {where(scope), ending});
    }

    /// The brief gaps between queued operations, shared out evenly.
    i64 gaps_of(i64 count) const {
        return static_cast<i64>(static_cast<double>(brief_gaps_ns_) * static_cast<double>(count) /
                                static_cast<double>(operations_));
    }

    GPUSCOPE_COLD void find_wait_after_every_launch() {
        i64 waits = 0, launches = 0, idle_ns = 0;
        for (const scope_row& scope : report_.scopes) {
            waits += scope.wait_count.or_zero();
            launches += scope.kernel_count.or_zero();
            if (waits_or_launches(scope)) idle_ns += scope.idle_ns.or_zero();
        }
        // A longer gap has some other cause.
        idle_ns = smaller(idle_ns, round_trips_ns_);
        if (launches < many || waits < launches - launches / 10 || !matters(idle_ns, span_ns_))
            return;
        idle_from_waits_ns_ = idle_ns;
        add("wait_per_launch", idle_ns,
            "The host waited {} times for {} kernels{}, and the GPU idled {} in between. "
            "Queue more work before waiting.",
            {waits, launches, mostly(*scope_with_most(&scope_row::wait_count), ""),
             units_.duration(idle_ns)});
    }

    static bool waits_or_launches(const scope_row& scope) {
        return scope.wait_count.or_zero() || scope.kernel_count.or_zero();
    }

    GPUSCOPE_COLD void find_idle_scope() {
        const scope_row* const scope = scope_with_most(&scope_row::idle_ns);
        if (!scope) return;
        const bool has_waits = idle_from_waits_ns_ && waits_or_launches(*scope);
        i64 ns = *scope->idle_ns - (has_waits ? idle_from_waits_ns_ : 0);
        const i64 compiling = smaller(scope->compile_ns.or_zero(), compilation_amid_work());
        const bool compiles = compiling > ns / 10;
        if (compiles) ns -= compiling;
        if (!matters(ns, span_ns_)) return;
        add("idle", ns, "The GPU idled {}{}{} while the host was {}.",
            {units_.duration(ns), has_waits ? " in longer gaps" : "",
             compiles ? ", apart from compiling," : "", where(*scope)});
    }

    /// At least this much cannot have come before the first work or after the last.
    GPUSCOPE_COLD i64 compilation_amid_work() const {
        i64 longest_span = 0;
        for (const device_row& device : report_.devices)
            longest_span = larger(longest_span, device.span_ns.or_zero());
        return report_.compile_ns.or_zero() -
               larger<i64>(0, report_.measured_ns.or_zero() - longest_span);
    }

    GPUSCOPE_COLD void find_stalled_queues() {
        // Some drivers always leave longer gaps, so this takes twice as much to stand out.
        if (!matters(stalled_ns_ / 2, span_ns_)) return;
        add("stalled_queue", stalled_ns_,
            "The GPU idled {} although work was queued. It was probably waiting for an event, a "
            "flush, another GPU or work that was not traced.",
            {units_.duration(stalled_ns_)});
    }

    GPUSCOPE_COLD void find_dominant_kernel() {
        const list<kernel_row>& kernels = report_.kernels;
        if (kernels.empty() || has_unseen_work_ || !first_dominates(kernels, kernel_ns_)) return;
        const kernel_row& top = kernels[0];
        const i64 ns = top.total_ns.or_zero();
        if (!matters(ns, span_ns_)) return;

        const maybe<occupancy_estimate>& occupancy = top.shapes.front().occupancy;
        text remark =
            occupancy && occupancy->percent <= 50 ? describe_occupancy(memory_, occupancy) : text();
        if (top.verdict && top.verdict->limit != "unclear")
            remark = memory_.format("it is {}", {describe_limit(top.verdict->limit)});
        if (is_collective(top.name))
            remark = "it is communication, and includes waiting for other GPUs";
        if (kernels.size() == 1 && remark.empty())
            return;  // that the only kernel dominates is no news
        add("dominant_kernel", ns, "{} takes {} of kernel time{}{}.",
            {short_names(memory_, leading_kernels(kernels), 48).of(top.name),
             units_.share(ns, kernel_ns_), remark.empty() ? "" : "; ", remark});
    }

    GPUSCOPE_COLD void find_pageable_copies() {
        i64 bytes = 0, ns = 0;
        for (const transfer_row& copies : report_.copies) {
            bytes += copies.pageable_bytes;
            ns += copies.pageable_ns;
        }
        const scope_row* const scope = scope_with_most(&scope_row::pageable_ns);
        if (!scope || !slows_the_device(ns)) return;
        add("pageable_copies", ns,
            "Copies of pageable memory{} moved {} in {}, at {}. Pinned memory is usually "
            "faster.",
            {mostly(*scope, ","), units_.bytes(bytes), units_.duration(ns),
             units_.rate(static_cast<double>(bytes), ns, "B/s")});
    }

    GPUSCOPE_COLD void find_tiny_copies() {
        i64 count = 0, ns = 0;
        for (const transfer_row& copies : report_.copies) {
            count += copies.small_count;
            ns += copies.small_ns;
        }
        if (count < many || !slows_the_device(ns + gaps_of(count))) return;
        add("tiny_copies", ns + gaps_of(count),
            "{} copies of under 64 kB took about {} with the gaps between them. Gather them into "
            "fewer.",
            {count, units_.duration(ns + gaps_of(count))});
    }

    GPUSCOPE_COLD void find_transfers() {
        const transfer_total* most = nullptr;
        i64 ns = 0;
        for (const transfer_total& each : sum_transfers(memory_, report_)) {
            ns += each.total_ns.or_zero();
            if (!most || each.total_ns.or_zero() > most->total_ns.or_zero()) most = &each;
        }
        if (ns < millisecond || ns < span_ns_ / 2 || ns / 2 < kernel_ns_ || has_unseen_work_)
            return;
        for (const finding& earlier : found_) {
            if (is_one_of(earlier.kind, "pageable_copies tiny_copies") &&
                earlier.stake_ns >= ns / 2)
                return;
        }
        const bool crosses_the_bus =
            most->direction == "device to host" || most->direction == "host to device";
        add("transfers", ns, "The run is bound by transfers: they took {}, mostly {}, and {}.{}",
            {units_.duration(ns), most->direction,
             kernel_ns_ ? memory_.format("kernels {}", {units_.duration(kernel_ns_)})
                        : text("no kernel was timed"),
             crosses_the_bus ? " Keep data on the device, or move less." : ""});
    }

    GPUSCOPE_COLD void find_compilation() {
        const scope_row* const scope = scope_with_most(&scope_row::compile_ns);
        const i64 ns = report_.compile_ns.or_zero();
        if (!scope || !matters(ns, report_.measured_ns.or_zero())) return;
        add("compilation", ns, "Compiling kernels and loading modules took {}, {} of the run{}.{}",
            {units_.duration(ns), units_.share(ns, report_.measured_ns), mostly(*scope, ""),
             ns >= second / 2 ? " A cache of binaries saves most of that, once it is warm." : ""});
    }

    GPUSCOPE_COLD void find_tiny_launches() {
        constexpr i64 tiny_ns = 10'000;
        i64 count = 0, ns = 0;
        for (const kernel_row& kernel : report_.kernels) {
            for (const histogram_bucket& bucket : kernel.histogram) {
                if (bucket.from_ns >= tiny_ns) break;
                count += bucket.count;
                ns += bucket.count * bucket.from_ns;
            }
        }
        if (count < 10 * many || !slows_the_device(ns + gaps_of(count))) return;
        add("tiny_launches", ns + gaps_of(count),
            "{} kernels ran for under 10 us each, about {} with the gaps between them. Fuse or "
            "batch them.",
            {count, units_.duration(ns + gaps_of(count))});
    }

    GPUSCOPE_COLD void find_allocation_in_a_loop() {
        const scope_row* worst = nullptr;
        for (const scope_row& scope : report_.scopes) {
            const bool churns = scope.allocation_count.or_zero() >= many / 5 &&
                                scope.allocation_bytes.or_zero() / 5 >= scope.peak_bytes.or_zero();
            if (churns &&
                (!worst || scope.allocation_ns.or_zero() > worst->allocation_ns.or_zero()))
                worst = &scope;
        }
        if (!worst || !matters(worst->allocation_ns.or_zero(), span_ns_)) return;
        add("allocation_in_loop", *worst->allocation_ns,
            "Memory was allocated and freed {} times {}, which took {}. Allocate once and reuse "
            "it.",
            {*worst->allocation_count, where(*worst), units_.duration(worst->allocation_ns)});
    }

    GPUSCOPE_COLD void find_slow_calls() {
        const slow_calls slow = find_slowest_calls(memory_, report_.scopes);
        if (!slow.scope) return;
        const scope_row& scope = *slow.scope;
        add("slow_calls", slow.excess_ns,
            slow.count == 1 ? "{} of {} calls of {}{} took {}, against a median of {}. That stall "
                              "is {} of the scope's time."
                            : "{} of {} calls of {}{} took up to {}, against a median of {}. Those "
                              "stalls are {} of the scope's time.",
            {slow.count, slow.finished, units_.path_within(scope.path, 60),
             units_.location(scope.file, scope.line), units_.duration(scope.max_ns),
             units_.duration(scope.p50_ns), units_.share(slow.excess_ns, scope.host_ns)});
    }

    /// The time in which the device worked, as far as its telemetry covers it.
    static i64 watched_work_ns(const device_row& device) {
        const i64 covered_ns = device.telemetry->covered_ns;
        return smaller(device.busy_ns.value_or(covered_ns), covered_ns);
    }

    GPUSCOPE_COLD void find_throttling() {
        const device_row* worst = nullptr;
        i64 worst_ns = 0;
        for (const device_row& device : report_.devices) {
            if (!device.telemetry) continue;
            const throttled_time time = device.telemetry->throttled_ns.or_zero();
            const i64 ns = larger(time.power.or_zero(), time.thermal.or_zero());
            if (ns <= worst_ns || !matters(ns, watched_work_ns(device)) ||
                ns < device.telemetry->covered_ns / 50)
                continue;
            worst = &device;
            worst_ns = ns;
        }
        if (!worst) return;
        const device_telemetry& read = *worst->telemetry;
        const bool by_power = read.throttled_ns->power.or_zero() >= worst_ns / 4;
        const bool by_heat = read.throttled_ns->thermal.or_zero() >= worst_ns / 4;
        add("throttled", worst_ns, "GPU {} was throttled by {}{}{} for {}, {} of the time.{} {}",
            {worst->id,
             !by_power ? text()
             : read.power_limit_watts
                 ? memory_.format("its power limit of {:.0f} W", {*read.power_limit_watts})
                 : text("its power limit"),
             by_power && by_heat ? " and " : "", by_heat ? "its thermal limit" : "",
             units_.duration(worst_ns), units_.share(worst_ns, read.covered_ns),
             read.mean_clock_mhz && read.rated_clock_mhz
                 ? memory_.format(" Its clock averaged {:.0f} of {:.0f} MHz.",
                                  {*read.mean_clock_mhz, *read.rated_clock_mhz})
                 : text(),
             by_heat ? "Check its cooling." : "Compare only with runs under the same limit."});
    }

    GPUSCOPE_COLD void find_shared_device() {
        const device_row* worst = nullptr;
        for (const device_row& device : report_.devices) {
            if (device.telemetry && device.telemetry->other_processes.or_zero() &&
                (!worst || watched_work_ns(device) > watched_work_ns(*worst)))
                worst = &device;
        }
        if (!worst) return;
        const i64 others = *worst->telemetry->other_processes;
        add("shared_device", watched_work_ns(*worst),
            "GPU {} was shared with {} other process{}. Kernel and idle times may include the "
            "other "
            "work, so measure on a GPU of your own.",
            {worst->id, others, others == 1 ? "" : "es"});
    }

    arena& memory_;
    units units_;
    const report_values& report_;
    growing_list<finding> found_;
    i64 busy_ns_ = 0;
    /// Without start-up and unexplained gaps.
    i64 span_ns_ = 0;
    i64 brief_gaps_ns_ = 0;
    i64 stalled_ns_ = 0;
    i64 kernel_ns_ = 0;
    i64 operations_ = 0;
    i64 round_trips_ns_ = 0;
    i64 idle_from_waits_ns_ = 0;
    bool has_unseen_work_ = false;
};

/// Adds occupancy, verdicts and findings, from nothing but the rest of the report.
GPUSCOPE_COLD inline void analyse(arena& memory, report_values& report) {
    for (kernel_row* kernel = report.kernels.items; kernel != report.kernels.end(); ++kernel) {
        const device_limits& device = report.devices[static_cast<size_t>(kernel->device)].limits;
        for (shape_row* shape = kernel->shapes.items; shape != kernel->shapes.end(); ++shape)
            shape->occupancy = estimate_occupancy(device, *shape);
        // A collective is meant to leave most of the GPU free.
        if (kernel->shapes.empty() || kernel->other || is_collective(kernel->name)) continue;
        kernel->verdict = limit_classifier(memory, device, kernel->shapes.front()).decide();
    }
    judge_whole_devices(memory, report);
    report.findings = finding_search(memory, report).run();
}

GPUSCOPE_END_DETAIL
