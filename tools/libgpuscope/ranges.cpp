#include "ranges.hpp"

#include <algorithm>
#include <atomic>
#include <gpuscope/detail/platform/guard.hpp>
#include <gpuscope/detail/platform/lock.hpp>
#include <unordered_map>
#include <utility>

#include "library.hpp"

namespace gpuscope::library::ranges {
namespace {

using namespace detail;

void* enter(std::string_view name, unsigned options) noexcept {
    const abi::runtime_table* const runtime = os::running_table();
    if (abi::has(runtime, &abi::runtime_table::enter_with))
        return runtime->enter_with(name.data(), name.size(), nullptr, nullptr, 0, options);
    if (!runtime || options & abi::scope_options::detached) return nullptr;
    return runtime->enter_named(name.data(), name.size(), nullptr, nullptr, 0);
}

void leave(void* token) noexcept {
    if (token) os::running_table()->leave(token);
}

/// One thread's stacks, which share an array.
class pushed_ranges {
public:
    pushed_ranges() = default;
    pushed_ranges(const pushed_ranges&) = delete;
    pushed_ranges& operator=(const pushed_ranges&) = delete;
    ~pushed_ranges() {
        while (count_) remove(ranges_[count_ - 1]);
    }

    void push(const void* domain, void* token) {
        if (count_ < capacity) {
            ranges_[count_++] = {domain, token, nullptr, 0};
            return;
        }
        leave(token);
        if (range* const below = last_of(domain)) ++below->unkept_above;
    }

    void pop(const void* domain) {
        range* const last = last_of(domain);
        if (last && last->unkept_above) {
            --last->unkept_above;
        } else if (last) {
            remove(*last);
        }
    }

    void open_inside_last(const void* domain, std::string_view name, unsigned options) {
        range* const last = last_of(domain);
        if (last && !last->unkept_above && !last->inner) last->inner = enter(name, options);
    }

private:
    /// More than the runtime keeps open on one thread.
    static constexpr size_t capacity = 256;

    struct range {
        const void* domain;
        void *token, *inner;
        /// Later pushes of this domain that found no room, and are not popped yet.
        size_t unkept_above;
    };

    range* last_of(const void* domain) {
        for (size_t at = count_; at-- > 0;) {
            if (ranges_[at].domain == domain) return &ranges_[at];
        }
        return nullptr;
    }

    void remove(range& ended) {
        leave(ended.inner);
        leave(ended.token);
        std::copy(&ended + 1, ranges_ + count_, &ended);
        --count_;
    }

    range ranges_[capacity] = {};
    size_t count_ = 0;
};

/// Not itself thread-local: what a preloaded library keeps there is taken out of every thread's
/// stack.
thread_local pushed_ranges* own_ranges = nullptr;

GPUSCOPE_COLD void make_own_ranges() {
    static const auto& on_exit = *new os::thread_exit_hook([](void* ranges) {
        own_ranges = nullptr;
        delete static_cast<pushed_ranges*>(ranges);
    });
    on_exit.arm(own_ranges = new pushed_ranges);
}

/// Programs end a range twice, or one that they never started, so a number is not a token.
struct started_ranges {
    os::mutex mutex;
    std::unordered_map<std::uint64_t, void*>* tokens = nullptr;

    void add(std::uint64_t number, void* token) {
        const os::lock held(mutex);
        if (!tokens) tokens = new std::unordered_map<std::uint64_t, void*>;
        tokens->emplace(number, token);
    }

    void* take(std::uint64_t number) {
        const os::lock held(mutex);
        if (!tokens) return nullptr;
        const auto found = tokens->extract(number);
        return found ? found.mapped() : nullptr;
    }
} started;

std::atomic<std::uint64_t> last_number{0};

/// The parent's ranges are not the child's, and another thread may have held the lock.
const bool starts_anew_in_children =
    (os::on_fork(nullptr, nullptr, [] { new (&started) started_ranges; }), true);

}  // namespace

void push(const void* domain, std::string_view name, unsigned options) noexcept {
    if (!own_ranges) guarded(make_own_ranges);
    if (pushed_ranges* const ranges = own_ranges) ranges->push(domain, enter(name, options));
}

void pop(const void* domain) noexcept {
    if (pushed_ranges* const ranges = own_ranges) ranges->pop(domain);
}

void open_inside_last(const void* domain, std::string_view name, unsigned options) noexcept {
    if (pushed_ranges* const ranges = own_ranges) ranges->open_inside_last(domain, name, options);
}

std::uint64_t start(std::string_view name, unsigned options) noexcept {
    const std::uint64_t number = ++last_number;
    options |= abi::scope_options::detached | abi::scope_options::takes_work;
    // The program's operator new or signal handler may be calling while we hold the lock.
    void* token = inside_gpuscope ? nullptr : enter(name, options);
    if (!token) return number;
    guarded_quickly([&] {
        started.add(number, token);
        token = nullptr;
    });
    leave(token);
    return number;
}

void end(std::uint64_t number) noexcept {
    if (inside_gpuscope) return;
    void* token = nullptr;
    guarded_quickly([&] { token = started.take(number); });
    leave(token);
}

}  // namespace gpuscope::library::ranges
