#include "merge.hpp"

#include <gpuscope/detail/report/analysis/findings.hpp>
#include <map>

#include "../io/reader/lists.hpp"
#include "device_health.hpp"
#include "keyed_rows.hpp"
#include "processes.hpp"
#include "runs.hpp"
#include "scope_sums.hpp"

namespace gpuscope::command {

using namespace detail;

namespace {

/// Each process once, given that they come in order.
void note_process(std::vector<i64>& processes, i64 process) {
    if (processes.empty() || processes.back() != process) processes.push_back(process);
}

constexpr text unlike_pauses =
    "Only some processes were paused or reset, so they are not set against each other.";
constexpr text unlike_windows =
    "The processes had unlike windows, so they are not set against each other.";

class merger {
public:
    explicit merger(arena& memory) : memory_(memory) { whole_.complete = true; }

    void add(const report_values& part) {
        const auto first_process = static_cast<i64>(processes_.size());
        memory_.append(parts_) = {&part, first_process};
        const text cause = missing_gpu_data(memory_, part);
        for (process_row process : part.processes) {
            if (!process.complete) {
                process.complete = part.complete;
                process.missing_gpu_data = cause;
            }
            memory_.append(processes_) = process;
        }
        add_devices(part, first_process);
        if (!part.window.empty() && !is_among(part.window, windows_) &&
            windows_.size() < most_windows)
            memory_.append(windows_, part.window);
        if (whole_.complete && !part.complete) whole_.latest_launches = part.latest_launches;
        figures_.add(part);
        all_give_measured_time_ &= part.measured_ns.has_value();
    }

    const report_values& finish() {
        const process_names names(memory_, processes_);
        figures_.drop_unknown_zeros();
        if (!all_give_measured_time_) whole_.measured_ns = {};
        whole_.processes = processes_;
        whole_.devices = devices_;
        whole_.window = memory_.join(windows_, " or ");
        count_energy_once(memory_, whole_);
        whole_.kernels = sorted_by_time(memory_, kernels_);
        whole_.copies = copies_;
        whole_.memsets = memsets_;
        whole_.scopes = merge_scopes(memory_, parts_, whole_);
        // That one run took longer than another says nothing of its processes.
        const bool is_one_run = find_runs(processes_).size() == 1;
        const text unlikeness = has_unlike_windows()  ? unlike_windows
                                : has_unlike_pauses() ? unlike_pauses
                                                      : text();
        const bool are_comparable = is_one_run && unlikeness.empty();
        if (are_comparable) add_spreads_to_scopes(whole_);
        merge_capabilities(names);
        merge_notes(names);
        whole_.errors = errors_.rows;
        if (!failing_.empty())
            memory_.append(notes_, "Calls failed in {}.", {names.of_all(failing_)});
        if (!with_device_errors_.empty())
            memory_.append(notes_, "GPUs reported errors in {}.",
                           {names.of_all(with_device_errors_)});
        if (is_one_run && !are_comparable && !is_among(unlikeness, notes_))
            memory_.append(notes_, unlikeness);
        whole_.notes = notes_;
        add_findings(are_comparable ? find_slow_process(memory_, whole_) : maybe<finding>());
        return whole_;
    }

private:
    static constexpr size_t most_windows = 8;

    /// A process that was measured for longer would seem slower.
    bool has_unlike_windows() const {
        const report_values* first = nullptr;
        for (const auto& [part, first_process] : parts_) {
            if (is_among(unlike_windows, part->notes)) return true;
            if (part->kernels.empty()) continue;
            if (!first) first = part;
            const auto differs = [&, own = part](maybe<i64> report_values::*figure) {
                const i64 usual =
                    (first->*figure).or_zero() / static_cast<i64>(first->processes.size());
                const i64 mean = (own->*figure).or_zero() / static_cast<i64>(own->processes.size());
                return std::abs(mean - usual) > usual / 20;
            };
            if (part->window != first->window ||
                differs(has_timed_windows(*part) ? &report_values::measured_ns
                                                 : &report_values::window_count))
                return true;
        }
        return false;
    }

    /// So would one that was measured throughout, beside one that was not.
    bool has_unlike_pauses() const {
        bool any_whole = false, any_window = false;
        for (const auto& [part, first_process] : parts_) {
            if (is_among(unlike_pauses, part->notes)) return true;
            if (!part->measured_ns || part->kernels.empty()) continue;
            const i64 wall_ns = summed_wall_ns(*part);
            any_whole |= !is_partly_measured(*part);
            any_window |= *part->measured_ns < wall_ns - wall_ns / 50;
        }
        return any_whole && any_window;
    }

    void add_devices(const report_values& part, i64 first_process) {
        std::map<i64, i64> new_id;
        for (device_row device : part.devices) {
            device.id = new_id[device.id] = static_cast<i64>(devices_.size());
            device.process = device.process.or_zero() + first_process;
            memory_.append(devices_) = device;
        }
        const auto move_rows = [&](auto& into, const auto& rows) {
            for (const auto& row : rows) (memory_.append(into) = row).device = new_id[row.device];
        };
        move_rows(kernels_, part.kernels);
        move_rows(copies_, part.copies);
        move_rows(memsets_, part.memsets);
        for (error_row error : part.errors) {
            const auto device = new_id.find(error.device.value_or(-1));
            error.device = device == new_id.end() ? maybe<i64>() : device->second;
            if (error_row* const sum = errors_.find_or_add(identity_of(error), error))
                add_row(*sum, error);
            if (!is_merged(part))
                note_process(error.kind == "device" ? with_device_errors_ : failing_,
                             first_process);
        }
    }

    /// One row for each capability, or one for each reason that some process gives for it.
    void merge_capabilities(const process_names& names) {
        struct with_reason {
            capability_row row;
            std::vector<i64> processes;
        };
        struct variants {
            maybe<capability_row> healthy;
            std::map<string_view, with_reason> by_code;
            bool works_somewhere = false;
        };
        const auto standing = [](const capability_row& row) {
            return 4 * is_one_of(row.state, "partial unavailable") + 2 * (row.state == "ok") +
                   (row.state != "off") + (row.in_use ? 8 : 0);
        };
        std::map<std::pair<string_view, string_view>, variants> all;
        for (const auto& [part, first_process] : parts_) {
            for (capability_row row : part->capabilities) {
                row.device = {};
                variants& known = all[{row.backend, row.name}];
                known.works_somewhere |= is_one_of(row.state, "ok partial");
                if (row.reason && row.in_use) {
                    auto& own = known.by_code.try_emplace(row.reason->code, with_reason{row, {}})
                                    .first->second;
                    if (!is_merged(*part)) note_process(own.processes, first_process);
                } else if (!known.healthy || standing(row) > standing(*known.healthy)) {
                    known.healthy = row;
                }
            }
        }
        growing_list<capability_row> rows;
        for (const auto& [key, known] : all) {
            if (known.by_code.empty()) memory_.append(rows) = *known.healthy;
            for (const auto& [code, own] : known.by_code) {
                reason why = *own.row.reason;
                growing_list<text> evidence;
                if (!own.processes.empty())
                    memory_.append(evidence, "in {}", {names.of_all(own.processes)});
                for (const text seen : why.evidence) memory_.append(evidence, seen);
                why.evidence = evidence;
                capability_row& row = memory_.append(rows) = own.row;
                row.reason = why;
                if (known.works_somewhere) row.state = "partial";
            }
        }
        whole_.capabilities = rows;
        if (rows.size() > max_capabilities)
            throw bad_input("together, the reports are past the limit of {} capabilities",
                            {max_capabilities});
    }

    void merge_notes(const process_names& names) {
        std::map<string_view, std::vector<i64>> by_text;
        for (const auto& [part, first_process] : parts_) {
            for (const text note : part->notes) {
                std::vector<i64>& processes = by_text[note];
                if (!is_merged(*part)) note_process(processes, first_process);
            }
        }
        for (const auto& [note, processes] : by_text) {
            memory_.append(notes_, processes.empty() ? "{1}" : "In {0}: {1}",
                           {names.of_all(processes), note});
        }
    }

    void add_findings(const maybe<finding>& slow_process) {
        report_values pooled = whole_;
        pooled.kernels = with_placeholders(memory_, pool_kernels(memory_, whole_.kernels));
        growing_list<transfer_row> plausible;
        growing_list<finding> findings;
        for (const transfer_row& copies : whole_.copies)
            (memory_.append(plausible) = copies).small_count =
                std::min(copies.small_count, copies.count);
        pooled.copies = plausible;
        if (slow_process) memory_.append(findings) = *slow_process;
        const maybe<finding> throttled = find_throttled_processes(memory_, whole_);
        if (throttled) memory_.append(findings) = *throttled;
        for (const finding& found : finding_search(memory_, pooled).run()) {
            if (throttled && found.kind == "throttled") continue;  // it would not name the process
            if (findings.size() < finding_search::max_findings) memory_.append(findings) = found;
        }
        whole_.findings = findings;
    }

    arena& memory_;
    growing_list<merge_part> parts_;
    merged_row<report_values> figures_;
    report_values& whole_ = figures_.sum;
    growing_list<process_row> processes_;
    growing_list<device_row> devices_;
    growing_list<kernel_row> kernels_;
    growing_list<transfer_row> copies_, memsets_;
    keyed_rows<error_row> errors_{memory_};
    std::vector<i64> failing_, with_device_errors_;
    growing_list<text> notes_, windows_;
    bool all_give_measured_time_ = true;
};

}  // namespace

std::string identity_of(const error_row& error) {
    std::string identity = key_of(error.path);
    format_to(identity, " {} {} {} {} {} {}",
              {error.code, error.device.value_or(-1), error.backend, error.kind, error.call,
               error.kernel.or_zero().name});
    return identity;
}

report_values merge_reports(arena& memory, const std::vector<loaded_report>& parts) {
    figure_totals totals;
    size_t processes = 0, devices = 0;
    std::vector<double> earliness;
    numbered_scopes numbered;
    for (const loaded_report& part : parts) {
        if (!totals.add(part.totals))
            throw bad_input("{} makes the summed figures too large", {part.path});
        numbered.learn_from(part.values);
        processes += part.values.processes.size();
        devices += part.values.devices.size();
        earliness.push_back(-static_cast<double>(part.values.processes[0].rank.or_zero()));
    }
    if (std::max(processes, devices) > max_processes)
        throw bad_input("together, the reports are past the limit of {} processes or devices",
                        {max_processes});
    merger whole(memory);
    for (const size_t index : heaviest_first(earliness))
        whole.add(memory.make<report_values>() = numbered.fold(memory, parts[index].values));
    return whole.finish();
}

}  // namespace gpuscope::command
