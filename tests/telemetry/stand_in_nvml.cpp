// A stand-in for NVML, built against NVIDIA's header. It ends the process on any breach of NVIDIA's
// contract, and on a call from the program's main thread. It has four GPUs, and GPU n gives:
//
//   200 (n + 1) W under a limit of 900, 1,000 + 100 n MHz of 1,980, 50 + n degrees, 90 + n percent
//   of utilisation, and GPM metrics of 10 times their id, less 5 + n
//
// It obeys `fail` and `hang` in STAND_IN (../cuda/stand_ins/stand_in.hpp), and these:
//
//   capped=PERCENT    the share of time under the power cap
//   flags=N           why the clock is held down
//   no_capped_field   the driver does not count that time
//   listed=1          the processes on each GPU
//   xid=N, xids=1     that many events come on GPU 0, a second after registering
//   xid_of_fault      they come once a kernel has faulted
//   various_xids      N rises with each
//   xid_instance=N    they are of that MIG instance
//   ecc=N             after the first reading, N more uncorrected errors and 2 N corrected ones
//   mig               CUDA's devices are instance 5 of their GPUs
//   no_gpm            an older GPU
//   bad_gpm           one metric is refused, and another out of range
//   energy_stuck      the count of energy stands still
//   no_sensors        as on a virtual GPU
//   forbid_nvml       loading it is a breach
//   CALL=N            a recorded answer, or a counter's rate; for a GPM metric, gpm and its id
//   CALL.status=N     a recorded status
#include <nvml.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <string>

#include "stand_in.hpp"

#if !defined(_WIN32)
#include <sys/syscall.h>
#include <unistd.h>
#endif

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

using namespace stand_in;

struct nvmlDevice_st {
    unsigned number;
    bool is_instance;
};

struct nvmlEventSet_st {
    nvmlDevice_t device = nullptr;
    double registered = 0;
    int delivered = 0;
};

struct nvmlGpmSample_st {
    nvmlDevice_t device = nullptr;
    double taken = 0;
};

namespace {

constexpr unsigned gpu_count = 4, instance_id = 5;
nvmlDevice_st gpus[gpu_count] = {{0, false}, {1, false}, {2, false}, {3, false}};
nvmlDevice_st instances[gpu_count] = {{0, true}, {1, true}, {2, true}, {3, true}};
double initialised = 0;

void require(bool holds, const std::string& otherwise) {
    if (!holds) breach(otherwise);
}

/// An exit handler of NVML's own would have run by then.
struct life {
    life() noexcept { require(!has("forbid_nvml"), "NVML was loaded unasked"); }
    ~life() { is_over = true; }
    static inline std::atomic<bool> is_over{false};
} const lifetime;

double seconds() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch())
        .count();
}

double replayed(const std::string& call, double otherwise) {
    return has(call) ? std::stod(setting(call)) : otherwise;
}

double watts(nvmlDevice_t device) { return 200.0 * (device->number + 1); }

std::string uuid_of(const nvmlDevice_st& device) {
    // Under MIG, the UUIDs that CUDA gives are the instances'.
    const std::string byte =
        (has("mig") && !device.is_instance ? "b" : "a") + std::to_string(device.number);
    std::string uuid = device.is_instance ? "MIG" : "GPU";
    for (int i = 0; i < 16; ++i) uuid += (i % 2 == 0 && i != 2 && i <= 10 ? "-" : "") + byte;
    return uuid;
}

int enter(const std::string& call) {
#if defined(_WIN32)
    if (call == "nvmlDeviceRegisterEvents") return NVML_ERROR_NOT_SUPPORTED;
#else
    require(syscall(SYS_gettid) != getpid(), call + " on the main thread");
#endif
    require(initialised > 0 || call == "nvmlInit_v2", call + " before nvmlInit_v2");
    require(!life::is_over, call + " after NVML's exit handler");
    return number(call + ".status", injected_failure(call.c_str()));
}

int enter_sensor(const char* call, nvmlDevice_t device) {
    const int injected = enter(call);
    require(device == &gpus[device->number] || device == &instances[device->number], "no handle");
    const bool is_absent = device->is_instance || has("no_sensors");
    return injected ? injected : is_absent ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

template <class Out, class Value>
nvmlReturn_t give(int code, Out* out, Value value) {
    if (!code) *out = static_cast<Out>(value);
    return static_cast<nvmlReturn_t>(code);
}

nvmlReturn_t take_sample(int code, nvmlDevice_t device, nvmlGpmSample_t sample) {
    require(!has("no_gpm"), "a GPM sample of a GPU without GPM");
    return give(code, sample, nvmlGpmSample_st{device, seconds()});
}

unsigned long long clock_flags() {
    return static_cast<unsigned>(number("flags", number("capped", 0) ? 0x4 : 0));
}

}  // namespace

const char* nvmlErrorString(nvmlReturn_t code) {
    return code == NVML_SUCCESS               ? "Success"
           : code == NVML_ERROR_NOT_SUPPORTED ? "Not Supported"
           : code == NVML_ERROR_NO_PERMISSION ? "Insufficient Permissions"
                                              : "Unknown Error";
}

nvmlReturn_t nvmlInit_v2() { return give(enter(__func__), &initialised, seconds()); }

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char* uuid, nvmlDevice_t* device) {
    const int code = enter(__func__);
    for (unsigned i = 0; i < gpu_count; ++i) {
        if (uuid == uuid_of(gpus[i])) return give(code, device, &gpus[i]);
        if (has("mig") && uuid == uuid_of(instances[i])) return give(code, device, &instances[i]);
    }
    return code ? static_cast<nvmlReturn_t>(code) : NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceIsMigDeviceHandle(nvmlDevice_t device, unsigned* is) {
    return give(enter(__func__), is, device->is_instance);
}

nvmlReturn_t nvmlDeviceGetDeviceHandleFromMigDeviceHandle(nvmlDevice_t part, nvmlDevice_t* whole) {
    require(part->is_instance, "a whole GPU has no parent");
    return give(enter(__func__), whole, &gpus[part->number]);
}

nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t device, unsigned* id) {
    require(device->is_instance, "a whole GPU has no instance id");
    return give(enter(__func__), id, instance_id);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* uuid, unsigned size) {
    require(size >= NVML_DEVICE_UUID_V2_BUFFER_SIZE, "too little room for a UUID");
    const int code = enter(__func__);
    if (!code) std::snprintf(uuid, size, "%s", uuid_of(*device).c_str());
    return static_cast<nvmlReturn_t>(code);
}

nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device, unsigned long long* mj) {
    const int code = enter_sensor(__func__, device);
    const auto steps = has("energy_stuck") ? 7 : static_cast<long long>(seconds() * 10);
    return give(code, mj,
                static_cast<double>(steps) / 10 * replayed(__func__, 1000 * watts(device)));
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned* mw) {
    return give(enter_sensor(__func__, device), mw, replayed(__func__, 1000 * watts(device)));
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned* mw) {
    return give(enter_sensor(__func__, device), mw, number(__func__, 900'000));
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned* mhz) {
    return give(enter_sensor(__func__, device), mhz,
                type == NVML_CLOCK_SM ? replayed(__func__, 1000 + 100 * device->number) : 1);
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned* mhz) {
    return give(enter_sensor(__func__, device), mhz, type == NVML_CLOCK_SM ? 1980 : 1);
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor,
                                      unsigned* degrees) {
    require(sensor == NVML_TEMPERATURE_GPU, "no such sensor");
    return give(enter_sensor(__func__, device), degrees, replayed(__func__, 50 + device->number));
}

nvmlReturn_t nvmlDeviceGetTemperatureV(nvmlDevice_t device, nvmlTemperature_t* query) {
    require(query->version == nvmlTemperature_v1 && query->sensorType == NVML_TEMPERATURE_GPU,
            "a bad query of the temperature");
    return give(enter_sensor(__func__, device), &query->temperature, 50 + device->number);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device,
                                                       unsigned long long* flags) {
    return give(enter_sensor(__func__, device), flags, clock_flags());
}

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device,
                                                    unsigned long long* flags) {
    return give(enter_sensor(__func__, device), flags, clock_flags());
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t* fields) {
    const int code = enter_sensor(__func__, device);
    for (nvmlFieldValue_t* field = fields; !code && field != fields + count; ++field) {
        require(field->fieldId == NVML_FI_DEV_PERF_POLICY_POWER, "a field that may have moved");
        field->valueType = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
        field->nvmlReturn = give(has("no_capped_field") ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS,
                                 &field->value.ullVal,
                                 5e9 + seconds() * replayed(__func__, 1e7 * number("capped", 0)));
    }
    return static_cast<nvmlReturn_t>(code);
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t* rates) {
    const int code = enter_sensor(__func__, device);
    return give(has("mig") ? NVML_ERROR_NOT_SUPPORTED : code, rates,
                nvmlUtilization_t{90 + device->number, 1});
}

/// The pids are those of another namespace.
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned* count,
                                                     nvmlProcessInfo_t* rows) {
    if (const int code = enter(__func__)) return static_cast<nvmlReturn_t>(code);
    if (has("no_sensors")) return NVML_ERROR_NOT_SUPPORTED;
    if (has("mig") && !device->is_instance) return NVML_ERROR_NO_PERMISSION;
    const unsigned room = *count;
    *count = static_cast<unsigned>(number("listed", 1));
    if (room < *count) return NVML_ERROR_INSUFFICIENT_SIZE;
    for (unsigned i = 0; i < *count; ++i) rows[i] = {5'000'000 + i, 1, ~0U, ~0U};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t type,
                                         nvmlEccCounterType_t, unsigned long long* count) {
    static int calls = 0;
    const int added = ++calls > 2 ? number("ecc", 0) : 0;
    return give(enter_sensor(__func__, device), count,
                17 + (type == NVML_MEMORY_ERROR_TYPE_CORRECTED ? 2 * added : added));
}

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t* set) {
    return give(enter(__func__), set, new nvmlEventSet_st);
}

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device, unsigned long long types,
                                      nvmlEventSet_t set) {
    require(types == nvmlEventTypeXidCriticalError, "events that not every GPU has");
    return give(enter_sensor(__func__, device), set, nvmlEventSet_st{device, seconds(), 0});
}

nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t* event, unsigned wait_ms) {
    require(set->device && !wait_ms, "a wait for events, or on a set that has none registered");
    if (const int code = enter(__func__)) return static_cast<nvmlReturn_t>(code);
    const bool is_due =
        has("xid_of_fault") ? any_context_faulted() : seconds() > set->registered + 1;
    if (!has("xid") || set->device->number || !is_due || set->delivered == number("xids", 1))
        return NVML_ERROR_TIMEOUT;
    const int xid = number("xid", 0) + (has("various_xids") ? set->delivered : 0);
    *event = {set->device, nvmlEventTypeXidCriticalError, static_cast<unsigned>(xid),
              static_cast<unsigned>(number("xid_instance", -1)), ~0U};
    ++set->delivered;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmQueryDeviceSupport(nvmlDevice_t device, nvmlGpmSupport_t* support) {
    require(support->version == NVML_GPM_SUPPORT_VERSION, "a wrong version");
    return give(enter_sensor(__func__, device), &support->isSupportedDevice, !has("no_gpm"));
}

nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t* sample) {
    return give(enter(__func__), sample, new nvmlGpmSample_st);
}

nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t device, nvmlGpmSample_t sample) {
    require(!has("mig"), "a sample of all of a GPU that is divided");
    return take_sample(enter(__func__), device, sample);
}

nvmlReturn_t nvmlGpmMigSampleGet(nvmlDevice_t device, unsigned id, nvmlGpmSample_t sample) {
    require(!device->is_instance && id == instance_id, "no such instance");
    return take_sample(enter(__func__), device, sample);
}

nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t* request) {
    const nvmlGpmSample_st &first = *request->sample1, &last = *request->sample2;
    require(request->version == NVML_GPM_METRICS_GET_VERSION, "a wrong version");
    require(first.device && first.device == last.device, "samples of different devices, or none");
    require(last.taken - first.taken > 0.1, "samples that are not over 100 ms apart, in order");
    if (const int code = enter(__func__)) return static_cast<nvmlReturn_t>(code);
    // A later driver may take the whole array for its own.
    std::memset(request->metrics + request->numMetrics, 0,
                (NVML_GPM_METRIC_MAX - request->numMetrics) * sizeof(nvmlGpmMetric_t));
    for (unsigned i = 0; i < request->numMetrics; ++i) {
        nvmlGpmMetric_t& metric = request->metrics[i];
        const std::string name = "gpm" + std::to_string(metric.metricId);
        metric.nvmlReturn = static_cast<nvmlReturn_t>(number(name + ".status", NVML_SUCCESS));
        metric.value = replayed(name, 10.0 * metric.metricId - 5 - last.device->number);
        if (!has("bad_gpm")) continue;
        if (metric.metricId == NVML_GPM_METRIC_ANY_TENSOR_UTIL)
            metric.nvmlReturn = NVML_ERROR_NOT_SUPPORTED;
        if (metric.metricId == NVML_GPM_METRIC_SM_OCCUPANCY) metric.value = 4e9;
    }
    return NVML_SUCCESS;
}
