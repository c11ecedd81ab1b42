// Adding up rows of scopes: their histograms, and the names that count.
#pragma once

#include <set>

#include "../io/reader/report_reader.hpp"

namespace gpuscope::command {

void add_histogram(detail::arena& memory, growing_list<histogram_bucket>& sum,
                   list<histogram_bucket> part);

/// Sets its percentiles from its histogram and maximum.
void set_percentiles(scope_row& scope);

/// A run folds "step 1", "step 2" and so on into "step #" only once it has seen enough of them.
/// Before reports are added up or set against each other, what one has folded is folded in all.
class numbered_scopes {
public:
    void learn_from(const report_values& report);

    /// The result points into `report` and `memory`.
    report_values fold(detail::arena& memory, report_values report) const;

private:
    /// The same list if it has no name to fold.
    list<text> fold(detail::arena& memory, list<text> path) const;

    /// The keys of the folded rows' paths, with a pattern for every name.
    std::set<std::string> families_;
};

}  // namespace gpuscope::command
