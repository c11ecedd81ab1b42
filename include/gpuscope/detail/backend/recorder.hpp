// Where one back end reports what it sees. It is all that a back end knows of the core. Any thread
// may call it, with the back end's own locks held unless a function says otherwise.
#pragma once

#include <atomic>

#include "memory_recorder.hpp"

GPUSCOPE_BEGIN_DETAIL

class recorder {
public:
    GPUSCOPE_COLD recorder(run_state& run, text backend)
        : run_(run), state_{backend, new work_totals(run.scopes.clock())} {
        run.memory.append(run.backends) = &state_;
    }

    // The run.

    const settings& options() const { return run_.options; }
    const os::tick_clock& clock() const { return run_.scopes.clock(); }
    /// False after `finish`, and in a forked child that is not measured.
    bool is_running() const { return run_.running(); }
    /// In a pause or outside a window, where launches are not counted. Ask each time: the first
    /// call tells the run that the program uses this back end.
    bool is_paused() const {
        notice_use();
        return run_.paused();
    }
    bool is_used() const { return is_used_; }
    /// The run is measured, or is about to be.
    bool wants_tracing() const { return run_.windows.wants_tracing(); }
    /// The program has called cudaProfilerStart or cudaProfilerStop. Call with no lock held.
    GPUSCOPE_COLD void profiler_requested(bool start) const {
        if (is_running()) guarded([&] { run_.windows.profiler_requested(start); });
    }
    /// The program tries GPU work while `is_running` is false.
    void note_unmeasured_work() const { run_.listener.on_unmeasured_activity(); }
    /// A signal is ending the process.
    bool is_cut_short() const { return run_.is_cut_short; }
    /// Whether there has been a scope, or a launch on any back end.
    bool has_activity() const { return run_.active; }
    /// How many scopes have been opened, on all threads.
    GPUSCOPE_COLD i64 scopes_opened() const {
        arena scratch;
        i64 count = 0;
        for (const host_totals& each : run_.scopes.read(scratch).host) count += each.calls;
        return count;
    }
    /// Where the calling thread's work belongs, to be compared or handed back.
    scope_path* current_scope() const { return &run_.scopes.path_of_work(); }
    /// We have held the program up, so the gap before its next launch is not its own doing.
    void note_disturbance() { run_.note_disturbance(); }
    /// The same, where it has lasted from `began` until now. Call with no lock held.
    GPUSCOPE_COLD void held_up(abi::wait_mark began) {
        note_disturbance();
        run_.held_up_since(began.ticks);
    }
    /// For an exit handler. `step` runs under a deadline, unless gpuscope has finished.
    void run_exit_step(os::task step) { run_.listener.run_exit_step(step); }

    // Launches. A back end has them matched with their records by id, or holds each one itself.

    /// Call with no lock held. Returns how many launches there have been.
    GPUSCOPE_NOINLINE u64 launched(const abi::launch_event& event) {
        const u64 count =
            add_launch(event.id, event.shape, event.queue, event.queued_ns,
                       run_.scopes.path_of_launch(), [&](scope_path* counted_in) {
                           const kernel_symbol* const kernel =
                               event.symbol ? &state_.symbols.intern(event.symbol) : nullptr;
                           launch_origin& origin = state_.ledger.add(event.id, counted_in);
                           origin.sampled = event.sampled;
                           state_.untraced.launched(event);
                           return ledger_entry{origin, kernel};
                       });
        if (count == 1) announce_launches();
        return count;
    }

    /// `made_in` is null unless a runtime held the launch back. Call `announce_launches`
    /// afterwards.
    GPUSCOPE_ALWAYS_INLINE void launched(held_launch& launch, const abi::queue_key& queue,
                                         u64 queued_ns, scope_path* made_in) {
        scope_path& path = run_.scopes.path_of_launch();
        add_launch(launch.record.launch_id, launch.record.shape, queue, queued_ns,
                   made_in ? *made_in : path, [&](scope_path* counted_in) {
                       return ledger_entry{state_.ledger.add(launch, counted_in), launch.kernel};
                   });
    }

    /// Call with no lock held, since the first launch of a process may wait for a snapshot.
    void announce_launches() {
        if (GPUSCOPE_UNLIKELY(!run_.active.load(std::memory_order_relaxed)) && launch_count())
            run_.listener.on_activity();
    }

    /// The program has queued work in a pause, and it is not traced. Call with no lock held.
    void launched_untraced(const abi::queue_key& queue) noexcept {
        if (GPUSCOPE_UNLIKELY(untraced_after_.load(std::memory_order_relaxed) != launch_count()))
            begin_untraced_launches(queue);
    }

    /// The launch may rightly yield no record: it failed, was captured, or moved no bytes.
    GPUSCOPE_COLD void expect_no_record(u64 launch_id) {
        const os::lock held(state_.launches_mutex);
        state_.ledger.expect_no_record(launch_id);
    }

    /// The launch never reached the device, so it cannot be behind a fault.
    GPUSCOPE_COLD void refused(u64 launch_id) {
        const os::lock held(state_.launches_mutex);
        if (launch_note* const note = state_.recent.find(launch_id)) note->refused = true;
    }

    GPUSCOPE_COLD void refused(held_launch& launch) {
        refused(launch.record.launch_id);
        const os::lock held(state_.launches_mutex);
        state_.ledger.claim(launch, false);
    }

    /// Launches are not reported for now, so an error's suspects must allow for them.
    GPUSCOPE_COLD void note_unwatched_launches(const abi::queue_key& queue = {}) {
        const os::lock held(state_.launches_mutex);
        state_.recent.add(~u64{0}, state_.symbols.intern("(any launch while tracing was off)"), {},
                          queue, run_.scopes.root(), launch_count());
    }

    u64 launch_count() const { return launch_count_.load(std::memory_order_relaxed); }

    /// The result lives for ever.
    GPUSCOPE_COLD const kernel_symbol& symbol_of(const char* symbol) {
        const os::lock held(state_.launches_mutex);
        return state_.symbols.intern(symbol);
    }

    /// Whether GPUSCOPE_FILTER lets through this launch by the calling thread.
    GPUSCOPE_COLD bool passes_filter(const char* symbol) {
        return !run_.wanted.is_set() || run_.wanted.passes(run_.scopes.path_of_work(),
                                                           symbol ? &symbol_of(symbol) : nullptr);
    }

    bool wants_sync(const char* symbol) {
        return options().sync && !is_paused() && passes_filter(symbol);
    }

    // Work that cannot be timed. Each makes `kernels` partial, with the call's name in the
    // reason, and withdraws what the report says of idle time. Call them with no lock held.

    /// The program has made a call that may have queued some.
    GPUSCOPE_COLD void unseen_call(text name) {
        if (!is_paused()) add_unseen(name, false);
    }

    /// The program has been given the address of such a function, or of an unknown one.
    GPUSCOPE_COLD void unseen_function(text name) {
        arena scratch;
        unseen_from_now(scratch.format("the program fetched the address of {}", {name}));
    }

    /// The program has made something that may cause such work at any later time.
    GPUSCOPE_COLD void unseen_from_now(text evidence) { add_unseen(evidence, true); }

    // Records. Any number may be passed at once.

    /// They are added up this many at a time, which spreads the cost of the locks and still holds a
    /// launching thread up for less than a launch takes.
    static constexpr size_t best_batch_size = record_backlog::batch_size;

    /// A number for records whose symbols are all alive at once, as those in one buffer are. Each
    /// address is then compared with its text only once.
    u64 begin_delivery() { return ++deliveries_; }

    /// `places` may give each record a scope to go to instead of its launch's.
    GPUSCOPE_NOINLINE void recorded(list<abi::work_record> records, u64 delivery = 0,
                                    scope_path* const* places = nullptr) {
        if (GPUSCOPE_UNLIKELY(state_.untraced.awaits_records())) bound_untraced_work(records);
        const launch_origin unknown{run_.paused() ? nullptr : &run_.scopes.root()};
        add_records(records, [&](const abi::work_record& record, claimed_record& claim) {
            const launch_origin* const origin =
                state_.ledger.claim(record.launch_id, is_timed(record));
            const char* const symbol = record.symbol ? record.symbol : "(unnamed)";
            const bool is_kernel = record.kind == abi::work_kind::kernel;
            claim.set(record, is_kernel ? &state_.symbols.intern(symbol, delivery) : nullptr,
                      origin ? *origin : unknown);
            scope_path* const place = places ? places[&record - records.items] : nullptr;
            if (GPUSCOPE_UNLIKELY(place) && claim.origin.path) move_to(*place, claim.origin);
        });
    }

    GPUSCOPE_NOINLINE void recorded(list<held_launch*> launches) {
        add_records(launches, [&](held_launch* launch, claimed_record& claim) {
            state_.ledger.claim(*launch, is_timed(launch->record));
            claim.set(launch->record, launch->kernel, launch->origin);
        });
    }

    /// A copy that the calling thread has had made with no launch, and so with no times.
    GPUSCOPE_COLD void copied_untimed(const abi::work_record& record) {
        if (is_paused()) return;
        if (!run_.active) run_.listener.on_activity();
        launch_origin origin{&run_.scopes.path_of_work()};
        origin.sampled = true;  // no time is expected of it
        add_unclaimed(record, origin);
    }

    /// Work that was launched with tracing off may have kept the device busy up to the end of
    /// `bounds`, from the last measured work before their start. That time is not measured.
    GPUSCOPE_COLD void untraced_work_ran(const abi::work_record& bounds) {
        launch_origin origin;
        origin.is_first = true;
        add_unclaimed(bounds, origin);
    }

    /// For a back end that sees no launch while tracing is off, before it switches that on again.
    /// The start of each stream's first work then serves as such a bound.
    GPUSCOPE_COLD void expect_untraced_work() {
        const os::lock held(state_.launches_mutex);
        state_.untraced.expect();
    }

    /// The vendor's library has thrown that many records away.
    GPUSCOPE_COLD void dropped(i64 count) {
        const os::lock held(run_.totals_mutex);
        state_.totals->dropped += count;
    }

    struct record_counts {
        bool any;
        i64 untimed;
        /// Launches whose record has neither come nor been dropped.
        i64 outstanding;
    };

    GPUSCOPE_COLD record_counts records() const {
        const os::lock totals_held(run_.totals_mutex);
        const os::lock held(state_.launches_mutex);
        const work_totals& totals = *state_.totals;
        return {totals.has_work(), totals.untimed, state_.ledger.outstanding(totals.dropped)};
    }

    // Waits.

    abi::wait_mark begin_wait() const {
        notice_use();
        return {clock().now(), launch_count()};
    }

    /// `drained` is the queue or context that the wait proved empty, or null.
    GPUSCOPE_NOINLINE void end_wait(abi::wait_mark mark, const abi::queue_key* drained) {
        charge(time_account::activity::waiting, mark, &scope_work::wait_count,
               &scope_work::wait_ticks);
        if (drained) mark_completed(mark, *drained);
    }

    /// A wait for GPUSCOPE=sync has succeeded.
    GPUSCOPE_COLD void end_own_wait(abi::wait_mark mark, const abi::queue_key& drained) {
        mark_completed(mark, drained);
        note_disturbance();
    }

    /// The launches on `drained` from before the mark did not fault.
    GPUSCOPE_NOINLINE void mark_completed(abi::wait_mark mark, const abi::queue_key& drained) {
        const os::lock held(state_.launches_mutex);
        state_.recent.mark_completed(drained, mark.launches);
        untraced_after_.store(~u64{0}, std::memory_order_relaxed);
    }

    /// A thread of the program is entering or leaving a call that waits for the device.
    void note_waiting(bool entering) { threads_waiting_ += entering ? 1 : -1; }
    bool any_thread_waits() const { return threads_waiting_ != 0; }

    /// A call that compiles kernels or loads a module has ended. Call with no lock held.
    GPUSCOPE_COLD void compiled(abi::wait_mark began) {
        charge(time_account::activity::compiling, began, &scope_work::compile_count,
               &scope_work::compile_ticks);
    }

    // Memory, errors and devices.

    memory_recorder memory() {
        notice_use();
        return {run_, state_.allocations};
    }

    /// Call with no lock held, since the first error waits for a snapshot. Errors are kept through
    /// pauses and resets, because they explain what comes after.
    GPUSCOPE_COLD void failed(const abi::error_event& event) {
        logged_error added;
        const scope_path& path = run_.scopes.path_of_work();
        {
            const os::lock held(state_.launches_mutex);
            const logged_error* const entry = state_.errors.add(event, path, state_.recent);
            if (!entry) return;
            added = *entry;
        }
        run_.listener.on_new_error(state_.name, added);
    }

    /// `uuid` is 16 bytes, or null.
    GPUSCOPE_COLD void describe_device(u32 index, text name, const unsigned char* uuid,
                                       const device_limits& limits, text pci_address = {}) {
        notice_use();
        std::string printed;
        for (int i = 0; uuid && i < 16; ++i)
            format_to(printed, "{}{:02x}", {i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", uuid[i]});
        {
            const os::lock held(run_.totals_mutex);
            const device_identity identity{index, run_.memory.copy(name), run_.memory.copy(printed),
                                           limits, run_.memory.copy(pci_address)};
            run_.memory.append(state_.devices) = identity;
            if (run_.trace) run_.trace->name_device(state_.name, index, identity.name.data());
        }
        expect_device();
    }

    /// The program may use a device from now on, though no launch need show it.
    void expect_device() const { run_.listener.on_device_expected(); }

    /// For `find_devices_in_use`. The last says why a list of its processes would mislead.
    GPUSCOPE_COLD void describe_use(u32 index, bool is_in_use, const char* hides_processes) {
        const os::lock held(run_.totals_mutex);
        for (device_identity* each = state_.devices.items; each != state_.devices.end(); ++each) {
            if (each->index != index) continue;
            each->is_in_use |= is_in_use;
            each->hides_processes = hides_processes;
        }
    }

    /// The program uses a device, and its launches cannot be seen. Call with no lock held.
    void note_untraced_use() const {
        if (!run_.active) run_.listener.on_activity();
    }

private:
    friend class graph_recorder;
    friend class launch_counter_recorder;
    friend class interval_counter_recorder;

    struct ledger_entry {
        launch_origin& origin;
        const kernel_symbol* kernel;
    };

    void notice_use() const {
        if (GPUSCOPE_UNLIKELY(!is_used_.load(std::memory_order_acquire))) notice_first_use();
    }

    GPUSCOPE_COLD void notice_first_use() const {
        if (is_running()) guarded([this] { run_.windows.notice_backend(); });
        is_used_ = true;
    }

    template <class AddToLedger>
    GPUSCOPE_ALWAYS_INLINE u64 add_launch(u64 id, const abi::launch_shape& shape,
                                          const abi::queue_key& queue, u64 queued_ns,
                                          scope_path& path, AddToLedger add_to_ledger) {
        const bool counts = GPUSCOPE_LIKELY(!is_paused());
        const u32 history_id =
            run_.scopes.note_launch(queued_ns, path) && counts ? store_history() : 0;
        if (GPUSCOPE_UNLIKELY(run_.trace) && counts)
            run_.trace->add_launch(state_.name, id, queue.stream, queued_ns, clock().now());

        const os::lock held(state_.launches_mutex);
        const auto [origin, kernel] = add_to_ledger(counts ? &path : nullptr);
        const u64 count = state_.ledger.count();
        origin.queued_ns = static_cast<i64>(queued_ns);
        origin.history_id = history_id;
        origin.is_first = kernel && !kernel->was_launched;
        origin.left_out = run_.time.left_out();
        origin.disturbances = run_.disturbances();
        launch_count_.store(count, std::memory_order_relaxed);
        if (GPUSCOPE_UNLIKELY(origin.is_first)) kernel->was_launched = true;
        if (kernel) state_.recent.add(id, *kernel, shape, queue, path, count);
        return count;
    }

    /// Adds the measured part of a call that has just ended to the run and to the current scope.
    GPUSCOPE_ALWAYS_INLINE void charge(time_account::activity spent, abi::wait_mark began,
                                       i64 scope_work::*count, i64 scope_work::*total_ticks) {
        const u64 ended = clock().now();
        const i64 ticks = run_.time.add(spent, began.ticks, ended);
        if (run_.paused() && !ticks) return;
        const bool is_wait = spent == time_account::activity::waiting;
        scope_path& path = is_wait ? run_.scopes.path_of_wait() : run_.scopes.path_of_work();
        if (GPUSCOPE_UNLIKELY(run_.trace))
            run_.trace->add_call(is_wait ? "wait" : "compile", path, began.ticks, ended);
        scope_work& work = path.work;
        const os::lock held(run_.totals_mutex);
        ++(work.*count);
        work.*total_ticks += ticks;
    }

    GPUSCOPE_COLD void begin_untraced_launches(const abi::queue_key& queue) {
        untraced_after_ = launch_count();
        if (!is_running()) return;
        guarded([&] {
            note_unwatched_launches(queue);
            note_untraced_use();
        });
    }

    GPUSCOPE_COLD void add_unseen(text name, bool lasts) {
        {
            const os::lock held(state_.launches_mutex);
            state_.unseen.add(name, lasts);
        }
        if (!lasts && !run_.active) run_.listener.on_activity();
    }

    GPUSCOPE_NOINLINE u32 store_history() {
        scope_history history;
        run_.scopes.history_of_launch(history);
        if (!history.count) return 0;
        const os::lock held(run_.totals_mutex);
        return state_.totals->store(history);
    }

    GPUSCOPE_NOINLINE static void move_to(scope_path& place, launch_origin& origin) {
        for (scope_path* at = &place; at->depth > origin.path->depth; at = at->parent)
            at->work.is_replayed = true;
        origin.path = &place;
    }

    /// Launches wait only while a batch is matched with the ledger, not while it is added up.
    template <class Row, class Claim>
    GPUSCOPE_ALWAYS_INLINE void add_records(list<Row> rows, Claim claim) {
        for (const Row* next = rows.begin(); next != rows.end();) {
            run_.await_room(state_);
            const os::lock totals_held(run_.totals_mutex);
            claimed_record claims[best_batch_size];
            size_t count = 0;
            {
                const os::lock held(state_.launches_mutex);
                while (next != rows.end() && count < best_batch_size)
                    claim(*next++, claims[count++]);
            }
            run_.add_records(state_, {claims, count});
        }
    }

    GPUSCOPE_COLD void bound_untraced_work(list<abi::work_record> records) {
        for (const abi::work_record& record : records) {
            state_.launches_mutex.lock();
            const u64 queued_ns = state_.untraced.claim(record);
            state_.launches_mutex.unlock();
            if (!queued_ns || !is_timed(record)) continue;
            abi::work_record bounds = record;
            bounds.start_ns = smaller(queued_ns, record.start_ns - 1);
            bounds.end_ns = record.start_ns;
            untraced_work_ran(bounds);
        }
    }

    /// For a record that has no launch in the ledger.
    GPUSCOPE_COLD void add_unclaimed(const abi::work_record& record, const launch_origin& origin) {
        claimed_record claim;
        claim.set(record, nullptr, origin);
        run_.await_room(state_);
        const os::lock held(run_.totals_mutex);
        run_.add_records(state_, {&claim, 1});
    }

    run_state& run_;
    mutable std::atomic<bool> is_used_{false};
    std::atomic<u64> launch_count_{0};
    /// The launch count at which untraced work last became a suspect; a wait clears it.
    std::atomic<u64> untraced_after_{~u64{0}};
    std::atomic<u64> deliveries_{0};
    std::atomic<int> threads_waiting_{0};
    backend_state state_;
};

GPUSCOPE_END_DETAIL
