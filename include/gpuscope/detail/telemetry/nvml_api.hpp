// The part of NVML's ABI that we use, under our own names. tests/telemetry checks it against
// NVIDIA's oldest and newest header.
#pragma once

#include "../base/types.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace nvml {

namespace code {
constexpr int success = 0;
constexpr int not_supported = 3;
constexpr int no_permission = 4;
constexpr int not_found = 6;
constexpr int insufficient_size = 7;
constexpr int driver_not_loaded = 9;
constexpr int timeout = 10;
constexpr int function_not_found = 13;
constexpr int gpu_is_lost = 15;
constexpr int blocked_by_system = 17;
constexpr int version_mismatch = 18;
}  // namespace code

constexpr int multiprocessor_clock = 1;
constexpr int die_sensor = 0;
constexpr int since_driver_loaded = 0;
constexpr u64 xid_event = 0x8;
constexpr u32 no_instance = ~u32{0};
/// The fields for other causes have had two sets of numbers, so those are read from flags.
constexpr u32 power_capped_field = 74;

/// Why the clock is held down. A hardware slowdown without a thermal flag is for power.
constexpr u64 power_flags = 0x4 | 0x80, thermal_flags = 0x20 | 0x40, hardware_slowdown = 0x8;

/// Multiprocessor activity, occupancy, tensor activity and DRAM bandwidth.
constexpr u32 gpm_metrics[] = {2, 3, 5, 10};

/// Their rows are not read, so they go into the room of a `gpm_request`.
constexpr u32 max_processes = 512;

struct field_value {
    u32 id, scope;
    i64 timestamp, latency;
    int type, status;
    i64 value;
};

struct temperature_query {
    u32 version = 12U | 1U << 24U;
    int sensor = die_sensor;
    int degrees = 0;
};

struct event_data {
    void* device;
    u64 type, xid;
    u32 gpu_instance, compute_instance;
};

struct gpm_metric {
    u32 id;
    int status;
    double value;
    const char* names[3];
};

struct gpm_request {
    u32 version, count;
    void *earlier, *later;
    /// It has grown from 98 entries to 333, under one version number.
    gpm_metric metrics[1024];
};

#define GPUSCOPE_NVML_FUNCTIONS(X)                                                   \
    X(nvmlInit_v2, init, ())                                                         \
    X(nvmlDeviceGetHandleByUUID, find_device, (const char*, void**))                 \
    X(nvmlDeviceIsMigDeviceHandle, is_instance, (void*, u32*))                       \
    X(nvmlDeviceGetDeviceHandleFromMigDeviceHandle, get_parent, (void*, void**))     \
    X(nvmlDeviceGetGpuInstanceId, get_instance, (void*, u32*))                       \
    X(nvmlDeviceGetUUID, get_uuid, (void*, char*, u32))                              \
    X(nvmlDeviceGetTotalEnergyConsumption, get_energy, (void*, u64*))                \
    X(nvmlDeviceGetPowerUsage, get_power, (void*, u32*))                             \
    X(nvmlDeviceGetEnforcedPowerLimit, get_power_limit, (void*, u32*))               \
    X(nvmlDeviceGetClockInfo, get_clock, (void*, int, u32*))                         \
    X(nvmlDeviceGetMaxClockInfo, get_rated_clock, (void*, int, u32*))                \
    X(nvmlDeviceGetTemperature, get_temperature, (void*, int, u32*))                 \
    X(nvmlDeviceGetCurrentClocksThrottleReasons, get_throttle_flags, (void*, u64*))  \
    X(nvmlDeviceGetFieldValues, get_fields, (void*, int, field_value*))              \
    X(nvmlDeviceGetUtilizationRates, get_utilization, (void*, u32*))                 \
    X(nvmlDeviceGetComputeRunningProcesses_v3, list_processes, (void*, u32*, void*)) \
    X(nvmlDeviceGetTotalEccErrors, get_ecc_errors, (void*, int, int, u64*))          \
    X(nvmlEventSetCreate, create_events, (void**))                                   \
    X(nvmlDeviceRegisterEvents, register_events, (void*, u64, void*))                \
    X(nvmlEventSetWait_v2, next_event, (void*, event_data*, u32))                    \
    X(nvmlGpmQueryDeviceSupport, supports_gpm, (void*, u32*))                        \
    X(nvmlGpmSampleAlloc, create_sample, (void**))                                   \
    X(nvmlGpmSampleGet, take_sample, (void*, void*))                                 \
    X(nvmlGpmMigSampleGet, take_instance_sample, (void*, u32, void*))                \
    X(nvmlGpmMetricsGet, compare_samples, (gpm_request*))

/// Successors of two calls that are deprecated. The oldest header lacks them.
#define GPUSCOPE_NEWER_NVML_FUNCTIONS(X)                                           \
    X(nvmlDeviceGetTemperatureV, get_new_temperature, (void*, temperature_query*)) \
    X(nvmlDeviceGetCurrentClocksEventReasons, get_event_flags, (void*, u64*))

#define GPUSCOPE_NVML_NUMBER(symbol, member, parameters) member,
enum function : size_t {
    GPUSCOPE_NVML_FUNCTIONS(GPUSCOPE_NVML_NUMBER)
        GPUSCOPE_NEWER_NVML_FUNCTIONS(GPUSCOPE_NVML_NUMBER) function_count
};
#undef GPUSCOPE_NVML_NUMBER

#define GPUSCOPE_NVML_NAME(symbol, member, parameters) #symbol,
constexpr const char* function_names[] = {GPUSCOPE_NVML_FUNCTIONS(GPUSCOPE_NVML_NAME)
                                              GPUSCOPE_NEWER_NVML_FUNCTIONS(GPUSCOPE_NVML_NAME)};
#undef GPUSCOPE_NVML_NAME

/// Only for their types.
struct signatures {
// NOLINTNEXTLINE(bugprone-macro-parentheses): these are a name and a list of types
#define GPUSCOPE_NVML_TYPE(symbol, member, parameters) using member = int parameters;
    GPUSCOPE_NVML_FUNCTIONS(GPUSCOPE_NVML_TYPE)
    GPUSCOPE_NEWER_NVML_FUNCTIONS(GPUSCOPE_NVML_TYPE)
#undef GPUSCOPE_NVML_TYPE
};

}  // namespace nvml
GPUSCOPE_END_DETAIL
