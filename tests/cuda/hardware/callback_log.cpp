#include "callback_log.hpp"

#include <cstdio>
#include <gpuscope/detail/cuda/abi/call_parameters.hpp>
#include <gpuscope/detail/cuda/loader.hpp>
#include <gpuscope/detail/cuda/tracing/call_table.hpp>

using namespace gpuscope::detail;
using namespace gpuscope::detail::cuda;

namespace {

constexpr u32 kinds[] = {kernel_activity, copy_activity, memset_activity};

libraries vendor;
call_table table;
void* subscriber = nullptr;

void print(const char* pattern, format_args args) {
    std::string line;
    format_to(line, pattern, args);
    std::puts(line.c_str());
}

/// Of a call's parameters only the stream and a plain size, since a pointer cannot be replayed.
void log_call(u32 domain, u32 id, const callback_data& call) {
    const call_kind kind = table.kind_of(domain, id);
    if (kind.does == role::update_graph && call.site != call_entry) {
        u32 target = 0, source = 0;
        vendor.cupti.get_executable_id(parameter<void*>(call.params, 0), &target);
        vendor.cupti.get_graph_id(parameter<void*>(call.params, offsets::updating_graph), &source);
        print("logged_update\ttarget={}\tsource={}", {target, source});
    }
    if (!is_launch(kind) && kind.does != role::wait && kind.stream_offset == call_kind::none)
        return;
    std::string rest;
    const u64 size_offset = kind.lists_sizes ? call_kind::none : kind.size_offset;
    for (const u64 at : {u64{kind.stream_offset}, size_offset}) {
        if (at < offsets::described_size)
            format_to(rest, "\tat{}={}", {at, parameter<u64>(call.params, at)});
    }
    if (runs_kernels(kind)) format_to(rest, "\tsymbol={}", {symbol_of(kind, call)});
    if (call.site != call_entry) format_to(rest, "\tresult={}", {*call.return_value});
    print("logged_call\tname={}\tdomain={}\tid={}\tcorrelation={}\tclock={}{}",
          {call.function_name, domain, id, call.correlation_id, vendor.cupti.now(), rest.c_str()});
}

void log_node(u32 id, const graph_data& graph) {
    u64 node = 0, original = 0;
    if (graph.node) vendor.cupti.get_node_id(graph.node, &node);
    if (id == node_cloned && graph.original_node)
        vendor.cupti.get_node_id(graph.original_node, &original);
    print("logged_node\tid={}\tnode={}\toriginal={}", {id, node, original});
}

void on_callback(void*, u32 domain, u32 id, const void* data) {
    if (domain != resource_domain)
        return log_call(domain, id, *static_cast<const callback_data*>(data));
    log_node(id, *static_cast<const graph_data*>(static_cast<const resource_data*>(data)->graph));
}

void on_request(std::uint8_t** buffer, size_t* size, size_t* max_records) {
    *max_records = 0;
    *buffer = static_cast<std::uint8_t*>(std::malloc(*size = size_t{256} << 10U));
}

void on_complete(void*, u32, std::uint8_t* buffer, size_t, size_t used) {
    constexpr const char* common =
        "logged_record\tkind={}\tcorrelation={}\tnode={}\tstart={}\tns={}\t{}={}";
    for (const u32* raw = nullptr; used && !vendor.cupti.next_record(buffer, used, &raw);) {
        const auto& kernel = *reinterpret_cast<const kernel_record*>(raw);
        const auto& copy = *reinterpret_cast<const transfer_record*>(raw);
        if (*raw == kernel_activity) {
            print(common, {*raw, kernel.correlation_id, kernel.graph_node, kernel.start,
                           kernel.end - kernel.start, "name", kernel.name});
        } else {
            print(common, {*raw, copy.correlation_id, copy.graph_node, copy.start,
                           copy.end - copy.start, "bytes", copy.bytes});
        }
    }
    std::free(buffer);
}

}  // namespace

bool start_callback_log() {
    static arena memory;
    loader load(memory, {}, vendor);
    if (!load.open_driver() || !load.open_cupti()) return false;
    const cupti_api& cupti = vendor.cupti;
    int failed = cupti.subscribe(&subscriber, on_callback, nullptr);
    failed |= table.classify(cupti);
    failed |= table.enable(cupti, subscriber, call_table::selection::all, true);
    failed |= cupti.register_buffers(on_request, on_complete);
    for (const u32 kind : kinds) failed |= cupti.enable_activity(kind);
    for (const u32 id : {node_created, node_destroy_starting, node_cloned})
        cupti.enable_callback(1, subscriber, resource_domain, id);
    log_command("sync");
    return !failed;
}

void log_command(const char* verb, const char* scope) {
    if (subscriber) print(scope ? "{}\tname={}" : "{}", {verb, scope ? scope : ""});
}

void log_records() {
    if (subscriber) vendor.cupti.flush(0);
}

void log_pause() {
    if (!subscriber) return;
    log_records();
    log_command("pause");
    log_command("await_tracing_off");
    for (const u32 kind : kinds) vendor.cupti.disable_activity(kind);
    table.enable(vendor.cupti, subscriber, call_table::selection::per_launch, false);
}

void log_resume() {
    if (!subscriber) return;
    table.enable(vendor.cupti, subscriber, call_table::selection::per_launch, true);
    for (const u32 kind : kinds) vendor.cupti.enable_activity(kind);
    log_command("resume");
}
