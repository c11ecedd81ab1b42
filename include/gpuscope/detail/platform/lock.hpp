#pragma once

#if defined(_WIN32)
#include "windows/threads.hpp"
#else
#include "linux/threads.hpp"
#endif

GPUSCOPE_BEGIN_DETAIL
namespace os {

class lock {
public:
    explicit lock(mutex& held) : held_(held) { held_.lock(); }
    ~lock() { held_.unlock(); }
    lock(const lock&) = delete;
    lock& operator=(const lock&) = delete;

private:
    mutex& held_;
};

inline bool is_free(mutex& asked) {
    if (!asked.try_lock()) return false;
    asked.unlock();
    return true;
}

}  // namespace os
GPUSCOPE_END_DETAIL
