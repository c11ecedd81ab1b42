// Reads hardware counters around single launches, on the launching thread. Opening a session of the
// profiler is slow, so one serves a burst of samples. It is then closed, for other tools to use the
// counters, and always before anything that a wait for the device could harm.
#pragma once

#include <atomic>

#include "../../backend/counter_recorders.hpp"
#include "metric_sets.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace cuda {

/// A kernel launch that the calling thread is about to make.
struct pending_launch {
    void* context;
    const char* symbol;
    abi::launch_shape shape;
    /// Why it must be left alone, or null.
    const char* obstacle;
};

class counter_sampler {
public:
    counter_sampler(const libraries& vendor, recorder& recorder)
        : vendor_(vendor), recorder_(recorder) {}

    /// Call around every launch of kernels, a graph's too. Keeps them out of another thread's
    /// sample.
    GPUSCOPE_COLD void enter_launch() {
        ++launches_in_flight_;
        if (!busy_) return;
        const abi::wait_mark began = recorder_.begin_wait();
        // With a deadline, in case the sampled kernel is waiting for this very launch.
        for (os::deadline end(hold_off_limit); busy_;) {
            --launches_in_flight_;
            const bool in_time = end.wait();
            ++launches_in_flight_;
            if (!in_time) break;
        }
        recorder_.held_up(began);
    }

    void leave_launch() { --launches_in_flight_; }

    /// True if a sample has begun; `end` must then follow the launch.
    GPUSCOPE_COLD bool begin(const pending_launch& launch) {
        u32 index = 0;
        const auto get_device = vendor_.cupti.get_device_of_context;
        const int code = launch.context && get_device ? get_device(launch.context, &index) : 0;
        if (index >= max_devices) return false;
        const bool is_stale = os::steady_ns() - sampled_at_ > longest_gap_in_burst;
        if (launch.context != session_context_ || is_stale) end_session();
        device_state& device = devices_[index];
        const char* obstacle = launch.obstacle;
        if (!recorder_.passes_filter(launch.symbol)) obstacle = "left out by GPUSCOPE_FILTER";
        if (launch.context && !obstacle && !device.prepared && acquire_profiler()) {
            guarded([&] { prepare(device, index, launch.context, code); });
            release_profiler();
        }
        const size_t set_count = device.usable_sets;
        if (!obstacle && !set_count) obstacle = "counters are unavailable";
        const maybe<size_t> set =
            samples_.choose_set(launch.symbol, index, launch.shape, set_count, obstacle);
        if (!set || !launch.context || !acquire_profiler()) return false;

        bool started = false;
        guarded([&] { started = start(device, device.sets[*set], launch.context); });
        if (started) return true;
        guarded([this] { close(); });
        release_profiler();
        return false;
    }

    GPUSCOPE_COLD void end(const char* symbol, const abi::launch_shape& shape, bool launched) {
        bool has_values = false;
        guarded([&] {
            stop_params stop;
            decode_params decode;
            stop.profiler = decode.profiler = profiler_;
            has_values = call(profiler_call::stop, &stop) && call(profiler_call::decode, &decode) &&
                         launched && evaluate(symbol, shape);
            if (launched && !has_values && is_reused_) give_up_reuse();
        });
        sampled_at_ = os::steady_ns();
        guarded([&] { has_values&& may_reuse_ ? publish(*device_, current_) : close(); });
        release_profiler();
    }

    /// Call while no stream is captured or held, since it may wait for the device.
    GPUSCOPE_COLD void end_session() {
        if (!session_context_) return;
        const abi::wait_mark began = recorder_.begin_wait();
        if (!os::wait_until(hold_off_limit, [this] { return !busy_.exchange(true); })) return;
        const auto set_context = on_own_thread ? vendor_.driver.set_context : nullptr;
        if (set_context) set_context(session_context_);
        guarded([this] { close(); });
        if (set_context) set_context(nullptr);
        if (!on_own_thread) guarded([&] { recorder_.held_up(began); });
        busy_ = false;
    }

    /// A session could then have to be closed from a thread that is in another context.
    void note_second_context() { may_reuse_ = false; }

    /// For each device that was asked.
    GPUSCOPE_COLD list<counter_facts> facts(arena& memory) {
        growing_list<counter_facts> all;
        for (device_state& device : devices_) {
            if (device.prepared) memory.append(all) = device.facts.read();
        }
        return all;
    }

private:
    static constexpr u32 max_devices = 64;
    static constexpr i64 hold_off_limit = 10 * second;
    static constexpr i64 longest_gap_in_burst = second;
    /// A sample has one range. With room for two, we notice a launch that slipped in.
    static constexpr u32 max_ranges = 2;

    struct device_state {
        std::atomic<bool> prepared{false};
        /// 0 once anything has failed.
        std::atomic<size_t> usable_sets{0};
        list<metric_set> sets;
        os::synchronised<counter_facts> facts;
    };

    /// False if another thread has the profiler, or is in the middle of a launch for too long.
    GPUSCOPE_COLD bool acquire_profiler() {
        if (busy_.exchange(true)) return false;
        acquired_at_ = recorder_.begin_wait();
        const bool alone =
            os::wait_until(100 * millisecond, [&] { return launches_in_flight_ < 2; });
        if (!alone) release_profiler();
        return alone;
    }

    GPUSCOPE_COLD void release_profiler() {
        guarded([this] { recorder_.held_up(acquired_at_); });
        busy_ = false;
    }

    GPUSCOPE_COLD void prepare(device_state& device, u32 index, void* context, int device_code) {
        if (device.prepared) return;
        counter_facts facts;
        facts.device = index;
        const int driver_major = vendor_.facts.driver_version / 1000;
        if (cuda_version_of_cupti(vendor_.facts.cupti_api_version) / 1000 < driver_major)
            facts.newer_driver_major = driver_major;
        if (device_code) facts.failed = {"cuptiGetDeviceId", device_code, {}};
        if (!facts.failed && api_.open(memory_, vendor_.facts, facts)) {
            if (const maybe<chip_description> chip =
                    ask_for_counters(memory_, api_, context, facts)) {
                device.sets =
                    metric_planner(memory_, api_, *chip, facts).plan(recorder_.options().metrics);
            }
        }
        device.usable_sets = device.sets.size();
        publish(device, facts);
    }

    GPUSCOPE_COLD void publish(device_state& device, counter_facts facts) {
        if (facts.failed) {
            facts.failed = vendor_.cupti_failure(facts.failed.call, facts.failed.code);
            facts.other_tool_process =
                os::find_process(memory_, "nv-hostengine dcgm-exporter ncu nsys");
        }
        if (facts.failed || facts.spoils_timing) device.usable_sets = 0;
        device.facts.write(facts);
        device.prepared = true;
    }

    bool call(profiler_call which, void* params) {
        return api_.call(which, params, current_.failed);
    }

    GPUSCOPE_COLD bool start(device_state& device, const metric_set& set, void* context) {
        if (set_ != &set) close();
        device_ = &device;
        set_ = &set;
        current_ = device.facts.read();
        const i64 untimed = recorder_.records().untimed;
        current_.spoils_timing = current_.samples && untimed > untimed_at_first_sample_;
        if (!current_.samples) untimed_at_first_sample_ = untimed;
        recorder_.note_disturbance();
        if (current_.failed || current_.spoils_timing) {
            publish(device, current_);
            return false;
        }

        is_reused_ = profiler_ != nullptr;
        if (is_reused_) {
            if (clear_data() && begin_range()) return true;
            give_up_reuse();
            close();
            is_reused_ = false;
        }
        enable_params enable;
        enable.context = context;
        if (!current_.failed && call(profiler_call::enable, &enable)) {
            profiler_ = enable.profiler;
            session_context_ = context;
            if (configure() && begin_range()) return true;
        }
        publish(device, current_);
        return false;
    }

    /// What went wrong may be due to the session's reuse, so each sample gets its own from now on.
    GPUSCOPE_COLD void give_up_reuse() {
        may_reuse_ = false;
        current_ = device_->facts.read();
    }

    GPUSCOPE_COLD bool clear_data() {
        std::memset(data_.items, 0, data_.count);
        data_initialize_params initialize;
        initialize.profiler = profiler_;
        initialize.data = data_.items;
        initialize.data_size = data_.count;
        return call(profiler_call::initialize_data, &initialize);
    }

    GPUSCOPE_COLD bool begin_range() {
        object_params start;
        start.object = profiler_;
        return call(profiler_call::start, &start);
    }

    GPUSCOPE_COLD bool configure() {
        data_size_params size;
        size.profiler = profiler_;
        size.names = set_->metrics.items;
        size.count = set_->metrics.size();
        size.max_ranges = size.max_tree_nodes = max_ranges;
        if (!call(profiler_call::get_data_size, &size)) return false;
        if (size.data_size > data_capacity_) {
            data_.items = static_cast<std::uint8_t*>(memory_.allocate(size.data_size));
            data_capacity_ = size.data_size;
        }
        data_.count = size.data_size;

        set_config_params config;
        config.profiler = profiler_;
        config.data = data_.items;
        config.data_size = data_.count;
        config.image = set_->config.items;
        config.image_size = set_->config.size();
        config.max_ranges = max_ranges;
        return clear_data() && call(profiler_call::set_config, &config);
    }

    GPUSCOPE_COLD bool evaluate(const char* symbol, const abi::launch_shape& shape) {
        data_info_params info;
        evaluate_params evaluation;
        double values[settings::max_metrics] = {};
        info.data = evaluation.data = data_.items;
        info.data_size = evaluation.data_size = data_.count;
        evaluation.host = set_->host;
        evaluation.names = set_->metrics.items;
        evaluation.count = set_->metrics.size();
        evaluation.values = values;
        if (!call(profiler_call::get_data_info, &info)) return false;
        // With any other number of ranges, the values could be another kernel's.
        current_.discarded += info.ranges != 1;
        if (info.ranges != 1 || !call(profiler_call::evaluate, &evaluation)) return false;
        ++current_.samples;
        samples_.sampled(symbol, current_.device, shape, set_->counters, values);
        return true;
    }

    GPUSCOPE_COLD void close() {
        if (!profiler_) return;
        object_params disable;
        disable.object = profiler_;
        call(profiler_call::disable, &disable);
        profiler_ = nullptr;
        session_context_ = nullptr;
        publish(*device_, current_);
    }

    const libraries& vendor_;
    recorder& recorder_;
    const launch_counter_recorder samples_{recorder_};
    std::atomic<bool> busy_{false};
    std::atomic<int> launches_in_flight_{0};
    /// Of the open session, or null.
    std::atomic<void*> session_context_{nullptr};
    std::atomic<i64> sampled_at_{0};
    std::atomic<bool> may_reuse_{true};
    device_state devices_[max_devices];

    // These belong to the thread that has acquired the profiler.
    abi::wait_mark acquired_at_;
    arena memory_;
    profiler_api api_;
    device_state* device_ = nullptr;
    const metric_set* set_ = nullptr;
    counter_facts current_;
    void* profiler_ = nullptr;
    bool is_reused_ = false;
    list<std::uint8_t> data_;
    size_t data_capacity_ = 0;
    i64 untimed_at_first_sample_ = 0;
};

}  // namespace cuda
GPUSCOPE_END_DETAIL
