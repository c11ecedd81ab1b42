// Finds the scope for work that was captured into a graph in one scope, and launched in another.
#pragma once

#include "recorder.hpp"

GPUSCOPE_BEGIN_DETAIL

/// The scopes that were innermost as a capture began, and as one of its nodes was added.
struct captured_scopes {
    const scope_path* capture = nullptr;
    const scope_path* node = nullptr;
};

/// Call these with no lock held.
class graph_recorder {
public:
    explicit graph_recorder(recorder& of) : of_(of) {}

    /// The scope that the calling thread's work goes to.
    const scope_path& scope_of_work() const { return of_.run_.scopes.path_of_work(); }

    struct launch {
        /// Null if it is left out of the report, or not known.
        scope_path* path;
        /// Its place among all launches.
        u64 number;
    };

    launch find_launch(u64 id) const {
        launch found{};
        const os::lock held(of_.state_.launches_mutex);
        found.path = of_.state_.ledger.path_of(id, found.number);
        return found;
    }

    /// Null for the launch's own scope.
    scope_path* place(const launch& of, captured_scopes scopes) const {
        if (!of.path || !scopes.node) return nullptr;
        return &of_.run_.scopes.path_in_graph(*of.path, *scopes.capture, *scopes.node);
    }

private:
    recorder& of_;
};

GPUSCOPE_END_DETAIL
