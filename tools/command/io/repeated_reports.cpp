#include "repeated_reports.hpp"

#include <map>
#include <set>

#include "files.hpp"

namespace gpuscope::command {

using namespace detail;

std::string identity_of(const process_row& process) {
    std::string identity;
    format_to(identity, "{} {} {} {} {} {} {}",
              {process.pid, process.rank.value_or(-1), process.start, process.host, process.run,
               process.program, process.command});
    return identity;
}

namespace {

/// The output of an earlier merge often lies beside its parts, and would count them twice.
std::vector<loaded_report> without_repeated_merges(std::vector<loaded_report> reports) {
    std::set<std::string> parts;
    for (const loaded_report& report : reports) {
        if (!is_merged(report.values)) parts.insert(identity_of(report.values.processes[0]));
    }
    std::vector<loaded_report> kept;
    for (loaded_report& report : reports) {
        size_t repeated = 0;
        for (const process_row& process : report.values.processes)
            repeated += is_merged(report.values) && parts.count(identity_of(process));
        if (!repeated) {
            kept.push_back(std::move(report));
        } else if (repeated == report.values.processes.size()) {
            warn(report.memory->format("{} is left out: it was merged from the other reports",
                                       {report.path}));
        } else {
            throw bad_input(
                "{} was merged from some of the other reports, which would count "
                "twice; leave out either it or them",
                {report.path});
        }
    }
    return kept;
}

/// Each of a process's reports holds all that its earlier ones do.
std::vector<loaded_report> without_earlier_snapshots(std::vector<loaded_report> reports) {
    std::map<std::string, i64> latest_ns;
    for (const loaded_report& report : reports) {
        const process_row& process = report.values.processes[0];
        // A snapshot beside the report of an exec is that of the next program, under the same pid.
        if (is_merged(report.values) || process.ended_by == "exec") continue;
        i64& latest = latest_ns[identity_of(process)];
        latest = std::max(latest, process.wall_ns);
    }
    std::vector<loaded_report> kept;
    for (loaded_report& report : reports) {
        const process_row& process = report.values.processes[0];
        if (!is_merged(report.values) && is_snapshot(report.values, process) &&
            process.wall_ns < latest_ns[identity_of(process)]) {
            warn(report.memory->format(
                "{} is left out: it is a snapshot of a process that has a later report",
                {report.path}));
        } else {
            kept.push_back(std::move(report));
        }
    }
    return kept;
}

}  // namespace

std::vector<loaded_report> without_repeats(std::vector<loaded_report> reports) {
    return without_earlier_snapshots(without_repeated_merges(std::move(reports)));
}

}  // namespace gpuscope::command
