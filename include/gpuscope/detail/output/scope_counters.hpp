// The counters of scopes, where a device was sampled over time.
#pragma once

#include "../../report.hpp"
#include "page.hpp"

GPUSCOPE_BEGIN_DETAIL

GPUSCOPE_COLD inline void print_scope_counters(page& out, const report_values& report) {
    for (const scope_row& scope : report.scopes) {
        list<text> parts;
        for (const counter_row& counter : scope.counters)
            out.memory.append(parts, "{} {:.6g}", {counter.name, counter.value});
        if (!parts.empty())
            out.line("{}: {}", {out.path_within(scope.path, 40), out.memory.join(parts, ", ")});
    }
}

GPUSCOPE_END_DETAIL
