// Whether two sides can be compared, and what a reader should know of them.
#include "comparison.hpp"

#include <gpuscope/detail/report/units.hpp>
#include <set>

#include "../merge/device_health.hpp"
#include "../merge/processes.hpp"
#include "../merge/scope_sums.hpp"
#include "samples.hpp"

namespace gpuscope::command {

using namespace detail;

namespace {

size_t ranks_in(const report_values& run) {
    std::set<i64> ranks;
    for (const process_row& process : run.processes) {
        if (process.rank) ranks.insert(*process.rank);
    }
    return ranks.size();
}

bool has_finished_process(const report_values& run) {
    return run.complete || std::any_of(run.processes.begin(), run.processes.end(),
                                       [](const process_row& row) { return row.complete == true; });
}

/// The signal or `_exit` that cut the run short, if one did. A pool of workers, as Python's, sends
/// them SIGTERM once its work is done; its owner has no report unless it has scopes or GPU work.
text interruption_of(const report_values& run) {
    std::set<i64> finished_ranks;
    for (const process_row& process : run.processes) {
        if (process.rank && process.complete == true) finished_ranks.insert(*process.rank);
    }
    for (const process_row& process : run.processes) {
        const bool is_worker =
            run.processes.size() > 1 && (!process.rank || finished_ranks.count(*process.rank));
        if (!process.complete.value_or(run.complete) &&
            (process.ended_by != "SIGTERM" || !is_worker))
            return process.ended_by;
    }
    return {};
}

void fold_numbered_scopes_alike(arena& memory, comparison& result) {
    numbered_scopes numbered;
    for (const compared_side* const side : {&result.before, &result.after}) {
        for (const report_values& run : side->runs) numbered.learn_from(run);
    }
    for (compared_side* const side : {&result.before, &result.after}) {
        for (report_values& run : side->runs) run = numbered.fold(memory, run);
    }
}

i64 scope_calls_in(const report_values& run) {
    i64 count = 0;
    for (const scope_row& scope : run.scopes) count += scope.calls.or_zero();
    return count;
}

/// Whether totals would mislead. In five seconds, a slower program only makes fewer calls.
bool has_windows_of_unlike_length(const comparison& result) {
    const report_values& first = result.before.runs[0];
    bool any_window = false, any_interrupted = false, same_launches = true, same_calls = true;
    for (const compared_side* const side : {&result.before, &result.after}) {
        for (const report_values& run : side->runs) {
            any_window |= !run.window.empty();
            any_interrupted |= !interruption_of(run).empty();
            same_launches &= launches_in(run) == launches_in(first);
            same_calls &= run.window == first.window && !has_timed_windows(run) &&
                          run.window_count.or_zero() == first.window_count.or_zero() &&
                          (run.window != "manual" ||
                           (scope_calls_in(run) && scope_calls_in(run) == scope_calls_in(first)));
        }
    }
    return any_window && (any_interrupted || (!same_launches && !same_calls));
}

/// Empty if there is none.
text obstacle_in(arena& memory, const comparison& result, const report_values& run, bool is_new) {
    if (is_snapshot(run, run.processes[0]))
        return "the program did not finish, so its figures are lower bounds.";
    const bool per_call = result.rules.per_call;
    if (const text ending = interruption_of(run); !ending.empty() && !per_call) {
        return memory.format(
            "the program {} and did not finish; --per-call compares runs of different length.",
            {ending == "_exit"
                 ? "left by _exit with a failure status"
                 : memory.format("was ended by {}", {units(memory).fit(ending, 16)})});
    }
    if (const text cause = missing_gpu_data(memory, run); !cause.empty())
        return memory.format("GPU data is missing: {}.", {cause});

    // More or fewer workers may share the same work.
    const report_values& first = result.before.runs[0];
    if (run.processes.size() != first.processes.size() &&
        (ranks_in(run) != ranks_in(first) ||
         (!per_call && launches_in(run) != launches_in(first)))) {
        return memory.format(
            "its number of processes is {}, and that of {} is {}.",
            {run.processes.size(), result.before.sources[0], first.processes.size()});
    }
    // With no process that finished, only the amount of work tells a pool from a job that was
    // stopped.
    const report_values& other = is_new ? first : result.after.runs[0];
    if (!per_call && !has_finished_process(run) && launches_in(run) < launches_in(other) &&
        (is_new || has_finished_process(other))) {
        return memory.format(
            "its processes were ended by SIGTERM after {} kernels, against {} on the other side; "
            "--per-call compares runs of different length.",
            {launches_in(run), launches_in(other)});
    }
    if (!per_call && is_partly_measured(run) && other.measured_ns && !is_partly_measured(other) &&
        launches_in(run) < launches_in(other)) {
        return memory.format(
            "it was paused or reset and the other side was not, so it has {} kernels against {}; "
            "--per-call compares runs of different length.",
            {launches_in(run), launches_in(other)});
    }
    return {};
}

void check_runs(arena& memory, comparison& result, const compared_side& side) {
    for (size_t i = 0; i < side.runs.size(); ++i) {
        const auto object = [&](text cause) {
            if (!cause.empty()) memory.append(result.obstacles, "{}: {}", {side.sources[i], cause});
        };
        const list<text> gaps = process_gaps(memory, side.runs[i]);
        for (const text gap : gaps) object(gap);
        if (gaps.empty()) object(obstacle_in(memory, result, side.runs[i], &side == &result.after));
    }
}

void note_device_health(arena& memory, comparison& result, const compared_side& side) {
    size_t throttled = 0, shared = 0, faulty = 0;
    throttling worst;
    i64 strangers = 0;
    for (const report_values& run : side.runs) {
        bool was_throttled = false;
        for (const device_row& device : run.devices) {
            const throttling slowed = throttling_of(run, device).or_zero();
            was_throttled |= slowed.matters();
            if (slowed.matters() && slowed.ns > worst.ns) worst = slowed;
        }
        throttled += was_throttled;
        faulty += std::any_of(run.errors.begin(), run.errors.end(),
                              [](const error_row& error) { return error.kind == "device"; });
        const i64 others = strangers_on_devices(run);
        shared += others > 0;
        strangers = std::max(strangers, others);
    }
    const auto in_runs = [&](size_t count) {
        return memory.format(side.runs.size() == 1 ? "In the {2} run" : "In {} of the {} {} runs",
                             {count, side.runs.size(), &side == &result.before ? "old" : "new"});
    };
    if (throttled) {
        memory.append(
            result.notes, "{}, a GPU was throttled{} {}. That alone makes kernels slower.",
            {in_runs(throttled), throttled > 1 ? ", at worst" : "", describe(memory, worst)});
    }
    if (faulty)
        memory.append(result.notes, "{}, a GPU reported errors of its own.", {in_runs(faulty)});
    if (shared) {
        memory.append(
            result.notes,
            "{}, a GPU was shared with {} other process{}, whose work may have slowed it.",
            {in_runs(shared), strangers, strangers > 1 ? "es" : ""});
    }
}

void add_notes(arena& memory, comparison& result) {
    const report_values &before = result.before.runs[0], &after = result.after.runs[0];
    units say(memory);
    const auto note_difference = [&](const char* what, text old_name, text new_name) {
        if (old_name == new_name) return;
        memory.append(result.notes, "The {} differ: {} and {}.",
                      {what, say.fit(old_name, 60), say.fit(new_name, 60)});
    };
    const process_row &old_process = before.processes[0], &new_process = after.processes[0];
    if (before.processes.size() == 1 && !old_process.command.empty() &&
        !new_process.command.empty()) {
        note_difference("programs", old_process.command, new_process.command);
    } else {
        note_difference("programs", old_process.program, new_process.program);
    }
    note_difference("numbers of processes", say.format("{}", {before.processes.size()}),
                    say.format("{}", {after.processes.size()}));
    note_difference("GPUs", before.devices[0].name, after.devices[0].name);
    note_difference("windows", before.window.empty() ? "none" : before.window,
                    after.window.empty() ? "none" : after.window);
    note_device_health(memory, result, result.before);
    note_device_health(memory, result, result.after);
    const auto failures_in = [](const report_values& run) {
        i64 count = 0;
        for (const error_row& error : run.errors) count += error.kind == "device" ? 0 : error.count;
        return count;
    };
    if (failures_in(after) > failures_in(before)) {
        memory.append(
            result.notes,
            "More GPU calls failed: {} instead of {}. Work that is refused takes no time.",
            {failures_in(after), failures_in(before)});
    }
    if (!result.rules.per_call && !(before.complete && after.complete)) {
        memory.append(result.notes,
                      "Workers that SIGTERM ended are taken to have done their work, as those of a "
                      "pool have.");
    }
    if (const i64 ns = result.hold_up_growth_ns(); std::abs(ns) > result.rules.min_host_change_ns) {
        memory.append(result.notes,
                      "gpuscope held the {} runs up {} longer. Changes on the host that this may "
                      "explain are not judged.",
                      {ns > 0 ? "new" : "old", say.duration(std::abs(ns))});
    }
    if (result.before.is_grouped_by_time || result.after.is_grouped_by_time) {
        memory.append(
            result.notes,
            "Some reports do not name their run, so only those that must have overlapped in time "
            "are added up. If others belong together, merge each run into one file.");
    }
    if (std::min(result.before.runs.size(), result.after.runs.size()) < 3 &&
        result.count("regression")) {
        memory.append(
            result.notes,
            "With so few runs, noise can pass for a change. Compare directories of five repeats.");
    }
}

}  // namespace

maybe<double> change::percent() const {
    if (!before || !after || !before->median_ns) return {};
    return 100 * static_cast<double>(growth_ns()) / static_cast<double>(before->median_ns);
}

bool change::is_latency() const { return is_one_of(kind, latency_kinds); }

size_t comparison::count(text status) const {
    return static_cast<size_t>(std::count_if(
        changes.begin(), changes.end(), [&](const change& row) { return row.status == status; }));
}

i64 comparison::min_wall_change_ns() const {
    const bool has_repeats = before.runs.size() > 1 && after.runs.size() > 1;
    return std::max(rules.min_host_change_ns, has_repeats ? 0 : rules.start_up_noise_ns);
}

bool comparison::compares_windows() const {
    const auto has_windows = [](const std::vector<report_values>& runs) {
        return std::any_of(runs.begin(), runs.end(), is_partly_measured) &&
               std::all_of(runs.begin(), runs.end(),
                           [](const report_values& run) { return run.measured_ns.has_value(); });
    };
    return has_windows(before.runs) && has_windows(after.runs);
}

i64 comparison::hold_up_growth_ns() const {
    const auto median_ns = [](const std::vector<report_values>& runs) {
        std::vector<i64> times;
        times.reserve(runs.size());
        for (const report_values& run : runs) times.push_back(run.held_up_ns.or_zero());
        std::sort(times.begin(), times.end());
        return (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
    };
    return median_ns(after.runs) - median_ns(before.runs);
}

comparison compare(arena& memory, compared_side before, compared_side after,
                   const comparison_rules& rules) {
    comparison result{rules, std::move(before), std::move(after), {}, {}, {}};
    for (const compared_side* const side : {&result.before, &result.after}) {
        if (!side->obstacle.empty())
            memory.append(result.obstacles, "{}: {}", {side->source, side->obstacle});
    }
    if (!result.obstacles.empty()) return result;
    fold_numbered_scopes_alike(memory, result);
    if (!rules.per_call && has_windows_of_unlike_length(result)) {
        result.rules.per_call = true;
        memory.append(result.notes,
                      "The measured windows hold different amounts of work, so the runs are "
                      "compared per call.");
    }
    check_runs(memory, result, result.before);
    check_runs(memory, result, result.after);
    if (!result.obstacles.empty()) return result;

    result.changes = find_changes(memory, result);
    bool any_in_common = false, any_unmeasured = false;
    for (const change& row : result.changes) {
        any_in_common |= row.kind == "kernel" && row.before && row.after;
        any_unmeasured |= row.kind == "total" && row.status == "not_measured";
    }
    if (any_unmeasured) {
        memory.append(result.obstacles, "Some kernels or copies lack the time that is compared.");
    } else if (!any_in_common) {
        memory.append(result.obstacles, "The two sides have no kernel in common.");
    }
    add_notes(memory, result);
    return result;
}

}  // namespace gpuscope::command
