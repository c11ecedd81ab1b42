// The part of Level Zero's ABI that we use. tests/level_zero/abi.cpp holds it to Intel's headers.
#pragma once

#include "../../base/types.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace level_zero {

using handle = void*;
using result = u32;

namespace code {
constexpr result success = 0;
constexpr result not_ready = 1;
constexpr result device_lost = 0x70000001;
constexpr result insufficient_permissions = 0x70010000;
constexpr result not_available = 0x70010001;
constexpr result dependency_unavailable = 0x70020000;
constexpr result dropped_data = 0x70020001;
constexpr result uninitialized = 0x78000001;
constexpr result unsupported_version = 0x78000002;
constexpr result unsupported_feature = 0x78000003;
constexpr result object_in_use = 0x78000006;
constexpr result invalid_size = 0x78000008;
constexpr result unjoined_forks = 0x78000029;
constexpr result unknown = 0x7ffffffe;
}  // namespace code

struct result_name {
    result code;
    const char* name;
};

inline constexpr result_name result_names[] = {
    {code::not_ready, "NOT_READY"},
    {code::device_lost, "DEVICE_LOST"},
    {0x70000002, "OUT_OF_HOST_MEMORY"},
    {0x70000003, "OUT_OF_DEVICE_MEMORY"},
    {0x70000004, "MODULE_BUILD_FAILURE"},
    {0x70000005, "MODULE_LINK_FAILURE"},
    {code::insufficient_permissions, "INSUFFICIENT_PERMISSIONS"},
    {code::not_available, "NOT_AVAILABLE"},
    {code::dependency_unavailable, "DEPENDENCY_UNAVAILABLE"},
    {code::uninitialized, "UNINITIALIZED"},
    {code::unsupported_version, "UNSUPPORTED_VERSION"},
    {code::unsupported_feature, "UNSUPPORTED_FEATURE"},
    {0x78000004, "INVALID_ARGUMENT"},
    {0x78000005, "INVALID_NULL_HANDLE"},
    {code::object_in_use, "HANDLE_OBJECT_IN_USE"},
    {0x78000007, "INVALID_NULL_POINTER"},
    {code::invalid_size, "INVALID_SIZE"},
    {0x78000009, "UNSUPPORTED_SIZE"},
    {0x7800000b, "INVALID_SYNCHRONIZATION_OBJECT"},
    {0x78000011, "INVALID_KERNEL_NAME"},
    {0x78000013, "INVALID_GROUP_SIZE_DIMENSION"},
    {0x78000015, "INVALID_KERNEL_ARGUMENT_INDEX"},
    {0x78000016, "INVALID_KERNEL_ARGUMENT_SIZE"},
    {code::unknown, "UNKNOWN"},
};

/// Null when unknown.
GPUSCOPE_COLD inline const char* name_of(result value) {
    for (const result_name& known : result_names) {
        if (known.code == value) return known.name;
    }
    return nullptr;
}

constexpr u32 api_version(u32 major, u32 minor) { return major << 16U | minor; }
/// The latest specification that these declarations were checked against.
constexpr u32 newest_known_api = api_version(1, 17);

constexpr u32 gpu_device = 1;
constexpr u32 compute_group = 1;
constexpr u32 host_scope = 4;
constexpr u32 synchronous_mode = 1;
constexpr u32 in_order_queue = 2;
constexpr u32 in_order_list = 8;
constexpr u32 cloneable_list = 16;
constexpr u32 time_based_sampling = 2;
constexpr u32 counter_based_pool_type = 0x20014;
/// From the driver's own ze_stypes.h.
constexpr u32 copy_offload_type = 0x3001b;
/// Extensions that lay an image or physical memory over memory that exists already.
constexpr u32 import_descriptor_type = 0x19, import_handle_type = 0x22,
              pitched_image_type = 0x2001f;
constexpr u32 physical_on_host = 2;
constexpr u32 list_handle_type = 4;

namespace pool_flag {
constexpr u32 host_visible = 1;
constexpr u32 shared_between_processes = 2;
constexpr u32 timestamps = 4;
constexpr u32 mapped_timestamps = 8;
}  // namespace pool_flag

namespace counter_flag {
constexpr u32 host_visible = 4;
constexpr u32 timestamps = 16;
constexpr u32 mapped_timestamps = 32;
}  // namespace counter_flag

enum memory_type : u32 { unknown_memory, host_memory, device_memory, shared_memory };
enum value_type : u32 { u32_value, u64_value, float_value, double_value, bool_value };
/// The kinds before this one count or measure; those after it, but for ratios, only label.
constexpr u32 timestamp_metric = 4;
constexpr u32 ratio_metric = 6;

/// How every structure begins. Those of contexts, host memory and counter-based events go on so.
struct flags_desc {
    u32 type = 0;
    const void* next = nullptr;
    u32 flags = 0;
};
constexpr u32 context_desc_type = 0xd;
constexpr u32 host_memory_desc_type = 0x16;

struct tracer_desc {
    u32 type = 1;
    const void* next = nullptr;
    void* user_data = nullptr;
};

using callback = void(void* params, result returned, void* user_data, void** instance_data);
using register_callback = result(handle subscription, u32 is_epilogue, callback*);

struct tracer_table {
    result (*create)(const tracer_desc*, handle*);
    void* unused[3];
    result (*set_enabled)(handle, std::uint8_t);
};

struct pci_properties {
    u32 type = 0x10008;
    void* next = nullptr;
    u32 domain = 0, bus = 0, device = 0, function = 0;
    i64 unused_speed[2] = {};
};

struct driver_properties {
    u32 type = 1;
    void* next = nullptr;
    unsigned char uuid[16] = {};
    u32 version = 0;
};

struct device_properties {
    /// With this type, `timer_resolution` is ticks a second instead of truncated nanoseconds.
    u32 type = 0x20006;
    void* next = nullptr;
    u32 kind = 0;
    u32 unused_vendor_id = 0, pci_id = 0;
    u32 unused_ids[3] = {};
    u64 unused_allocation_limit = 0;
    u32 unused_limits[7] = {};
    u64 timer_resolution = 0;
    u32 timestamp_bits = 0;
    u32 kernel_timestamp_bits = 0;
    unsigned char uuid[16] = {};
    char name[256] = {};
};

struct queue_group_properties {
    u32 type = 6;
    void* next = nullptr;
    u32 flags = 0;
    size_t unused_pattern_limit = 0;
    u32 unused_queue_count = 0;
};

struct queue_desc {
    u32 type = 0xe;
    const void* next = nullptr;
    u32 ordinal = 0, index = 0, flags = 0, mode = 0, priority = 0;
};

struct list_desc {
    u32 type = 0xf;
    const void* next = nullptr;
    u32 ordinal = 0, flags = 0;
};

struct pool_desc {
    u32 type = 0x10;
    const void* next = nullptr;
    u32 flags = 0, count = 0;
};

struct event_desc {
    u32 type = 0x11;
    const void* next = nullptr;
    u32 index = 0, signal_scope = host_scope, wait_scope = host_scope;
};

struct allocation_properties {
    u32 type = 0x17;
    void* next = nullptr;
    u32 kind = unknown_memory;
    u64 unused[2] = {};
};

struct physical_memory_desc {
    u32 type = 0x20;
    const void* next = nullptr;
    u32 flags = 0;
    size_t size = 0;
};

enum image_type : u32 {
    image_1d,
    image_1d_array,
    image_2d,
    image_2d_array,
    image_3d,
    image_buffer
};

struct image_desc {
    u32 type = 0x13;
    const void* next = nullptr;
    u32 unused_flags = 0, kind = 0, layout = 0, unused_format[5] = {};
    u64 width = 0;
    u32 height = 0, depth = 0, array_levels = 0, unused_mip_levels = 0;
};

/// By layout. For a planar one, this is the mean over its planes.
inline constexpr std::uint8_t bits_per_pixel[] = {
    8,  16, 32, 16, 32, 32, 64, 64, 128, 32, 32, 16, 16, 16, 8, 12, 16, 16, 16, 16, 32, 24, 32,
    24, 16, 24, 32, 32, 8,  16, 16, 8,   8,  64, 32, 12, 12, 8, 16, 16, 24, 24, 24, 24, 48, 96};

struct group_count {
    u32 x, y, z;
};

/// In bytes for memory, and in pixels for an image.
struct copy_region {
    u32 origin[3];
    u32 width, height, depth;
};

/// The first pair is wall-clock time; the second leaves out time spent switched out.
struct kernel_timestamps {
    u64 start = 0, end = 0;
    u64 unused[2] = {};
};

struct metric_group_properties {
    u32 type = 1;
    void* next = nullptr;
    char name[256] = {};
    char unused_description[256] = {};
    u32 sampling = 0, unused_domain = 0, metric_count = 0;
};

struct metric_properties {
    u32 type = 2;
    void* next = nullptr;
    char name[256] = {};
    char unused_texts[512] = {};
    u32 unused_tier = 0, kind = 0, unused_value_type = 0;
    char units[256] = {};
};

struct streamer_desc {
    u32 type = 3;
    const void* next = nullptr;
    u32 buffered_reports = 0, period_ns = 0;
};

struct typed_value {
    u32 type;
    union {
        u32 as_u32;
        u64 as_u64;
        float as_float;
        double as_double;
        std::uint8_t as_bool;
    };
};

// X(our name, the loader's, parameters). Every loader from 1.8 on has these.
#define GPUSCOPE_LEVEL_ZERO_FUNCTIONS(X)                                                     \
    X(zeDriverGetApiVersion, get_api_version, (handle, u32*))                                \
    X(zeDriverGetProperties, get_driver_properties, (handle, driver_properties*))            \
    X(zeDeviceGet, get_devices, (handle, u32*, handle*))                                     \
    X(zeDeviceGetSubDevices, get_tiles, (handle, u32*, handle*))                             \
    X(zeDeviceGetProperties, get_device_properties, (handle, device_properties*))            \
    X(zeDeviceGetCommandQueueGroupProperties, get_queue_groups,                              \
      (handle, u32*, queue_group_properties*))                                               \
    X(zeDeviceGetGlobalTimestamps, get_clocks, (handle, u64*, u64*))                         \
    X(zeContextCreate, create_context, (handle, const flags_desc*, handle*))                 \
    X(zeContextDestroy, destroy_context, (handle))                                           \
    X(zeEventPoolCreate, create_pool, (handle, const pool_desc*, u32, handle*, handle*))     \
    X(zeEventPoolDestroy, destroy_pool, (handle))                                            \
    X(zeEventCreate, create_event, (handle, const event_desc*, handle*))                     \
    X(zeEventDestroy, destroy_event, (handle))                                               \
    X(zeEventHostReset, reset_event, (handle))                                               \
    X(zeEventHostSignal, signal_event, (handle))                                             \
    X(zeEventQueryStatus, query_event, (handle))                                             \
    X(zeEventHostSynchronize, wait_for_event, (handle, u64))                                 \
    X(zeCommandQueueSynchronize, wait_for_queue, (handle, u64))                              \
    X(zeEventQueryKernelTimestamp, query_timestamps, (handle, kernel_timestamps*))           \
    X(zeCommandListAppendSignalEvent, append_signal, (handle, handle))                       \
    X(zeCommandListAppendBarrier, append_barrier, (handle, handle, u32, handle*))            \
    X(zeCommandListAppendQueryKernelTimestamps, append_query,                                \
      (handle, u32, handle*, void*, const size_t*, handle, u32, handle*))                    \
    X(zeMemAllocHost, allocate_on_host, (handle, const flags_desc*, size_t, size_t, void**)) \
    X(zeMemFree, free_memory, (handle, void*))                                               \
    X(zeMemGetAllocProperties, describe_memory,                                              \
      (handle, const void*, allocation_properties*, handle*))                                \
    X(zeKernelGetName, get_kernel_name, (handle, size_t*, char*))                            \
    X(zetMetricGroupGet, get_metric_groups, (handle, u32*, handle*))                         \
    X(zetMetricGroupGetProperties, describe_group, (handle, metric_group_properties*))       \
    X(zetMetricGet, get_metrics, (handle, u32*, handle*))                                    \
    X(zetMetricGetProperties, describe_metric, (handle, metric_properties*))                 \
    X(zetContextActivateMetricGroups, activate_groups, (handle, handle, u32, handle*))       \
    X(zetMetricStreamerOpen, open_streamer,                                                  \
      (handle, handle, handle, streamer_desc*, handle, handle*))                             \
    X(zetMetricStreamerReadData, read_streamer, (handle, u32, size_t*, std::uint8_t*))       \
    X(zetMetricStreamerClose, close_streamer, (handle))                                      \
    X(zetMetricGroupCalculateMultipleMetricValuesExp, calculate_metrics,                     \
      (handle, u32, size_t, const std::uint8_t*, u32*, u32*, u32*, typed_value*))

struct vendor_api {
// NOLINTNEXTLINE(bugprone-macro-parentheses): this declares a member
#define GPUSCOPE_DECLARE(symbol, member, parameters) result(*member) parameters = nullptr;
    GPUSCOPE_LEVEL_ZERO_FUNCTIONS(GPUSCOPE_DECLARE)
#undef GPUSCOPE_DECLARE
    /// Null on loaders that predate them.
    result (*get_pci_properties)(handle device, pci_properties*) = nullptr;
    result (*enable_metrics)(handle device) = nullptr;
    result (*translate_handle)(u32 type, handle loaders, handle* drivers) = nullptr;
};

}  // namespace level_zero
GPUSCOPE_END_DETAIL
