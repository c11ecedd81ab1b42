// The part of the CUDA driver and CUPTI ABI that we use, under our own names.
//
// NVIDIA's headers are off the default include path, and their structure sizes follow the header,
// not the library that gets loaded. Records are declared up to the last field that we read; those
// fields have not moved from CUPTI 12.1 to 13.2. tests/abi checks all of this against the headers.
#pragma once

#include "../../abi/atomic_word.hpp"
#include "../../base/types.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace cuda {

/// CUresult and cudaError_t, which agree on these.
namespace driver_code {
constexpr int success = 0;
constexpr int not_initialized = 3;
constexpr int deinitialized = 4;
constexpr int stub_library = 34;
constexpr int insufficient_driver = 35;
constexpr int no_device = 100;
constexpr int invalid_device = 101;
constexpr int not_ready = 600;
constexpr int peer_access_already_enabled = 704;
constexpr int not_permitted = 800;
constexpr int not_supported = 801;
constexpr int system_not_ready = 802;
constexpr int system_driver_mismatch = 803;
constexpr int compat_not_supported = 804;
constexpr int capture_unmatched = 903;
constexpr int capture_wrong_thread = 908;
constexpr int graph_update_failed = 910;
}  // namespace driver_code

/// Later calls in the context return the same code. Of 214 and 220, which are ECC and NVLink
/// errors, the header does not promise that.
constexpr bool is_device_fault(int code) {
    return code == 214 || code == 220 || code == 226 || code == 700 || code == 702 || code == 710 ||
           (code >= 714 && code <= 719) || code == 721 || code == 810 || code == 911;
}

namespace cupti_code {
constexpr int success = 0;
constexpr int invalid_parameter = 1;
constexpr int invalid_device = 2;
constexpr int max_limit_reached = 12;
constexpr int not_initialized = 15;
constexpr int invalid_metric_name = 17;
constexpr int invalid_kind = 21;
constexpr int hardware_busy = 26;
constexpr int not_supported = 27;
constexpr int virtualized_device = 33;
constexpr int insufficient_privileges = 35;
constexpr int legacy_profiler = 38;
constexpr int multiple_subscribers = 39;
constexpr int virtualized_privileges = 40;
constexpr int confidential_computing = 41;
constexpr int mining_device = 42;
constexpr int mig_device = 43;
constexpr int sli_device = 44;
constexpr int wsl_device = 45;
constexpr int unknown = 999;
}  // namespace cupti_code

namespace attribute {
constexpr int kilohertz = 13;
constexpr int multiprocessors = 16;
constexpr int integrated = 18;
constexpr int tcc_driver = 35;
constexpr int memory_kilohertz = 36;
constexpr int memory_bus_bits = 37;
constexpr int threads_per_multiprocessor = 39;
constexpr int compute_major = 75;
constexpr int compute_minor = 76;
constexpr int shared_bytes_per_multiprocessor = 81;
constexpr int registers_per_multiprocessor = 82;
constexpr int mps_enabled = 133;
}  // namespace attribute

constexpr u64 legacy_stream = 1;
constexpr u64 per_thread_stream = 2;

constexpr u32 driver_domain = 1;
constexpr u32 runtime_domain = 2;
constexpr u32 resource_domain = 3;
constexpr u32 state_domain = 6;

constexpr u32 context_created = 1;
constexpr u32 context_destroy_starting = 2;
constexpr u32 stream_created = 3;
constexpr u32 stream_destroy_starting = 4;
constexpr u32 init_finished = 5;
constexpr u32 node_created = 13;
constexpr u32 node_destroy_starting = 14;
constexpr u32 node_cloned = 20;
constexpr u32 fatal_error = 1;

constexpr u32 copy_activity = 1;
constexpr u32 memset_activity = 2;
constexpr u32 driver_activity = 4;
constexpr u32 kernel_activity = 10;  // the concurrent kind; kind 3 would serialise kernels
constexpr u32 peer_copy_activity = 22;

constexpr u32 forced_flush = 1;
constexpr u32 call_entry = 0;

constexpr std::uint8_t pageable_memory = 1;

struct callback_data {
    u32 site;
    const char* function_name;
    const void* params;
    const int* return_value;
    const char* symbol_name;
    void* context;
    u32 context_uid;
    u64* correlation_data;
    u32 correlation_id;
};

struct graph_data {
    void *unused_graph, *unused_original_graph;
    void *node, *original_node;
};

struct resource_data {
    void* context;
    void* stream;
    const void* graph;
};

struct state_data {
    int result;
    const char* message;
};

struct kernel_record {
    u32 kind;
    std::uint16_t unused_cache_config;
    std::uint16_t registers;
    u64 unused_cache_modes;
    u64 start, end, completed;
    u32 device, context, stream;
    u32 grid[3], block[3];
    std::int32_t static_shared_bytes, dynamic_shared_bytes;
    u32 unused_local_memory[2];
    u32 correlation_id;
    u64 unused_grid_id;
    const char* name;
    u64 unused_until_node[4];
    u64 graph_node;
    u64 unused_until_cluster[3];
    u32 cluster[3];
    u32 unused_after_cluster[4];
    u32 max_active_clusters;
};

/// Copies and memsets, which have a value where copies have their kinds.
struct transfer_record {
    u32 kind;
    std::uint8_t copy_kind, source_kind, target_kind, unused_flags;
    u64 bytes, start, end;
    u32 device, context, stream;
    u32 correlation_id;
    u64 unused_until_node[2];
    u64 graph_node;
};

/// A copy's record from CUPTI 12.8, where one can stand for a batch.
struct counted_copy_record {
    static constexpr u32 first_api_version = 26;

    u64 unused[11];
    u64 count;
};

struct peer_copy_record {
    u32 kind;
    std::uint8_t copy_kind, source_kind, target_kind, unused_flags;
    u64 bytes, start, end;
    u32 device, context, stream;
    u32 unused_endpoints[4];
    u32 correlation_id;
    u64 unused_until_node;
    u64 graph_node;
};

struct subscriber_params {
    size_t size = sizeof(subscriber_params);
    const char* name = nullptr;
    char* holder_name = nullptr;
    size_t holder_name_size = 0;
};

using callback_function = void (*)(void* user, u32 domain, u32 id, const void* data);
using buffer_request_function = void (*)(std::uint8_t** buffer, size_t* size, size_t* max_records);
using buffer_complete_function = void (*)(void* context, u32 stream, std::uint8_t* buffer,
                                          size_t size, size_t valid_size);

// Each list gives a function's name in the library, our name for it, and its parameters. All
// return a status code.

#define GPUSCOPE_DRIVER_FUNCTIONS(X)                                         \
    X(cuInit, init, (unsigned))                                              \
    X(cuDriverGetVersion, get_version, (int*))                               \
    X(cuGetErrorName, get_error_name, (int, const char**))                   \
    X(cuDeviceGetCount, get_device_count, (int*))                            \
    X(cuDeviceGetName, get_device_name, (char*, int, int))                   \
    X(cuDeviceGetUuid, get_device_uuid, (unsigned char*, int))               \
    X(cuDeviceGetUuid_v2, get_instance_uuid, (unsigned char*, int))          \
    X(cuDeviceGetAttribute, get_attribute, (int*, int, int))                 \
    X(cuDevicePrimaryCtxGetState, get_context_state, (int, unsigned*, int*)) \
    X(cuCtxSetCurrent, set_context, (void*))                                 \
    X(cuStreamSynchronize, synchronize_stream, (void*))                      \
    X(cuGetExportTable, get_private_table, (const void**, const unsigned char*))

#define GPUSCOPE_CUPTI_FUNCTIONS(X)                                                  \
    X(cuptiGetVersion, get_version, (u32*))                                          \
    X(cuptiSubscribe, subscribe, (void**, callback_function, void*))                 \
    X(cuptiUnsubscribe, unsubscribe, (void*))                                        \
    X(cuptiGetCallbackName, get_callback_name, (u32, u32, const char**))             \
    X(cuptiEnableCallback, enable_callback, (u32, void*, u32, u32))                  \
    X(cuptiActivityRegisterCallbacks, register_buffers,                              \
      (buffer_request_function, buffer_complete_function))                           \
    X(cuptiActivityEnable, enable_activity, (u32))                                   \
    X(cuptiActivityDisable, disable_activity, (u32))                                 \
    X(cuptiActivityFlushAll, flush, (u32))                                           \
    X(cuptiActivityGetNextRecord, next_record, (std::uint8_t*, size_t, const u32**)) \
    X(cuptiActivityGetNumDroppedRecords, take_dropped_count, (void*, u32, size_t*))

#define GPUSCOPE_OPTIONAL_CUPTI_FUNCTIONS(X)                                                      \
    X(cuptiSubscribe_v2, subscribe_named, (void**, callback_function, void*, subscriber_params*)) \
    X(cuptiGetResultString, get_result_name, (int, const char**))                                 \
    X(cuptiGetTimestamp, get_timestamp, (u64*))                                                   \
    X(cuptiGetGraphNodeId, get_node_id, (void*, u64*))                                            \
    X(cuptiGetGraphId, get_graph_id, (void*, u32*))                                               \
    X(cuptiGetGraphExecId, get_executable_id, (void*, u32*))                                      \
    X(cuptiGetDeviceId, get_device_of_context, (void*, u32*))

// NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator
#define GPUSCOPE_DECLARE_FUNCTION(symbol, member, parameters) int(*member) parameters = nullptr;

/// Any of these may be null.
struct driver_api {
    GPUSCOPE_DRIVER_FUNCTIONS(GPUSCOPE_DECLARE_FUNCTION)
};

struct cupti_api {
    GPUSCOPE_CUPTI_FUNCTIONS(GPUSCOPE_DECLARE_FUNCTION)
    GPUSCOPE_OPTIONAL_CUPTI_FUNCTIONS(GPUSCOPE_DECLARE_FUNCTION)

    /// On the clock of the records; 0 when unknown.
    u64 now() const {
        u64 ns = 0;
        const int code = get_timestamp ? get_timestamp(&ns) : cupti_code::success;
        if (GPUSCOPE_LIKELY(code == cupti_code::success)) return ns;
        store_release(clock_error, code);
        return 0;
    }

    /// CUPTI reports a failure in the background through whichever call comes next, and this one is
    /// made most often.
    mutable int clock_error = 0;
};

#undef GPUSCOPE_DECLARE_FUNCTION

/// cuptiGetVersion's number as CUDA writes versions: 12080 for 12.8.
constexpr int cuda_version_of_cupti(u32 api_version) {
    if (api_version >= 100000)
        return static_cast<int>(api_version / 10000 * 1000 + api_version / 100 % 100 * 10);
    constexpr int minors[] = {1, 0, 2, 3, 4, 5, 6, 7, 8, 9};  // from 18: 12.1 went back to it
    return 12000 + 10 * minors[api_version < 18 ? 0 : api_version > 27 ? 9 : api_version - 18];
}

}  // namespace cuda
GPUSCOPE_END_DETAIL
