// Records that have been matched with their launches, and wait to be added to the totals while a
// report is reading those.
#pragma once

#include <atomic>

#include "work.hpp"

GPUSCOPE_BEGIN_DETAIL

struct claimed_record {
    claimed_record() {}  // NOLINT(modernize-use-equals-default): spares filling in the origin

    void set(const abi::work_record& work, const kernel_symbol* of, const launch_origin& from) {
        record = &work;
        kernel = of;
        new (&origin) launch_origin(from);
    }

    const abi::work_record* record;
    const kernel_symbol* kernel;
    union {
        launch_origin origin;
    };
};

class record_backlog {
public:
    static constexpr size_t batch_size = 32;

    struct batch {
        abi::work_record records[batch_size];
        claimed_record claims[batch_size];
        size_t count = 0;
        batch* next = nullptr;
    };

    bool empty() const { return !first_; }

    /// At about 25 MB. It takes no lock.
    bool is_full() const { return batch_count_.load(std::memory_order_relaxed) >= 4096; }

    GPUSCOPE_COLD void push(list<claimed_record> claims) {
        for (const claimed_record& each : claims) {
            if (!first_ || last_->count == batch_size) {
                auto* const added = new batch;
                (first_ ? last_->next : first_) = added;
                last_ = added;
                ++batch_count_;
            }
            const size_t at = last_->count++;
            last_->claims[at].set(last_->records[at] = *each.record, each.kernel, each.origin);
        }
    }

    /// Holds the oldest batch, which has left the backlog. There must be one.
    class oldest {
    public:
        explicit oldest(record_backlog& of) : batch_(of.first_) {
            of.first_ = batch_->next;
            --of.batch_count_;
        }
        ~oldest() { delete batch_; }
        oldest(const oldest&) = delete;
        oldest& operator=(const oldest&) = delete;

        list<claimed_record> claims() const { return {batch_->claims, batch_->count}; }

    private:
        batch* batch_;
    };

private:
    batch* first_ = nullptr;
    batch* last_ = nullptr;
    std::atomic<size_t> batch_count_{0};
};

GPUSCOPE_END_DETAIL
