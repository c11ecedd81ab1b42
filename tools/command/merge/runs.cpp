#include "runs.hpp"

#include <algorithm>
#include <ctime>
#include <iomanip>
#include <map>
#include <set>
#include <sstream>
#include <tuple>

namespace gpuscope::command {

using namespace detail;

namespace {

constexpr i64 no_rank = -1;
/// A report gives only the second in which its process started.
constexpr double start_precision = 1;

/// Processes that belong together. Times are in seconds.
struct group {
    run_members members;
    i64 rank = no_rank;
    double start = 0;
    /// The earliest that the last of them can have ended.
    double end = 0;

    void add(const group& other) {
        members.insert(members.end(), other.members.begin(), other.members.end());
        start = std::min(start, other.start);
        end = std::max(end, other.end);
    }
};

group alone(const process_row& process, size_t place) {
    const double start = seconds_since_epoch(process.start);
    return {{place},
            std::max(process.rank.value_or(no_rank), no_rank),
            start,
            start + static_cast<double>(process.wall_ns) / 1e9};
}

void sort_by_time(std::vector<group>& groups) {
    std::sort(groups.begin(), groups.end(), [](const group& a, const group& b) {
        return std::tie(a.start, a.end, a.members[0]) < std::tie(b.start, b.end, b.members[0]);
    });
}

/// Joins the processes that cannot have run one after another.
std::vector<group> join_overlapping(std::vector<group> processes) {
    sort_by_time(processes);
    std::vector<group> joined;
    for (size_t first = 0, last = 0; first < processes.size(); first = ++last) {
        // Of those that started in one second, all but the longest would have to end in it too.
        const double second = processes[first].start;
        double needed = 0;
        for (; last + 1 < processes.size() && processes[last + 1].start == second; ++last)
            needed += processes[last].end - second;
        const bool overlap = needed >= start_precision;
        const bool overlap_earlier =
            !joined.empty() &&
            joined.back().end + (overlap ? 0 : needed) >= second + start_precision;
        for (size_t i = first; i <= last; ++i) {
            if (overlap_earlier || (overlap && i > first)) {
                joined.back().add(processes[i]);
            } else {
                joined.push_back(processes[i]);
            }
        }
    }
    return joined;
}

/// Gives each group to the earliest job that lacks its rank and, if `by_time`, may still have run.
std::vector<group> join_ranks(std::vector<group> groups, bool by_time) {
    sort_by_time(groups);
    std::vector<group> jobs;
    std::map<i64, size_t> next_job_of_rank;
    size_t first_running = 0;
    for (const group& each : groups) {
        const auto skip_ended = [&](size_t job) {
            while (by_time && job < jobs.size() && jobs[job].end + start_precision < each.start)
                ++job;
            return job;
        };
        first_running = skip_ended(first_running);
        const size_t job = skip_ended(std::max(first_running, next_job_of_rank[each.rank]));
        job < jobs.size() ? jobs[job].add(each) : jobs.push_back(each);
        next_job_of_rank[each.rank] = job + 1;
    }
    return jobs;
}

std::vector<group> runs_by_name(list<process_row> processes) {
    std::map<string_view, group> by_name;
    for (size_t i = 0; i < processes.size(); ++i) {
        if (processes[i].run.empty()) continue;
        const group process = alone(processes[i], i);
        const auto [known, is_new] = by_name.try_emplace(processes[i].run, process);
        if (!is_new) known->second.add(process);
    }
    // Ranks that were started by hand have no launcher to give them a name in common.
    std::vector<group> runs, lone_ranks;
    for (auto& [name, run] : by_name) {
        std::set<i64> ranks;
        for (const size_t member : run.members) {
            const process_row& process = processes[member];
            if (process.rank.value_or(no_rank) >= 0 && process.job_size != 1)
                ranks.insert(run.rank = *process.rank);
        }
        (ranks.size() == 1 ? lone_ranks : runs).push_back(run);
    }
    for (const group& job : join_ranks(lone_ranks, true)) runs.push_back(job);
    return runs;
}

std::vector<group> runs_by_time(list<process_row> processes) {
    // Two processes with one pid did not run at once, whatever their times say.
    std::map<std::tuple<string_view, i64, string_view, i64>, size_t> uses_of_pid;
    std::map<std::pair<i64, size_t>, std::vector<group>> may_overlap;
    for (size_t i = 0; i < processes.size(); ++i) {
        const process_row& row = processes[i];
        if (!row.run.empty()) continue;
        const group process = alone(row, i);
        const size_t use = uses_of_pid[{row.host, row.pid, row.start, process.rank}]++;
        may_overlap[{process.rank, use}].push_back(process);
    }
    std::vector<group> groups;
    std::map<i64, size_t> count_of_rank;
    for (const auto& [key, candidates] : may_overlap) {
        for (const group& joined : join_overlapping(candidates)) {
            groups.push_back(joined);
            ++count_of_rank[joined.rank];
        }
    }
    // The clocks of hosts differ, so where no rank is missing, order says more than time.
    bool is_even = !count_of_rank.count(no_rank);
    for (const auto& [rank, count] : count_of_rank)
        is_even &= count == count_of_rank.begin()->second;
    return join_ranks(groups, !is_even);
}

}  // namespace

double seconds_since_epoch(text utc) {
    std::tm parts{};
    std::istringstream stream{std::string(utc.view())};
    if (!(stream >> std::get_time(&parts, "%Y-%m-%dT%H:%M:%S"))) return 0;
#if defined(_WIN32)
    return static_cast<double>(_mkgmtime(&parts));
#else
    return static_cast<double>(timegm(&parts));
#endif
}

std::vector<run_members> find_runs(list<process_row> processes) {
    std::vector<group> groups = runs_by_name(processes);
    for (const group& run : runs_by_time(processes)) groups.push_back(run);
    sort_by_time(groups);
    std::vector<run_members> runs;
    for (group& run : groups) {
        std::sort(run.members.begin(), run.members.end());
        runs.push_back(std::move(run.members));
    }
    return runs;
}

}  // namespace gpuscope::command
