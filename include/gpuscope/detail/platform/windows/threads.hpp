#pragma once

#include <process.h>

#include "../../base/types.hpp"
#include "api.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace os {

/// Null unless that module is loaded and has the function.
template <class Function>
Function* find_export(const wchar_t* module_name, const char* name) {
    const win32::module_handle module = win32::GetModuleHandleW(module_name);
    const win32::procedure found = module ? win32::GetProcAddress(module, name) : nullptr;
    return reinterpret_cast<Function*>(reinterpret_cast<void (*)()>(found));
}

/// Looked up once, since a lookup can itself wait for the loader.
struct loader_queries {
    const char* (*process_block)() = find_export<const char*()>(L"ntdll.dll", "RtlGetCurrentPeb");
    unsigned char (*is_shutting_down)() = find_export<unsigned char()>(L"ntdll.dll",
                                                                       "RtlDllShutdownInProgress");
    long (*describe_thread)(win32::handle, wchar_t**) =
        find_export<long(win32::handle, wchar_t**)>(L"kernelbase.dll", "GetThreadDescription");

    static const loader_queries& get() {
        static const loader_queries found;
        return found;
    }
};

/// The other threads have been ended wherever they stood, and vendors' libraries may be gone.
GPUSCOPE_COLD inline bool in_teardown() {
    const auto ask = loader_queries::get().is_shutting_down;
    return ask && ask();
}

/// In a DLL's initialisers and destructors. No new thread runs until they return.
GPUSCOPE_COLD inline bool holds_loader_lock() {
    struct critical_section {
        void* debug_info;
        long lock_count, recursion_count;
        uintptr_t owner;
    };
    constexpr size_t loader_lock_offset = 0x110;
    const auto ask = loader_queries::get().process_block;
    if (!ask || in_teardown()) return in_teardown();
    const auto* const loader_lock =
        *reinterpret_cast<const volatile critical_section* const*>(ask() + loader_lock_offset);
    return loader_lock && loader_lock->owner == win32::GetCurrentThreadId();
}

class mutex {
public:
    /// In teardown no other thread is left to exclude, or to release it.
    void lock() {
        if (!try_lock() && !in_teardown()) win32::AcquireSRWLockExclusive(native());
    }
    bool try_lock() { return win32::TryAcquireSRWLockExclusive(native()) != 0; }
    /// Nor is one left to wake. Wine would try, and spin for ever on a lock of its own if any
    /// thread was ended in the middle of a release.
    void unlock() {
        if (!in_teardown()) return win32::ReleaseSRWLockExclusive(native());
        word_ = nullptr;
    }

private:
    _RTL_SRWLOCK* native() { return reinterpret_cast<_RTL_SRWLOCK*>(&word_); }

    void* word_ = nullptr;
};

using brief_mutex = mutex;

/// Less than a millisecond only yields.
inline void sleep_ns(i64 duration) {
    win32::Sleep(static_cast<win32::dword>(duration / millisecond));
}

/// A sleep of one thread that another can cut short.
class wakeable_sleep {
public:
    /// Returns at once if `wake` has been called since the last sleep.
    void sleep(i64 duration) const {
        const auto milliseconds = static_cast<win32::dword>(duration / millisecond);
        event_ ? static_cast<void>(win32::WaitForSingleObject(event_, milliseconds))
               : sleep_ns(duration);
    }
    void wake() const { win32::SetEvent(event_); }

private:
    const win32::handle event_ = win32::CreateEventW(nullptr, 0, 0, nullptr);
};

inline u32 thread_id() { return win32::GetCurrentThreadId(); }

/// Windows does not single one out, so ask on the thread that starts the runtime.
inline u32 main_thread_id() { return thread_id(); }

/// Ends in a NUL.
struct thread_name {
    char letters[64];
};

/// Of the calling thread. Empty unless the program has given it one.
GPUSCOPE_COLD inline thread_name name_of_thread() {
    constexpr unsigned utf8 = 65001;
    thread_name name{};
    wchar_t* wide = nullptr;
    const auto describe = loader_queries::get().describe_thread;
    if (!describe || describe(win32::GetCurrentThread(), &wide) < 0) return name;
    // A name that is too long is cut.
    win32::WideCharToMultiByte(utf8, 0, wide, -1, name.letters, sizeof name - 1, nullptr, nullptr);
    win32::LocalFree(wide);
    return name;
}

/// No call of Windows cares how many threads there are, or which came first.
inline bool on_main_thread() { return false; }
inline i64 thread_count() { return 0; }

using thread_result = unsigned;

GPUSCOPE_COLD inline bool start_thread(thread_result (*body)(void*), void* argument) {
    const uintptr_t thread = ::_beginthreadex(nullptr, 0, body, argument, 0, nullptr);
    if (thread) win32::CloseHandle(reinterpret_cast<win32::handle>(thread));
    return thread != 0;
}

class thread_exit_hook {
public:
    explicit thread_exit_hook(void (*on_exit)(void*)) : index_(win32::FlsAlloc(on_exit)) {}

    /// A fiber's hook would run when the fiber is deleted, while its thread lives on.
    void arm(void* argument) const {
        if (!win32::IsThreadAFiber()) win32::FlsSetValue(index_, argument);
    }

private:
    win32::dword index_;
};

inline void on_fork(void (*)(), void (*)(), void (*)()) {}

}  // namespace os
GPUSCOPE_END_DETAIL
