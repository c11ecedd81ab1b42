// Asks the driver what a device is. Never call this from a callback.
#pragma once

#include "../../backend/recorder.hpp"
#include "../abi/api.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace cuda {

/// Single-precision lanes in a multiprocessor; 0 for an architecture that we do not know.
constexpr i64 lanes_per_unit(i64 capability) {
    if (capability < 70 || capability > 121) return 0;
    return capability <= 80 ? 64 : 128;
}

/// As nvidia-smi names it on Windows; empty when the driver does not say.
GPUSCOPE_COLD inline text driver_model(const driver_api& driver, int device) {
    int is_tcc = 0;
    if (!driver.get_attribute || driver.get_attribute(&is_tcc, attribute::tcc_driver, device) != 0)
        return {};
    return is_tcc ? "TCC" : "WDDM or MCDM";
}

/// A driver from before CUDA 12.3 does not say.
GPUSCOPE_COLD inline bool is_shared_through_mps(const driver_api& driver, int device) {
    int is_shared = 0;
    return driver.get_attribute &&
           driver.get_attribute(&is_shared, attribute::mps_enabled, device) == 0 && is_shared;
}

/// Whether the program has taken it, as the runtime does.
GPUSCOPE_COLD inline bool has_primary_context(const driver_api& driver, int device) {
    unsigned flags = 0;
    int is_active = 0;
    return driver.get_context_state && driver.get_context_state(device, &flags, &is_active) == 0 &&
           is_active;
}

/// 0 unless the program has the device's primary context.
GPUSCOPE_COLD inline int capability_if_in_use(const driver_api& driver, int device) {
    int major = 0;
    int minor = 0;
    const bool known = driver.get_attribute && has_primary_context(driver, device) &&
                       driver.get_attribute(&major, attribute::compute_major, device) == 0 &&
                       driver.get_attribute(&minor, attribute::compute_minor, device) == 0;
    return known ? 10 * major + minor : 0;
}

GPUSCOPE_COLD inline device_limits describe_device(const driver_api& driver, int device,
                                                   recorder& recorder) {
    const auto ask = [&](int what) {
        int value = 0;
        const bool known = driver.get_attribute && driver.get_attribute(&value, what, device) == 0;
        return known ? maybe<i64>(value) : maybe<i64>();
    };
    device_limits limits;
    const maybe<i64> major = ask(attribute::compute_major);
    const maybe<i64> minor = ask(attribute::compute_minor);
    if (major && minor) limits.compute_capability = 10 * *major + *minor;
    limits.units = ask(attribute::multiprocessors);
    limits.threads_per_unit = ask(attribute::threads_per_multiprocessor);
    limits.registers_per_unit = ask(attribute::registers_per_multiprocessor);
    limits.shared_bytes_per_unit = ask(attribute::shared_bytes_per_multiprocessor);
    // Memory moves data on both edges of its clock, and a multiply-add is two operations.
    const i64 bytes = 2000 * ask(attribute::memory_kilohertz).or_zero() *
                      ask(attribute::memory_bus_bits).or_zero() / 8;
    const i64 flops = 2000 * ask(attribute::kilohertz).or_zero() * limits.units.or_zero() *
                      lanes_per_unit(limits.compute_capability.or_zero());
    // As its memory's clock, an integrated GPU gives its own clock or the data rate.
    const bool is_integrated = ask(attribute::integrated).or_zero() != 0;
    if (bytes > 0 && !is_integrated) limits.peak_bytes_per_second = static_cast<double>(bytes);
    if (flops > 0) limits.peak_flops = static_cast<double>(flops);

    char name[256] = {};
    unsigned char uuid[16] = {};
    const auto get_uuid =
        driver.get_instance_uuid ? driver.get_instance_uuid : driver.get_device_uuid;
    if (driver.get_device_name && driver.get_device_name(name, sizeof name - 1, device) != 0)
        name[0] = 0;
    const bool has_uuid = get_uuid && get_uuid(uuid, device) == 0;
    recorder.describe_device(static_cast<u32>(device), name, has_uuid ? uuid : nullptr, limits);
    return limits;
}

}  // namespace cuda
GPUSCOPE_END_DETAIL
