// Reads an Intel GPU from the files of its kernel driver, i915 or xe.
//
// Sysman has these figures from the same files. But a process gets one way of starting it, which
// must be left to the program, and without privileges it gives false values in place of errors.
#pragma once

#include "../platform/files.hpp"
#include "sensor.hpp"

GPUSCOPE_BEGIN_DETAIL

class intel_sensor final : public sensor {
public:
    GPUSCOPE_COLD explicit intel_sensor(const device_identity& device) {
        reading.source = "sysfs";
        if (!find_card(device)) return;
        // A UUID ends with the number of the tile, from 1.
        const i64 tile = parse_integer(slice(device.uuid, 32), 16).or_zero();
        const bool is_tile = tile > 0 && tile <= 4;
        if (is_tile) reading.part_of = memory_.format("{}00", {slice(device.uuid, 0, 34)});
        tile_ = is_tile ? tile - 1 : 0;
        // i915 has a monitor for each tile too.
        for (const text name : find("{0}/device/hwmon/hwmon*/name")) {
            if (is_one_of(trim(os::read_small_file(memory_, name.data())), "i915 xe"))
                monitor_ = directory_of(name);
        }
        for (size_t i = 0; i < std::size(files); ++i) paths_[i] = locate(files[i]);
        note_lack(quantity::energy, quantity::ecc_errors,
                  "the kernel's driver has no such file for this GPU");
    }

    GPUSCOPE_COLD void read(const device_identity& /*device*/) override {
        if (card_.empty()) return;
        maybe<i64> numbers[std::size(files)];
        os::read_numbers({paths_, std::size(files)}, numbers);
        for (size_t i = 0; i < std::size(files); ++i) {
            const size_t what = files[i].what;
            const bool is_flag =
                what == quantity::power_throttled || what == quantity::thermal_throttled;
            // 0 is what a sleeping GPU gives for its clock, and a sensor that is not there.
            if (!numbers[i] || *numbers[i] < (is_flag ? 0 : 1)) continue;
            const double value = static_cast<double>(*numbers[i]) / files[i].per_unit;
            reading.values[what] = larger(reading.values[what].or_zero(), value);
        }
    }

private:
    struct file {
        size_t what;
        double per_unit;
        /// The first that exists is read. {0} is the card, {1} the tile and {2} the monitor.
        const char* patterns;
    };

#define GPUSCOPE_THROTTLE_FILES(cause) \
    "{0}/gt/gt{1}/throttle_reason_" cause " {0}/device/tile{1}/gt*/freq0/throttle/reason_" cause
    static constexpr file files[] = {
        {quantity::energy, 1e6, "{2}/energy1_input {2}/energy2_input"},
        {quantity::power_limit, 1e6, "{2}/power1_max {2}/power2_max"},
        {quantity::temperature, 1e3, "{2}/temp1_input {2}/temp2_input"},
        {quantity::clock, 1,
         "{0}/gt/gt{1}/rps_act_freq_mhz {0}/device/tile{1}/gt*/freq0/act_freq {0}/gt_act_freq_mhz"},
        {quantity::rated_clock, 1,
         "{0}/gt/gt{1}/rps_RP0_freq_mhz {0}/device/tile{1}/gt*/freq0/rp0_freq {0}/gt_RP0_freq_mhz"},
        {quantity::power_throttled, 1, GPUSCOPE_THROTTLE_FILES("pl1")},
        {quantity::power_throttled, 1, GPUSCOPE_THROTTLE_FILES("pl2")},
        {quantity::power_throttled, 1, GPUSCOPE_THROTTLE_FILES("pl4")},
        {quantity::power_throttled, 1, GPUSCOPE_THROTTLE_FILES("vr_tdc")},
        {quantity::thermal_throttled, 1, GPUSCOPE_THROTTLE_FILES("thermal")},
        {quantity::thermal_throttled, 1, GPUSCOPE_THROTTLE_FILES("prochot")},
        {quantity::thermal_throttled, 1, GPUSCOPE_THROTTLE_FILES("ratl")},
        {quantity::thermal_throttled, 1, GPUSCOPE_THROTTLE_FILES("vr_thermalert")}};
#undef GPUSCOPE_THROTTLE_FILES

    GPUSCOPE_COLD list<text> find(text pattern) {
        if (monitor_.empty() && contains(pattern, "{2}")) return {};
        const text filled = memory_.format(memory_.copy(pattern).data(), {card_, tile_, monitor_});
        return os::find_files(memory_, filled.data());
    }

    /// By its PCI address, which most of Intel's UUIDs hold too. Without one, only a machine's one
    /// Intel GPU can be taken for it.
    GPUSCOPE_COLD bool find_card(const device_identity& device) {
        const auto byte = [&](size_t at) { return slice(device.uuid, at, 2); };
        text address = device.pci_address;
        if (address.empty() && starts_with(device.uuid, "8680")) {
            address = memory_.format("{}{}:{}:{}.{}",
                                     {byte(16), byte(14), byte(19), byte(21), slice(byte(24), 1)});
        }
        i64 count = 0;
        for (const text path : os::find_files(memory_, "/sys/class/drm/card*/device/uevent")) {
            const text about = os::read_small_file(memory_, path.data());
            const text card = directory_of(directory_of(path));
            if (!contains(about, "PCI_ID=8086:") || contains(file_name_of(card), "-")) continue;
            card_ = card;
            if (!address.empty() && starts_with(after(about, "PCI_SLOT_NAME="), address))
                return true;
            ++count;
        }
        if (count == 1 && device.pci_address.empty()) return true;
        card_ = {};
        note_problem(
            "telemetry.unsupported",
            count ? "this GPU cannot be told from the machine's other Intel GPUs"
                  : "an Intel GPU is read from files that only Linux's own driver has",
            memory_.format("/sys/class/drm has {} Intel GPUs, and none at the address {}",
                           {count, address.empty() ? "that its driver keeps back" : address}),
            count ? "update Intel's compute runtime"
                  : "run on Linux, not under WSL2, with /sys mounted");
        return false;
    }

    /// Empty if there is none that may be read.
    GPUSCOPE_COLD text locate(const file& wanted) {
        for (text rest = wanted.patterns, pattern; !(pattern = next_field(rest, " ")).empty();) {
            const list<text> found = find(pattern);
            if (found.empty()) continue;
            const bool may_read = os::may_read(found[0].data());
            const text cause = memory_.format(
                may_read ? "{} gave 0 or no number" : "this user may not read {}", {found[0]});
            note_lack(wanted.what, wanted.what, cause);
            if (may_read) return found[0];
            note_problem("telemetry.permission", "a file of the GPU's driver is barred", cause,
                         "run as root, or have that file made readable");
            break;
        }
        return {};
    }

    text card_, monitor_;
    i64 tile_ = 0;
    text paths_[std::size(files)];
};

GPUSCOPE_END_DETAIL
