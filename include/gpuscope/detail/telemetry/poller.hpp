// When the devices are read. Each round of readings has a thread of its own, so a driver that hangs
// costs one abandoned thread, and the program one deadline as it ends.
#pragma once

#include "../backend/backend.hpp"
#include "intel_sensor.hpp"
#include "nvml_sensor.hpp"

GPUSCOPE_BEGIN_DETAIL

class telemetry_poller {
public:
    /// `backends` go with the descriptors, and are null where switched off. `status_mutex` guards
    /// their `status`.
    GPUSCOPE_COLD telemetry_poller(run_state& run, backend* const* backends,
                                   os::mutex& status_mutex)
        : run_(run), backends_(backends), status_mutex_(status_mutex) {
        instance = this;
        for (const text directory : run.options.library_path)
            memory_.append(library_path_, os::absolute_path(memory_, directory));
    }

    /// A device has turned up, or may at any time.
    GPUSCOPE_COLD void expect_device() {
        due_ns_ = os::steady_ns();
        if (!expected_ns_.exchange(due_ns_)) stop_at_exit();
    }
    bool is_wanted() const { return expected_ns_ && !has_stopped_; }

    /// A reading at the edge of a window lets the time up to it count. Edges may come in pairs, but
    /// get no more than one reading a second in the long run.
    GPUSCOPE_COLD bool wants_edge() const {
        return has_sensor_ && (was_paused_ != run_.paused() || run_.telemetry.was_reset) &&
               os::steady_ns() >= edges_from_ns_;
    }

    /// For the service thread. It never waits, and returns the time until it is next due.
    GPUSCOPE_COLD i64 keep_time() {
        if (!is_wanted()) return second;
        const i64 now = os::steady_ns();
        const bool is_edge = wants_edge();
        if (is_edge && is_busy_) return run_.telemetry.is_overdue() ? second : 5 * millisecond;
        if (is_edge) edges_from_ns_ = larger(edges_from_ns_.load(), now - second) + second;
        if (is_edge || now >= due_ns_) {
            const i64 longest_search = run_.options.telemetry ? second / 4 : 2 * second;
            const i64 search = smaller(longest_search, 20 * millisecond + (now - expected_ns_) / 4);
            due_ns_ = now + (!has_sensor_ ? search : run_.paused() ? 10 * second : second);
            read_within(0);
        }
        return due_ns_ - now;
    }

    /// For a report that the program waits for, unless the figures are younger than that.
    GPUSCOPE_COLD void catch_up(i64 age = second / 4) {
        if (is_wanted() && has_sensor_ && os::steady_ns() - read_ns_ > age)
            read_within(backend::snapshot_limit);
    }

    /// Makes the last readings. Only the first call does anything.
    GPUSCOPE_COLD void stop() {
        if (has_stopped_.exchange(true) || !expected_ns_) return;
        read_within(run_.is_cut_short ? second / 4 : telemetry_progress::limit);
    }

    /// A child that is measured has a parent that has read no device.
    GPUSCOPE_COLD void forget_parent() {
        is_busy_ = false;
        run_.telemetry.began_ns = 0;
    }

private:
    static inline telemetry_poller* instance = nullptr;

    GPUSCOPE_COLD void read_within(i64 limit) {
        telemetry_progress& progress = run_.telemetry;
        for (os::deadline end(limit); is_busy_.exchange(true);) {
            if (progress.is_overdue() || !end.wait()) return;
        }
        was_paused_ = run_.paused();
        progress.was_reset = false;
        progress.began_ns = read_ns_ = os::steady_ns();
        const auto round = [](void*) {
            guarded([] { instance->read_all(); });
            instance->end_round();
        };
        if (os::run_on_thread({round, nullptr}, limit) == os::outcome::no_thread) end_round();
    }

    /// Exit handlers run in reverse, so no reading follows those of the libraries loaded so far.
    GPUSCOPE_COLD void stop_at_exit() const {
        if (has_stopped_) return;
        os::at_exit([] {
            instance->run_.listener.run_exit_step(os::task_of<&telemetry_poller::stop>(*instance));
        });
    }

    GPUSCOPE_COLD void end_round() {
        run_.telemetry.began_ns = 0;
        is_busy_ = false;
    }

    // The rest runs on a round's thread.

    GPUSCOPE_COLD void read_all() {
        for (size_t i = 0; i < std::size(backend_descriptors); ++i) {
            if (!backends_[i]) continue;
            run_.telemetry.call = "a query of the devices in use";
            // A status reads files, which is too dear for every second of a long run.
            is_asked_[i] = is_asked_[i] || run_.options.telemetry ||
                           ((!has_sensor_ || has_stopped_) && lacks_counters(*backends_[i]));
            if (!is_asked_[i]) continue;
            backends_[i]->find_devices_in_use();
            backend_state& state = *run_.backends[i];
            device_identity device;
            for (size_t place = 0; next_device(state, place, device); ++place) {
                if (!device.health) start_reading(state, place, backend_descriptors[i], device);
                read(state.name, device);
            }
        }
    }

    GPUSCOPE_COLD bool lacks_counters(backend& asked) {
        arena scratch;
        const os::lock held(status_mutex_);
        return are_unavailable(counter_states(scratch, asked.status(scratch), true));
    }

    /// Moves `place` on to a device that is in use. Records tell that late, so until one is known
    /// to be, any may be.
    GPUSCOPE_COLD bool next_device(backend_state& state, size_t& place, device_identity& found) {
        const os::lock held(run_.totals_mutex);
        bool any_in_use = false;
        for (device_identity* each = state.devices.items; each != state.devices.end(); ++each) {
            for (const device_totals* used = state.totals->devices(); used; used = used->next)
                each->is_in_use |= used->index == each->index;
            any_in_use |= each->is_in_use;
        }
        for (; place < state.devices.size(); ++place) {
            found = state.devices[place];
            if (found.is_in_use || !any_in_use) return true;
        }
        return false;
    }

    GPUSCOPE_COLD void start_reading(backend_state& state, size_t place,
                                     const backend_descriptor& backend, device_identity& device) {
        const text maker = backend.maker ? backend.maker : device.name;
        sensor* source = nullptr;
        if (!device.uuid.empty() && contains_one_of(maker, "NVIDIA GeForce Quadro Tesla")) {
            source = make_nvml_sensor(device.uuid);
        } else if (maker == "Intel" || starts_with(device.uuid, "8680")) {
            source = new intel_sensor(device);
        } else {
            source = new sensor;
            source->note_problem(
                "telemetry.unsupported", "only NVIDIA's and Intel's GPUs are read, by their UUIDs",
                memory_.format("the device is {}{}",
                               {device.name, device.uuid.empty() ? ", and gives no UUID" : ""}),
                "use a tool of the device's maker");
        }
        device.health = new device_health;
        device.health->source = source;
        if (!has_sensor_.exchange(true)) due_ns_ = os::steady_ns() + second;
        const os::lock held(run_.totals_mutex);
        state.devices.items[place].health = device.health;
        state.samples_scopes |= source->has_activity;
    }

    GPUSCOPE_COLD sensor* make_nvml_sensor(text uuid) {
        if (!nvml_) {
            nvml_ = new nvml::library(library_path_, in_kubernetes_, run_.telemetry);
            stop_at_exit();
            nvml_->start();
        }
        return nvml_->failure.reading.problem ? &nvml_->failure : new nvml_sensor(*nvml_, uuid);
    }

    GPUSCOPE_COLD void read(const text& backend, const device_identity& device) {
        const os::tick_clock& clock = run_.scopes.clock();
        const reading_time now{clock.age_ns(), os::steady_ns() + os::time_of_day_offset_ns(),
                               static_cast<i64>(clock.now()), run_.time.read().measured,
                               !run_.paused()};
        sensor& source = *device.health->source;
        for (size_t i = 0; i < quantity::rated_clock; ++i) source.reading.values[i] = {};
        run_.telemetry.call = "a read of the driver's files";  // NVML's calls name themselves
        source.read(device);
        run_.totals_mutex.lock();
        const i64 since = device.health->since.read_at.ticks;
        const telemetry_sample added = device.health->add(source.reading, now).as_row();
        run_.totals_mutex.unlock();
        if (run_.trace && added.covered_ns && device.is_in_use)
            trace(backend, device.index, added, since);
    }

    /// Readers hold a level until the next, so each goes at the start of the time that it is of.
    GPUSCOPE_COLD void trace(const text& backend, u32 device, const telemetry_sample& sample,
                             i64 ticks) {
        static constexpr struct {
            const char* label;
            maybe<double> telemetry_sample::*figure;
        } tracks[] = {{"Power (W)", &telemetry_sample::power_watts},
                      {"Clock (MHz)", &telemetry_sample::clock_mhz},
                      {"Temperature (C)", &telemetry_sample::temperature_c},
                      {"Throttled (%)", &telemetry_sample::throttled_percent},
                      {"Multiprocessors active (%)", &telemetry_sample::sm_active_percent},
                      {"Memory bandwidth (%)", &telemetry_sample::memory_percent}};
        for (const auto& track : tracks) {
            if (const maybe<double> value = sample.*track.figure)
                run_.trace->add_level(backend, device, track.label, *value,
                                      static_cast<u64>(ticks));
        }
    }

    run_state& run_;
    backend* const* backends_;
    os::mutex& status_mutex_;
    const bool in_kubernetes_ = os::in_kubernetes();
    std::atomic<i64> expected_ns_{0}, due_ns_{0}, read_ns_{0}, edges_from_ns_{0};
    std::atomic<bool> is_busy_{false}, has_stopped_{false}, has_sensor_{false}, was_paused_{false};

    arena memory_;
    growing_list<text> library_path_;
    /// By the word, or by counters that are unavailable.
    bool is_asked_[std::size(backend_descriptors)] = {};
    nvml::library* nvml_ = nullptr;
};

GPUSCOPE_END_DETAIL
