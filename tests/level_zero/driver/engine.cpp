// Settings, the clock, and the running of commands.
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <unordered_set>

#include "driver.hpp"

namespace stand_in {
namespace {

struct planned_failure {
    std::string call;
    ze_result_t code;
    long skip;
};

struct machine {
    std::mutex mutex;
    std::unordered_set<const void*> objects;
    std::vector<stream*> streams;
    std::vector<planned_failure> failures;
    const std::string hang = word("hang"), slow = word("slow"), shown = word("show");
    const double ticks_per_ns = static_cast<double>(number("hertz", 12'500'000)) / 1e9;
    std::int64_t start_ns = 0;
    std::uint64_t offset = 0;
    int unprinted = 0;
    bool lost = false;
    bool torn_down = false;

    machine() {
        const char* rest = std::getenv("STAND_IN");
        while (rest && (rest = std::strstr(rest, "fail="))) {
            rest += 5;
            char* end = nullptr;
            const char* const colon = std::strchr(rest, ':');
            const auto code = static_cast<ze_result_t>(std::strtoul(colon + 1, &end, 0));
            failures.push_back({{rest, colon}, code, *end == ':' ? std::atol(end + 1) : 0});
        }
    }
};

machine& the = *new machine;

/// A real driver's objects go with its static destructors.
struct teardown {
    ~teardown() {
        const std::lock_guard<std::mutex> held(the.mutex);
        the.torn_down = true;
    }
} const at_exit;

std::int64_t host_ns() {
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC_RAW, &time);
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

/// 0 while it waits for something.
ticks start_of_next(const stream& of) {
    const operation& next = of.queued.front();
    if (next.begun) return next.submitted;
    ticks start = std::max(of.free_at, next.submitted);
    for (const auto& awaited : next.waits_now) {
        if (!awaited->signalled) return 0;
        start = std::max(start, awaited->end);
    }
    return start;
}

void begin(stream& on, ticks start) {
    operation& run = on.queued.front();
    run.begun = true;
    run.submitted = start;
    for (device* seen_by : {on.on, on.on->parent}) {
        if (seen_by && seen_by->streaming && run.active_percent)
            seen_by->runs.push_back({start, start + run.duration, run.active_percent});
    }
}

void finish(stream& on) {
    const operation& run = on.queued.front();
    on.free_at = run.submitted + run.duration;
    if (run.faults) {
        the.lost = true;
        return;
    }
    if (const signal_state* const state = run.query_now.get()) {
        const auto bits = static_cast<unsigned>(number("bits", 32));
        ze_kernel_timestamp_data_t stamps{1, 1};
        if (state->signalled) stamps = {visible(state->start, bits), visible(state->end, bits)};
        *static_cast<ze_kernel_timestamp_result_t*>(run.query_to) = {stamps, stamps};
    }
    the.unprinted += run.talks;
    if (run.reset_now) run.reset_now->signalled = false;
    if (signal_state* const state = run.signal_now.get())
        *state = {true, run.submitted, on.free_at, state->in_flight - 1};
    on.queued.pop_front();
}

/// Begins and ends commands in order of time, up to now.
void advance() {
    for (const ticks until = now(); !the.lost;) {
        stream* earliest = nullptr;
        ticks when = until + 1;
        for (stream* each : the.streams) {
            ticks at = each->queued.empty() ? 0 : start_of_next(*each);
            if (at && each->queued.front().begun) at += each->queued.front().duration;
            if (!at || at >= when) continue;
            earliest = each;
            when = at;
        }
        if (!earliest) return;
        earliest->queued.front().begun ? finish(*earliest) : begin(*earliest, when);
    }
}

}  // namespace

std::string word(const char* name, const char* otherwise) {
    const char* const all = std::getenv("STAND_IN");
    const std::string settings = std::string(" ") + (all ? all : "");
    size_t at = settings.find(std::string(" ") + name + "=");
    if (at == std::string::npos) return otherwise;
    at += std::strlen(name) + 2;
    return settings.substr(at, settings.find(' ', at) - at);
}

std::int64_t number(const char* name, std::int64_t otherwise) {
    const std::string value = word(name);
    return value.empty() ? otherwise : std::strtoll(value.c_str(), nullptr, 0);
}

void require(bool holds, const char* rule) {
    if (holds) return;
    std::fprintf(stderr, "BREACH: %s\n", rule);
    std::abort();
}

entry::entry(const char* call) : held(the.mutex) {
    require(!the.torn_down, "a call came after the driver's teardown");
    if (the.hang == call) {
        held.unlock();
        for (;;) pause();
    }
    if (!the.shown.empty() && std::strstr(call, the.shown.c_str()))
        std::fprintf(stderr, "called %s\n", call);
    if (the.slow == call) usleep(100'000);
    for (planned_failure& planned : the.failures) {
        if (planned.call == call && planned.skip-- <= 0) result = planned.code;
    }
    advance();
}

object::object() { the.objects.insert(this); }
object::object(const object&) : object() {}
object::~object() { the.objects.erase(this); }

object* find_object(const void* handle) {
    return the.objects.count(handle) ? static_cast<object*>(const_cast<void*>(handle)) : nullptr;
}

stream::stream() { the.streams.push_back(this); }
stream::~stream() { the.streams.erase(std::find(the.streams.begin(), the.streams.end(), this)); }

void start_clock() {
    if (the.start_ns) return;
    the.start_ns = host_ns() - 1000;
    const std::int64_t wrap_in = number("wrap_in");
    the.offset = wrap_in ? 0 - ticks_in(wrap_in) : 0x1234567;
}

ticks ticks_in(std::int64_t ns) {
    return static_cast<ticks>(std::llround(static_cast<double>(ns) * the.ticks_per_ns));
}

ticks now() { return the.start_ns ? ticks_in(host_ns() - the.start_ns) : 0; }

std::int64_t host_ns_at(ticks time) {
    return the.start_ns + std::llround(static_cast<double>(time) / the.ticks_per_ns);
}

std::uint64_t visible(ticks time, unsigned bits) {
    return (time + the.offset) & (bits >= 64 ? ~ticks{0} : (ticks{1} << bits) - 1);
}

bool device_is_lost() { return the.lost; }

void print_what_kernels_said() {
    for (; the.unprinted; --the.unprinted) std::puts("the kernel speaks");
}

void submit(stream& to, operation run) {
    run.submitted = now();
    for (ze_event_handle_t awaited : run.waits) run.waits_now.push_back(as<event>(awaited).state);
    if (run.query) run.query_now = as<event>(run.query).state;
    if (run.reset) run.reset_now = as<event>(run.reset).state;
    if (run.signal) {
        auto& signalled = as<event>(run.signal);
        if (signalled.counter_based) signalled.state = std::make_shared<signal_state>();
        signalled.converted = to.in_order && to.immediate;
        require(signalled.converted || !signalled.was_ever_converted || signalled.timestamps ||
                    !signalled.is_gpuscopes(),
                "an event that stays counter-based would read as signalled");
        signalled.was_ever_converted |= signalled.converted;
        signalled.follows_work = run.duration != 0;
        signalled.signalled_by_talker |= run.talks;
        signalled.source = &to;
        run.signal_now = signalled.state;
    }
    if (run.signal_now) ++run.signal_now->in_flight;
    to.queued.push_back(std::move(run));
}

ze_result_t wait(entry& entered, const signal_state* state, const stream* idle, uint64_t timeout) {
    for (const std::int64_t began = host_ns();; advance()) {
        if (state ? state->signalled : idle->queued.empty()) return success;
        if (the.lost) return ZE_RESULT_ERROR_DEVICE_LOST;
        if (static_cast<uint64_t>(host_ns() - began) >= timeout) return ZE_RESULT_NOT_READY;
        require(host_ns() - began < 10'000'000'000, "a wait will never end");
        entered.held.unlock();
        usleep(20);
        entered.held.lock();
    }
}

ze_result_t wait_for_device(entry& entered, const device* which) {
    ze_result_t result = success;
    for (size_t i = 0; i < the.streams.size() && result == success; ++i) {
        if (!which || the.streams[i]->on == which)
            result = wait(entered, {}, the.streams[i], UINT64_MAX);
    }
    return result;
}

}  // namespace stand_in
