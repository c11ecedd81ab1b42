// Some things about a scope show only later: that its name counts, or that it overlaps those around
// it. A report therefore folds the run's paths into a tree of its own.
#pragma once

#include "../core/totals/work.hpp"
#include "field_access.hpp"
#include "scope_rows.hpp"

GPUSCOPE_BEGIN_DETAIL

class scope_folding {
public:
    GPUSCOPE_COLD scope_folding(arena& memory, const scope_reading& scopes) : memory_(memory) {
        const list<const scope_path*> named{scopes.paths.items + 1, scopes.paths.size() - 1};
        if (!judge(named, scopes.host)) return;
        shown_ = memory.make_list<scope_path*>(scopes.paths.size());
        shown_.items[0] = &tree_.root();
        for (const scope_path* const path : named) {
            const scope_name* const kind = path->kind;
            // Those that were taken for each other's children are in different families.
            const bool folds = path->family &&
                               (is_counting(path->family) || (kind->overlaps && is_counting(kind)));
            scope_path& parent = scope_tree::parent_for(*shown_[path->parent->number], kind);
            scope_path& shown = tree_.child(parent, folds ? kind : path->name, kind,
                                            parent.depth < scope_tree::max_depth);
            if (!shown.other && (folds || path->numbered)) shown.numbered = true;
            shown_.items[path->number] = &shown;
        }
        sums_ = memory.make_list<sum>(tree_.size());
    }

    /// Puts each entry under the path that is shown, and adds up those that meet.
    GPUSCOPE_COLD void fold(list<kernel_in_scope>& entries) {
        if (shown_.empty()) return;
        const size_t count = entries.count;
        entries.count = 0;
        for (size_t i = 0; i < count; ++i) {
            kernel_in_scope entry = entries.items[i];
            entry.path = shown_[entry.path->number];
            size_t& place = sums_.items[entry.path->number].latest_entry;
            if (place < entries.count && entries[place].path == entry.path) {
                entries.items[place].work.add(entry.work);
            } else {
                entries.items[place = entries.count++] = entry;
            }
        }
    }

    /// Takes note of a path's row, which must stay where it is. Parents come first.
    GPUSCOPE_COLD void add(const scope_path& path, scope_row& row) {
        if (shown_.empty()) return;
        const scope_path& shown = *shown_[path.number];
        if (shown.other && shown_[path.parent->number] == &shown) {
            row.host_ns = row.max_ns = {};  // it lies within another call of the same row
            row.histogram = {};
        }
        sum& total = sums_.items[shown.number];
        for (const histogram_bucket& bucket : row.histogram)
            total.durations.add(memory_, bucket.from_ns, bucket.count);
        if (!total.row) {
            total.row = &row;
            return;
        }
        drop_empty_times(*total.row);
        drop_empty_times(row);
        add_row(*total.row, row);
        total.row->counters = {};  // they are means
    }

    /// `rows` are those that were added.
    GPUSCOPE_COLD list<scope_row> folded(list<scope_row> rows) {
        if (shown_.empty()) return rows;
        rows = {memory_.make_list<scope_row>(tree_.size()).items, 0};
        for (const scope_path* path = &tree_.root(); path; path = path->next_in_tree()) {
            const sum& total = sums_[path->number];
            if (!total.row) continue;
            scope_row& row = rows.items[rows.count++] = *total.row;
            name_row(memory_, row, *path);
            fill_latency(memory_, row, total.durations, row.max_ns.or_zero());
            if (row.kernel_count == 0) row.kernel_ns = 0;
            if (row.copy_count == 0) row.copy_ns = 0;
            if (row.memset_count == 0) row.memset_ns = 0;
        }
        return rows;
    }

private:
    struct sum {
        scope_row* row = nullptr;
        histogram durations;
        size_t latest_entry = 0;
    };

    /// The 0 of a row without work must not pass for the time of another's untimed work.
    static void drop_empty_times(scope_row& row) {
        if (row.kernel_count == 0) row.kernel_ns = {};
        if (row.copy_count == 0) row.copy_ns = {};
        if (row.memset_count == 0) row.memset_ns = {};
    }

    /// One pass through a model's layers looks like counting, so it takes more names than a model
    /// has layers, unless they say what they count.
    static bool has_enough_names(const name_family& family) {
        return family.name_count >= (family.names_a_counter ? 20U : 128U);
    }

    bool is_counting(const void* family_or_pattern) const {
        return counting_.find(key_of(family_or_pattern)) != nullptr;
    }

    /// Finds the families whose names count, which is when they do not come again. Returns whether
    /// any path is shown as another.
    GPUSCOPE_COLD bool judge(list<const scope_path*> paths, list<host_totals> host) {
        pointer_index<size_t> calls;
        bool changes = false;
        for (const scope_path* const path : paths) {
            changes |= path->depth > scope_tree::max_depth || path->kind.load()->overlaps;
            const name_family* const family = path->family;
            if (!family || !has_enough_names(*family)) continue;
            size_t* count = calls.find(key_of(family));
            if (!count) calls.set(key_of(family), count = &memory_.make<size_t>());
            // A path that was entered only in pauses has still had a call.
            *count += static_cast<size_t>(larger<i64>(host[path->number].calls, 1));
        }
        for (const scope_path* const path : paths) {
            const name_family* const family = path->family;
            if (!family || is_counting(family)) continue;
            const size_t* const count = calls.find(key_of(family));
            if (!family->is_folded && !(count && 2 * *count < 3 * family->name_count)) continue;
            counting_.set(key_of(family), this);
            counting_.set(key_of(path->kind), this);
            changes = true;
        }
        return changes;
    }

    arena& memory_;
    scope_tree tree_;
    untyped_index counting_;
    /// By the numbers of the run's paths. Empty if each is shown as it is.
    list<scope_path*> shown_;
    /// By the numbers of the paths that are shown.
    list<sum> sums_;
};

GPUSCOPE_END_DETAIL
