// Device memory that the program holds, charged to the scope that allocated it.
#pragma once

#include "../base/pointer_index.hpp"
#include "scope_paths.hpp"

GPUSCOPE_BEGIN_DETAIL

class live_allocations {
public:
    static constexpr size_t max_live = 262144;

    /// `context` frees it by being destroyed; 0 when none does.
    GPUSCOPE_COLD void add(u64 key, u64 context, i64 bytes, scope_path& path) {
        remove(key);  // in case its release went unseen
        path.work.allocations.add({1, 0, 0, bytes});
        if (index_.size() >= max_live) {
            overflowed_ = true;
            return;
        }
        if (!spare_) {
            spare_ = &memory_.make<allocation>();
            spare_->next = all_;
            all_ = spare_;
        }
        allocation& entry = *spare_;
        index_.set(key, &entry);
        spare_ = entry.next_spare;
        entry = {key, context, bytes, &path, entry.next, nullptr};
        change_live_bytes(path, bytes);
    }

    GPUSCOPE_COLD void remove(u64 key) {
        allocation* const entry = index_.find(key);
        if (!entry) return;
        index_.erase(key);
        change_live_bytes(*entry->path, -entry->bytes);
        entry->path = nullptr;
        entry->next_spare = spare_;
        spare_ = entry;
    }

    GPUSCOPE_COLD void remove_all_of(u64 context) {
        for (const allocation* entry = all_; entry; entry = entry->next) {
            if (entry->path && entry->context == context) remove(entry->key);
        }
    }

    /// Some allocations could not be followed, so peaks are lower bounds.
    bool overflowed() const { return overflowed_; }

private:
    struct allocation {
        u64 key;
        u64 context;
        i64 bytes;
        /// Null while the entry is spare.
        scope_path* path;
        allocation* next;
        allocation* next_spare;
    };

    static void change_live_bytes(scope_path& path, i64 change) {
        for (scope_path* at = &path; at; at = at->parent) {
            at->live_bytes += change;
            if (at->live_bytes > at->work.peak_bytes) at->work.peak_bytes = at->live_bytes;
        }
    }

    arena memory_;
    pointer_index<allocation> index_;
    allocation* all_ = nullptr;
    allocation* spare_ = nullptr;
    bool overflowed_ = false;
};

GPUSCOPE_END_DETAIL
