// The stand-in for the CUDA driver: graphs and their nodes. A graph, executable or not, is a list
// of work, and a node's handle is the address of its id.
#include <atomic>

#include "driver.hpp"

using namespace stand_in;

namespace {

using graph = std::vector<work>;

graph& nodes_of(void* handle) { return *static_cast<graph*>(handle); }

void announce(CUpti_CallbackIdResource id, work& node, work* original = nullptr) {
    CUpti_GraphData data{};
    data.node = reinterpret_cast<CUgraphNode>(&node.node_id);
    data.originalNode = original ? reinterpret_cast<CUgraphNode>(&original->node_id) : nullptr;
    announce_resource(id, nullptr, &data);
}

template <class Handle>
int clone(Handle* copy, CUgraph original) {
    auto* const nodes = new graph(original ? nodes_of(original) : graph());
    const std::uint64_t first = first_node_of_new_graph();
    for (size_t i = 0; i < nodes->size(); ++i) {
        make_node((*nodes)[i], first + i);
        announce(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, (*nodes)[i], &nodes_of(original)[i]);
    }
    *copy = reinterpret_cast<Handle>(nodes);
    return 0;
}

int update(graph& ready, const graph& from) {
    if (ready.size() != from.size()) return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
    for (size_t i = 0; i < ready.size(); ++i) {
        const std::uint64_t id = ready[i].node_id;
        (ready[i] = from[i]).node_id = id;
    }
    return 0;
}

int destroy(graph& nodes) {
    for (work& node : nodes) announce(CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING, node);
    delete &nodes;
    return 0;
}

}  // namespace

std::uint64_t stand_in::first_node_of_new_graph() {
    static std::atomic<std::uint64_t> graphs{0};
    return ++graphs << 32U;
}

void stand_in::make_node(work& node, std::uint64_t id) {
    node.node_id = id;
    announce(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, node);
}

CUresult cuGraphClone(CUgraph* copy, CUgraph original) {
    DRIVER_CALL(cuGraphClone, false, clone(copy, original), copy, original);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* ready, CUgraph from, unsigned long long flags) {
    DRIVER_CALL(cuGraphInstantiateWithFlags, false, clone(ready, from), ready, from, flags);
}

CUresult cuGraphExecUpdate_v2(CUgraphExec ready, CUgraph from, CUgraphExecUpdateResultInfo* info) {
    DRIVER_CALL(cuGraphExecUpdate_v2, false, update(nodes_of(ready), nodes_of(from)), ready, from,
                info);
}

CUresult cuGraphDestroy(CUgraph ended) {
    DRIVER_CALL(cuGraphDestroy, false, destroy(nodes_of(ended)), ended);
}

CUresult cuGraphExecDestroy(CUgraphExec ended) {
    DRIVER_CALL(cuGraphExecDestroy, false, destroy(nodes_of(ended)), ended);
}
