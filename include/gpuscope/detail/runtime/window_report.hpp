// What a report says of its windows, and of why none has opened.
#pragma once

#include "../backend/reason_draft.hpp"
#include "../core/run_state.hpp"

GPUSCOPE_BEGIN_DETAIL

/// The first few, for one who has misspelt a name.
GPUSCOPE_COLD inline text some_scope_names(arena& memory, run_state& run) {
    growing_list<text> names;
    const scope_path* path = &run.scopes.root();
    for (int seen = 0; seen < 200 && names.size() < 8 && (path = path->next_in_tree()); ++seen) {
        const text name = memory.format("\"{}\"", {slice(path->kind.load()->value, 0, 40)});
        if (!is_among(name, names)) memory.append(names, name);
    }
    return memory.join(names, ", ");
}

GPUSCOPE_COLD inline reason explain_closed_window(arena& memory, run_state& run,
                                                  window_gate::progress windows) {
    const window_setting& setting = run.options.window;
    reason_draft draft(memory, "there are no scope or GPU figures; errors are still reported");
    draft.see("GPUSCOPE_WINDOW is {}", {setting.printed});
    text cause = "the program has not called gpuscope::resume() or cudaProfilerStart";
    text remedy = "call one of them where measuring should begin";
    if (windows.count) {
        cause = "the program's pause() has lasted through every window";
        remedy = "call gpuscope::resume() sooner, or move the window";
    } else if (windows.has_ever_opened) {
        cause = "no window has opened since the program called reset()";
        remedy = "move the window, or repeat it with every=";
    } else if (setting.is_timed()) {
        cause = "the run has not lasted until its first window";
        remedy = "shorten after=, or run for longer";
    } else if (windows.calls) {
        cause = "every call of the window's scope has been skipped";
        draft.see("it was called {} time{}", {windows.calls, windows.calls == 1 ? "" : "s"});
        remedy = "lower skip=, or run for longer";
    } else if (!setting.scope.empty()) {
        cause = "no scope or NVTX range has had the window's name";
        const text names = some_scope_names(memory, run);
        draft.see(names.empty() ? "the program has opened no scope" : "among its scopes are {}",
                  {names});
        remedy =
            "give scope= a scope's own name, in its exact case and without its parents, with # for "
            "a number that changes";
    }
    return draft.conclude("window.never_opened", cause,
                          memory.format("{}; or unset GPUSCOPE_WINDOW", {remedy}));
}

/// For a program that uses a GPU.
GPUSCOPE_COLD inline void note_empty_windows(arena& memory, report_values& rows) {
    for (const capability_row& row : rows.capabilities) {
        if (row.name == "kernels" && row.in_use && row.state != "unused") return;
    }
    memory.extend(rows.notes,
                  "The program launched no GPU work while a window was open, though it may have at "
                  "other times. Move the window, make it longer, or repeat it with every=.");
}

/// For a run of which no time was measured. Its figures of 0 would be invented.
GPUSCOPE_COLD inline void report_closed_window(arena& memory, report_values& rows,
                                               const reason& why) {
    rows.scopes = {};
    rows.peak_bytes = rows.wait_ns = {};
    growing_list<capability_row> capabilities;
    bool is_told = false;
    for (capability_row row : rows.capabilities) {
        if (row.in_use && row.name == "kernels" && row.state == "unused") {
            row.state = "unavailable";
            row.reason = why;
            is_told = true;
        }
        memory.append(capabilities) = row;
    }
    if (!is_told) memory.append(capabilities) = {"", "window", "unavailable", true, {}, why, {}};
    rows.capabilities = capabilities;
}

GPUSCOPE_END_DETAIL
