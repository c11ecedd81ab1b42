// What limits a kernel, judged by the shape that it spent most time in. docs/analysis.md has the
// rules.
#pragma once

#include "../../base/arena.hpp"
#include "occupancy.hpp"

GPUSCOPE_BEGIN_DETAIL

GPUSCOPE_COLD inline maybe<double> counter_of(list<counter_row> counters, text name) {
    for (const counter_row& counter : counters) {
        if (counter.name == name) return counter.value;
    }
    return {};
}

/// Empty without a verdict.
inline text limit_of(const kernel_row& kernel) {
    return kernel.verdict ? kernel.verdict->limit : text();
}

/// Absent unless `whole` is positive.
inline maybe<double> percent_of(maybe<double> part, double whole) {
    return part && whole > 0 ? maybe<double>(100 * *part / whole) : maybe<double>();
}

/// As "its registers limit occupancy to 33%"; empty when nothing does.
GPUSCOPE_COLD inline text describe_occupancy(arena& memory,
                                             const maybe<occupancy_estimate>& estimate) {
    if (!estimate || estimate->limit == "none") return {};
    const text limit = estimate->limit;
    const char* const subject = limit == "registers"       ? "its registers limit"
                                : limit == "shared_memory" ? "its shared memory limits"
                                : limit == "clusters"      ? "its clusters limit"
                                : limit == "grid"          ? "its grid limits"
                                                           : "its block size limits";
    return memory.format(
        estimate->percent < 1 ? "{} occupancy to under 1%" : "{} occupancy to an estimated {:.0f}%",
        {subject, estimate->percent});
}

constexpr const char* move_fewer_bytes =
    "move fewer bytes: fuse kernels, reuse data or use narrower types";

class limit_classifier {
public:
    limit_classifier(arena& memory, const device_limits& device, const shape_row& shape)
        : memory_(memory), device_(device), shape_(shape) {}

    /// Absent when neither counters nor the launch's size say anything.
    GPUSCOPE_COLD maybe<verdict> decide() {
        constexpr double saturated = 60;
        constexpr double underused = 35;
        const double peak_bytes =
            device_.peak_bytes_per_second.or_zero() * counter("duration_ns").or_zero() / 1e9;
        maybe<double> dram = counter("memory_percent");
        if (!dram) dram = percent_of(counter("memory_bytes"), peak_bytes);
        const maybe<double> issue = counter("compute_active_percent");
        const double tensor = counter("tensor_active_percent").or_zero();
        const double fp64 = counter("fp64_active_percent").or_zero();
        const double pipe = larger(tensor, fp64);
        const double compute = larger(pipe, issue.or_zero());
        note("memory at {:.0f}% of peak", dram);
        note("compute active {:.0f}%", issue);
        if (pipe >= 10) note(tensor > fp64 ? "tensor units {:.0f}%" : "FP64 units {:.0f}%", pipe);
        note("stalled {:.0f}%", counter("stalled_percent"));
        note("occupancy {:.0f}%", counter("occupancy_percent"));

        if (dram.or_zero() >= saturated && dram.or_zero() >= compute) {
            return conclude("memory_bound", move_fewer_bytes);
        }
        if (compute >= saturated) {
            return conclude("compute_bound",
                            "do less arithmetic, or use lower precision or tensor units");
        }
        const double blocks = volume_of(shape_.grid.or_zero());
        const maybe<double> units_active = counter("units_active_percent");
        if (shape_.grid && falls_well_short(blocks, static_cast<double>(device_.units.or_zero()))) {
            memory_.extend(result_.evidence, "{:.0f} block{} for {} multiprocessors",
                           {blocks, blocks == 1 ? "" : "s", *device_.units});
            return conclude("too_small",
                            "launch more blocks, batch the work, or run it beside other work");
        }
        if (units_active && *units_active < 50) {
            note("multiprocessors in use {:.0f}% of the time", units_active);
            return conclude("too_small",
                            "give each launch more work, and spread it evenly over its blocks");
        }
        // Only NVIDIA's counters can go further, and some of its chips lack a few.
        if (!issue || (!dram && !device_.compute_capability)) return {};
        const size_t measured = result_.evidence.size();
        note_absence("memory", dram);
        note_absence("tensor units", counter("tensor_active_percent"));
        note_absence("FP64 units", counter("fp64_active_percent"));
        if (!dram || result_.evidence.size() > measured) {
            return conclude("unclear",
                            "what was not measured may be the limit; a kernel profiler can tell");
        }
        constexpr double sector_bytes = 32;
        const double cache =
            percent_of(sector_bytes * counter("l2_sectors").or_zero(), peak_bytes).or_zero();
        if (cache >= 100 && *dram < underused && compute < underused) {
            note("L2 traffic at {:.0f}% of memory's peak", cache);
            return conclude("memory_bound",
                            "its data is in L2; reuse more of it in registers or shared memory");
        }
        if (*dram < underused && compute < underused) {
            return conclude("latency_bound",
                            "keep more independent loads in flight, by occupancy or by unrolling");
        }
        return conclude("unclear",
                        "no unit is saturated and none is idle; a kernel profiler can look inside");
    }

private:
    GPUSCOPE_COLD maybe<double> counter(const char* name) const {
        return counter_of(shape_.counters, name);
    }

    GPUSCOPE_COLD void note(const char* pattern, maybe<double> figure) {
        if (figure) memory_.extend(result_.evidence, pattern, {*figure});
    }

    /// A saturated unit that is slow shows next to no activity in the other counters.
    GPUSCOPE_COLD void note_absence(const char* unit, maybe<double> figure) {
        if (!figure) memory_.extend(result_.evidence, "{} not measured", {unit});
    }

    GPUSCOPE_COLD const verdict& conclude(const char* limit, const char* advice) {
        result_.limit = limit;
        result_.advice = advice;
        return result_;
    }

    arena& memory_;
    const device_limits& device_;
    const shape_row& shape_;
    verdict result_;
};

GPUSCOPE_COLD inline text describe_limit(text limit) {
    return limit == "memory_bound"    ? "memory-bound"
           : limit == "compute_bound" ? "compute-bound"
           : limit == "latency_bound" ? "latency-bound"
           : limit == "too_small"     ? "too small to fill the GPU"
                                      : "limited by something unclear";
}

/// As "memory-bound (memory at 80% of peak)".
GPUSCOPE_COLD inline text describe_verdict(arena& memory, const verdict& judged) {
    return memory.format("{} ({})",
                         {describe_limit(judged.limit), memory.join(judged.evidence, ", ")});
}

GPUSCOPE_END_DETAIL
