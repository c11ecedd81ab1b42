// What lists of any length say of a kernel: its short name, and what limits it.
#pragma once

#include <algorithm>
#include <gpuscope/detail/analysis/verdicts.hpp>
#include <gpuscope/detail/base/kernel_names.hpp>
#include <map>

namespace gpuscope::command {

/// From each full name to a short one that no other kernel has. `rows` have a `name`.
template <class Rows>
std::map<std::string_view, text> short_names(detail::arena& memory, const Rows& rows,
                                             std::size_t width) {
    // kernel_namer compares each name with every other, so it gets them in batches.
    constexpr std::size_t batch_size = 100;
    std::map<std::string_view, text> shortened;
    list<text> names;
    for (const auto& row : rows) {
        if (shortened.try_emplace(row.name).second) memory.append(names, row.name);
    }
    std::map<std::string_view, int> uses;
    for (std::size_t first = 0; first < names.size(); first += batch_size) {
        const list<text> batch{names.items + first, std::min(batch_size, names.size() - first)};
        detail::arena scratch;
        detail::kernel_namer namer(scratch, batch, width);
        for (std::size_t i = 0; i < batch.size(); ++i) {
            const text name = memory.copy(namer.shorten(i));
            const int use = ++uses[name];
            shortened[batch[i]] = use == 1 ? name : memory.format("{} ({})", {name, use});
        }
    }
    return shortened;
}

/// Its verdict, a low occupancy and why it has no counters, as far as they apply.
inline text describe_limits(detail::arena& memory, const kernel_row& kernel) {
    list<text> parts;
    if (kernel.verdict) {
        memory.append(parts, "{} ({}); {}",
                      {detail::describe_limit(kernel.verdict->limit),
                       memory.join(kernel.verdict->evidence, ", "), kernel.verdict->advice});
    }
    if (!kernel.shapes.empty() && kernel.shapes.front().occupancy->percent <= 50 &&
        kernel.verdict->limit != "too_small" && !detail::is_collective(kernel.name)) {
        const text low = detail::describe_occupancy(memory, kernel.shapes.front().occupancy);
        if (!low.empty()) memory.append(parts, low);
    }
    if (!kernel.no_counters.empty()) memory.append(parts, "no counters: {}", {kernel.no_counters});
    return memory.join(parts, "; ");
}

}  // namespace gpuscope::command
