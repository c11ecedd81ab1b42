// Figures and places as people read them.
#pragma once

#include "../../rows.hpp"
#include "cutting.hpp"

GPUSCOPE_BEGIN_DETAIL

class units {
public:
    explicit units(arena& texts) : memory(texts) {}

    GPUSCOPE_COLD text format(const char* pattern, format_args args) {
        return memory.format(pattern, args);
    }

    /// Three digits and a unit; "n/a" for what was not measured.
    GPUSCOPE_COLD text duration(maybe<i64> ns) {
        if (!ns) return "n/a";
        if (*ns < 1000) return format("{} ns", {*ns});
        const auto value = static_cast<double>(*ns);
        return value >= 999.5e9 ? format("{:.0f} s", {value / 1e9})
                                : scaled(value / 1e3, "us ms s", "");
    }

    /// With a decimal prefix, as 9.60 GB.
    GPUSCOPE_COLD text quantity(double value, const char* unit) {
        return value < 999.5 ? format("{:.0f} {}", {value, unit})
                             : scaled(value / 1e3, "k M G T P E", unit);
    }

    GPUSCOPE_COLD text bytes(i64 count) { return quantity(static_cast<double>(count), "B"); }

    GPUSCOPE_COLD text rate(double amount, maybe<i64> ns, const char* unit) {
        return ns.or_zero() > 0 ? quantity(amount * 1e9 / static_cast<double>(ns.or_zero()), unit)
                                : text("n/a");
    }

    GPUSCOPE_COLD text share(maybe<i64> part, maybe<i64> whole) {
        if (!part || whole.or_zero() <= 0) return "n/a";
        const double percent = 100 * static_cast<double>(*part) / static_cast<double>(*whole);
        return percent > 0 && percent < 0.5 ? text("<1%") : format("{:.0f}%", {percent});
    }

    GPUSCOPE_COLD text number(i64 value) { return format("{}", {value}); }

    GPUSCOPE_COLD text scope_path(list<text> path) {
        return path.empty() ? text("(no scope)") : memory.join(path, "/");
    }

    GPUSCOPE_COLD text fit(text value, size_t width) {
        return elide(memory, printable(memory, value), width);
    }

    /// From now on, a scope's name is cut so that it can be told from those of `scopes`.
    GPUSCOPE_COLD void tell_apart(list<scope_row> scopes) {
        constexpr size_t most_compared = 1000;
        scope_names_ = {};
        for (const scope_row& scope : scopes) {
            if (!scope.path.empty() && scope_names_.size() < most_compared)
                memory.append(scope_names_, scope.path.back());
        }
    }

    /// The end of a path says the most, so that is what is kept: as many whole names as fit, and at
    /// least one. "(other threads)" says nothing alone, so it keeps its parent.
    GPUSCOPE_COLD list<text> end_of_path(list<text> path, size_t width) {
        const size_t least = !path.empty() && path.back() == "(other threads)" ? 2 : 1;
        while (path.size() > least && width_of(scope_path(path)) > width)
            path = {path.items + 1, path.count - 1};
        return path;
    }

    /// The same, cut to fit. If that is still too wide, "(other threads)" gives way to its parent.
    GPUSCOPE_COLD text path_within(list<text> path, size_t width) {
        path = end_of_path(path, width);
        if (path.size() > 1 && width_of(scope_path(path)) > width) path = {path.items, 1};
        return cut_name(memory, printable(memory, scope_path(path)), width, scope_names_);
    }

    /// As " (solver.cu:212)", or nothing.
    GPUSCOPE_COLD text location(text file, i64 line) {
        return file.empty() ? text() : format(" ({}:{})", {file_name_of(file), line});
    }

    arena& memory;

private:
    GPUSCOPE_COLD text scaled(double value, text prefixes, const char* unit) {
        text prefix = next_field(prefixes, " ");
        for (; value >= 999.5 && !prefixes.empty(); value /= 1000)
            prefix = next_field(prefixes, " ");
        return format("{:.{}f} {}{}", {value,
                                       value < 9.995   ? 2
                                       : value < 99.95 ? 1
                                                       : 0,
                                       prefix, unit});
    }

    growing_list<text> scope_names_;
};

GPUSCOPE_END_DETAIL
