// The core, fed with hand-built launches and records as a back end would feed it.
#include <doctest/doctest.h>

#include <gpuscope/detail/output/json/report.hpp>
#include <gpuscope/detail/report/analysis/findings.hpp>
#include <gpuscope/detail/report/builder.hpp>
#include <thread>
#include <vector>

using namespace gpuscope;
using namespace gpuscope::detail;

namespace {

class fed_run {
public:
    fed_run() {
        current = this;
        status_.listening = true;
    }

    /// Returns the record that the device would give for it.
    gpuscope::abi::work_record launch(const char* symbol, u64 start_ns, u64 duration_ns,
                                      u64 stream = 0, u64 delay_ns = 1) {
        gpuscope::abi::launch_event event;
        event.id = ++launches_;
        event.symbol = symbol;
        event.queued_ns = start_ns - delay_ns;
        event.queue.stream = stream;
        to.launched(event);
        gpuscope::abi::work_record record;
        record.launch_id = event.id;
        record.symbol = symbol;
        record.start_ns = start_ns;
        record.end_ns = start_ns + duration_ns;
        return record;
    }

    void deliver(std::vector<gpuscope::abi::work_record> records) {
        to.recorded({records.data(), records.size()});
    }

    report_values build(bool complete = true) {
        return report_builder::build(memory_, run, {&status_, 1}, complete);
    }

    std::string json() {
        std::string written;
        report_values rows = build();
        rows.measured_ns = {};
        write_json(written, rows);
        return written;
    }

private:
    static void listen() { current->unlocked_when_told.push_back(current->run.is_unlocked()); }

    static inline fed_run* current = nullptr;
    arena memory_;
    const settings options_ = parse_settings(memory_, {"1", {}, {}, {}, {}, {}});
    backend_status status_;
    u64 launches_ = 0;

public:
    /// Never destroyed, as in the product.
    run_state& run = *new run_state(
        options_, {listen, [](text, const logged_error&) { listen(); }, nullptr, nullptr});
    recorder& to = *new recorder(run, backend_descriptors[0].name);
    std::vector<bool> unlocked_when_told;
};

}  // namespace

TEST_CASE_FIXTURE(fed_run, "a batch of records may have any size") {
    i64 total = 0;
    for (const size_t size : {size_t{1}, recorder::best_batch_size + 1, size_t{1000}}) {
        std::vector<gpuscope::abi::work_record> records;
        while (records.size() < size)
            records.push_back(launch("k", 100 * static_cast<u64>(++total), 30));
        deliver(records);
        const report_values rows = build();
        REQUIRE(rows.kernels.size() == 1);
        CHECK(rows.kernels[0].count == total);
        CHECK(*rows.kernels[0].total_ns == 30 * total);
        CHECK(rows.lost.missing == 0);
    }
}

TEST_CASE_FIXTURE(fed_run, "a launch without its record is pending, and missing at the end") {
    gpuscope::abi::work_record untimed = launch("untimed", 100, 10);
    untimed.start_ns = 0;
    deliver({untimed});
    launch("never comes", 200, 10);
    CHECK(build(false).lost.pending == 1);
    const report_values rows = build();
    CHECK(rows.lost.missing == 1);
    CHECK(rows.lost.untimed == 1);
    CHECK(!rows.kernels[0].total_ns);
    CHECK(rows.capabilities[0].state == "partial");
}

TEST_CASE_FIXTURE(fed_run, "work goes by the state of the run at its launch") {
    const gpuscope::abi::work_record before = launch("before", 100, 10);
    run.pause();
    const gpuscope::abi::work_record during = launch("during", 200, 10);
    deliver({before});
    run.resume();
    deliver({during});
    const report_values rows = build();
    REQUIRE(rows.kernels.size() == 1);
    CHECK(rows.kernels[0].name == "before");
}

TEST_CASE("building a report does not change what later reports say") {
    const auto last_report = [](bool with_reports_between) {
        fed_run fed;
        std::vector<gpuscope::abi::work_record> records;
        for (u64 i = 1; i <= 50; ++i) records.push_back(fed.launch("k", 100'000 * i, 1000));
        // Latest first, so that each record falls in time that an earlier report saw pass.
        for (; !records.empty(); records.pop_back()) {
            fed.deliver({records.back()});
            if (with_reports_between) fed.build(false);
        }
        CHECK(*fed.build().devices[0].busy_ns == 50'000);
        CHECK(*fed.build().scopes[0].idle_ns == 49 * 99'000);
        return fed.json();
    };
    CHECK(last_report(true) == last_report(false));
}

TEST_CASE_FIXTURE(fed_run, "after a reset there is room for new kernels") {
    for (size_t i = 0; i < kernel_symbols::max_symbols; ++i)
        to.symbol_of(std::to_string(i).c_str());
    CHECK(to.symbol_of("late").other);
    run.reset();
    deliver({launch("late", 100, 10)});
    CHECK(build().kernels[0].name == "late");
}

TEST_CASE_FIXTURE(fed_run, "the program carries on while a report reads the totals") {
    deliver({launch("k", 100, 10)});
    {
        const run_state::reading totals(run);
        run.totals_mutex.lock();
        totals.begin();
        run.totals_mutex.unlock();
        for (u64 i = 2; i <= 2000; ++i) deliver({launch("k", 100 * i, 10)});
        to.end_wait(to.begin_wait(), nullptr);
        to.memory().allocated(1, 0, 64);
        CHECK(run.scopes.root().work.kernels.count == 1);
        CHECK(!run.is_unlocked());
    }
    const report_values rows = build();
    CHECK((rows.kernels[0].count == 2000 && *rows.devices[0].busy_ns == 20'000));
    CHECK((*rows.scopes[0].wait_count == 1 && *rows.peak_bytes == 64));
}

TEST_CASE_FIXTURE(fed_run, "a report that is made amid launches is of one instant") {
    constexpr i64 count = 20'000;
    deliver({launch("k", 100, 10)});
    std::atomic<bool> is_done{false};
    std::thread program([&] {
        for (u64 i = 2; i <= count; ++i) {
            deliver({launch("k", 100 * i, 10)});
            to.end_wait(to.begin_wait(), nullptr);
        }
        is_done = true;
    });
    while (!is_done) {
        const report_values rows = build(false);
        CHECK(*rows.scopes[0].kernel_count == rows.kernels[0].count);
        CHECK(*rows.devices[0].busy_ns == 10 * rows.kernels[0].count);
        CHECK(rows.lost.pending <= 1);
        os::sleep_ns(100'000);
    }
    program.join();
    CHECK(build().kernels[0].count == count);
}

TEST_CASE_FIXTURE(fed_run, "time that untraced work may have filled is not idle") {
    deliver({launch("k", 1000, 100)});
    to.expect_untraced_work();
    // Stream 8 is busy with such work from before its launch at 5500 until 9000.
    deliver({launch("k", 5000, 100), launch("k", 5300, 100), launch("k", 9000, 100, 8, 3500),
             launch("k", 7000, 100), launch("k", 9400, 100, 8)});
    const device_row device = build().devices[0];
    CHECK(*device.busy_ns == 600);
    CHECK(*device.span_ns - *device.busy_ns == 200 + 300);
}

TEST_CASE_FIXTURE(fed_run,
                  "the runtime hears of a first launch and a new error with no lock held") {
    launch("k", 100, 10);
    gpuscope::abi::error_event error;
    error.call = "call";
    error.code = 1;
    to.failed(error);
    to.failed(error);
    CHECK((unlocked_when_told == std::vector<bool>{true, true}));
    CHECK(build().errors[0].count == 2);
}

TEST_CASE_FIXTURE(fed_run, "a short wait within another thread's long one adds nothing") {
    const gpuscope::abi::wait_mark long_wait = to.begin_wait();
    os::sleep_ns(20 * millisecond);
    to.end_wait(to.begin_wait(), nullptr);
    to.end_wait(long_wait, nullptr);
    CHECK(*build().wait_ns >= 19 * millisecond);
}

TEST_CASE_FIXTURE(fed_run, "unseen work is named, and withdraws idle time") {
    deliver({launch("k", 100, 10), launch("k", 900, 10)});
    run.pause();
    to.unseen_call("inPause");
    run.resume();
    CHECK(build().devices[0].idle.host_ns);
    to.unseen_call("called");
    to.unseen_call("called");
    to.unseen_function("fetched");
    const report_values rows = build();
    CHECK(rows.capabilities[0].state == "partial");
    const list<text> evidence = rows.capabilities[0].reason->evidence;
    REQUIRE(evidence.size() == 2);
    CHECK(evidence[0] == "called was called 2 times");
    CHECK(evidence[1] == "the program fetched the address of fetched");
    CHECK(rows.devices[0].has_unseen_work);
    CHECK(!rows.devices[0].idle.host_ns);
    CHECK(!rows.scopes[0].idle_ns);
    run.reset();
    CHECK(build().capabilities[0].reason->evidence.size() == 1);
}

TEST_CASE_FIXTURE(fed_run, "the time for which gpuscope holds the program up leaves the span") {
    const gpuscope::abi::work_record before = launch("k", 100, 10);
    const gpuscope::abi::wait_mark began = to.begin_wait();
    os::sleep_ns(20 * millisecond);
    to.held_up(began);
    deliver({before, launch("k", 100 * second, 10)});
    const report_values rows = build();
    const device_row& device = rows.devices[0];
    CHECK(*rows.held_up_ns >= 19 * millisecond);
    CHECK(std::abs(*device.held_up_ns - *rows.held_up_ns) < millisecond);
    CHECK(*device.span_ns + *device.held_up_ns == 100 * second + 10 - 100);
}

TEST_CASE_FIXTURE(fed_run, "compilation is timed, and is a finding") {
    deliver({launch("k", 100, 10)});
    const gpuscope::abi::wait_mark began = to.begin_wait();
    os::sleep_ns(20 * millisecond);
    to.compiled(began);
    report_values rows = build();
    CHECK(*rows.scopes[0].compile_count == 1);
    CHECK(*rows.compile_ns >= 19 * millisecond);
    rows.measured_ns = 2 * *rows.compile_ns;
    arena memory;
    const list<finding> findings = finding_search(memory, rows).run();
    REQUIRE(findings.size() == 1);
    CHECK(contains(findings[0].message, "50% of the run"));
}

TEST_CASE_FIXTURE(fed_run, "idle time that went to compiling is not a second finding") {
    deliver({launch("k", 100, 10), launch("k", 10 * second, 10)});
    report_values rows = build();
    arena memory;
    rows.compile_ns = rows.scopes.items[0].compile_ns = 8 * second;
    rows.measured_ns = *rows.devices[0].span_ns;
    list<finding> findings = finding_search(memory, rows).run();
    CHECK(findings[0].kind == "compilation");
    CHECK(contains(findings[1].message, "idled 2.00 s, apart from compiling,"));
    rows.measured_ns = 18 * second;  // so it may all have come before the first kernel
    findings = finding_search(memory, rows).run();
    CHECK(contains(findings[0].message, "idled 10.0 s while"));
}
