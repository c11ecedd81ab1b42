// The functions of <gpuscope/gpuscope.h> for code that does not run as a stack.
#include <gpuscope/gpuscope.h>

#include <cstring>
#include <utility>

#include "../library.hpp"

namespace {

using gpuscope::abi::runtime_table;
using gpuscope::detail::os::running_table;

/// The runtime of an earlier release has no detached scopes. They then lie on the thread's stack,
/// which makes them current until they close.
bool can_detach(const runtime_table* runtime) { return has(runtime, &runtime_table::set_current); }

GPUSCOPE_ALWAYS_INLINE gpuscope_call open_call(const char* name, const gpuscope_call* parent,
                                               unsigned options) {
    const runtime_table* const runtime = running_table();
    if (!runtime) return {};
    if (!name) name = "(null)";
    const size_t size = std::strlen(name);
    const void* const above = parent ? parent->path : nullptr;
    if (!can_detach(runtime)) {
        void* const token = runtime->enter_named(name, size, above, nullptr, 0);
        return {token, runtime->current()};
    }
    void* const token = runtime->enter_with(name, size, above, nullptr, 0, options);
    if (token) return {token, runtime->handle_of(token)};
    return {nullptr, above ? above : runtime->current()};
}

}  // namespace

extern "C" {

GPUSCOPE_EXPORT void gpuscope_open(gpuscope_call* call, const char* name) {
    if (call) *call = open_call(name, nullptr, 0);
}

GPUSCOPE_EXPORT void gpuscope_open_under(gpuscope_call* call, const char* name,
                                         const gpuscope_call* parent) {
    if (call) *call = open_call(name, parent, 0);
}

GPUSCOPE_EXPORT void gpuscope_open_detached(gpuscope_call* call, const char* name,
                                            const gpuscope_call* parent) {
    if (call) *call = open_call(name, parent, gpuscope::abi::scope_options::detached);
}

GPUSCOPE_EXPORT void gpuscope_close(gpuscope_call* call) {
    if (call && call->token) running_table()->leave(std::exchange(call->token, nullptr));
}

GPUSCOPE_EXPORT gpuscope_call gpuscope_current(void) { return {nullptr, gpuscope::current().path}; }

GPUSCOPE_EXPORT void gpuscope_set_current(const gpuscope_call* call) {
    const runtime_table* const runtime = running_table();
    if (can_detach(runtime)) runtime->set_current(call ? call->path : nullptr);
}

}  // extern "C"
