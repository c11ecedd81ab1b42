// gpuscope_push and gpuscope_pop. They are compiled in one file with the runtime: in a shared
// library, each function that looks for thread-local storage pays for a call of the dynamic loader.
#pragma once

#include <atomic>
#include <cstring>
#include <gpuscope.hpp>
#include <utility>

namespace gpuscope::library {

/// A signal handler may push and pop between any two instructions. It leaves this as it found it.
class pushed_scopes {
public:
    GPUSCOPE_ALWAYS_INLINE static void push(const char* name) noexcept {
        const abi::runtime_table* const table = detail::os::running_table();
        if (!table) return;
        const text whole = name ? name : "(null)";
        const size_t at = own.depth++;
        void* token = nullptr;
        if (GPUSCOPE_LIKELY(table == &detail::runtime_functions)) {
            detail::runtime::instance->await_start();
            token = detail::runtime::instance->run.scopes.enter(whole, nullptr, nullptr, 0);
        } else {
            token = table->enter_named(whole.data(), whole.size(), nullptr, nullptr, 0);
        }
        if (!token) return;
        if (GPUSCOPE_LIKELY(at < capacity && (own.tokens || make_room()))) {
            own.tokens[at] = token;
        } else {
            table->leave(token);
        }
    }

    GPUSCOPE_ALWAYS_INLINE static void pop() noexcept {
        const abi::runtime_table* const table = detail::os::running_table();
        if (!table || !own.depth) return;
        const size_t at = own.depth - 1;
        const bool is_kept = own.tokens && at < capacity;
        void* const token = is_kept ? std::exchange(own.tokens[at], nullptr) : nullptr;
        std::atomic_signal_fence(std::memory_order_seq_cst);
        own.depth = at;
        if (!token) return;
        if (GPUSCOPE_UNLIKELY(table != &detail::runtime_functions)) return table->leave(token);
        detail::runtime::instance->run.scopes.leave(*static_cast<detail::scope_frame*>(token));
    }

private:
    /// Far more than a path can be deep. A scope beyond these is closed at once.
    static constexpr size_t capacity = 256;

    struct stack {
        /// Null until a scope has opened. What a preloaded library keeps in thread-local storage is
        /// taken out of every thread's stack.
        void** tokens;
        /// Also counts the pushes that opened nothing, so that each pop meets its own push.
        size_t depth;
    };
    static inline thread_local stack own{};

    GPUSCOPE_COLD static bool make_room() {
        detail::guarded([] {
            static const auto& on_exit = *new detail::os::thread_exit_hook([](void*) {
                while (own.depth) pop();
                delete[] std::exchange(own.tokens, nullptr);
            });
            on_exit.arm(own.tokens = new void* [capacity] {});
        });
        return own.tokens != nullptr;
    }
};

}  // namespace gpuscope::library
