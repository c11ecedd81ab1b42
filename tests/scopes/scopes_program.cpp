// Scenarios of scopes that need no GPU. The first argument names one.
#if defined(__cpp_impl_coroutine)
#include <coroutine>
#endif
#include <chrono>
#include <cstdio>
#include <cstring>
#include <deque>
#include <gpuscope/scope.hpp>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "../support/peak_memory.hpp"

namespace {

using arguments = char**;

long long now_ns() {
    static const auto origin = std::chrono::steady_clock::now();
    return std::chrono::nanoseconds(std::chrono::steady_clock::now() - origin).count();
}

unsigned long long next_random() {
    static unsigned long long state = 88172645463325252;
    state ^= state << 13U;
    state ^= state >> 7U;
    return state ^= state << 17U;
}

/// Replaces {n} and {x} with `number` in decimal and hexadecimal, {id} and {uuid} with random ones,
/// and {word} with letters.
std::string name_from(std::string name, int number) {
    char digits[40];
    const auto put = [&](const char* mark) {
        for (size_t at = 0; (at = name.find(mark)) != std::string::npos;)
            name.replace(at, std::strlen(mark), digits);
    };
    const auto has = [&](const char* mark) { return name.find(mark) != std::string::npos; };
    const unsigned long long a = next_random(), b = next_random();
    if (has("{x}") && std::snprintf(digits, sizeof digits, "%x", unsigned(number))) put("{x}");
    if (has("{id}") && std::snprintf(digits, sizeof digits, "%08llx", a >> 32U)) put("{id}");
    if (has("{uuid}") &&
        std::snprintf(digits, sizeof digits, "%08llx-%04llx-%04llx-%04llx-%012llx", a >> 32U,
                      a >> 16U & 0xffffU, a & 0xffffU, b >> 48U, b & 0xffffffffffffU))
        put("{uuid}");
    std::snprintf(digits, sizeof digits, "%d", number);
    put("{n}");
    for (char* digit = digits; *digit; ++digit) *digit = static_cast<char>(*digit - '0' + 'g');
    put("{word}");
    return name;
}

/// NAME COUNT, and further pairs for the loops within.
void run_loops(arguments given) {
    for (int i = 0; *given && i < std::stoi(given[1]); ++i) {
        const gpuscope::scope each{name_from(given[0], i)};
        gpuscope::declare_work(1, 0);
        run_loops(given + 2);
    }
}

void loops(arguments given) {
    { const gpuscope::scope early{"load"}; }
    run_loops(given);
    { const gpuscope::scope late{"validate"}; }
    std::printf("%.0f\n", peak_megabytes());
}

void names_after_reset(arguments given) {
    run_loops(given);
    gpuscope::reset();
    GPUSCOPE_SCOPE("checkpoint");
    for (int i = 0; i < 3; ++i) GPUSCOPE_SCOPE("write");
}

/// NAME IN_FLIGHT HOW. Prints a lower and an upper bound of the time in all 1,000 requests.
void requests(arguments given) {
    GPUSCOPE_SCOPE("serve");
    const std::string how = given[2];
    const auto parent = how == "with_parent" ? gpuscope::current() : gpuscope::scope_handle{};
    std::deque<std::shared_ptr<void>> flight;
    long long least = 0, most = 0;
    const auto retire = [&] {
        const auto at = static_cast<long>(how == "any_order" ? next_random() % flight.size() : 0);
        least += now_ns();
        if (how == "elsewhere") std::thread([&] { flight.front().reset(); }).join();
        flight.erase(flight.begin() + at);
        most += now_ns();
    };
    for (int i = 0; i < 1000; ++i) {
        const std::string name = name_from(given[0], how == "any_order" ? i % 10 : i);
        most -= now_ns();
        if (how == "async") {
            flight.emplace_back(std::make_shared<gpuscope::async_scope>(name));
        } else {
            flight.emplace_back(std::make_shared<gpuscope::scope>(name, parent));
        }
        least -= now_ns();
        for (const long long end = now_ns() + 10'000; now_ns() < end;) {
        }
        if (flight.size() > std::stoul(given[1])) retire();
    }
    while (!flight.empty()) retire();
    std::printf("%lld %lld\n", least, most);
}

#if defined(__cpp_impl_coroutine)
std::deque<std::coroutine_handle<>> ready;

struct task {
    struct promise_type {
        static task get_return_object() { return {}; }
        static std::suspend_never initial_suspend() { return {}; }
        static std::suspend_never final_suspend() noexcept { return {}; }
        static void return_void() {}
        static void unhandled_exception() {}
    };
};

struct take_turns : std::suspend_always {
    static void await_suspend(std::coroutine_handle<> waiting) { ready.push_back(waiting); }
};

task handle(std::string name) {
    const gpuscope::async_scope request{name};
    co_await take_turns{};
    { const gpuscope::scope step{name + " work", request}; }
    co_await take_turns{};
    const gpuscope::scope resumed{request};
    gpuscope::declare_work(1, 0);
    GPUSCOPE_SCOPE("reply");
}

/// They end on another thread.
void coroutines(arguments) {
    GPUSCOPE_SCOPE("serve");
    for (int i = 0; i < 500; ++i) handle(i % 2 ? "upload" : "render");
    std::thread([] {
        for (; !ready.empty(); ready.pop_front()) ready.front().resume();
    }).join();
}
#else
void coroutines(arguments) { std::puts("no coroutines"); }
#endif

/// Prints a lower and an upper bound of each call's time.
void latency(arguments) {
    const auto calls = [](int count) {
        for (int i = 0; i < count; ++i) {
            const auto ns = static_cast<long long>(next_random() % 100'000 + 20'000);
            const long long before = now_ns();
            long long inside = 0;
            {
                GPUSCOPE_SCOPE("request");
                const long long start = now_ns();
                GPUSCOPE_SCOPE("child");
                while ((inside = now_ns() - start) < (i % 50 ? ns : 30 * ns)) {
                }
            }
            std::printf("%lld %lld\n", inside, now_ns() - before);
        }
    };
    {
        GPUSCOPE_SCOPE("request");
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
    gpuscope::reset();
    std::thread(calls, 300).join();
    calls(300);
}

void many_calls(arguments) {
    for (int i = 0; i < 300'000; ++i) GPUSCOPE_SCOPE("brief");
    GPUSCOPE_SCOPE("cut");
    gpuscope::pause();
    gpuscope::resume();
}

void never_ending(arguments) {
    static std::deque<gpuscope::async_scope> leaked;
    for (int i = 0; i < (1 << 20) + 1000; ++i) leaked.emplace_back("leaked");
    GPUSCOPE_SCOPE("after");
    gpuscope::finish();
}

void for_a_tool(arguments) {
    GPUSCOPE_SCOPE("outer");
    gpuscope::pause();
    { const gpuscope::scope each{std::string_view("step 1, cut short").substr(0, 6)}; }
    gpuscope::resume();
    {
        const gpuscope::async_scope request{"request"};
        const gpuscope::scope resumed{request};
    }
    for (int i = 0; i < 2; ++i) {
        std::optional<gpuscope::scope> first{std::in_place, "first"};
        GPUSCOPE_SCOPE("second");
        first.reset();
    }
    std::optional<gpuscope::scope> moved{std::in_place, "moved"};
    std::thread([&] { moved.reset(); }).join();
}

}  // namespace

int main(int argc, char** argv) {
    const struct {
        const char* name;
        void (*run)(arguments);
    } scenarios[] = {{"loops", loops},           {"names_after_reset", names_after_reset},
                     {"requests", requests},     {"coroutines", coroutines},
                     {"latency", latency},       {"many_calls", many_calls},
                     {"for_a_tool", for_a_tool}, {"never_ending", never_ending}};
    for (const auto& each : scenarios) {
        if (argc > 1 && !std::strcmp(argv[1], each.name)) return each.run(argv + 2), 0;
    }
    return 2;
}
