// Events of our own, for work that brings none with timestamps.
#pragma once

#include "objects.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace level_zero {

struct event_block {
    static constexpr u32 size = 256;

    handle pool = nullptr;
    /// Host memory, allocated when first needed.
    kernel_timestamps* copies = nullptr;
    u32 used = 0;
    event_block* next = nullptr;
    tracked_event events[size];
};

/// For one device in one context.
struct event_stock {
    handle context = nullptr;
    device* on = nullptr;
    event_block* blocks = nullptr;
    /// Oldest first, to give the device time to be done with an event before it is reset.
    tracked_event* first_free = nullptr;
    tracked_event* last_free = nullptr;
    event_stock* next = nullptr;

    bool must_grow() const { return !first_free && (!blocks || blocks->used == event_block::size); }
};

/// Call with the session's lock held.
class own_events {
public:
    static constexpr u32 max_blocks = 256;

    explicit own_events(session& owner) : session_(owner), api_(owner.api) {}

    GPUSCOPE_COLD event_stock& stock_for(handle context, device& on) {
        for (event_stock* stock = stocks_; stock; stock = stock->next) {
            if (stock->context == context && stock->on == &on) return *stock;
        }
        void* const place = spare_stocks_.take(session_.memory, sizeof(event_stock));
        return *(stocks_ = new (place) event_stock{context, &on, {}, {}, {}, stocks_});
    }

    /// An unsignalled event; null when there is none to be had.
    tracked_event* take(event_stock& stock) {
        tracked_event* const taken = stock.first_free;
        if (GPUSCOPE_UNLIKELY(!taken)) return create(stock);
        stock.first_free = taken->next;
        return rearm(*taken) ? taken : nullptr;
    }

    /// For one that nothing will signal any more.
    static void give_back(tracked_event& event) {
        event_stock& stock = *event.stock;
        event.kept_by_list = event.marks_copy = false;
        event.next = nullptr;
        (stock.first_free ? stock.last_free->next : stock.first_free) = &event;
        stock.last_free = &event;
    }

    bool rearm(tracked_event& event) {
        if (GPUSCOPE_LIKELY(event.was_read &&
                            session_.log.check("zeEventHostReset", api_.reset_event(event.id))))
            event.was_read = false;
        return !event.was_read;
    }

    /// Gives `event` a place for the device to copy timestamps to.
    GPUSCOPE_COLD bool provide_copy(tracked_event& event) {
        event_block* block = event.stock->blocks;
        while (block->pool != event.pool) block = block->next;
        const flags_desc desc{host_memory_desc_type};
        void* memory = block->copies;
        if (!memory &&
            !session_.log.check("zeMemAllocHost",
                                api_.allocate_on_host(event.stock->context, &desc,
                                                      event_block::size * sizeof(kernel_timestamps),
                                                      64, &memory))) {
            return false;
        }
        block->copies = static_cast<kernel_timestamps*>(memory);
        event.copy = new (block->copies + (&event - block->events)) kernel_timestamps;
        return true;
    }

    /// Before the context is destroyed.
    GPUSCOPE_COLD void destroy_all_of(handle context) {
        for (event_stock** link = &stocks_; *link;) {
            event_stock* const stock = *link;
            if (stock->context != context) {
                link = &stock->next;
                continue;
            }
            while (event_block* const block = stock->blocks) {
                for (u32 i = 0; i < block->used; ++i) api_.destroy_event(block->events[i].id);
                api_.destroy_pool(block->pool);
                if (block->copies) api_.free_memory(context, block->copies);
                stock->blocks = block->next;
                spare_blocks_.give(block);
                --block_count_;
            }
            *link = stock->next;
            spare_stocks_.give(stock);
        }
    }

private:
    GPUSCOPE_COLD tracked_event* create(event_stock& stock) {
        if (stock.must_grow() && !grow(stock)) return nullptr;
        event_block& block = *stock.blocks;
        tracked_event& event = block.events[block.used];
        event_desc desc;
        desc.index = block.used;
        if (!session_.log.check("zeEventCreate", api_.create_event(block.pool, &desc, &event.id)))
            return nullptr;
        ++block.used;
        event.kind = event_kind::own;
        event.pool = block.pool;
        event.stock = &stock;
        return &event;
    }

    GPUSCOPE_COLD bool grow(event_stock& stock) {
        if (block_count_ == max_blocks) return false;
        auto* const block =
            new (spare_blocks_.take(session_.memory, sizeof(event_block))) event_block;
        pool_desc desc;
        desc.flags = pool_flag::host_visible | pool_flag::timestamps;
        desc.count = event_block::size;
        if (!session_.log.check(
                "zeEventPoolCreate",
                api_.create_pool(stock.context, &desc, 1, &stock.on->id, &block->pool))) {
            spare_blocks_.give(block);
            return false;
        }
        block->next = stock.blocks;
        stock.blocks = block;
        ++block_count_;
        return true;
    }

    session& session_;
    const vendor_api& api_;
    event_stock* stocks_ = nullptr;
    spares spare_stocks_, spare_blocks_;
    u32 block_count_ = 0;
};

}  // namespace level_zero
GPUSCOPE_END_DETAIL
