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

/// The innermost scope of the one other thread that has any open; of several, of the one that has
/// launched work itself. Null if that leaves none or several. `own` may be null.
inline scope_path* scope_worked_for(const thread_scopes* threads, const thread_scopes* own,
                                    thread_role role) {
    if (role == thread_role::main) return nullptr;
    scope_path* found[2] = {};
    int counts[2] = {};
    for (const thread_scopes* thread = threads; thread && counts[1] < 2; thread = thread->next) {
        // There is one for each device, and all work for the same caller.
        const bool is_peer = role == thread_role::works_for_caller && thread->works_for_caller;
        if (thread == own || is_peer || thread->has_ended) continue;
        scope_path* const innermost = thread->frames.peek().path;
        if (!innermost->depth) continue;
        const bool has_launched = thread->has_launched;
        found[has_launched] = innermost;
        ++counts[has_launched];
    }
    const bool by_launches = counts[1] > 0;
    return counts[by_launches] == 1 ? found[by_launches] : nullptr;
}

GPUSCOPE_END_DETAIL
