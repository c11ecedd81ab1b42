// Remembers in which scope each node of a graph was captured, so that its work can go there when
// the graph is replayed. Cloning and instantiating copy a graph's nodes; records name the copies.
// A node's id is its graph's in the upper half, and its own place in that graph in the lower.
#pragma once

#include <atomic>
#include <utility>

#include "stream_tracker.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace cuda {

class graph_scopes {
public:
    /// Records come late, so this many nodes are kept after their end or their update.
    static constexpr size_t max_retired = 131072;

    graph_scopes(const cupti_api& cupti, recorder& recorder) : cupti_(cupti), recorder_(recorder) {}

    /// False while no scope has been opened inside a capture.
    bool any() const { return any_.load(std::memory_order_relaxed); }

    GPUSCOPE_COLD void on_node_event(u32 event, const graph_data& graph, stream_tracker& streams) {
        captured_scopes scopes{event == node_created ? streams.scope_of_capture() : nullptr};
        const u64 id = scopes.capture || any() ? id_of(graph.node) : 0;
        if (!id) return;
        if (scopes.capture) scopes.node = &graph_recorder(recorder_).scope_of_work();
        const u64 original = event == node_cloned ? id_of(graph.original_node) : 0;

        const os::lock held(mutex_);
        if (scopes.capture) assign(id, scopes, false);
        if (original) copy(id, original);
        node* const ended = event == node_destroy_starting ? nodes_.find(id) : nullptr;
        if (ended) ended->is_copy ? retire(*ended) : forget(*ended);
    }

    /// CUPTI 12 has no callback for the nodes that an update changes. The two graphs have the same
    /// shape, so nodes are paired by their places.
    GPUSCOPE_COLD void updated(void* executable, void* from) {
        u32 target = 0, source = 0;
        if (!any() || !cupti_.get_executable_id || !cupti_.get_graph_id ||
            cupti_.get_executable_id(executable, &target) || cupti_.get_graph_id(from, &source))
            return;
        const os::lock held(mutex_);
        for (u64 place = 0; place <= last_place_; ++place)
            copy(u64{target} << 32U | place, u64{source} << 32U | place);
    }

    /// Where the work of that node belongs, in that launch; null for the launch's own scope.
    GPUSCOPE_NOINLINE scope_path* place(u64 id, u64 launch_id) {
        const graph_recorder::launch launch = graph_recorder(recorder_).find_launch(launch_id);
        captured_scopes scopes;
        {
            const os::lock held(mutex_);
            const node* found = nodes_.find(id);
            while (found && found->after_launch >= launch.number) found = found->earlier;
            if (found) scopes = found->scopes;
        }
        return graph_recorder(recorder_).place(launch, scopes);
    }

private:
    /// What a node has been since it was made or last updated.
    struct node {
        u64 id;
        captured_scopes scopes;
        u64 after_launch;
        node* earlier;
        node* later = nullptr;
        node* next_retired = nullptr;
        bool is_copy;
        bool is_retired = false;
    };

    /// Bounds the work of an update, should some release number its nodes otherwise.
    static constexpr u32 max_place = 1U << 20U;

    GPUSCOPE_COLD u64 id_of(void* handle) const {
        u64 id = 0;
        return handle && cupti_.get_node_id(handle, &id) == cupti_code::success ? id : 0;
    }

    GPUSCOPE_COLD void copy(u64 id, u64 original_id) {
        const node* const original = nodes_.find(original_id);
        assign(id, original ? original->scopes : captured_scopes{}, true);
    }

    GPUSCOPE_COLD void assign(u64 id, captured_scopes scopes, bool is_copy) {
        if (scopes.node == scopes.capture) scopes = {};
        node* const known = nodes_.find(id);
        const captured_scopes before = known ? known->scopes : captured_scopes{};
        if (known) known->is_copy |= is_copy;
        const bool is_same = scopes.node == before.node && scopes.capture == before.capture;
        if (is_same && !(known && known->is_retired)) return;
        if (static_cast<u32>(id) < max_place)
            last_place_ = larger(last_place_, static_cast<u32>(id));
        auto* const fresh =
            new node{id, scopes, recorder_.launch_count(), known, nullptr, nullptr, is_copy};
        nodes_.set(id, fresh);
        any_ = true;
        if (!known) return;
        known->later = fresh;
        retire(*known);
    }

    GPUSCOPE_COLD void retire(node& ended) {
        if (std::exchange(ended.is_retired, true)) return;
        (retired_count_++ ? last_retired_->next_retired : first_retired_) = &ended;
        last_retired_ = &ended;
        if (retired_count_ <= max_retired) return;
        --retired_count_;
        forget(*std::exchange(first_retired_, first_retired_->next_retired));
    }

    GPUSCOPE_COLD void forget(node& ended) {
        if (ended.earlier) ended.earlier->later = ended.later;
        if (ended.later) ended.later->earlier = ended.earlier;
        if (nodes_.find(ended.id) == &ended) nodes_.erase(ended.id);
        delete &ended;
    }

    const cupti_api& cupti_;
    recorder& recorder_;
    std::atomic<bool> any_{false};

    os::mutex mutex_;
    pointer_index<node> nodes_;
    node *first_retired_ = nullptr, *last_retired_ = nullptr;
    size_t retired_count_ = 0;
    u32 last_place_ = 0;
};

}  // namespace cuda
GPUSCOPE_END_DETAIL
