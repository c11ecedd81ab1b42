// Our declarations against NVIDIA's. It only has to compile, with any release's headers.
#include <cuda.h>
#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_version.h>
#include <driver_types.h>

#include <cstddef>
#include <gpuscope/detail/cuda/abi/api.hpp>
#include <type_traits>

#include "../../support/same_abi.hpp"

using namespace gpuscope::detail;
using namespace gpuscope::detail::cuda;

#if CUPTI_API_VERSION >= 130100
using kernel = CUpti_ActivityKernel11;
#elif CUPTI_API_VERSION >= 130000
using kernel = CUpti_ActivityKernel10;
#else
using kernel = CUpti_ActivityKernel9;
#endif
#if CUPTI_API_VERSION >= 26
using copy = CUpti_ActivityMemcpy6;
#else
using copy = CUpti_ActivityMemcpy5;
#endif

SAME_FIELD(kernel_record, kind, kernel, kind);
SAME_FIELD(kernel_record, registers, kernel, registersPerThread);
SAME_FIELD(kernel_record, start, kernel, start);
SAME_FIELD(kernel_record, end, kernel, end);
SAME_FIELD(kernel_record, device, kernel, deviceId);
SAME_FIELD(kernel_record, stream, kernel, streamId);
SAME_FIELD(kernel_record, grid[0], kernel, gridX);
SAME_FIELD(kernel_record, grid[2], kernel, gridZ);
SAME_FIELD(kernel_record, block[0], kernel, blockX);
SAME_FIELD(kernel_record, block[2], kernel, blockZ);
SAME_FIELD(kernel_record, static_shared_bytes, kernel, staticSharedMemory);
SAME_FIELD(kernel_record, dynamic_shared_bytes, kernel, dynamicSharedMemory);
SAME_FIELD(kernel_record, correlation_id, kernel, correlationId);
SAME_FIELD(kernel_record, name, kernel, name);
SAME_FIELD(kernel_record, graph_node, kernel, graphNodeId);
SAME_FIELD(kernel_record, completed, kernel, completed);
SAME_FIELD(kernel_record, cluster[0], kernel, clusterX);
SAME_FIELD(kernel_record, cluster[2], kernel, clusterZ);
SAME_FIELD(kernel_record, max_active_clusters, kernel, maxActiveClusters);

#define SAME_TRANSFER(ours, theirs)             \
    SAME_FIELD(ours, bytes, theirs, bytes);     \
    SAME_FIELD(ours, start, theirs, start);     \
    SAME_FIELD(ours, end, theirs, end);         \
    SAME_FIELD(ours, device, theirs, deviceId); \
    SAME_FIELD(ours, stream, theirs, streamId)

SAME_TRANSFER(transfer_record, copy);
SAME_TRANSFER(transfer_record, CUpti_ActivityMemset4);
SAME_TRANSFER(transfer_record, CUpti_ActivityMemcpyPtoP4);
SAME_FIELD(transfer_record, copy_kind, copy, copyKind);
#if CUPTI_API_VERSION >= 26
SAME_FIELD(counted_copy_record, count, CUpti_ActivityMemcpy6, copyCount);
#endif
SAME_FIELD(transfer_record, source_kind, copy, srcKind);
SAME_FIELD(transfer_record, target_kind, copy, dstKind);
SAME_FIELD(transfer_record, copy_kind, CUpti_ActivityMemcpyPtoP4, copyKind);
SAME_FIELD(transfer_record, correlation_id, copy, correlationId);
SAME_FIELD(transfer_record, correlation_id, CUpti_ActivityMemset4, correlationId);
SAME_FIELD(peer_copy_record, correlation_id, CUpti_ActivityMemcpyPtoP4, correlationId);
SAME_FIELD(transfer_record, graph_node, copy, graphNodeId);
SAME_FIELD(transfer_record, graph_node, CUpti_ActivityMemset4, graphNodeId);
SAME_FIELD(peer_copy_record, graph_node, CUpti_ActivityMemcpyPtoP4, graphNodeId);

SAME_FIELD(callback_data, site, CUpti_CallbackData, callbackSite);
SAME_FIELD(callback_data, function_name, CUpti_CallbackData, functionName);
SAME_FIELD(callback_data, params, CUpti_CallbackData, functionParams);
SAME_FIELD(callback_data, return_value, CUpti_CallbackData, functionReturnValue);
SAME_FIELD(callback_data, symbol_name, CUpti_CallbackData, symbolName);
SAME_FIELD(callback_data, context, CUpti_CallbackData, context);
SAME_FIELD(callback_data, correlation_id, CUpti_CallbackData, correlationId);
SAME_FIELD(resource_data, context, CUpti_ResourceData, context);
SAME_FIELD(resource_data, stream, CUpti_ResourceData, resourceHandle.stream);
SAME_FIELD(resource_data, graph, CUpti_ResourceData, resourceDescriptor);
SAME_FIELD(graph_data, node, CUpti_GraphData, node);
SAME_FIELD(graph_data, original_node, CUpti_GraphData, originalNode);

SAME_VALUE(node_created, CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED);
SAME_VALUE(node_destroy_starting, CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING);
SAME_VALUE(node_cloned, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED);
SAME_VALUE(driver_domain, CUPTI_CB_DOMAIN_DRIVER_API);
SAME_VALUE(runtime_domain, CUPTI_CB_DOMAIN_RUNTIME_API);
SAME_VALUE(resource_domain, CUPTI_CB_DOMAIN_RESOURCE);
SAME_VALUE(context_created, CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
SAME_VALUE(context_destroy_starting, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
SAME_VALUE(stream_created, CUPTI_CBID_RESOURCE_STREAM_CREATED);
SAME_VALUE(stream_destroy_starting, CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING);
SAME_VALUE(init_finished, CUPTI_CBID_RESOURCE_CU_INIT_FINISHED);
SAME_VALUE(call_entry, CUPTI_API_ENTER);
SAME_VALUE(copy_activity, CUPTI_ACTIVITY_KIND_MEMCPY);
SAME_VALUE(memset_activity, CUPTI_ACTIVITY_KIND_MEMSET);
SAME_VALUE(driver_activity, CUPTI_ACTIVITY_KIND_DRIVER);
SAME_VALUE(kernel_activity, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
SAME_VALUE(peer_copy_activity, CUPTI_ACTIVITY_KIND_MEMCPY2);
SAME_VALUE(forced_flush, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
SAME_VALUE(pageable_memory, CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE);
SAME_VALUE(attribute::kilohertz, CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
#if CUDA_VERSION >= 12030
SAME_VALUE(attribute::mps_enabled, CU_DEVICE_ATTRIBUTE_MPS_ENABLED);
#endif
SAME_VALUE(attribute::integrated, CU_DEVICE_ATTRIBUTE_INTEGRATED);
SAME_VALUE(attribute::tcc_driver, CU_DEVICE_ATTRIBUTE_TCC_DRIVER);
SAME_VALUE(attribute::multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
SAME_VALUE(attribute::memory_kilohertz, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
SAME_VALUE(attribute::memory_bus_bits, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH);
SAME_VALUE(attribute::threads_per_multiprocessor,
           CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
SAME_VALUE(attribute::compute_major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
SAME_VALUE(attribute::compute_minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
SAME_VALUE(attribute::shared_bytes_per_multiprocessor,
           CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
SAME_VALUE(attribute::registers_per_multiprocessor,
           CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR);

#define SAME_CODE(ours, driver, runtime)                \
    SAME_VALUE(driver_code::ours, CUDA_ERROR_##driver); \
    SAME_VALUE(driver_code::ours, cudaError##runtime)

SAME_CODE(not_initialized, NOT_INITIALIZED, InitializationError);
SAME_CODE(deinitialized, DEINITIALIZED, CudartUnloading);
SAME_CODE(stub_library, STUB_LIBRARY, StubLibrary);
SAME_CODE(no_device, NO_DEVICE, NoDevice);
SAME_CODE(invalid_device, INVALID_DEVICE, InvalidDevice);
SAME_CODE(not_ready, NOT_READY, NotReady);
SAME_CODE(peer_access_already_enabled, PEER_ACCESS_ALREADY_ENABLED, PeerAccessAlreadyEnabled);
SAME_CODE(not_permitted, NOT_PERMITTED, NotPermitted);
SAME_CODE(not_supported, NOT_SUPPORTED, NotSupported);
SAME_CODE(graph_update_failed, GRAPH_EXEC_UPDATE_FAILURE, GraphExecUpdateFailure);
SAME_CODE(system_not_ready, SYSTEM_NOT_READY, SystemNotReady);
SAME_CODE(system_driver_mismatch, SYSTEM_DRIVER_MISMATCH, SystemDriverMismatch);
SAME_CODE(compat_not_supported, COMPAT_NOT_SUPPORTED_ON_DEVICE, CompatNotSupportedOnDevice);
SAME_CODE(capture_unmatched, STREAM_CAPTURE_UNMATCHED, StreamCaptureUnmatched);
SAME_CODE(capture_wrong_thread, STREAM_CAPTURE_WRONG_THREAD, StreamCaptureWrongThread);
SAME_VALUE(driver_code::insufficient_driver, cudaErrorInsufficientDriver);
static_assert(is_device_fault(CUDA_ERROR_ILLEGAL_ADDRESS) &&
              is_device_fault(CUDA_ERROR_LAUNCH_TIMEOUT) && is_device_fault(CUDA_ERROR_ASSERT) &&
              is_device_fault(CUDA_ERROR_HARDWARE_STACK_ERROR) &&
              is_device_fault(CUDA_ERROR_LAUNCH_FAILED) &&
              !is_device_fault(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES));
static_assert(is_device_fault(CUDA_ERROR_ECC_UNCORRECTABLE) &&
              is_device_fault(CUDA_ERROR_NVLINK_UNCORRECTABLE));

SAME_VALUE(cupti_code::invalid_kind, CUPTI_ERROR_INVALID_KIND);
SAME_VALUE(cupti_code::invalid_parameter, CUPTI_ERROR_INVALID_PARAMETER);
SAME_VALUE(cupti_code::invalid_device, CUPTI_ERROR_INVALID_DEVICE);
SAME_VALUE(cupti_code::max_limit_reached, CUPTI_ERROR_MAX_LIMIT_REACHED);
SAME_VALUE(cupti_code::not_initialized, CUPTI_ERROR_NOT_INITIALIZED);
SAME_VALUE(cupti_code::invalid_metric_name, CUPTI_ERROR_INVALID_METRIC_NAME);
SAME_VALUE(cupti_code::hardware_busy, CUPTI_ERROR_HARDWARE_BUSY);
SAME_VALUE(cupti_code::not_supported, CUPTI_ERROR_NOT_SUPPORTED);
SAME_VALUE(cupti_code::virtualized_device, CUPTI_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED);
SAME_VALUE(cupti_code::insufficient_privileges, CUPTI_ERROR_INSUFFICIENT_PRIVILEGES);
SAME_VALUE(cupti_code::legacy_profiler, CUPTI_ERROR_LEGACY_PROFILER_NOT_SUPPORTED);
SAME_VALUE(cupti_code::multiple_subscribers, CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
SAME_VALUE(cupti_code::virtualized_privileges,
           CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES);
SAME_VALUE(cupti_code::confidential_computing, CUPTI_ERROR_CONFIDENTIAL_COMPUTING_NOT_SUPPORTED);
SAME_VALUE(cupti_code::mining_device, CUPTI_ERROR_CMP_DEVICE_NOT_SUPPORTED);
SAME_VALUE(cupti_code::unknown, CUPTI_ERROR_UNKNOWN);

// NOLINTBEGIN(bugprone-macro-parentheses): a function type
#define SAME_FUNCTION(symbol, member, parameters) \
    static_assert(same_abi<int parameters, decltype(symbol)>);
// NOLINTEND(bugprone-macro-parentheses)
GPUSCOPE_DRIVER_FUNCTIONS(SAME_FUNCTION)
GPUSCOPE_CUPTI_FUNCTIONS(SAME_FUNCTION)
static_assert(
    same_abi<std::remove_pointer_t<callback_function>, std::remove_pointer_t<CUpti_CallbackFunc>>);
static_assert(same_abi<std::remove_pointer_t<buffer_request_function>,
                       std::remove_pointer_t<CUpti_BuffersCallbackRequestFunc>>);
static_assert(same_abi<std::remove_pointer_t<buffer_complete_function>,
                       std::remove_pointer_t<CUpti_BuffersCallbackCompleteFunc>>);

#if CUPTI_API_VERSION >= 24
SAME_VALUE(state_domain, CUPTI_CB_DOMAIN_STATE);
SAME_VALUE(fatal_error, CUPTI_CBID_STATE_FATAL_ERROR);
SAME_FIELD(state_data, result, CUpti_StateData, notification.result);
SAME_FIELD(state_data, message, CUpti_StateData, notification.message);
#endif

#if CUPTI_API_VERSION >= 130000
SAME_VALUE(cupti_code::mig_device, CUPTI_ERROR_MIG_DEVICE_NOT_SUPPORTED);
SAME_VALUE(cupti_code::sli_device, CUPTI_ERROR_SLI_DEVICE_NOT_SUPPORTED);
SAME_VALUE(cupti_code::wsl_device, CUPTI_ERROR_WSL_DEVICE_NOT_SUPPORTED);
SAME_FIELD(subscriber_params, name, CUpti_SubscriberParams, subscriberName);
SAME_FIELD(subscriber_params, holder_name, CUpti_SubscriberParams, oldSubscriberName);
SAME_FIELD(subscriber_params, holder_name_size, CUpti_SubscriberParams, oldSubscriberSize);
GPUSCOPE_OPTIONAL_CUPTI_FUNCTIONS(SAME_FUNCTION)
#endif

static_assert(cuda_version_of_cupti(19) == 12000);
static_assert(cuda_version_of_cupti(18) == 12010 && cuda_version_of_cupti(22) == 12040 &&
              cuda_version_of_cupti(26) == 12080 && cuda_version_of_cupti(28) == 12090 &&
              cuda_version_of_cupti(130101) == 13010);
