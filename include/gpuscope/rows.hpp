// The report as plain values. Members are named as the keys of the report file, which
// docs/report-file.md describes. Times are nanoseconds.
#pragma once

#include "values.hpp"

// Each member also has a line in detail/report/fields.hpp, and in docs/report.schema.json.
namespace gpuscope {
inline namespace GPUSCOPE_DETAIL_RELEASE {

/// Why something is missing.
struct reason {
    text code;
    text cause;
    list<text> evidence;
    text effect;
    text remedy;
};

struct process_row {
    text program;
    text host;
    std::int64_t pid = 0;
    maybe<std::int64_t> rank;
    text start;
    std::int64_t wall_ns = 0;
    /// Only in a merged report: whether it finished, and why it lacks GPU data, if it does.
    maybe<bool> complete;
    text missing_gpu_data;
    /// Shared by the processes of one run. Empty, like `command`, in a report of an older release.
    text run;
    /// The program's name, with its script or module if it is an interpreter.
    text command;
    /// How many ranks the job has, if its launcher says so.
    maybe<std::int64_t> job_size;
    /// "exit", "_exit", "exec" or a signal's name. Empty while the program runs.
    text ended_by;
    /// Only in a snapshot on disk: how much later the next one was due.
    maybe<std::int64_t> next_snapshot_ns;
};

struct capability_row {
    text backend;
    text name;
    /// "ok", "partial", "unavailable", "off" or "unused".
    text state;
    /// Whether the program shows any sign of using this back end.
    bool in_use = false;
    /// The device's id, where devices differ.
    maybe<std::int64_t> device;
    maybe<gpuscope::reason> reason;
    /// What is worth knowing although nothing failed.
    text note;
};

/// As far as the driver gives them. A unit is a multiprocessor.
struct device_limits {
    /// NVIDIA's, as 86 for 8.6.
    maybe<std::int64_t> compute_capability;
    maybe<std::int64_t> units;
    maybe<std::int64_t> threads_per_unit;
    maybe<std::int64_t> registers_per_unit;
    maybe<std::int64_t> shared_bytes_per_unit;
    /// Estimated from clock rates; arithmetic is in single precision.
    maybe<double> peak_bytes_per_second;
    maybe<double> peak_flops;
};

/// Parts of the time between `busy_ns` and `span_ns`. What they leave over has no known cause.
struct idle_time {
    /// Nothing was queued. This is the part that scopes are charged.
    maybe<std::int64_t> host_ns;
    /// Between work that was queued already.
    maybe<std::int64_t> queued_ns;
    /// The part of `queued_ns` in gaps of under 20 us: the device's own cost of each operation.
    maybe<std::int64_t> brief_ns;
    /// Just before the first kernel, and while a kernel was loaded for its first launch.
    maybe<std::int64_t> startup_ns;
    /// The part of `host_ns` in gaps of under 200 us, such as a wait and the next launch leave.
    maybe<std::int64_t> round_trip_ns;
};

struct verdict {
    /// "memory_bound", "compute_bound", "latency_bound", "too_small" or "unclear".
    text limit;
    list<text> evidence;
    text advice;
};

/// How long a device's clock was held down, by cause. The two can overlap.
struct throttled_time {
    maybe<std::int64_t> power;
    maybe<std::int64_t> thermal;
};

/// How a device fared over a stretch of the run.
struct telemetry_sample {
    /// When the stretch ended, since the process's start, and how much of it was read.
    std::int64_t end_ns = 0;
    std::int64_t covered_ns = 0;
    maybe<double> power_watts;
    maybe<double> clock_mhz;
    /// The highest; the others are means.
    maybe<double> temperature_c;
    maybe<double> throttled_percent;
    maybe<double> sm_active_percent;
    maybe<double> memory_percent;
};

/// Why these keys of a device's telemetry have no values.
struct absent_values {
    list<text> keys;
    text cause;
};

/// What a device says of itself. All figures are of the whole device, whoever used it.
struct device_telemetry {
    /// "NVML", "Sysman" or "sysfs".
    text source;
    /// The time that the figures are of.
    std::int64_t covered_ns = 0;
    maybe<double> energy_joules;
    maybe<double> mean_power_watts;
    maybe<double> power_limit_watts;
    /// As observed.
    maybe<double> mean_clock_mhz;
    maybe<double> max_clock_mhz;
    /// The highest that the device is made for.
    maybe<double> rated_clock_mhz;
    maybe<double> max_temperature_c;
    maybe<throttled_time> throttled_ns;
    /// The most that were on the device at once, beside this one.
    maybe<std::int64_t> other_processes;
    /// The share of the time in which some kernel ran.
    maybe<double> utilization_percent;
    maybe<double> sm_active_percent;
    maybe<double> occupancy_percent;
    maybe<double> tensor_active_percent;
    maybe<double> memory_percent;
    /// Where the device is a part of a GPU: that GPU's UUID. Energy, power, clocks, temperature and
    /// throttling are then the whole GPU's.
    text part_of;
    /// Only where the device's kernels have no counters.
    maybe<gpuscope::verdict> verdict;
    list<absent_values> absent;
    /// In order of time. Neighbours are joined as the run goes on, so that there are at most 120.
    list<telemetry_sample> samples;
};

struct device_row {
    std::int64_t id = 0;
    text backend;
    std::int64_t index = 0;
    /// Empty where the driver did not give them.
    text uuid;
    text name;
    maybe<std::int64_t> busy_ns;
    maybe<std::int64_t> span_ns;
    /// Records arrived so far out of order that busy and idle time are estimates.
    bool estimated = false;
    idle_time idle;
    /// While both a kernel and a copy or memset ran.
    maybe<std::int64_t> overlap_ns;
    /// From launch to start, on average.
    maybe<std::int64_t> queue_delay_ns;
    device_limits limits;
    /// Only in a merged report: its process's place in `processes`.
    maybe<std::int64_t> process;
    /// Between its first and last work, and left out of `span_ns`: the time in pauses, and the gaps
    /// that gpuscope itself caused.
    maybe<std::int64_t> paused_ns;
    maybe<std::int64_t> held_up_ns;
    /// It may have run work that was not timed, so `busy_ns` is a lower bound and the rest of
    /// `span_ns` is not known to be idle.
    bool has_unseen_work = false;
    /// Only with GPUSCOPE=telemetry, or where counters were asked for and are unavailable.
    maybe<device_telemetry> telemetry;
};

struct counter_row {
    /// The same for all vendors where the quantity is; otherwise equal to `metric`.
    text name;
    text metric;
    /// For one launch, on average.
    double value = 0;
    std::int64_t samples = 0;
};

/// One process's times in a scope of a merged report. All include child scopes.
struct process_share {
    std::int64_t process = 0;
    maybe<std::int64_t> host_ns;
    maybe<std::int64_t> kernel_ns;
    maybe<std::int64_t> wait_ns;
    /// The part of `kernel_ns` in collectives; absent if it ran none.
    maybe<std::int64_t> collective_ns;
};

/// Host time, or kernel time less collectives, over the `count` finished processes that measured
/// it.
struct spread {
    std::int64_t count = 0;
    std::int64_t min_ns = 0;
    std::int64_t median_ns = 0;
    std::int64_t max_ns = 0;
    std::int64_t slowest_process = 0;
    maybe<std::int64_t> slowest_rank;
};

struct histogram_bucket {
    std::int64_t from_ns = 0;
    std::int64_t count = 0;
};

/// `host_ns` and `peak_bytes` include child scopes; the other figures leave them out.
struct scope_row {
    /// Empty for work outside every scope.
    list<text> path;
    bool other = false;
    text file;
    std::int64_t line = 0;
    maybe<std::int64_t> calls;
    /// How many of the calls had not ended.
    std::int64_t open = 0;
    maybe<std::int64_t> host_ns;
    maybe<std::int64_t> wait_count;
    maybe<std::int64_t> wait_ns;
    maybe<std::int64_t> kernel_count;
    /// The kernels that `kernel_ns` rests on.
    maybe<std::int64_t> timed_count;
    maybe<std::int64_t> kernel_ns;
    maybe<std::int64_t> idle_ns;
    maybe<std::int64_t> copy_count;
    maybe<std::int64_t> copy_bytes;
    maybe<std::int64_t> copy_ns;
    maybe<std::int64_t> pageable_ns;
    maybe<std::int64_t> memset_count;
    maybe<std::int64_t> memset_ns;
    maybe<std::int64_t> allocation_count;
    maybe<std::int64_t> allocation_bytes;
    /// Host time in allocating and freeing.
    maybe<std::int64_t> allocation_ns;
    maybe<std::int64_t> peak_bytes;
    maybe<double> declared_bytes;
    maybe<double> declared_flops;
    /// Device memory traffic of its kernels, scaled up from the launches that counters sampled.
    maybe<double> estimated_memory_bytes;
    /// Where the device was sampled over time: averages while this scope's own kernels ran.
    list<counter_row> counters;
    /// Only in a merged report.
    list<process_share> by_process;
    maybe<spread> host_spread;
    maybe<spread> kernel_spread;
    /// Calls that compile kernels or load modules, and the host time in them.
    maybe<std::int64_t> compile_count;
    maybe<std::int64_t> compile_ns;
    /// Work of other threads that is taken to be for the parent scope.
    bool inferred = false;
    /// It stands for many names that differ only in a number or an id.
    bool numbered = false;
    /// Of the host time of one finished call, children included.
    maybe<std::int64_t> p50_ns;
    maybe<std::int64_t> p99_ns;
    maybe<std::int64_t> max_ns;
    list<histogram_bucket> histogram;
};

struct extent {
    std::int64_t x = 0, y = 0, z = 0;
};

struct occupancy_estimate {
    double percent = 0;
    /// "registers", "shared_memory", "block_size", "clusters", "grid" or "none".
    text limit;
    /// Were the grid large enough.
    std::int64_t blocks_per_unit = 0;
};

struct shape_row {
    maybe<extent> grid;
    maybe<extent> block;
    /// Given instead of `grid` and `block` when the driver chose the block size.
    maybe<extent> work_items;
    maybe<std::int64_t> registers;
    maybe<std::int64_t> static_shared_bytes;
    maybe<std::int64_t> dynamic_shared_bytes;
    bool other = false;
    std::int64_t count = 0;
    maybe<std::int64_t> total_ns;
    maybe<occupancy_estimate> occupancy;
    list<counter_row> counters;
    /// Only for a launch in clusters: how many of its blocks the device can hold at once.
    maybe<std::int64_t> max_clustered_blocks;
};

struct kernel_scope_row {
    list<text> path;
    bool other = false;
    std::int64_t count = 0;
    maybe<std::int64_t> total_ns;
};

struct kernel_row {
    std::int64_t device = 0;
    text name;
    text symbol;
    bool other = false;
    std::int64_t count = 0;
    std::int64_t timed_count = 0;
    maybe<std::int64_t> total_ns;
    maybe<std::int64_t> min_ns;
    maybe<std::int64_t> max_ns;
    maybe<std::int64_t> p50_ns;
    maybe<std::int64_t> p99_ns;
    list<shape_row> shapes;
    list<kernel_scope_row> scopes;
    list<histogram_bucket> histogram;
    maybe<gpuscope::verdict> verdict;
    /// Why it has no counters although they were read for the device; otherwise empty.
    text no_counters;
};

/// The copies of one device in one direction, or its memsets, which have no direction.
struct transfer_row {
    std::int64_t device = 0;
    text direction;
    std::int64_t count = 0;
    std::int64_t timed_count = 0;
    std::int64_t bytes = 0;
    maybe<std::int64_t> total_ns;
    /// Of the timed copies: those known to touch pageable host memory, and those under 64 kB.
    std::int64_t pageable_bytes = 0;
    std::int64_t pageable_ns = 0;
    std::int64_t small_count = 0;
    std::int64_t small_ns = 0;
};

/// A kernel as the host launched it.
struct launch_row {
    text name;
    list<text> path;
    maybe<extent> grid;
    maybe<extent> block;
    maybe<extent> work_items;
    text stream;
};

struct error_row {
    text backend;
    text call;
    std::int64_t code = 0;
    text code_name;
    /// "refused", "inherited" or "fault"; or "device" for what a device reported of itself.
    text kind;
    bool other = false;
    std::int64_t count = 0;
    list<text> path;
    text file;
    std::int64_t line = 0;
    /// Empty where the call takes none.
    text stream;
    /// The kernel that a refused launch was for, or the one that `sync` caught faulting.
    maybe<launch_row> kernel;
    /// Launches before the first occurrence, latest first. They are leads, not proof.
    list<launch_row> suspects;
    /// Only for the kind "device": its id.
    maybe<std::int64_t> device;
};

struct finding {
    text kind;
    /// The time that it concerns, by which findings are ranked.
    std::int64_t stake_ns = 0;
    text message;
};

struct lost_counts {
    std::int64_t dropped = 0;
    std::int64_t untimed = 0;
    std::int64_t missing = 0;
    std::int64_t pending = 0;
};

struct report_values {
    bool complete = false;
    list<process_row> processes;
    list<capability_row> capabilities;
    list<device_row> devices;
    /// Parents before their children.
    list<scope_row> scopes;
    /// By falling total time.
    list<kernel_row> kernels;
    list<transfer_row> copies;
    list<transfer_row> memsets;
    /// The most device memory that was allocated at once, over all devices.
    maybe<std::int64_t> peak_bytes;
    /// The time during which some host thread was waiting for a device.
    maybe<std::int64_t> wait_ns;
    list<finding> findings;
    list<error_row> errors;
    /// Only in a report that is not complete; latest first.
    list<launch_row> latest_launches;
    lost_counts lost;
    /// Limits that were reached, and figures that had to be left out.
    list<text> notes;
    /// The time since the start or the last reset, in windows and outside pauses.
    maybe<std::int64_t> measured_ns;
    /// The part of it in which gpuscope held some thread of the program up.
    maybe<std::int64_t> held_up_ns;
    /// The part of it in which some thread compiled kernels or loaded modules.
    maybe<std::int64_t> compile_ns;
    /// GPUSCOPE_WINDOW as it was understood, and how many windows have opened. Empty and absent
    /// when everything is measured.
    text window;
    maybe<std::int64_t> window_count;
    /// How often the program has called reset(); absent if never.
    maybe<std::int64_t> reset_count;
};

}  // namespace GPUSCOPE_DETAIL_RELEASE
}  // namespace gpuscope
