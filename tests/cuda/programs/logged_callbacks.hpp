// Replays what hardware/callback_log.cpp has printed on a GPU.
#pragma once

#include "command.hpp"
#include "stand_in.hpp"

inline void replay_call(const command& c) {
    std::uint64_t params[16] = {};
    for (size_t i = 0; i < std::size(params); ++i)
        params[i] = c.get(("at" + std::to_string(8 * i)).c_str(), std::uint64_t{0});
    const std::string name = c.text("name"), symbol = c.text("symbol");
    int result = c.get("result", 0);
    CUpti_CallbackData data{};
    data.callbackSite = c.fields.count("result") ? CUPTI_API_EXIT : CUPTI_API_ENTER;
    data.functionName = name.c_str();
    data.functionParams = params;
    data.functionReturnValue = &result;
    data.symbolName = symbol.c_str();
    data.correlationId = c.get("correlation", 0U);
    stand_in::replay_callback(c.get("domain", CUPTI_CB_DOMAIN_INVALID), c.get("id", 0U), &data);
}

inline void replay_node(const command& c) {
    auto node = c.get("node", std::uint64_t{0}), original = c.get("original", std::uint64_t{0});
    CUpti_GraphData graph{};
    graph.node = node ? reinterpret_cast<CUgraphNode>(&node) : nullptr;
    graph.originalNode = original ? reinterpret_cast<CUgraphNode>(&original) : nullptr;
    CUpti_ResourceData data{};
    data.resourceDescriptor = &graph;
    stand_in::replay_callback(CUPTI_CB_DOMAIN_RESOURCE, c.get("id", 0U), &data);
}

/// An update of a stand-in's graph by another, which have the ids that the real ones had.
inline void replay_update(const command& c) {
    std::vector<stand_in::work> target(1), source(1);
    target[0].node_id = c.get("target", std::uint64_t{0}) << 32U;
    source[0].node_id = c.get("source", std::uint64_t{0}) << 32U;
    cuGraphExecUpdate(reinterpret_cast<CUgraphExec>(&target), reinterpret_cast<CUgraph>(&source),
                      nullptr);
}

inline void replay_record(const command& c) {
    stand_in::work done;
    done.kind = c.get("kind", done.kind);
    done.name = c.text("name");
    done.bytes = c.get("bytes", done.bytes);
    done.start = c.get("start", done.start);
    done.end = done.start + c.get("ns", done.end);
    done.correlation_id = c.get("correlation", 0U);
    done.node_id = c.get("node", done.node_id);
    stand_in::tool().executed(done);
}
