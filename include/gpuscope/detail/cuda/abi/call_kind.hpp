// What a CUDA call can mean to us, and where its parameters are.
#pragma once

#include "api.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace cuda {

/// In an order that the predicates below rely on.
enum class role : std::uint8_t {
    /// Not subscribed to: it is frequent, or libraries use it to probe, or it returns no status.
    ignored,
    /// Watched only for failure, and for what its other fields say.
    plain,
    /// Grid and block follow the function in the parameters.
    kernel,
    /// The first parameter points to a launch configuration.
    configured_kernel,
    /// The shape was set by earlier calls, or differs by device.
    shapeless_kernel,
    graph,
    transfer,
    wait,
    allocate,
    allocate_managed,
    allocate_from_pool,
    allocate_pitched,
    allocate_physical,
    retain,
    map,
    unmap,
    release,
    /// These two give a pool's handle, from its properties or from its place and type.
    create_pool,
    find_pool,
    find_managed_variable,
    /// Holds its stream up until something that the host may yet have to do.
    gate,
    /// A gate if one of its operations waits.
    memory_operations,
    /// May put a gate into a graph.
    add_gate_node,
    /// Makes or changes a graph so that a launch of it may run nothing.
    edit_graph,
    add_condition,
    instantiate_graph,
    update_graph,
    retain_context,
    record_event,
    /// A stream waits for an event.
    follow_event,
    /// Asks whether its stream, or without one its event, has finished.
    query,
    /// cudaProfilerStart and cudaProfilerStop, which open and close manual windows.
    start_profiler,
    stop_profiler,
    begin_capture,
    end_capture,
    teardown,
    /// A teardown, if it is the last for its device.
    release_context,
    last_error
};

/// What the time in a call may be.
enum class timing : std::uint8_t {
    none,
    /// The host waits for the device.
    wait,
    /// It returns at once unless host memory is involved, which the call does not show.
    possible_wait,
    allocation,
    /// It may first wait for the device.
    release,
    /// Loads, links or compiles device code.
    load,
    /// Loads it if nothing has needed it yet.
    lazy_load
};

/// Where things are in the parameter structures that CUPTI passes.
namespace offsets {
constexpr size_t launch_dimensions = 8;
constexpr size_t configured_stream = 32;
constexpr size_t allocation_size = 8;
constexpr size_t pitched_height = 24;
constexpr size_t mapped_handle = 24;
constexpr size_t physical_properties = 16;
constexpr size_t handle_types = 4, location_type = 8;
constexpr size_t shared_handle_type = 16;
constexpr size_t pool = 16, pool_properties = 8, pool_location = 8, pool_type = 16;
constexpr size_t configured_function = 8;
constexpr size_t instantiation_flags = 16;
constexpr size_t updating_graph = 8;
constexpr size_t retained_device = 8;
/// Sizes from here on are in the description of a copy that the first parameter points to.
constexpr size_t described_size = 112;
/// A batch of copies has a list of sizes here, and its length next.
constexpr size_t listed_sizes = 16;
constexpr size_t copy_kind = 24;
constexpr size_t followed_event = 8;
constexpr size_t batch_count = 8, batch_operations = 16, next_operation = 48;
constexpr size_t attributes = 40, attribute_count = 48, attribute_value = 8, next_attribute = 72;
}  // namespace offsets

/// A whole word, since one that is passed in pieces stalls each callback. Initialise it with `{}`.
struct alignas(8) call_kind {
    static constexpr std::uint8_t none = 0xff;

    role does = role::ignored;
    timing timed = timing::none;
    std::uint8_t stream_offset = none;
    /// Of a transfer's extents, and how many follow each other there.
    std::uint8_t size_offset = none;
    std::uint8_t dimensions = 0;
    /// A null stream means the calling thread's own.
    bool per_thread = false;
    /// It may queue work of which we get no record.
    bool is_unseen = false;
    /// Its success shows that its stream, or without one the whole context, has run dry.
    bool drains : 1;
    /// Its first parameter, unless null, is the context that it waits for.
    bool names_context : 1;
    /// Libraries use it to probe, so its failure is no error.
    bool is_probe : 1;
    /// It is a batch of copies.
    bool lists_sizes : 1;
};

constexpr bool runs_kernels(call_kind kind) {
    return kind.does >= role::kernel && kind.does <= role::graph;
}
constexpr bool is_launch(call_kind kind) {
    return runs_kernels(kind) || kind.does == role::transfer;
}

constexpr bool is_rare(call_kind kind) {
    return kind.does >= role::allocate && kind.does <= role::end_capture;
}

}  // namespace cuda
GPUSCOPE_END_DETAIL
