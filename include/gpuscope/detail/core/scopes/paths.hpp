// The tree of scope paths that all threads share. Nodes are never freed or moved, so launches,
// handles and per-thread trees point at them without a lock.
#pragma once

#include <atomic>

#include "../../base/arena.hpp"
#include "../../base/pointer_index.hpp"
#include "../totals/histogram.hpp"
#include "names.hpp"

GPUSCOPE_BEGIN_DETAIL

constexpr const char* overflow_name = "(other)";

enum class filter_answer : std::uint8_t { unknown, passes, fails };

struct scope_name {
    text value;
    u64 hash = 0;
    bool is_other = false;
    bool is_inferred = false;
    /// Of a pattern: it has stood for a hexadecimal id.
    bool has_hex_id = false;
    /// Such a scope has ended before one that began later on its thread, or on another thread.
    mutable std::atomic<bool> ends_out_of_order{false};
    /// And that other scope had been taken for its child.
    mutable std::atomic<bool> overlaps{false};
};

/// The scopes at one place in the tree whose names differ only in numbers.
struct name_family {
    std::atomic<size_t> name_count{0};
    /// New names no longer get a path of their own.
    std::atomic<bool> is_folded{false};
    bool has_gathered_ids = false;
    /// Their words say that the numbers count, so it takes fewer of them to fold.
    bool names_a_counter = false;
};

struct host_totals {
    i64 calls = 0;
    i64 ticks = 0;
    double declared_bytes = 0;
    double declared_flops = 0;
    /// How many of the calls have not ended. Pauses and resets leave it alone.
    i64 open = 0;
    /// Of the calls that no pause or reset has cut.
    i64 longest_ticks = 0;
    histogram durations;
};

struct scope_path;

/// The scopes at one moment.
struct scope_reading {
    /// Parents first. Paths that came later have higher numbers than these.
    list<const scope_path*> paths;
    /// By the paths' numbers.
    list<host_totals> host;
};

/// Executions of some kind of work.
struct tally {
    i64 count = 0;
    i64 timed_count = 0;
    i64 total_ns = 0;
    i64 bytes = 0;

    void add(const tally& other) {
        count += other.count;
        timed_count += other.timed_count;
        total_ns += other.total_ns;
        bytes += other.bytes;
    }

    /// Absent when there was work and none of it was timed.
    GPUSCOPE_COLD maybe<i64> time() const {
        return count && !timed_count ? maybe<i64>() : maybe<i64>(total_ns);
    }
};

struct scope_work {
    tally kernels, copies, memsets, allocations;
    i64 wait_count = 0;
    i64 wait_ticks = 0;
    i64 allocation_ticks = 0;
    i64 compile_count = 0;
    i64 compile_ticks = 0;
    i64 pageable_ns = 0;
    i64 idle_ns = 0;
    /// Children included.
    i64 peak_bytes = 0;
    /// It has work from replays of a graph, which did not open the scope again.
    bool is_replayed = false;
};

struct scope_path {
    scope_path* parent = nullptr;
    const scope_name* name = nullptr;
    text file;
    int line = 0;
    u32 depth = 0;
    /// Counts up from 0 at the root, so that a report can keep its figures in an array.
    u32 number = 0;
    /// Stands for every scope under `parent` that came after a limit was reached.
    bool other = false;
    /// Stands for the names of a family, and has their pattern for its own.
    std::atomic<bool> numbered{false};
    mutable std::atomic<filter_answer> filtered{filter_answer::unknown};
    /// The pattern of its name if that holds numbers, or else the name.
    std::atomic<const scope_name*> kind{nullptr};
    /// Its child for the work of other threads, once there is one.
    std::atomic<scope_path*> inferred_child{nullptr};

    // Written under the scope timer's lock.
    std::atomic<scope_path*> first_child{nullptr}, next_sibling{nullptr};
    std::atomic<name_family*> family{nullptr};
    scope_path* last_child = nullptr;
    /// Its name is a literal, and never folds.
    bool is_exact = false;
    /// The same for all paths that differ only in numbers.
    u64 shape = 0;

    // Guarded by `run_state::totals_mutex`.
    scope_work work;
    i64 live_bytes = 0;

    void note_live_bytes() { work.peak_bytes = larger(work.peak_bytes, live_bytes); }

    /// Parents before children; null after the last.
    GPUSCOPE_COLD scope_path* next_in_tree() const {
        if (first_child) return first_child;
        const scope_path* at = this;
        while (at && !at->next_sibling) at = at->parent;
        return at ? at->next_sibling.load() : nullptr;
    }

    /// They point into this tree, which outlives every report.
    GPUSCOPE_COLD list<text> names(arena& memory) const {
        const list<text> path{static_cast<text*>(memory.allocate(depth * sizeof(text))), depth};
        for (const scope_path* at = this; at->depth; at = at->parent)
            new (path.items + at->depth - 1) text(at->name->value);
        return path;
    }
};

class scope_tree {
public:
    static constexpr u32 max_depth = 64;

    scope_path& root() { return root_; }
    const scope_path& root() const { return root_; }
    size_t size() const { return children_.size() + 1; }

    /// Scopes that overlap lie beside each other, not within. So none goes under its own kind, and
    /// a path has at most three: more would make a path of each order in which they are opened.
    GPUSCOPE_COLD static scope_path& parent_for(scope_path& innermost, const scope_name* kind) {
        scope_path* parent = &innermost;
        if (!kind || !kind->overlaps) return *parent;
        for (scope_path* at = parent; at->depth; at = at->parent) {
            if (at->kind == kind) parent = at->parent;
        }
        int excess = -2;
        for (scope_path* at = parent; at->depth; at = at->parent)
            excess += at->kind.load()->overlaps;
        for (; excess > 0; parent = parent->parent) excess -= parent->kind.load()->overlaps;
        return *parent;
    }

    /// The child with that name. Without a name, or room for a new child, it is the overflow child.
    GPUSCOPE_COLD scope_path& child(scope_path& parent, const scope_name* name,
                                    const scope_name* kind, bool has_room) {
        if (parent.other) return parent;
        if (!name || name->is_other) name = kind = &other_name_;
        u64 key = mix(key_of(&parent)) ^ name->hash;
        scope_path* const found = children_.probe(
            key, [&](const scope_path& p) { return p.parent == &parent && p.name == name; });
        if (found) return *found;
        if (!has_room && !name->is_other) return child(parent, nullptr, nullptr, true);

        auto& added = memory_.make<scope_path>();
        added.parent = &parent;
        added.name = name;
        added.kind = kind;
        added.shape = mix(parent.shape + kind->hash);
        added.depth = parent.depth + 1;
        added.other = name->is_other;
        added.number = static_cast<u32>(size());
        children_.set(key, &added);
        (parent.last_child ? parent.last_child->next_sibling : parent.first_child) = &added;
        parent.last_child = &added;
        return added;
    }

protected:
    arena memory_;

private:
    pointer_index<scope_path> children_;
    scope_name other_name_{overflow_name, 1, true};
    scope_path root_;
};

/// The run's own tree, which also keeps the names and decides when a family of them folds.
class scope_paths : public scope_tree {
public:
    static constexpr size_t max_paths = 32768;
    static constexpr size_t max_name_bytes = size_t{4} << 20U;

    /// Where a scope of that name goes that is opened in `innermost`.
    GPUSCOPE_COLD scope_path& place(scope_path& innermost, text name, bool may_fold,
                                    const char* file, int line) {
        const scope_name* const pattern = may_fold ? pattern_of(name) : nullptr;
        const scope_name* own = intern(name, !pattern);
        scope_path& parent = parent_within_limits(innermost, pattern ? pattern : own);
        name_family* const family = pattern ? join_family(parent, *pattern, name) : nullptr;
        const bool folds = family && family->is_folded;
        if (pattern) own = folds ? pattern : intern(name, true);
        const size_t count = size();
        scope_path& path = child(parent, own, family ? pattern : own, !is_full());
        if (path.other) return publish(path);
        if (folds) path.numbered = true;
        path.is_exact |= !may_fold;
        if (path.is_exact || size() > count)
            path.family = folds || path.is_exact ? nullptr : family;
        if (size() > count && file) {
            path.file = memory_.copy(file);
            path.line = line;
        }
        return publish(path);
    }

    /// A child of `parent` that has the name of `model`.
    GPUSCOPE_COLD scope_path& place_like(scope_path& parent, const scope_path& model) {
        if (model.other) return publish(child(parent, nullptr, nullptr, true));
        if (model.name->is_inferred) return inferred_child(parent);
        scope_path& path =
            place(parent, model.name->value, !model.is_exact, model.file.data(), model.line);
        if (model.numbered) path.numbered = true;
        return path;
    }

    GPUSCOPE_COLD scope_path& inferred_child(scope_path& parent) {
        return publish(child(parent_within_limits(parent, nullptr), &inferred_name_,
                             &inferred_name_, !is_full()));
    }

    /// The paths that are complete, parents first. This alone needs no lock.
    GPUSCOPE_COLD list<const scope_path*> in_tree_order(arena& memory) const {
        const list<const scope_path*> paths = memory.make_list<const scope_path*>(published_);
        size_t count = 0;
        for (const scope_path* path = &root(); path; path = path->next_in_tree()) {
            if (path->number < paths.size()) paths.items[count++] = path;
        }
        return paths;
    }

    /// Paths cannot be freed, since handles and launches point at them. So a reset that finds the
    /// tree crowded makes room instead, a few times.
    void renew_room() {
        if (!is_crowded()) return;
        spent_paths_ = smaller(size(), 3 * max_paths);
        spent_name_bytes_ = smaller(name_bytes_, 3 * max_name_bytes);
    }

private:
    scope_path& publish(scope_path& path) {
        published_ = size();
        return path;
    }

    bool is_full() const {
        return size() > spent_paths_ + max_paths || names_.size() >= 2 * (spent_paths_ + max_paths);
    }

    bool is_crowded() const {
        return size() > spent_paths_ + max_paths / 2 ||
               name_bytes_ > spent_name_bytes_ + max_name_bytes / 2;
    }

    /// Two levels beyond the limit keep their names, as they may yet turn out to overlap. The last
    /// holds all that are deeper.
    static scope_path& parent_within_limits(scope_path& innermost, const scope_name* kind) {
        scope_path& parent = parent_for(innermost, kind);
        return parent.depth > max_depth + 1 ? *parent.parent : parent;
    }

    /// Null for a new name, unless it may be added and no limit is reached.
    GPUSCOPE_COLD scope_name* intern(text name, bool may_add) {
        const u64 hash = hash_bytes(name.data(), name.size());
        u64 key = hash;
        scope_name* found = names_.probe(key, [&](const scope_name& n) { return n.value == name; });
        if (found || !may_add || is_full() ||
            name.size() > spent_name_bytes_ + max_name_bytes - name_bytes_)
            return found;
        found = &memory_.make<scope_name>();
        found->value = memory_.copy(name);
        found->hash = hash;
        names_.set(key, found);
        name_bytes_ += name.size();
        return found;
    }

    /// Null for a name without numbers.
    GPUSCOPE_COLD const scope_name* pattern_of(text name) {
        for (size_t end = 1; has_hex_ids_ && end <= smaller<size_t>(name.size(), 200); ++end) {
            if (!name_pattern::is_in_word(name.view(), end - 1) ||
                name_pattern::is_in_word(name.view(), end))
                continue;
            const name_pattern with_id(name, end);
            const scope_name* const known = intern(with_id.value(), false);
            if (with_id.has_number() && known && known->has_hex_id) return known;
        }
        const name_pattern pattern(name);
        scope_name* const kept = pattern.has_number() ? intern(pattern.value(), true) : nullptr;
        if (kept && pattern.has_hex_id()) has_hex_ids_ = kept->has_hex_id = true;
        return kept;
    }

    /// Counts the name among its family, and folds one that has grown too large. In a crowded tree
    /// that is any which still gains names, so that ordinary scopes keep their room.
    GPUSCOPE_COLD name_family* join_family(scope_path& parent, const scope_name& pattern,
                                           text name) {
        const u64 key = mix(parent.shape + pattern.hash);
        name_family* family = families_.find(key);
        if (!family && !is_full()) {
            families_.set(key, family = &memory_.make<name_family>());
            family->names_a_counter = names_a_counter(pattern.value);
        }
        if (!family) return family;
        const u64 member_key = mix(key + hash_bytes(name.data(), name.size()));
        if (!family->is_folded && !families_.find(member_key)) {
            families_.set(member_key, family);
            const size_t most_names = family->names_a_counter ? 128 : 1024;
            family->is_folded = ++family->name_count > (is_crowded() ? 3 : most_names);
        }
        if (pattern.has_hex_id && family->name_count >= 64 && !family->has_gathered_ids)
            gather_ids(parent, pattern, *family);
        return family;
    }

    /// Ids such as "req a" may have come before any that was plainly hexadecimal.
    GPUSCOPE_COLD void gather_ids(scope_path& parent, const scope_name& pattern,
                                  name_family& family) {
        family.has_gathered_ids = true;
        const text prefix = slice(pattern.value, 0, pattern.value.view().find('#'));
        for (scope_path* path = parent.first_child; path; path = path->next_sibling) {
            const text name = path->name->value;
            if (path->family == &family || path->is_exact || !starts_with(name, prefix) ||
                pattern_of(name) != &pattern)
                continue;
            path->family = &family;
            path->kind = &pattern;
            ++family.name_count;
        }
    }

    pointer_index<scope_name> names_;
    /// By their place and pattern, and again by each of their names.
    pointer_index<name_family> families_;
    scope_name inferred_name_{"(other threads)", 2, false, true};
    std::atomic<size_t> published_{1};
    size_t name_bytes_ = 0;
    size_t spent_paths_ = 0;
    size_t spent_name_bytes_ = 0;
    bool has_hex_ids_ = false;
};

GPUSCOPE_END_DETAIL
