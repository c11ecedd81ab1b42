// Our declarations of NVML against NVIDIA's header, of whichever release is on the include path.
#include <nvml.h>

#include <gpuscope/detail/telemetry/nvml_api.hpp>

#include "../support/same_abi.hpp"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace gpuscope::detail {
namespace {

using namespace nvml;

#define SAME_FUNCTION(symbol, member, parameters) \
    static_assert(same_abi<signatures::member, decltype(::symbol)>);
GPUSCOPE_NVML_FUNCTIONS(SAME_FUNCTION)
static_assert(same_abi<const char*(int), decltype(::nvmlErrorString)>);

#if defined(nvmlTemperature_v1)
GPUSCOPE_NEWER_NVML_FUNCTIONS(SAME_FUNCTION)
SAME_VALUE(temperature_query().version, nvmlTemperature_v1);
SAME_FIELD(temperature_query, sensor, nvmlTemperature_t, sensorType);
SAME_FIELD(temperature_query, degrees, nvmlTemperature_t, temperature);
#endif

SAME_VALUE(code::success, NVML_SUCCESS);
SAME_VALUE(code::not_supported, NVML_ERROR_NOT_SUPPORTED);
SAME_VALUE(code::no_permission, NVML_ERROR_NO_PERMISSION);
SAME_VALUE(code::not_found, NVML_ERROR_NOT_FOUND);
SAME_VALUE(code::insufficient_size, NVML_ERROR_INSUFFICIENT_SIZE);
SAME_VALUE(code::driver_not_loaded, NVML_ERROR_DRIVER_NOT_LOADED);
SAME_VALUE(code::timeout, NVML_ERROR_TIMEOUT);
SAME_VALUE(code::function_not_found, NVML_ERROR_FUNCTION_NOT_FOUND);
SAME_VALUE(code::gpu_is_lost, NVML_ERROR_GPU_IS_LOST);
SAME_VALUE(code::blocked_by_system, NVML_ERROR_OPERATING_SYSTEM);
SAME_VALUE(code::version_mismatch, NVML_ERROR_LIB_RM_VERSION_MISMATCH);

SAME_VALUE(multiprocessor_clock, NVML_CLOCK_SM);
SAME_VALUE(die_sensor, NVML_TEMPERATURE_GPU);
SAME_VALUE(since_driver_loaded, NVML_VOLATILE_ECC);
SAME_VALUE(0, NVML_MEMORY_ERROR_TYPE_CORRECTED);
SAME_VALUE(1, NVML_MEMORY_ERROR_TYPE_UNCORRECTED);
SAME_VALUE(xid_event, nvmlEventTypeXidCriticalError);
SAME_VALUE(power_capped_field, NVML_FI_DEV_PERF_POLICY_POWER);
SAME_VALUE(power_flags,
           nvmlClocksThrottleReasonSwPowerCap | nvmlClocksThrottleReasonHwPowerBrakeSlowdown);
SAME_VALUE(thermal_flags,
           nvmlClocksThrottleReasonSwThermalSlowdown | nvmlClocksThrottleReasonHwThermalSlowdown);
SAME_VALUE(hardware_slowdown, nvmlClocksThrottleReasonHwSlowdown);
SAME_VALUE(gpm_metrics[0], NVML_GPM_METRIC_SM_UTIL);
SAME_VALUE(gpm_metrics[1], NVML_GPM_METRIC_SM_OCCUPANCY);
SAME_VALUE(gpm_metrics[2], NVML_GPM_METRIC_ANY_TENSOR_UTIL);
SAME_VALUE(gpm_metrics[3], NVML_GPM_METRIC_DRAM_BW_UTIL);

static_assert(sizeof(field_value) == sizeof(nvmlFieldValue_t));
SAME_FIELD(field_value, id, nvmlFieldValue_t, fieldId);
SAME_FIELD(field_value, status, nvmlFieldValue_t, nvmlReturn);
SAME_FIELD(field_value, value, nvmlFieldValue_t, value);

static_assert(sizeof(event_data) == sizeof(nvmlEventData_t));
SAME_FIELD(event_data, type, nvmlEventData_t, eventType);
SAME_FIELD(event_data, xid, nvmlEventData_t, eventData);
SAME_FIELD(event_data, gpu_instance, nvmlEventData_t, gpuInstanceId);

static_assert(sizeof(gpm_metric) == sizeof(nvmlGpmMetric_t));
SAME_FIELD(gpm_metric, id, nvmlGpmMetric_t, metricId);
SAME_FIELD(gpm_metric, status, nvmlGpmMetric_t, nvmlReturn);
SAME_FIELD(gpm_metric, value, nvmlGpmMetric_t, value);
static_assert(sizeof(gpm_request) >= sizeof(nvmlGpmMetricsGet_t));
static_assert(offsetof(gpm_request, metrics) == offsetof(nvmlGpmMetricsGet_t, metrics));
SAME_FIELD(gpm_request, count, nvmlGpmMetricsGet_t, numMetrics);
SAME_FIELD(gpm_request, earlier, nvmlGpmMetricsGet_t, sample1);
SAME_FIELD(gpm_request, later, nvmlGpmMetricsGet_t, sample2);
SAME_VALUE(1, NVML_GPM_METRICS_GET_VERSION);

// These are passed as plain arrays.
SAME_VALUE(1, NVML_GPM_SUPPORT_VERSION);
static_assert(sizeof(nvmlGpmSupport_t) == 8 && offsetof(nvmlGpmSupport_t, isSupportedDevice) == 4);
static_assert(sizeof(nvmlUtilization_t) == 8 && offsetof(nvmlUtilization_t, gpu) == 0);
static_assert(max_processes * sizeof(nvmlProcessInfo_t) <= sizeof(gpm_request::metrics));
SAME_VALUE(96, NVML_DEVICE_UUID_V2_BUFFER_SIZE);

}  // namespace
}  // namespace gpuscope::detail
