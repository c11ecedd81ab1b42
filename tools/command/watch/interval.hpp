// What a process did between two of its reports.
#pragma once

#include "../io/reader/report_reader.hpp"

namespace gpuscope::command {

struct interval {
    std::int64_t length_ns = 0;
    /// The part of it that the figures are of.
    std::int64_t measured_ns = 0;
    /// The figures then begin at the reset.
    bool was_reset = false;
    /// The later report, with the growth of each figure in place of its total. Kernels are summed
    /// over devices. Rows of kernels and errors that did not grow are left out.
    report_values growth;
    /// What `growth` points into.
    std::shared_ptr<detail::arena> later_memory, memory = std::make_shared<detail::arena>();

    bool is_wholly_measured() const { return measured_ns >= length_ns - length_ns / 100; }
};

/// `idle_ns` is how long `earlier` is known to have stayed true. The interval begins after that, if
/// all of it was measured.
interval interval_between(const report_values& earlier, const loaded_report& later,
                          std::int64_t idle_ns);

/// Lines of text: the devices, at most `most_rows` scopes and as many kernels, and new errors.
/// `totals` is the later report.
std::string interval_as_text(const interval& last, const report_values& totals,
                             std::size_t most_rows);

}  // namespace gpuscope::command
