// The Level Zero back end: when vendor calls are made, on which thread, and what is said of them.
#pragma once

#include "../backend/fetching_backend.hpp"
#include "../backend/library_loads.hpp"
#include "diagnosis/counters.hpp"
#include "loader.hpp"
#include "tracing/poller.hpp"
#include "tracing/subscription.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace level_zero {

class level_zero_backend final : public fetching_backend {
public:
    GPUSCOPE_COLD explicit level_zero_backend(recorder& to) : fetching_backend(to) {
        instance = this;
    }

    GPUSCOPE_COLD void start() override {
        attach(at_start_);
        if (at_start_.left_alone && !os::on_windows && may_have_device())
            at_start_.awaits_loader = library_loads::add(load_listener_);
        if (!at_start_.left_alone || at_start_.awaits_loader) subscription::watch_starting_thread();
    }

    GPUSCOPE_COLD bool vendor_has_started() override {
        return subscription_.has_stream() || shared_.log.read().saw_call;
    }

    GPUSCOPE_COLD backend_status status(arena& memory) override {
        const library_facts& library = *library_;
        run_facts run = shared_.log.read();
        run.timed_out = last_fetch() == os::outcome::timed_out;
        late_facts late;
        late.loader = os::find_module(os::loaded_modules(memory), loader_stem);
        backend_status status;
        status.in_use =
            library.left_alone ? !late.loader.empty() : library.loader_was_loaded || run.saw_call;
        system_facts system;
        if (!library.left_alone || status.in_use)
            system = gather_system_facts(memory, library.kubernetes, run.pci_id);
        if (!library.loader_path.empty() && !run.initialised) {
            late.driver = find_loaded_driver(memory, library);
            status.in_use |= !late.driver.empty();
            // Loading a driver is no step to take while the program may be about to.
            if (late.driver.empty() && has_stopped())
                late.driver_error = why_no_driver(memory, library);
        }
        const i64 untimed = recorder_.records().untimed;
        const u64 few = recorder_.launch_count() / 100;
        const bool is_in_doubt = shared_.launches_in_doubt > few;
        status.untimed_work_hides_gaps = untimed > static_cast<i64>(few) || is_in_doubt;
        status.problem =
            kernel_diagnosis(memory, library, run, late, system).decide(untimed, missing_records());
        status.listening = run.initialised && !status.problem;
        if (run.abandoned_syncs) {
            status.note =
                "GPUSCOPE=sync gave up on a kernel after 2 s, and left its queue alone until the "
                "program waited for it.";
        } else if (run.api_version > newest_known_api && !status.problem) {
            status.note = memory.format(
                "This gpuscope knows Level Zero 1.{} and {}: work queued by newer calls is not "
                "seen.",
                {newest_known_api & 0xffffU, describe_driver(memory, run)});
        }
        if (is_in_doubt) {
            add_note(memory, status,
                     "Work from outside the measured time may have run on into it, so idle time is "
                     "not explained; waiting for each list before a window opens avoids that.");
        }
        if (stopped_for_exit_handlers_) {
            describe_exit_handlers(memory, status);
        } else if (shared_.threads_ended) {
            note_hidden(memory, status, "thread_local destructors");
        }
        describe_counters(memory, library, run, system, status);
        return status;
    }

private:
    static inline level_zero_backend* instance = nullptr;

    GPUSCOPE_COLD void attach(library_facts& facts) {
        loader load(memory_, recorder_.options(), facts, shared_.api);
        if (const os::library layer = load.open()) {
            facts.error = subscription_.start(memory_, layer);
            if (facts.error.empty()) load.set_variables();
        }
        library_ = &facts;
    }

    /// The program gets the loader that it would get anyway, and we are there before its zeInit.
    GPUSCOPE_COLD static void on_library_load(text path) {
        level_zero_backend& self = *instance;
        if (self.library_ == &self.at_start_ && os::is_named(path, loader_stem) &&
            !self.has_stopped() && self.recorder_.is_running())
            self.attach(self.on_load_);
    }

    GPUSCOPE_COLD static void before_teardown() {
        if (!instance->has_stopped() && instance->recorder_.is_running())
            instance->stopped_for_exit_handlers_ = true;
        instance->stop_before_vendor_exits();
    }

    /// Whether they queued any work cannot be known. A scope among them makes it likely.
    GPUSCOPE_COLD void describe_exit_handlers(arena& memory, backend_status& status) const {
        const i64 late_scopes = recorder_.scopes_opened() - scopes_at_stop_;
        if (late_scopes > 0 && !status.problem) {
            status.problem = explain_exit_handlers(memory, late_scopes);
        } else {
            note_hidden(memory, status,
                        "exit handlers, and of static and thread_local destructors");
        }
    }

    GPUSCOPE_COLD static void note_hidden(arena& memory, backend_status& status, text callers) {
        add_note(memory, status, memory.format("Level Zero hides any work of {}.", {callers}));
    }

    GPUSCOPE_COLD static void add_note(arena& memory, backend_status& status, text sentence) {
        status.note =
            memory.format("{}{}{}", {status.note, status.note.empty() ? "" : " ", sentence});
    }

    /// Launches ask for themselves whether they are in a pause, so only the counters are left.
    GPUSCOPE_COLD bool suspend_tracing() override { return poller_.suspend_counters(); }
    GPUSCOPE_COLD void resume_tracing() override { poller_.resume_counters(); }

    bool can_fetch() const override { return subscription_.has_stream(); }

    GPUSCOPE_COLD void on_stop() override {
        fetching_backend::on_stop();
        subscription_.stop_listening();
        if (program_runs_on()) subscription_.detach();
        poller_.threads.wait_until_gone();
        scopes_at_stop_ = recorder_.scopes_opened();
    }

    GPUSCOPE_COLD void describe_counters(arena& memory, const library_facts& library,
                                         const run_facts& run, const system_facts& system,
                                         backend_status& status) {
        const list<counter_facts> outcomes = poller_.counter_outcomes(memory);
        if (!recorder_.options().counters && run.gpu_count)
            status.counter_forecast = predict_counter_access(memory, system);
        bool noted = false;
        for (size_t i = outcomes.size(); i--;) {
            const counter_facts& facts = outcomes[i];
            const bool has_samples = facts.reports > facts.flagged + facts.off_the_clock;
            const system_facts of_device =
                gather_system_facts(memory, library.kubernetes, facts.pci_id);
            memory.append(status.counters) = {
                facts.device, has_samples,
                counter_diagnosis(memory, library, run, facts, of_device)
                    .decide(recorder_.options().metrics),
                has_samples && !noted ? describe_sampling(memory, facts) : text()};
            noted |= has_samples;
        }
    }

    GPUSCOPE_COLD static text describe_sampling(arena& memory, const counter_facts& facts) {
        const i64 bad = facts.flagged + facts.off_the_clock;
        return memory.format(
            "Counters are estimates from samples of {} every {} us. They see the whole device, "
            "other processes included.{}{}",
            {facts.group, facts.period_ns / 1000,
             bad ? memory.format(" {} of {} samples were bad and are left out.",
                                 {bad, facts.reports})
                 : text(),
             facts.overflowed ? " Some were lost to a full buffer." : ""});
    }

    // The rest runs on the worker thread.

    GPUSCOPE_COLD void fetch() override {
        poller_.threads.add_this_thread();
        poller_.collect(true);
    }

    GPUSCOPE_COLD void fetch_last() override {
        poller_.threads.add_this_thread();
        const bool may_wait =
            !shared_.log.read().device_lost && (program_runs_on() || !objects_.saw_host_function);
        final_wait end(recorder_, program_runs_on(), may_wait ? unfinished_work_limit : 0);
        while (poller_.collect(true) && end.wait()) {
        }
        poller_.release_events();
        subscription_.stop_listening();
        poller_.close();
        handle device = nullptr;
        {
            const os::lock held(shared_.mutex);
            if (shared_.devices) device = shared_.devices->id;
        }
        if (device && !subscription_.receives_callbacks(device))
            shared_.log->callbacks_stopped = true;
    }

    std::atomic<bool> stopped_for_exit_handlers_{false};
    std::atomic<i64> scopes_at_stop_{~u64{0} >> 1U};
    load_listener load_listener_{on_library_load};
    arena memory_;
    library_facts at_start_, on_load_;
    std::atomic<const library_facts*> library_{&at_start_};
    shared_state shared_{recorder_};
    object_registry objects_{shared_};
    poller poller_{shared_, objects_};
    subscription subscription_{shared_, objects_, poller_, before_teardown};
};

}  // namespace level_zero
GPUSCOPE_END_DETAIL
