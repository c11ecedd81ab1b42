// The functions of <gpuscope/gpuscope.h> for scopes on a stack, and for the run.
#include <gpuscope/gpuscope.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <gpuscope/detail/platform/guard.hpp>
#include <gpuscope/detail/platform/lock.hpp>
#include <utility>

#include "../library.hpp"

namespace {

using namespace gpuscope::detail;

/// A signal handler may push and pop between any two instructions. It leaves this as it found it.
struct pushed_scopes {
    /// More than the runtime keeps open on one thread.
    static constexpr size_t capacity = 256;

    /// Null until a scope has opened. What a preloaded library keeps in thread-local storage is
    /// taken out of every thread's stack.
    void** tokens;
    /// Also counts the pushes that opened nothing, so that each pop meets its own push.
    size_t depth;
};

thread_local pushed_scopes own_scopes;

/// Otherwise the compiler asks the dynamic loader for the address again after each call.
GPUSCOPE_ALWAYS_INLINE pushed_scopes& this_threads_scopes() {
    pushed_scopes* volatile const address = &own_scopes;
    return *address;
}

GPUSCOPE_COLD bool make_room(pushed_scopes& scopes) noexcept {
    guarded([&] {
        static const auto& on_exit = *new os::thread_exit_hook([](void*) {
            while (own_scopes.depth) gpuscope_pop();
            delete[] std::exchange(own_scopes.tokens, nullptr);
        });
        on_exit.arm(scopes.tokens = new void* [pushed_scopes::capacity] {});
    });
    return scopes.tokens != nullptr;
}

}  // namespace

extern "C" {

GPUSCOPE_EXPORT void gpuscope_push(const char* name) {
    const auto* const runtime = os::running_table();
    if (!runtime) return;
    if (!name) name = "(null)";
    pushed_scopes& scopes = this_threads_scopes();
    const size_t at = scopes.depth++;
    void* const token = runtime->enter_named(name, std::strlen(name), nullptr, nullptr, 0);
    if (!token) return;
    if (at < pushed_scopes::capacity && (scopes.tokens || make_room(scopes))) {
        scopes.tokens[at] = token;
    } else {
        runtime->leave(token);
    }
}

GPUSCOPE_EXPORT void gpuscope_pop(void) {
    const auto* const runtime = os::running_table();
    if (!runtime) return;
    pushed_scopes& scopes = this_threads_scopes();
    if (!scopes.depth) return;
    const size_t at = scopes.depth - 1;
    const bool is_kept = scopes.tokens && at < pushed_scopes::capacity;
    void* const token = is_kept ? std::exchange(scopes.tokens[at], nullptr) : nullptr;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    scopes.depth = at;
    if (token) runtime->leave(token);
}

GPUSCOPE_EXPORT void gpuscope_declare_work(double bytes, double flops) {
    gpuscope::declare_work(bytes, flops);
}

GPUSCOPE_EXPORT int gpuscope_enabled(void) { return gpuscope::enabled() ? 1 : 0; }
GPUSCOPE_EXPORT void gpuscope_pause(void) { gpuscope::pause(); }
GPUSCOPE_EXPORT void gpuscope_resume(void) { gpuscope::resume(); }
GPUSCOPE_EXPORT void gpuscope_reset(void) { gpuscope::reset(); }
GPUSCOPE_EXPORT void gpuscope_finish(void) { gpuscope::finish(); }

GPUSCOPE_EXPORT char* gpuscope_snapshot_json(void) {
    const auto* const runtime = os::running_table();
    gpuscope::abi::shared_report* const report = runtime ? runtime->snapshot() : nullptr;
    if (!report) return nullptr;
    const saved_errors saved;
    auto* const json = static_cast<char*>(std::calloc(report->json_size + 1, 1));
    if (json) std::memcpy(json, report->json, report->json_size);
    report->release(report);
    return json;
}

GPUSCOPE_EXPORT void gpuscope_free(char* json) { std::free(json); }

}  // extern "C"
