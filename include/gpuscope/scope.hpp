// Scopes and run control, at almost no cost in compile time. One file of the program must include
// <gpuscope.hpp> instead, which adds the runtime. Nothing here throws.
#pragma once

#include <stddef.h>

#include "detail/abi/runtime_table.hpp"
#include "detail/base/compiler.hpp"

#if GPUSCOPE_DETAIL_ACTIVE
#include "detail/platform/rendezvous.hpp"
#define GPUSCOPE_DETAIL_RUNTIME ::gpuscope::detail::os::running_table()
#else
#define GPUSCOPE_DETAIL_RUNTIME static_cast<const ::gpuscope::abi::runtime_table*>(nullptr)
#endif

// Files built with and without GPUSCOPE_DISABLE can be linked together.
#if defined(GPUSCOPE_DISABLE)
#define GPUSCOPE_DETAIL_API disabled
#else
#define GPUSCOPE_DETAIL_API v1
#endif

/// Opens a scope until the end of the block. `name` must be a string literal.
#if GPUSCOPE_DETAIL_ACTIVE
// Not const, which would make GCC keep it in memory.
#define GPUSCOPE_SCOPE(name)                                                                 \
    ::gpuscope::scope GPUSCOPE_CONCAT(gpuscope_scope_, __COUNTER__)([] {                     \
        static ::gpuscope::abi::scope_site gpuscope_site{"" name "", sizeof("" name "") - 1, \
                                                         __FILE__, __LINE__, nullptr};       \
        return &gpuscope_site;                                                               \
    }())
#else
#define GPUSCOPE_SCOPE(name) static_assert(sizeof("" name "") != 0, "")
#endif

namespace gpuscope {

/// Names a scope to another thread. Copyable, and valid even after that scope has closed.
struct scope_handle {
    const void* path = nullptr;
};

inline namespace GPUSCOPE_DETAIL_API {

/// A scope with a run-time name, which is copied. GPU work belongs to the innermost scope open on
/// the thread that launched it. A scope never waits for the GPU.
class scope {
public:
    /// With a `parent` from `current()`, the scope nests under that instead of this thread's own.
    GPUSCOPE_ALWAYS_INLINE explicit scope(const char* name, scope_handle parent = {},
                                          const char* file = __builtin_FILE(),
                                          int line = __builtin_LINE()) noexcept {
        if (const auto* runtime = GPUSCOPE_DETAIL_RUNTIME) {
            if (!name) name = "(null)";
            opened(runtime,
                   runtime->enter_named(name, __builtin_strlen(name), parent.path, file, line));
        }
    }

    /// For std::string, std::string_view and their like, without including them.
    template <class String,
              class = decltype(static_cast<const char*>(static_cast<String*>(nullptr)->data()))>
    GPUSCOPE_ALWAYS_INLINE explicit scope(const String& name, scope_handle parent = {},
                                          const char* file = __builtin_FILE(),
                                          int line = __builtin_LINE()) noexcept {
        if (const auto* runtime = GPUSCOPE_DETAIL_RUNTIME) {
            opened(runtime,
                   runtime->enter_named(name.data(), name.size(), parent.path, file, line));
        }
    }

    /// Has no name or row of its own: until it ends, this thread works for that scope.
    GPUSCOPE_ALWAYS_INLINE explicit scope(scope_handle resumed) noexcept {
        const auto* runtime = GPUSCOPE_DETAIL_RUNTIME;
        if (abi::has(runtime, &abi::runtime_table::enter_with)) {
            opened(runtime, runtime->enter_with("", 0, resumed.path, nullptr, 0,
                                                abi::scope_options::borrowed));
        }
    }

    /// For GPUSCOPE_SCOPE.
    GPUSCOPE_ALWAYS_INLINE explicit scope(abi::scope_site* site) noexcept {
        if (const auto* runtime = GPUSCOPE_DETAIL_RUNTIME)
            opened(runtime, runtime->enter_site(site));
    }

    GPUSCOPE_ALWAYS_INLINE ~scope() {
        if (GPUSCOPE_DETAIL_ACTIVE && token_) leave_(token_);
    }

    scope(const scope&) = delete;
    scope& operator=(const scope&) = delete;

private:
    GPUSCOPE_ALWAYS_INLINE void opened(const abi::runtime_table* runtime, void* token) noexcept {
        token_ = token;
        leave_ = runtime->leave;
    }

    void* token_ = nullptr;
    void (*leave_)(void*) noexcept = nullptr;
};

/// A scope for a coroutine, a fiber or a request, which stays open while its thread does other
/// things. It is on no thread's stack, so only what names it as the parent belongs to it.
class async_scope {
public:
    GPUSCOPE_ALWAYS_INLINE explicit async_scope(const char* name, scope_handle parent = {},
                                                const char* file = __builtin_FILE(),
                                                int line = __builtin_LINE()) noexcept {
        if (const auto* runtime = GPUSCOPE_DETAIL_RUNTIME) {
            if (!name) name = "(null)";
            open(runtime, name, __builtin_strlen(name), parent, file, line);
        }
    }

    template <class String,
              class = decltype(static_cast<const char*>(static_cast<String*>(nullptr)->data()))>
    GPUSCOPE_ALWAYS_INLINE explicit async_scope(const String& name, scope_handle parent = {},
                                                const char* file = __builtin_FILE(),
                                                int line = __builtin_LINE()) noexcept {
        if (const auto* runtime = GPUSCOPE_DETAIL_RUNTIME)
            open(runtime, name.data(), name.size(), parent, file, line);
    }

    GPUSCOPE_ALWAYS_INLINE ~async_scope() {
        if (GPUSCOPE_DETAIL_ACTIVE && token_) leave_(token_);
    }

    async_scope(const async_scope&) = delete;
    async_scope& operator=(const async_scope&) = delete;

    operator scope_handle() const noexcept { return handle_; }

private:
    void open(const abi::runtime_table* runtime, const char* name, size_t size, scope_handle parent,
              const char* file, int line) noexcept {
        leave_ = runtime->leave;
        if (abi::has(runtime, &abi::runtime_table::handle_of)) {
            token_ = runtime->enter_with(name, size, parent.path, file, line,
                                         abi::scope_options::detached);
            handle_.path = token_ ? runtime->handle_of(token_) : parent.path;
        } else {
            token_ = runtime->enter_named(name, size, parent.path, file, line);
            handle_.path = runtime->current();
        }
    }

    void* token_ = nullptr;
    void (*leave_)(void*) noexcept = nullptr;
    scope_handle handle_;
};

/// The innermost scope open on this thread, to hand to a worker as its `parent`.
GPUSCOPE_ALWAYS_INLINE scope_handle current() noexcept {
    const auto* runtime = GPUSCOPE_DETAIL_RUNTIME;
    return {runtime ? runtime->current() : nullptr};
}

/// Adds to the bytes moved and floating-point operations done by the current scope's kernels.
/// Takes any arithmetic types; negative and non-finite amounts are ignored.
template <class Bytes, class Flops>
GPUSCOPE_ALWAYS_INLINE void declare_work(Bytes bytes, Flops flops) noexcept {
    if (const auto* runtime = GPUSCOPE_DETAIL_RUNTIME)
        runtime->declare_work(static_cast<double>(bytes), static_cast<double>(flops));
}

/// Whether GPUSCOPE is on and `finish` has not been called. A pause does not change it.
GPUSCOPE_ALWAYS_INLINE bool enabled() noexcept {
    const auto* runtime = GPUSCOPE_DETAIL_RUNTIME;
    return runtime && runtime->enabled();
}

/// Leaves out host time and launches, on every thread, until `resume`. Does not nest.
GPUSCOPE_ALWAYS_INLINE void pause() noexcept {
    if (const auto* runtime = GPUSCOPE_DETAIL_RUNTIME) runtime->pause();
}

GPUSCOPE_ALWAYS_INLINE void resume() noexcept {
    if (const auto* runtime = GPUSCOPE_DETAIL_RUNTIME) runtime->resume();
}

/// Forgets what was measured so far, and work already launched that has yet to run.
GPUSCOPE_ALWAYS_INLINE void reset() noexcept {
    if (const auto* runtime = GPUSCOPE_DETAIL_RUNTIME) runtime->reset();
}

/// Reports now and stops; exit then adds nothing. Idempotent.
GPUSCOPE_ALWAYS_INLINE void finish() noexcept {
    if (const auto* runtime = GPUSCOPE_DETAIL_RUNTIME) runtime->finish();
}

}  // namespace GPUSCOPE_DETAIL_API
}  // namespace gpuscope
