// The parts of the page.
#pragma once

#include <gpuscope/detail/report/short_names.hpp>
#include <map>

#include "../../io/reader/lists.hpp"
#include "markup.hpp"

namespace gpuscope::command {

/// A report, and what several sections derive from it.
struct page_data {
    const report_values& report;
    /// Those of a merged report are summed over its devices.
    list<kernel_row> kernels;
    std::int64_t all_kernels_ns;
    mutable detail::short_names names;
    list<detail::scope_total> scope_totals;
    /// Why there are no kernels to show, if there are none.
    text no_kernels;
    /// As " before the snapshot". What an unfinished run lacks may only have been still to come.
    text cut_off;
};

void add_time_split(markup& page, const page_data& data);
void add_telemetry(markup& page, const page_data& data);
void add_flame_graph(markup& page, const page_data& data);
void add_roofline(markup& page, const page_data& data);
void add_kernels(markup& page, const page_data& data);
void add_processes(markup& page, const page_data& data);
void add_spreads(markup& page, const page_data& data);
void add_scopes(markup& page, const page_data& data);
void add_transfers(markup& page, const page_data& data);

/// Browsers slow down beyond this many rows in a table.
constexpr std::size_t max_page_rows = 2000;

/// Closes a table of `rows` rows, and says so if the last ones were left out.
void end_table(markup& page, std::size_t rows, const char* option = "--csv");

}  // namespace gpuscope::command
