// What summing rows of any kind needs.
#pragma once

#include <gpuscope/detail/base/arena.hpp>
#include <string>
#include <unordered_map>

namespace gpuscope::command {

/// The sum stays absent until some part is measured.
template <class T>
void add_measured(maybe<T>& sum, maybe<T> part) {
    if (part) sum = *sum + *part;
}

/// Rows in the order in which their keys first came.
template <class Row>
class keyed_rows {
public:
    explicit keyed_rows(detail::arena& memory) : memory_(memory) {}

    /// The row that has this key; null if the key was new and `first` has become its row.
    Row* find_or_add(std::string key, const Row& first) {
        const auto [found, is_new] = index_.try_emplace(std::move(key), rows.size());
        if (is_new) memory_.append(rows) = first;
        return is_new ? nullptr : rows.items + found->second;
    }

    /// The row that has this key, which starts as `first`.
    Row& at(std::string key, const Row& first) {
        Row* const known = find_or_add(std::move(key), first);
        return known ? *known : rows.items[rows.size() - 1];
    }

    list<Row> rows;

private:
    detail::arena& memory_;
    std::unordered_map<std::string, std::size_t> index_;
};

}  // namespace gpuscope::command
