// The GPUSCOPE variables, read as people really type them.
#pragma once

#include "../abi/slot.hpp"
#include "../base/arena.hpp"
#include "../descriptors.hpp"
#include "../platform/system.hpp"
#include "windows/setting.hpp"

GPUSCOPE_BEGIN_DETAIL

/// The variables' values; empty when unset.
struct raw_settings {
    text mode;
    text out;
    text interval;
    text filter;
    text library_path;
    text home;
    text metrics = {};
    text run_directory = {};
    text window = {};
};

/// Every text ends in a NUL.
struct settings {
    static constexpr size_t max_metrics = 64;

    bool on = false;
    bool counters = false;
    bool telemetry = false;
    bool trace = false;
    bool sync = false;
    bool quiet = false;
    bool no_signals = false;
    /// The back ends that GPUSCOPE names; none means all.
    growing_list<text> named_backends;
    text out;
    /// Set under `gpuscope run`, where most processes have nothing to do with a GPU.
    text run_directory;
    /// 0 for no periodic snapshots.
    i64 interval_ns = 10 * second;
    window_setting window;
    growing_list<text> filter;
    growing_list<text> metrics;
    growing_list<text> library_path;
    /// One line for each thing that could not be followed.
    growing_list<text> warnings;

    bool names(text backend) const { return is_among(backend, named_backends); }
    bool is_injected() const { return !run_directory.empty(); }
    bool uses(text backend) const { return named_backends.empty() || names(backend); }
};

constexpr const char* word_separators = ",;:+| \t\r\n\"'";

GPUSCOPE_COLD inline void parse_mode(arena& memory, text value, settings& parsed) {
    text off_word;
    growing_list<text> unknown;
    value = unwrap(value);
    for (text typed; !(typed = next_field(value, word_separators)).empty();) {
        const text word = normalise_word(memory, typed);
        if (is_one_of(word, os::words_for_off)) {
            off_word = typed;
            continue;
        }
        parsed.on = true;
        if (word == "counters") {
            parsed.counters = true;
        } else if (word == "telemetry") {
            parsed.telemetry = true;
        } else if (word == "trace") {
            parsed.trace = true;
        } else if (word == "sync") {
            parsed.sync = true;
        } else if (word == "quiet") {
            parsed.quiet = true;
        } else if (word == "no_signals") {
            parsed.no_signals = true;
        } else if (word == "host" || find_backend(word)) {
            memory.append(parsed.named_backends, word);
        } else if (!is_one_of(word, "1 on true yes") && unknown.size() < 8) {
            memory.append(unknown, "\"{}\"", {slice(typed, 0, 40)});
        }
    }
    if (!unknown.empty()) {
        growing_list<text> backends;
        for (const backend_descriptor& each : backend_descriptors)
            memory.append(backends, each.name);
        memory.append(parsed.warnings,
                      "unknown word {} in GPUSCOPE; the valid ones are 0, 1, on, off, counters, "
                      "telemetry, trace, sync, quiet, no_signals, {} and host",
                      {memory.join(unknown, ", "), memory.join(backends, ", ")});
    }
    if (parsed.on && !off_word.empty()) {
        memory.append(parsed.warnings,
                      "GPUSCOPE has \"{}\" beside words that mean on, so gpuscope is on",
                      {off_word});
    }
}

GPUSCOPE_COLD inline void parse_interval(arena& memory, text value, settings& parsed) {
    const text typed = unwrap(value);
    if (typed.empty()) return;
    const text word = normalise_word(memory, typed);
    const maybe<i64> interval = is_one_of(word, "off no false") ? 0 : parse_duration(word);
    if (interval && (*interval == 0 || *interval >= 10 * millisecond)) {
        parsed.interval_ns = *interval;
    } else {
        memory.append(parsed.warnings,
                      "GPUSCOPE_INTERVAL is \"{}\"; it takes seconds from 0.01 up, such as 2.5, or "
                      "0 for no snapshots. Using 10",
                      {slice(typed, 0, 40)});
    }
}

/// A quoted ~ reaches us unexpanded.
GPUSCOPE_COLD inline text parse_path(arena& memory, text value, text home) {
    const text path = unwrap(value);
    const bool in_home =
        !home.empty() && (path == "~" || starts_with(path, "~/") || starts_with(path, "~\\"));
    return in_home ? memory.format("{}{}", {home, slice(path, 1)}) : memory.copy(path);
}

GPUSCOPE_COLD inline void parse_metrics(arena& memory, text value, settings& parsed) {
    value = unwrap(value);
    for (text typed; !(typed = next_field(value, word_separators)).empty();) {
        const text metric = normalise_word(memory, typed);
        if (is_among(metric, parsed.metrics)) continue;
        if (parsed.metrics.size() == settings::max_metrics) {
            return memory.append(parsed.warnings,
                                 "GPUSCOPE_METRICS has over {} names; the rest are left out",
                                 {settings::max_metrics});
        }
        memory.append(parsed.metrics, metric);
    }
    if (!parsed.metrics.empty() && !parsed.counters)
        memory.append(parsed.warnings, "GPUSCOPE_METRICS has no effect without GPUSCOPE=counters");
}

GPUSCOPE_COLD inline settings parse_settings(arena& memory, const raw_settings& raw) {
    settings parsed;
    parse_mode(memory, raw.mode, parsed);
    if (!parsed.on) return parsed;
    parsed.out = parse_path(memory, raw.out, raw.home);
    parsed.run_directory = memory.copy(raw.run_directory);
    parse_interval(memory, raw.interval, parsed);
    parse_metrics(memory, raw.metrics, parsed);
    parsed.window = parse_window(memory, raw.window);
    if (!parsed.window.fault.empty()) {
        memory.append(parsed.warnings, "in GPUSCOPE_WINDOW, {}. Everything is measured",
                      {parsed.window.fault});
    }
    for (text rest = raw.filter, glob; !(glob = next_field(rest, ",;\n")).empty();) {
        if (!unwrap(glob).empty()) memory.append(parsed.filter, memory.copy(unwrap(glob)));
    }
    for (text rest = raw.library_path, entry;
         !(entry = next_field(rest, os::on_windows ? ";\n" : ":;\n")).empty();) {
        const text directory = parse_path(memory, entry, raw.home);
        if (!directory.empty()) memory.append(parsed.library_path, directory);
    }
    return parsed;
}

GPUSCOPE_END_DETAIL
