// Infers for whom a thread works that has no scope of its own.
#pragma once

#include "../../platform/threads.hpp"
#include "thread_scopes.hpp"

GPUSCOPE_BEGIN_DETAIL

enum class thread_role : std::uint8_t { unknown, main, worker, works_for_caller };

/// PyTorch names the threads that run a backward pass while their caller waits.
GPUSCOPE_COLD inline thread_role find_role(u32 main_thread) {
    if (on_own_thread || os::thread_id() == main_thread) return thread_role::main;
    const os::thread_name name = os::name_of_thread();
    return starts_with(name.letters, "pt_autograd_") ? thread_role::works_for_caller
                                                     : thread_role::worker;
}

struct served_thread {
    const thread_scopes* thread = nullptr;
    scope_path* innermost = nullptr;
};

/// The one other thread that has a scope open; of several, the one that has launched work itself.
/// Null if that leaves none or several. `own` may be null.
inline served_thread thread_worked_for(const thread_scopes* threads, const thread_scopes* own,
                                       thread_role role) {
    if (role == thread_role::main) return {};
    served_thread found[2];
    int counts[2] = {};
    for (const thread_scopes* thread = threads; thread && counts[1] < 2; thread = thread->next) {
        // There is one for each device, and all work for the same caller.
        const bool is_peer = role == thread_role::works_for_caller && thread->works_for_caller;
        if (thread == own || is_peer || thread->has_ended) continue;
        scope_path* const innermost = thread->frames.peek().path;
        if (!innermost->depth) continue;
        const bool has_launched = thread->has_launched;
        found[has_launched] = {thread, innermost};
        ++counts[has_launched];
    }
    const bool by_launches = counts[1] > 0;
    return counts[by_launches] == 1 ? found[by_launches] : served_thread{};
}

/// Where the time before a launch was spent. A thread that works for another has spent it wherever
/// that one was, with the `inferred` row in place of its parent. `own` and `served` may be null.
GPUSCOPE_NOINLINE inline void build_history(const thread_scopes* own, const thread_scopes* served,
                                            scope_path& root, scope_path& inferred,
                                            launch_times times, scope_history& history) {
    scope_span spans[1 + 2 * thread_scopes::max_spans];
    scope_span* end = spans;
    *end++ = {&root, 0, times.latest};
    if (served) end = served->list_spans(end, times.previous, times.latest);
    for (scope_span* span = spans; span != end; ++span) {
        if (span->path == inferred.parent && span->end == times.latest) span->path = &inferred;
    }
    if (own) end = own->list_spans(end, times.previous, times.latest);
    build_history({spans, static_cast<size_t>(end - spans)}, times.previous, times.latest, history);
}

GPUSCOPE_END_DETAIL
