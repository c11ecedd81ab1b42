// Reads one NVIDIA GPU, or one MIG instance and the GPU that it is a part of.
#pragma once

#include "nvml_library.hpp"

GPUSCOPE_BEGIN_DETAIL

class nvml_sensor final : public sensor {
public:
    GPUSCOPE_COLD nvml_sensor(nvml::library& nvml, text uuid) : nvml_(nvml) {
        reading.source = "NVML";
        if (const int code = find(uuid)) {
            gpu_ = nullptr;
            nvml::library::explain(*this, code,
                                   memory_.format("{} for {}", {nvml.describe(code), uuid}));
            return;
        }
        if (!check(quantity::xid_errors, GPUSCOPE_NVML(nvml, create_events, &events_)) ||
            !check(quantity::xid_errors,
                   GPUSCOPE_NVML(nvml, register_events, gpu_, nvml::xid_event, events_)))
            events_ = nullptr;
        u32 support[] = {1, 0};  // a version, and the answer
        has_activity = check_gpm(GPUSCOPE_NVML(nvml, supports_gpm, gpu_, support)) && support[1];
        if (!has_activity) {
            note_lack(quantity::sm_active, quantity::memory,
                      "this GPU has no GPM metrics, which came with Hopper");
        }
        for (void*& sample : samples_)
            has_activity = has_activity && check_gpm(GPUSCOPE_NVML(nvml, create_sample, &sample));
    }

    GPUSCOPE_COLD void read(const device_identity& device) override {
        if (!gpu_) return;
        // Those that are compared over time come first, closest to the time of the reading.
        if (has_activity) read_gpm();
        u64 millijoules = 0;
        if (check(quantity::energy, GPUSCOPE_NVML(nvml_, get_energy, gpu_, &millijoules)))
            reading.values[quantity::energy] = static_cast<double>(millijoules) / 1000;
        read_throttling();

        take(quantity::power, GPUSCOPE_NVML(nvml_, get_power, gpu_, answer_), 1000);
        take(quantity::power_limit, GPUSCOPE_NVML(nvml_, get_power_limit, gpu_, answer_), 1000);
        take(quantity::utilization, GPUSCOPE_NVML(nvml_, get_utilization, gpu_, answer_));
        take(quantity::clock,
             GPUSCOPE_NVML(nvml_, get_clock, gpu_, nvml::multiprocessor_clock, answer_));
        if (nvml_.has(nvml::get_temperature)) {
            take(quantity::temperature,
                 GPUSCOPE_NVML(nvml_, get_temperature, gpu_, nvml::die_sensor, answer_));
        } else {
            nvml::temperature_query query;
            const int code = GPUSCOPE_NVML(nvml_, get_new_temperature, gpu_, &query);
            answer_[0] = static_cast<u32>(larger(query.degrees, 0));
            take(quantity::temperature, code);
        }
        if (!readings_) {
            take(quantity::rated_clock,
                 GPUSCOPE_NVML(nvml_, get_rated_clock, gpu_, nvml::multiprocessor_clock, answer_));
        }
        // A list of processes takes milliseconds, under a lock that launches may need.
        if (readings_ == 2 || readings_ % 10 == 0) count_processes(device);
        reading.values[quantity::other_processes] = others_;
        read_errors();
        ++readings_;
    }

private:
    /// CUDA's numbers for devices are not NVML's. Its UUID does not say which kind it is.
    GPUSCOPE_COLD int find(text uuid) {
        int code = nvml::code::not_found;
        for (const char* const pattern : {"GPU-{}", "MIG-{}"}) {
            const int latest =
                GPUSCOPE_NVML(nvml_, find_device, memory_.format(pattern, {uuid}).data(), &own_);
            if (!latest || code == nvml::code::not_found) code = latest;
            if (!code) break;
        }
        gpu_ = own_;
        if (code || GPUSCOPE_NVML(nvml_, is_instance, own_, answer_) || !answer_[0]) return code;
        char whole[97] = {};
        code = GPUSCOPE_NVML(nvml_, get_parent, own_, &gpu_);
        if (!code) code = GPUSCOPE_NVML(nvml_, get_instance, own_, &instance_);
        if (!code) code = GPUSCOPE_NVML(nvml_, get_uuid, gpu_, whole, sizeof whole - 1);
        reading.part_of = memory_.copy(after(whole, "GPU-"));
        return code;
    }

    /// Returns whether the latest call worked. If not, that is why `first` to `last` are lacking.
    GPUSCOPE_COLD bool check(size_t first, int code, size_t last = 0) {
        if (code == nvml::code::success) return true;
        if (!reading.lacks[first].empty()) return false;
        text cause = nvml_.describe(code);
        if (code == nvml::code::not_supported || code == nvml::code::function_not_found) {
            cause = memory_.format("the GPU or its driver does not give it{}: {}",
                                   {own_ != gpu_         ? " under MIG"
                                    : nvml_.machine.wsl2 ? " under WSL2"
                                    : os::on_windows     ? " on Windows"
                                                         : "",
                                    cause});
        } else {
            nvml::library::explain(*this, code, cause);
        }
        note_lack(first, larger(first, last), cause);
        return false;
    }

    bool check_gpm(int code) { return check(quantity::sm_active, code, quantity::memory); }

    GPUSCOPE_COLD void take(size_t what, int code, double per_unit = 1) {
        if (check(what, code)) reading.values[what] = answer_[0] / per_unit;
    }

    GPUSCOPE_COLD void read_throttling() {
        nvml::field_value capped{};
        capped.id = nvml::power_capped_field;
        const bool is_counted =
            !GPUSCOPE_NVML(nvml_, get_fields, gpu_, 1, &capped) && !capped.status;
        reading.power_capped_ns = is_counted ? capped.value : maybe<i64>();
        u64 flags = 0;
        const int code = nvml_.has(nvml::get_event_flags)
                             ? GPUSCOPE_NVML(nvml_, get_event_flags, gpu_, &flags)
                             : GPUSCOPE_NVML(nvml_, get_throttle_flags, gpu_, &flags);
        if (!check(quantity::power_throttled, code, quantity::thermal_throttled)) return;
        const bool is_hot = flags & nvml::thermal_flags;
        const bool is_capped = flags & (nvml::power_flags | (is_hot ? 0 : nvml::hardware_slowdown));
        reading.values[quantity::power_throttled] = is_capped ? 1.0 : 0.0;
        reading.values[quantity::thermal_throttled] = is_hot ? 1.0 : 0.0;
    }

    /// NVIDIA wants two samples to be over 100 ms apart.
    GPUSCOPE_COLD void read_gpm() {
        if (os::steady_ns() - sampled_ns_ < 150 * millisecond) return;
        nvml::gpm_request& request = nvml_.request;
        request.earlier = samples_[0];
        request.later = samples_[1];
        const bool has_earlier = sampled_ns_ != 0;
        sampled_ns_ = 0;
        if (!check_gpm(own_ == gpu_ ? GPUSCOPE_NVML(nvml_, take_sample, gpu_, request.later)
                                    : GPUSCOPE_NVML(nvml_, take_instance_sample, gpu_, instance_,
                                                    request.later)))
            return;
        sampled_ns_ = os::steady_ns();
        samples_[0] = request.later;
        samples_[1] = request.earlier;
        request.version = 1;
        request.count = 0;
        for (const u32 id : nvml::gpm_metrics) request.metrics[request.count++] = {id, 0, -1, {}};
        if (!has_earlier || !check_gpm(GPUSCOPE_NVML(nvml_, compare_samples, &request))) return;
        for (size_t i = 0; i < std::size(nvml::gpm_metrics); ++i) {
            const nvml::gpm_metric& metric = request.metrics[i];
            const size_t what = quantity::sm_active + i;
            if (!check(what, metric.status)) continue;
            if (metric.value >= 0 && metric.value < 101) {
                reading.values[what] = smaller(metric.value, 100.0);
            } else {
                note_lack(what, what, "NVML gave a value that is no percentage");
            }
        }
    }

    /// Only the count is used, since in a container the pids may be those of another namespace.
    GPUSCOPE_COLD void count_processes(const device_identity& device) {
        constexpr size_t what = quantity::other_processes;
        others_ = {};
        if (device.hides_processes) return note_lack(what, what, device.hides_processes);
        if (nvml_.machine.wsl2) return note_lack(what, what, "WSL2 lists no processes on a GPU");
        u32 count = nvml::max_processes;
        const int code = GPUSCOPE_NVML(nvml_, list_processes, own_, &count, nvml_.request.metrics);
        if (code != nvml::code::insufficient_size && !check(what, code)) return;
        if (count) others_ = count - 1.0;
        if (!count) note_lack(what, what, "NVML lists none, not even this one, as in a container");
    }

    GPUSCOPE_COLD void read_errors() {
        for (int kind = 0; kind < 2; ++kind) {
            u64 total = 0;
            if (!check(quantity::ecc_errors, GPUSCOPE_NVML(nvml_, get_ecc_errors, gpu_, kind,
                                                           nvml::since_driver_loaded, &total)))
                break;
            const i64 added = static_cast<i64>(total) - ecc_totals_[kind].or_zero();
            if (ecc_totals_[kind] && added > 0) {
                add_error({"ECC", kind,
                           kind ? "an uncorrected memory error" : "a corrected memory error",
                           added});
            }
            ecc_totals_[kind] = static_cast<i64>(total);
        }
        for (int taken = 0; events_ && taken < 256; ++taken) {
            nvml::event_data event{};
            const int code = GPUSCOPE_NVML(nvml_, next_event, events_, &event, 0);
            if (code == nvml::code::timeout || !check(quantity::xid_errors, code)) break;
            const bool is_of_another_instance = own_ != gpu_ && event.gpu_instance != instance_ &&
                                                event.gpu_instance != nvml::no_instance;
            if (event.type == nvml::xid_event && !is_of_another_instance)
                add_error({"Xid", static_cast<i64>(event.xid), meaning_of_xid(event.xid), 1});
        }
    }

    GPUSCOPE_COLD static text meaning_of_xid(u64 xid) {
        arena scratch;
        return field_of(
            "13: a kernel raised an exception\n31: a bad memory access\n"
            "43: a program's work was stopped after its fault\n"
            "45: a program's work was removed, as after a signal or another error\n"
            "48: an uncorrected memory error\n63: failing memory is being set aside\n"
            "64: failing memory could not be set aside\n74: an NVLink error\n"
            "79: the GPU has fallen off the bus\n94: a memory error that hit one program\n"
            "95: a memory error that hit all programs\n119: the GPU's firmware did not answer\n"
            "120: an error in the GPU's firmware",
            scratch.format("{}", {xid}));
    }

    GPUSCOPE_COLD void add_error(const device_error& error) {
        for (size_t i = 0; i < device_reading::max_errors; ++i) {
            device_error& known = reading.errors[i];
            if (i == reading.error_count) {
                known = error;
                ++reading.error_count;
                return;
            }
            if (known.code != error.code || text(known.call) != error.call) continue;
            known.count += error.count;
            return;
        }
        ++reading.unlisted_errors;
    }

    nvml::library& nvml_;
    /// They differ under MIG. `gpu_` is null if the device was not found.
    void *own_ = nullptr, *gpu_ = nullptr;
    u32 instance_ = nvml::no_instance;
    u32 answer_[2] = {};
    i64 readings_ = 0;
    maybe<double> others_;
    void* events_ = nullptr;
    maybe<i64> ecc_totals_[2];
    void* samples_[2] = {};
    /// When the first of those was taken; 0 if it was not.
    i64 sampled_ns_ = 0;
};

GPUSCOPE_END_DETAIL
