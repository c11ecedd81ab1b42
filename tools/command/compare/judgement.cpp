// Gives each row its status. docs/command.md has the rules.
#include <map>

#include "../io/reader/lists.hpp"
#include "samples.hpp"

namespace gpuscope::command {

using namespace detail;

namespace {

using sample_figure = maybe<i64> sample::*;

double as_real(i64 value) { return static_cast<double>(value); }

/// `rows` must not be empty.
template <class Rows, class Figure>
double median_of(const Rows& rows, Figure figure) {
    std::vector<double> values;
    values.reserve(rows.size());
    for (const auto& row : rows) values.push_back(figure(row));
    std::sort(values.begin(), values.end());
    return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

/// A run that lacks the row spent no time on it, but says nothing of the time of a call.
maybe<repeated_time> summarise(list<sample> samples, size_t runs, sample_figure figure,
                               bool per_call, double divisor) {
    if (samples.empty()) return {};
    std::vector<i64> times(std::max(per_call ? 0 : runs, samples.size())), calls(times.size());
    bool estimated = false;
    for (size_t i = 0; i < samples.size(); ++i) {
        const maybe<i64> ns = samples[i].*figure;
        if (!ns) return {};
        calls[i] = samples[i].calls;
        times[i] = to_ns(as_real(*ns) / divisor / (per_call ? as_real(calls[i]) : 1));
        estimated |= samples[i].estimated;
    }
    std::sort(times.begin(), times.end());
    std::sort(calls.begin(), calls.end());
    const size_t last = times.size() - 1, quarter = times.size() / 4;
    const i64 median = times[last / 2] + (times[last - last / 2] - times[last / 2]) / 2;
    return repeated_time{calls[last / 2],
                         times.front(),
                         median,
                         times.back(),
                         times[last - quarter] - times[quarter],
                         estimated};
}

/// How many times a row's change counts in a run: a call's, once for each call of the shorter.
double weight_of(const change& row) {
    if (!row.per_call || row.is_latency()) return 1;
    if (!row.before || !row.after)
        return as_real(row.before.or_zero().calls + row.after.or_zero().calls);
    return as_real(std::min(row.before->calls, row.after->calls));
}

double stake_of(const change& row) { return as_real(row.growth_ns()) * weight_of(row); }

/// Work that shares a device takes longer, though the device may be done sooner.
struct overlap_gain {
    /// How many times as much work runs at once.
    double factor = 1;
    bool device_is_busier = false;
    double old_busy_ns = 0;
};

class judge {
public:
    judge(arena& memory, const comparison& result)
        : memory_(memory),
          result_(result),
          rules_(result.rules),
          rows_(take_samples(memory, result)),
          hold_up_growth_ns_(as_real(result.hold_up_growth_ns())),
          overlap_(find_overlap_gain()) {
        for (const sampled_row& row : rows_) {
            const change typical = measured(row, &sample::typical_ns);
            if (row.row.kind != "kernel" || !typical.before || !typical.after) continue;
            typical_kernels_ns_ += as_real(typical.before->median_ns) * weight_of(typical);
            typical_growth_ns_ += stake_of(typical);
        }
    }

    list<change> changes() const {
        growing_list<change> found;
        for (const sampled_row& sampled : rows_) {
            if (sampled.row.is_latency()) {
                if (!sampled.sides[0].empty() && !sampled.sides[1].empty())
                    memory_.append(found) = judged_latency(sampled);
                continue;
            }
            change row = measured(sampled, &sample::ns);
            row.status = status_of(sampled, row);
            // A side that lacks the row spent no time on it.
            const repeated_time before = row.before.or_zero(), after = row.after.or_zero();
            const bool has_no_work = !before.max_ns && !after.max_ns &&
                                     row.status != "not_measured" &&
                                     (row.kind == "scope_gpu" || (!before.calls && !after.calls));
            if (!has_no_work) memory_.append(found) = row;
        }
        for (const char* const kind : {"scope_gpu", "scope_host", "scope_p99"})
            leave_changes_to_children(found, kind);
        return sorted_by_falling(memory_, found, [](const change& row) {
            return row.status == "not_measured" ? 0 : std::abs(stake_of(row));
        });
    }

private:
    bool is_over_threshold(double growth, double base) const {
        return 100 * growth > rules_.threshold_percent * base;
    }

    i64 min_change_for(const change& row) const {
        if (row.is_run_time()) return result_.min_wall_change_ns();
        return row.kind == "scope_host" || row.is_latency() ? rules_.min_host_change_ns
                                                            : rules_.min_change_ns;
    }

    /// The new side's times are divided by `allowance`.
    change measured(const sampled_row& sampled, sample_figure figure, double allowance = 1) const {
        change row = sampled.row;
        row.per_call = rules_.per_call && !(row.kind == "total" && row.name == all_kernels);
        for (const list<sample>& side : sampled.sides) {
            for (const sample& each : side) row.per_call &= each.calls > 0;
        }
        row.before =
            summarise(sampled.sides[0], result_.before.runs.size(), figure, row.per_call, 1);
        row.after =
            summarise(sampled.sides[1], result_.after.runs.size(), figure, row.per_call, allowance);
        return row;
    }

    text status_by_size(const change& row) const {
        if (!row.before || !row.after) return "not_measured";
        const i64 size = std::abs(row.growth_ns());
        if (std::abs(stake_of(row)) <= as_real(min_change_for(row)) ||
            !is_over_threshold(as_real(size), as_real(row.before->median_ns)))
            return "below_threshold";
        if (size <= *row.range_ns()) return "within_spread";
        return row.growth_ns() > 0 ? "regression" : "improvement";
    }

    text status_of(const sampled_row& sampled, const change& row) const {
        if (sampled.sides[0].empty()) return "appeared";
        if (sampled.sides[1].empty()) return "vanished";
        const text status = status_by_size(row);
        if (status == "not_measured") return status;
        const bool on_host = row.kind == "scope_host" || row.is_run_time();
        const bool rests_on_medians =
            row.kind == "kernel" || (row.kind == "total" && row.name == all_kernels);
        if ((on_host && rules_.gpu_only) || (rules_.by_median && !rests_on_medians) ||
            (rules_.per_call && !has_like_calls(sampled, row)))
            return "not_judged";
        if (on_host && is_one_of(status, "regression improvement") && may_be_our_hold_up(row))
            return "not_judged";
        // Sums of times count overlapping work twice. Busy time and the kernels speak for them.
        const bool is_excused = status == "regression" && overlap_ && !on_host &&
                                row.kind != "run" &&
                                (row.kind != "kernel" || !is_slower_despite_overlap(sampled));
        return is_excused ? "due_to_overlap" : status;
    }

    /// A call's time includes its waits, which can move from scope to scope, and the longest call
    /// is mostly chance. So only the tail is judged: how far p99 lies above p50.
    change judged_latency(const sampled_row& sampled) const {
        constexpr i64 least_calls = 200;
        const auto summarised = [&](sample_figure figure) {
            change row = sampled.row;
            row.per_call = true;
            row.before = summarise(sampled.sides[0], 0, figure, false, 1);
            row.after = summarise(sampled.sides[1], 0, figure, false, 1);
            return row;
        };
        change row = summarised(&sample::ns);
        row.status = "not_judged";
        if (row.kind != "scope_p99" || rules_.gpu_only || rules_.by_median ||
            std::min(row.before->calls, row.after->calls) < least_calls)
            return row;
        const i64 tail_ns = row.growth_ns() - summarised(&sample::typical_ns).growth_ns();
        const i64 least_ns = std::max(min_change_for(row),
                                      std::min(row.before->median_ns, row.after->median_ns) / 2);
        if ((row.growth_ns() < 0 ? -tail_ns : tail_ns) <= least_ns) {
            row.status = "below_threshold";
        } else if (!may_be_our_hold_up(row)) {
            row.status = status_by_size(row);
        }
        return row;
    }

    /// Host times include hold-ups, and a report does not say in which scopes they fell.
    bool may_be_our_hold_up(const change& row) const {
        if (stake_of(row) * hold_up_growth_ns_ <= 0) return false;
        const double rest = std::abs(stake_of(row)) - std::abs(hold_up_growth_ns_);
        return rest <= as_real(min_change_for(row)) ||
               !is_over_threshold(rest, as_real(row.before->median_ns) * weight_of(row));
    }

    /// Not so for a scope around the main loop, whose one call holds more in a longer run.
    bool has_like_calls(const sampled_row& sampled, const change& row) const {
        if (!row.per_call) return false;
        const auto differs = [&](double (*figure)(const sample&)) {
            const double before = median_of(sampled.sides[0], figure);
            return 20 * std::abs(median_of(sampled.sides[1], figure) - before) > before;
        };
        for (const list<sample>& side : sampled.sides) {
            for (const sample& each : side) {
                if (each.is_cut) return false;
            }
        }
        const bool launches_differ = differs(
            [](const sample& each) { return as_real(each.launches) / as_real(each.calls); });
        // The scopes inside a graph are entered when it is captured, however often it is replayed.
        // So their calls tell neither how much work they hold, nor how much their parent's do.
        if (sampled.sides[0][0].launches && !launches_differ) return true;
        if (launches_differ && sampled.sides[0][0].outer_calls &&
            differs([](const sample& each) { return as_real(each.outer_calls); }) &&
            !differs([](const sample& each) {
                return as_real(each.launches) / as_real(std::max<i64>(each.outer_calls, 1));
            }))
            return false;
        if (differs([](const sample& each) { return each.contents / as_real(each.calls); }))
            return false;
        return row.before->calls != row.after->calls ||
               !differs([](const sample& each) { return as_real(each.launches); });
    }

    /// Absent unless more work runs at once than before, and the run is the faster for it.
    maybe<overlap_gain> find_overlap_gain() const {
        constexpr double clear_rise = 1.05;
        const auto ratio_of = [&](auto figure) {
            const double before = median_of(result_.before.runs, figure);
            const double after = median_of(result_.after.runs, figure);
            return before > 0 && after > 0 ? after / before : 1;
        };
        const auto busy_ns = [](const report_values& run) {
            return as_real(busy_time_of(run).or_zero());
        };
        const double factor = ratio_of([&](const report_values& run) {
            return busy_ns(run) > 0 ? std::max(work_time_of(run) / busy_ns(run), 1.0) : 0;
        });
        const double length =
            rules_.per_call
                ? ratio_of([](const report_values& run) { return as_real(launches_in(run)); })
                : 1;
        const double busy = ratio_of(busy_ns) / length;
        const bool in_windows = result_.compares_windows();
        const double wall = ratio_of([&](const report_values& run) {
                                return as_real(run_time_of(run, in_windows).or_zero());
                            }) /
                            length;
        if (factor <= clear_rise || std::min(busy, wall) * clear_rise >= 1) return {};
        return overlap_gain{factor, is_over_threshold(busy - 1, 1),
                            median_of(result_.before.runs, busy_ns)};
    }

    bool is_slower_despite_overlap(const sampled_row& kernel) const {
        const change typical = measured(kernel, &sample::typical_ns);
        if (!typical.before || !typical.after) return true;
        // Sharing slows every party: the other kernels too, or else other calls of this one.
        const double others_ns =
            typical_kernels_ns_ - as_real(typical.before->median_ns) * weight_of(typical);
        const bool others_slowed =
            others_ns > 0 && is_over_threshold(typical_growth_ns_ - stake_of(typical), others_ns);
        const bool overlaps_itself =
            median_of(kernel.sides[1], [](const sample& each) {
                return as_real(each.ns.or_zero());
            }) > median_of(result_.after.runs, [](const report_values& run) {
                return as_real(busy_time_of(run).or_zero());
            });
        const double allowance = !overlap_->device_is_busier && (others_slowed || overlaps_itself)
                                     ? overlap_->factor
                                     : 1;
        const change allowed = measured(kernel, &sample::typical_ns, allowance);
        if (status_by_size(allowed) != "regression") return false;
        // Most calls of a short kernel can be held up by a long one, but seldom all.
        return is_over_threshold(stake_of(allowed), overlap_->old_busy_ns) ||
               is_one_of(status_by_size(measured(kernel, &sample::fastest_ns, allowance)),
                         "regression not_measured");
    }

    /// A scope keeps its status only if it would have it without the inner scopes that have it too.
    void leave_changes_to_children(list<change> changes, text kind) const {
        struct reported {
            double growth_ns = 0, before_ns = 0;
        };
        std::multimap<size_t, change*, std::greater<>> deepest_first;
        for (change* row = changes.items; row != changes.end(); ++row) {
            if (row->kind == kind && is_one_of(row->status, "regression improvement"))
                deepest_first.emplace(row->path.size(), row);
        }
        std::map<std::pair<string_view, std::string>, reported> inside;
        for (const auto& [depth, row] : deepest_first) {
            const reported inner = inside[{row->status, key_of(row->path)}];
            const double weight = weight_of(*row);
            const reported own{std::abs(stake_of(*row)) - inner.growth_ns,
                               as_real(row->before->median_ns) * weight - inner.before_ns};
            if (inner.growth_ns > 0 &&
                (own.growth_ns <=
                     std::max(as_real(min_change_for(*row)), as_real(*row->range_ns()) * weight) ||
                 !is_over_threshold(own.growth_ns, own.before_ns))) {
                row->status = "due_to_child";
                continue;
            }
            for (size_t length = 1; length < depth; ++length) {
                reported& outer = inside[{row->status, key_of({row->path.items, length})}];
                outer.growth_ns += own.growth_ns;
                outer.before_ns += own.before_ns;
            }
        }
    }

    arena& memory_;
    const comparison& result_;
    const comparison_rules& rules_;
    list<sampled_row> rows_;
    double hold_up_growth_ns_;
    maybe<overlap_gain> overlap_;
    /// Over the kernels that both sides have, by their median calls.
    double typical_kernels_ns_ = 0, typical_growth_ns_ = 0;
};

}  // namespace

maybe<i64> change::range_ns() const {
    if (!before || !after) return {};
    const bool grew = growth_ns() >= 0;
    const repeated_time &lower = grew ? *before : *after, &higher = grew ? *after : *before;
    // Past this, every repeat of one side is slower than every repeat of the other.
    const i64 facing_ns = std::min(lower.max_ns - lower.median_ns, (i64{1} << 62U) - 1) +
                          (higher.median_ns - higher.min_ns);
    return std::max({facing_ns, before->spread_ns, after->spread_ns});
}

list<change> find_changes(arena& memory, const comparison& result) {
    return judge(memory, result).changes();
}

}  // namespace gpuscope::command
