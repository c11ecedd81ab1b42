// Remembers in which scope each node of a graph was captured, so that its work can go there when
// the graph is replayed. Cloning and instantiating copy a graph's nodes; records name the copies.
#pragma once

#include <atomic>
#include <utility>

#include "../../backend/graph_recorder.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace cuda {

class graph_scopes {
public:
    /// Records come late, so this many nodes are kept after their end or their update.
    static constexpr size_t max_retired = 131072;

    explicit graph_scopes(recorder& recorder) : recorder_(recorder) {}

    /// False while no scope has been opened inside a capture.
    bool any() const { return any_.load(std::memory_order_relaxed); }

    GPUSCOPE_COLD void captured(u64 id, captured_scopes scopes) {
        const os::lock held(mutex_);
        assign(id, scopes, false);
    }

    /// By a clone, an instantiation, or the update of an executable graph.
    GPUSCOPE_COLD void copied(u64 id, u64 original_id) {
        const os::lock held(mutex_);
        const node* const original = nodes_.find(original_id);
        assign(id, original ? original->scopes : captured_scopes{}, true);
    }

    GPUSCOPE_COLD void destroyed(u64 id) {
        const os::lock held(mutex_);
        node* const found = nodes_.find(id);
        if (found) found->is_copy ? retire(*found) : forget(*found);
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

    GPUSCOPE_COLD void assign(u64 id, captured_scopes scopes, bool is_copy) {
        if (scopes.node == scopes.capture) scopes = {};
        node* const known = nodes_.find(id);
        const captured_scopes before = known ? known->scopes : captured_scopes{};
        if (known) known->is_copy |= is_copy;
        if (scopes.node == before.node && scopes.capture == before.capture) return;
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

    recorder& recorder_;
    std::atomic<bool> any_{false};

    os::mutex mutex_;
    pointer_index<node> nodes_;
    node *first_retired_ = nullptr, *last_retired_ = nullptr;
    size_t retired_count_ = 0;
};

}  // namespace cuda
GPUSCOPE_END_DETAIL
