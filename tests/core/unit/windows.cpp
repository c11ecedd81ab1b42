#include <doctest/doctest.h>

#include <gpuscope/detail/backend/backend.hpp>
#include <string>
#include <utility>

using namespace gpuscope::detail;

TEST_CASE("windows as people type them") {
    const std::pair<const char*, const char*> cases[] = {
        {"after=30s,for=5s", "after=30s,for=5s"},
        {"For=5 s", "for=5s"},
        {"for=0.5s", "for=500ms"},
        {"for=0,5s,every=1,5 Min", "for=500ms,every=90s"},
        {"\xef\xbb\xbf\" FOR = 1.5ms ; after:0 ;\"\r\n", "after=0s,for=1.5ms"},
        {"for=120 seconds every=2H", "for=2m,every=2h"},
        {"for='5s', after=\"1 hour\"", "after=1h,for=5s"},
        {" Manual, ", "manual"},
        {"count=20;skip=10;scope=Step", "scope=Step,skip=10,count=20"},
        {"scope=## back ward ## every=100", "scope=## back ward ##,count=1,every=100"},
        {"scope=ns::read manual", "scope=ns::read manual"},
        {"scope=\"a, b\",skip=0", "scope=\"a, b\",skip=0"},
        {"Off", ""},
        {" ", ""}};
    for (const auto& [typed, understood] : cases) {
        arena memory;
        const window_setting parsed = parse_window(memory, typed);
        CHECK(std::string(parsed.fault.view()) + std::string(parsed.printed.view()) == understood);
        CHECK(parse_window(memory, understood).printed == understood);
    }
}

TEST_CASE("a window that cannot be read has its fault named") {
    const std::pair<const char*, const char*> cases[] = {
        {"for=5", "\"for=5\" has no unit"},
        {"for=-1s", "\"for=-1s\" cannot be read"},
        {"for=1,000s", "cannot be read"},
        {"for=9999999h", "cannot be read"},
        {"for=0s", "under 1ms"},
        {"fro=5s,after=1s", "\"fro=5s\" is none of"},
        {"5s", "\"5s\" is none of"},
        {"=", "is none of"},
        {"a\x1b", "a\\x1b"},
        {"for=", "for= has no value"},
        {"scope=\"\"", "scope= has no value"},
        {"for=1s,for=2s", "twice"},
        {"every=10s", "every= needs for="},
        {"for=2s,every=1s", "longer than every="},
        {"skip=3", "skip= needs scope="},
        {"scope=a,for=1s", "for= does not go with scope"},
        {"manual,after=1s", "after= does not go with manual"},
        {"scope=a,every=10s", "number of calls"},
        {"scope=a,count=0", "from 1 up"},
        {"scope=a,count=1,000", "number of calls"},
        {"scope=a,count=3,every=2", "larger than every="}};
    for (const auto& [typed, fault] : cases) {
        arena memory;
        const window_setting parsed = parse_window(memory, typed);
        const std::string said(parsed.fault.view());
        CHECK((said.find(fault) == npos ? said + typed : fault) == fault);
        CHECK(!parsed.is_set());
    }
}

namespace {

class switched_backend final : public backend {
public:
    using backend::backend;
    void start() override {}
    backend_status status(arena&) override { return {}; }
    bool vendor_has_started() override { return true; }

    std::atomic<int> suspended{0}, resumed{0};
    std::atomic<bool> hangs{false};

private:
    bool suspend_tracing() override {
        ++suspended;
        return os::wait_until(60 * second, [this] { return !hangs; });
    }
    void resume_tracing() override { ++resumed; }
    void on_catch_up() override {}
    void on_stop() override {}
};

struct switched_run {
    arena memory;
    const settings options = parse_settings(memory, {"1", {}, {}, {}, {}, {}});
    run_state& run = *new run_state(options, {[] {}, nullptr, nullptr, nullptr});
    recorder& to = *new recorder(run, "test");
    switched_backend& vendor = *new switched_backend(to);

    void suspend() {
        vendor.begin_switching_tracing_off();
        REQUIRE(os::wait_until(60 * second, [this] { return vendor.suspended > 0; }));
    }
};

}  // namespace

TEST_CASE_FIXTURE(switched_run, "tracing goes off once a back end is used, and on again once") {
    run.pause();
    vendor.begin_switching_tracing_off();
    CHECK(vendor.is_tracing());
    CHECK(to.is_paused());
    suspend();
    run.resume();
    vendor.await_tracing();
    vendor.await_tracing();
    CHECK((vendor.suspended == 1 && vendor.resumed == 1));
}

TEST_CASE_FIXTURE(switched_run, "tracing is not switched on until it has been switched off") {
    run.pause();
    vendor.hangs = to.is_paused();
    suspend();
    run.resume();
    CHECK(!vendor.switch_tracing_on());
    CHECK(vendor.resumed == 0);
    vendor.hangs = false;
    CHECK(os::wait_until(60 * second, [this] { return vendor.is_tracing(); }));
    CHECK(vendor.resumed == 1);
}
