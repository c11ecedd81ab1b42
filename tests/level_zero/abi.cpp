// Holds our declarations to the Level Zero headers on the include path. test_abi.py compiles it,
// and writes calls.inc from the tables of calls and results.
#include <layers/zel_tracing_ddi.h>
#include <layers/zel_tracing_register_cb.h>
#include <loader/ze_loader.h>
#include <ze_ddi.h>
#include <zet_ddi.h>

#include <gpuscope/detail/level_zero/abi/calls.hpp>
#include <iterator>

#include "../support/same_abi.hpp"
#include "newer_api.hpp"

using namespace gpuscope::detail;
using namespace level_zero;

#define SAME_SIZE(ours, theirs) static_assert(sizeof(ours) == sizeof(theirs))
#define SAME_START(ours, theirs, stype_value) \
    SAME_SIZE(ours, theirs);                  \
    SAME_FIELD(ours, type, theirs, stype);    \
    SAME_FIELD(ours, next, theirs, pNext);    \
    SAME_VALUE(ours().type, stype_value)

#define SAME_FUNCTION(symbol, member, parameters) \
    static_assert(same_abi<result parameters, decltype(symbol)>);
GPUSCOPE_LEVEL_ZERO_FUNCTIONS(SAME_FUNCTION)

SAME_VALUE(code::success, ZE_RESULT_SUCCESS);
SAME_VALUE(code::dropped_data, ZE_RESULT_WARNING_DROPPED_DATA);
SAME_VALUE(gpu_device, ZE_DEVICE_TYPE_GPU);
SAME_VALUE(compute_group, ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE);
SAME_VALUE(host_scope, ZE_EVENT_SCOPE_FLAG_HOST);
SAME_VALUE(synchronous_mode, ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS);
SAME_VALUE(time_based_sampling, ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_TIME_BASED);
SAME_VALUE(pool_flag::host_visible, ZE_EVENT_POOL_FLAG_HOST_VISIBLE);
SAME_VALUE(pool_flag::shared_between_processes, ZE_EVENT_POOL_FLAG_IPC);
SAME_VALUE(pool_flag::timestamps, ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP);
SAME_VALUE(unknown_memory, ZE_MEMORY_TYPE_UNKNOWN);
SAME_VALUE(host_memory, ZE_MEMORY_TYPE_HOST);
SAME_VALUE(device_memory, ZE_MEMORY_TYPE_DEVICE);
SAME_VALUE(shared_memory, ZE_MEMORY_TYPE_SHARED);
SAME_VALUE(u32_value, ZET_VALUE_TYPE_UINT32);
SAME_VALUE(u64_value, ZET_VALUE_TYPE_UINT64);
SAME_VALUE(float_value, ZET_VALUE_TYPE_FLOAT32);
SAME_VALUE(double_value, ZET_VALUE_TYPE_FLOAT64);
SAME_VALUE(bool_value, ZET_VALUE_TYPE_BOOL8);
SAME_VALUE(timestamp_metric, ZET_METRIC_TYPE_TIMESTAMP);
SAME_VALUE(ratio_metric, ZET_METRIC_TYPE_RATIO);
SAME_VALUE(context_desc_type, ZE_STRUCTURE_TYPE_CONTEXT_DESC);
SAME_VALUE(host_memory_desc_type, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
SAME_VALUE(api_version(1, 2), ZE_API_VERSION_1_2);
SAME_VALUE(1, ZEL_REGISTER_EPILOGUE);

SAME_SIZE(flags_desc, ze_context_desc_t);
SAME_SIZE(flags_desc, ze_host_mem_alloc_desc_t);
SAME_FIELD(flags_desc, flags, ze_context_desc_t, flags);
SAME_START(tracer_desc, zel_tracer_desc_t, ZEL_STRUCTURE_TYPE_TRACER_EXP_DESC);
SAME_FIELD(tracer_desc, user_data, zel_tracer_desc_t, pUserData);
SAME_SIZE(tracer_table, zel_tracer_dditable_t);
SAME_FIELD(tracer_table, create, zel_tracer_dditable_t, pfnCreate);
SAME_FIELD(tracer_table, set_enabled, zel_tracer_dditable_t, pfnSetEnabled);
static_assert(
    same_abi<std::remove_pointer_t<decltype(tracer_table::create)>, decltype(zelTracerCreate)>);
static_assert(same_abi<std::remove_pointer_t<decltype(tracer_table::set_enabled)>,
                       decltype(zelTracerSetEnabled)>);
static_assert(same_abi<callback, std::remove_pointer_t<ze_pfnInitCb_t>>);

SAME_START(driver_properties, ze_driver_properties_t, ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES);
SAME_FIELD(driver_properties, version, ze_driver_properties_t, driverVersion);
SAME_START(pci_properties, ze_pci_ext_properties_t, ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES);
SAME_FIELD(pci_properties, domain, ze_pci_ext_properties_t, address.domain);
SAME_FIELD(pci_properties, bus, ze_pci_ext_properties_t, address.bus);
SAME_FIELD(pci_properties, device, ze_pci_ext_properties_t, address.device);
SAME_FIELD(pci_properties, function, ze_pci_ext_properties_t, address.function);
SAME_START(device_properties, ze_device_properties_t, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2);
SAME_FIELD(device_properties, kind, ze_device_properties_t, type);
SAME_FIELD(device_properties, pci_id, ze_device_properties_t, deviceId);
SAME_FIELD(device_properties, timer_resolution, ze_device_properties_t, timerResolution);
SAME_FIELD(device_properties, timestamp_bits, ze_device_properties_t, timestampValidBits);
SAME_FIELD(device_properties, kernel_timestamp_bits, ze_device_properties_t,
           kernelTimestampValidBits);
SAME_FIELD(device_properties, uuid, ze_device_properties_t, uuid);
SAME_FIELD(device_properties, name, ze_device_properties_t, name);
SAME_START(queue_group_properties, ze_command_queue_group_properties_t,
           ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES);
SAME_FIELD(queue_group_properties, flags, ze_command_queue_group_properties_t, flags);
SAME_START(queue_desc, ze_command_queue_desc_t, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC);
SAME_FIELD(queue_desc, ordinal, ze_command_queue_desc_t, ordinal);
SAME_FIELD(queue_desc, flags, ze_command_queue_desc_t, flags);
SAME_FIELD(queue_desc, mode, ze_command_queue_desc_t, mode);
SAME_START(list_desc, ze_command_list_desc_t, ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC);
SAME_FIELD(list_desc, ordinal, ze_command_list_desc_t, commandQueueGroupOrdinal);
SAME_FIELD(list_desc, flags, ze_command_list_desc_t, flags);
SAME_START(pool_desc, ze_event_pool_desc_t, ZE_STRUCTURE_TYPE_EVENT_POOL_DESC);
SAME_FIELD(pool_desc, flags, ze_event_pool_desc_t, flags);
SAME_FIELD(pool_desc, count, ze_event_pool_desc_t, count);
SAME_START(event_desc, ze_event_desc_t, ZE_STRUCTURE_TYPE_EVENT_DESC);
SAME_FIELD(event_desc, index, ze_event_desc_t, index);
SAME_FIELD(event_desc, signal_scope, ze_event_desc_t, signal);
SAME_FIELD(event_desc, wait_scope, ze_event_desc_t, wait);
SAME_START(allocation_properties, ze_memory_allocation_properties_t,
           ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES);
SAME_FIELD(allocation_properties, kind, ze_memory_allocation_properties_t, type);
SAME_SIZE(group_count, ze_group_count_t);
SAME_FIELD(group_count, z, ze_group_count_t, groupCountZ);
SAME_FIELD(copy_region, width, ze_copy_region_t, width);
SAME_FIELD(copy_region, height, ze_copy_region_t, height);
SAME_FIELD(copy_region, depth, ze_copy_region_t, depth);
SAME_FIELD(copy_region, width, ze_image_region_t, width);
SAME_FIELD(copy_region, height, ze_image_region_t, height);
SAME_FIELD(copy_region, depth, ze_image_region_t, depth);
SAME_START(image_desc, ze_image_desc_t, ZE_STRUCTURE_TYPE_IMAGE_DESC);
SAME_FIELD(image_desc, kind, ze_image_desc_t, type);
SAME_FIELD(image_desc, layout, ze_image_desc_t, format.layout);
SAME_FIELD(image_desc, width, ze_image_desc_t, width);
SAME_FIELD(image_desc, height, ze_image_desc_t, height);
SAME_FIELD(image_desc, depth, ze_image_desc_t, depth);
SAME_FIELD(image_desc, array_levels, ze_image_desc_t, arraylevels);
SAME_VALUE(image_1d_array, ZE_IMAGE_TYPE_1DARRAY);
SAME_VALUE(image_2d, ZE_IMAGE_TYPE_2D);
SAME_VALUE(image_2d_array, ZE_IMAGE_TYPE_2DARRAY);
SAME_VALUE(image_3d, ZE_IMAGE_TYPE_3D);
SAME_VALUE(image_buffer, ZE_IMAGE_TYPE_BUFFER);
SAME_START(physical_memory_desc, ze_physical_mem_desc_t, ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC);
SAME_FIELD(physical_memory_desc, flags, ze_physical_mem_desc_t, flags);
SAME_FIELD(physical_memory_desc, size, ze_physical_mem_desc_t, size);
SAME_VALUE(import_descriptor_type, ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD);
SAME_VALUE(import_handle_type, ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_WIN32);
SAME_VALUE(list_handle_type, ZEL_HANDLE_COMMAND_LIST);
static_assert(same_abi<result(u32, handle, handle*), decltype(zelLoaderTranslateHandle)>);
SAME_SIZE(kernel_timestamps, ze_kernel_timestamp_result_t);
SAME_FIELD(kernel_timestamps, start, ze_kernel_timestamp_result_t, global.kernelStart);
SAME_FIELD(kernel_timestamps, end, ze_kernel_timestamp_result_t, global.kernelEnd);

SAME_START(metric_group_properties, zet_metric_group_properties_t,
           ZET_STRUCTURE_TYPE_METRIC_GROUP_PROPERTIES);
SAME_FIELD(metric_group_properties, name, zet_metric_group_properties_t, name);
SAME_FIELD(metric_group_properties, sampling, zet_metric_group_properties_t, samplingType);
SAME_START(metric_properties, zet_metric_properties_t, ZET_STRUCTURE_TYPE_METRIC_PROPERTIES);
SAME_FIELD(metric_properties, name, zet_metric_properties_t, name);
SAME_FIELD(metric_properties, kind, zet_metric_properties_t, metricType);
SAME_FIELD(metric_properties, units, zet_metric_properties_t, resultUnits);
SAME_START(streamer_desc, zet_metric_streamer_desc_t, ZET_STRUCTURE_TYPE_METRIC_STREAMER_DESC);
SAME_FIELD(streamer_desc, buffered_reports, zet_metric_streamer_desc_t, notifyEveryNReports);
SAME_FIELD(streamer_desc, period_ns, zet_metric_streamer_desc_t, samplingPeriod);
SAME_SIZE(typed_value, zet_typed_value_t);
SAME_FIELD(typed_value, type, zet_typed_value_t, type);
SAME_FIELD(typed_value, as_u64, zet_typed_value_t, value.ui64);
SAME_FIELD(typed_value, as_float, zet_typed_value_t, value.fp32);
SAME_FIELD(typed_value, as_bool, zet_typed_value_t, value.b8);

#ifdef NEWEST_KNOWN_HEADERS
static_assert(newest_known_api <= ZE_API_VERSION_CURRENT);
static_assert(same_abi<result(handle), decltype(zetDeviceEnableMetricsExp)>);
SAME_VALUE(code::unjoined_forks, ZE_RESULT_ERROR_GRAPH_UNJOINED_FORKS);
SAME_VALUE(pitched_image_type, ZE_STRUCTURE_TYPE_PITCHED_IMAGE_EXP_DESC);
SAME_VALUE(physical_on_host, ZE_PHYSICAL_MEM_FLAG_ALLOCATE_ON_HOST);
SAME_VALUE(in_order_queue, ZE_COMMAND_QUEUE_FLAG_IN_ORDER);
SAME_VALUE(in_order_list, ZE_COMMAND_LIST_FLAG_IN_ORDER);
SAME_VALUE(cloneable_list, ZE_COMMAND_LIST_FLAG_EXP_CLONEABLE);
SAME_VALUE(code::invalid_size, ZE_RESULT_ERROR_INVALID_SIZE);
SAME_VALUE(counter_based_pool_type, ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC);
SAME_VALUE(pool_flag::mapped_timestamps, ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP);
SAME_VALUE(counter_flag::host_visible, ZE_EVENT_COUNTER_BASED_FLAG_HOST_VISIBLE);
SAME_VALUE(counter_flag::timestamps, ZE_EVENT_COUNTER_BASED_FLAG_DEVICE_TIMESTAMP);
SAME_VALUE(counter_flag::mapped_timestamps, ZE_EVENT_COUNTER_BASED_FLAG_HOST_TIMESTAMP);
SAME_FIELD(flags_desc, flags, ze_event_counter_based_desc_t, flags);
SAME_SIZE(group_count, ze_group_size_t);

#define SAME_SLOT(ours, table, entry) \
    SAME_VALUE(newer::ours.index * sizeof(void*), offsetof(table, entry))
SAME_SLOT(init_drivers, ze_global_dditable_t, pfnInitDrivers);
SAME_SLOT(device_synchronize, ze_device_dditable_t, pfnSynchronize);
SAME_SLOT(list_synchronize, ze_command_list_dditable_t, pfnHostSynchronize);
SAME_SLOT(launch_with_parameters, ze_command_list_dditable_t, pfnAppendLaunchKernelWithParameters);
SAME_SLOT(launch_with_arguments, ze_command_list_dditable_t, pfnAppendLaunchKernelWithArguments);
SAME_SLOT(copy_with_parameters, ze_command_list_dditable_t, pfnAppendMemoryCopyWithParameters);
SAME_SLOT(fill_with_parameters, ze_command_list_dditable_t, pfnAppendMemoryFillWithParameters);
SAME_SLOT(append_lists_with_parameters, ze_command_list_dditable_t,
          pfnImmediateAppendCommandListsWithParameters);
SAME_SLOT(clone_list, ze_command_list_exp_dditable_t, pfnCreateCloneExp);
SAME_SLOT(append_lists, ze_command_list_exp_dditable_t, pfnImmediateAppendCommandListsExp);
SAME_SLOT(create_counter_event, ze_event_dditable_t, pfnCounterBasedCreate);
SAME_SLOT(get_pool_flags, ze_event_pool_dditable_t, pfnGetFlags);
SAME_SLOT(enable_metrics, zet_device_exp_dditable_t, pfnEnableMetricsExp);
SAME_VALUE(newer::counter_event_type, ZE_STRUCTURE_TYPE_EVENT_COUNTER_BASED_DESC);
SAME_VALUE(newer::init_drivers_type, ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC);
#endif

#include "calls.inc"
