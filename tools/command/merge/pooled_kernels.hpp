#pragma once

#include <gpuscope/detail/base/arena.hpp>
#include <gpuscope/report.hpp>

namespace gpuscope::command {

/// One row for each name, summed over devices, by falling time. Percentiles come from the summed
/// histograms. `device` then means nothing; a shape's counters are those of one device.
list<kernel_row> pool_kernels(detail::arena& memory, list<kernel_row> kernels);

/// The summary and the findings rely on what a process always writes, such as a shape for each
/// kernel. These rows have it, with placeholders that hold no figure.
list<kernel_row> with_placeholders(detail::arena& memory, list<kernel_row> kernels);

}  // namespace gpuscope::command
