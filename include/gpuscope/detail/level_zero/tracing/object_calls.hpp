// Follows the calls that make, change and destroy the program's objects.
#pragma once

#include "submissions.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace level_zero {

/// Carried from the prologue of zeEventPoolCreate, whose driver is given `desc`.
struct pool_request {
    pool_desc desc;
    pool_facts facts;
};

class object_calls : tracing_part {
public:
    using tracing_part::tracing_part;

    /// Objects are forgotten before the call, since another thread may get the handle right after.
    GPUSCOPE_COLD void before(role does, arguments args, pool_request& pool) {
        const os::lock held(shared_.mutex);
        handle subject = args.at(0);
        switch (does) {
            case role::create_pool: return plan_pool(args, pool);
            case role::destroy_pool: return objects_.streams.before_pool_destroyed(subject);
            case role::host_signal: return objects_.program_events.before_other_signal(subject);
            case role::destroy_event: return objects_.program_events.before_destroy(subject);
            case role::destroy_stream: return objects_.streams.remove(subject);
            case role::destroy_kernel: return objects_.describer.kernels.remove(subject);
            case role::destroy_fence: return objects_.fences.remove(subject);
            case role::destroy_graph: return objects_.graphs.remove_handle(subject);
            case role::destroy_context: return remove_context(subject, false);
            case role::reset_list:
                if (stream* const list = objects_.streams.find(subject))
                    objects_.streams.clear(*list);
                return;
            default: return;
        }
    }

    GPUSCOPE_NOINLINE void before_host_reset(handle event) {
        const os::lock held(shared_.mutex);
        objects_.program_events.before_host_reset(event);
    }

    GPUSCOPE_NOINLINE void after_setting_group_size(arguments args) {
        const os::lock held(shared_.mutex);
        objects_.describer.facts_of(args.at(0)).block = {args.at<u32>(1), args.at<u32>(2),
                                                         args.at<u32>(3)};
    }

    /// The call has succeeded.
    GPUSCOPE_COLD void after(const traced_call& call, arguments args, const pool_request& pool) {
        const os::lock held(shared_.mutex);
        arena& memory = shared_.memory;
        handle subject = args.at(0);
        const handle* const out = call.result ? args.at<handle*>(call.result) : nullptr;
        handle made = out ? *out : nullptr;
        graph_table& graphs = objects_.graphs;
        switch (call.does) {
            case role::get_devices:
            case role::get_tiles: return add_devices(call.does == role::get_tiles, args);
            case role::create_context:
                if (objects_.contexts.find(made)) remove_context(made, true);
                objects_.contexts.add(memory, made).is_foreign =
                    objects_.devices.drives_other_devices(subject);
                return;
            case role::create_queue:
            case role::create_immediate_list:
            case role::create_list: return add_stream(call.does, args, made);
            case role::close_list:
                if (stream* const list = objects_.streams.find(subject))
                    list->closed_in = recorder_.current_scope();
                return;
            case role::clone_list: return clone_list(subject, made);
            case role::change_kernels: return forget_kernel_names(subject);
            case role::begin_capture:
                return graphs.begin_capture(subject, call.source ? args.at(call.source) : nullptr);
            case role::pause_capture: return graphs.set_paused(subject, true);
            case role::resume_capture: return graphs.set_paused(subject, false);
            case role::end_capture: return graphs.end_capture(subject, made);
            case role::get_graph: return graphs.add_handle(made, graphs.capture_of(subject));
            case role::instantiate_graph: return graphs.add_handle(made, graphs.find(subject));
            case role::create_image_view:
                objects_.describer.images.add(memory, made) =
                    image_facts::of(args.at(1), *args.at<image_desc*>(2));
                return;
            case role::create_pool:
                objects_.program_events.pools.add(memory, made) = pool.facts;
                return;
            case role::create_event: return objects_.program_events.add_from_pool(made, subject);
            case role::create_counter_based_event: {
                const auto* const desc = args.at<flags_desc*>(2);
                objects_.program_events.add(
                    made, program_events::kind_of_counter_event(desc ? *desc : flags_desc()));
                return;
            }
            case role::create_event_on_counter:
                objects_.program_events.add(made, args.at(2) || args.at(3)
                                                      ? event_kind::opaque
                                                      : event_kind::plain_counter);
                return;
            case role::poll_event:
                objects_.streams.take_proof(subject);
                return objects_.program_events.after_query(subject);
            case role::get_pool_flags:
                if (const pool_facts* const known = objects_.program_events.pools.find(subject))
                    *args.at<u32*>(1) &= ~known->added_flags;
                return;
            default: return;
        }
    }

private:
    GPUSCOPE_COLD void remove_context(handle id, bool is_gone) {
        objects_.streams.remove_all_of(id, is_gone);
        // Destroying a graph writes to the events in it.
        const bool graphs_remain = objects_.graphs.clear_all_of(id);
        objects_.own_events.remove_all_of(id, is_gone || graphs_remain);
        objects_.contexts.remove(id);
        recorder_.memory().context_destroyed(key_of(id));
    }

    GPUSCOPE_COLD void plan_pool(arguments args, pool_request& pool) {
        pool.facts = {};
        const pool_desc*& desc = args.at<const pool_desc*>(1);
        const context_facts* const context = objects_.contexts.find(args.at(0));
        if (!desc || (context && context->is_foreign)) return;
        pool = {*desc, program_events::plan_pool(*desc)};
        pool.desc.flags |= pool.facts.added_flags;
        desc = &pool.desc;
    }

    GPUSCOPE_COLD void add_devices(bool are_tiles, arguments args) {
        const handle* const listed = args.at<handle*>(2);
        // Offered more room than it has devices, driver 22.43 does not correct the count.
        u32 count = 0;
        (are_tiles ? api_.get_tiles : api_.get_devices)(args.at(0), &count, nullptr);
        if (count > *args.at<u32*>(1)) count = *args.at<u32*>(1);
        if (!are_tiles && (listed || !count)) shared_.log->listed_devices = true;
        device* const parent = are_tiles ? &objects_.devices.find_or_add(args.at(0)) : nullptr;
        for (u32 i = 0; listed && i < count; ++i)
            objects_.devices.find_or_add(listed[i], args.at(0), parent, i);
    }

    GPUSCOPE_COLD static bool is_changeable(const list_desc& desc) {
        // Any extension but the hint to offload copies may make it mutable.
        for (const void* link = desc.next; link;) {
            const auto& extension = *static_cast<const flags_desc*>(link);
            if (extension.type != copy_offload_type) return true;
            link = extension.next;
        }
        return desc.flags & cloneable_list;
    }

    GPUSCOPE_COLD void add_stream(role does, arguments args, handle made) {
        const bool is_regular = does == role::create_list;
        stream& added =
            objects_.streams.add(made, args.at(0), objects_.devices.find_or_add(args.at(1)),
                                 is_regular, is_regular && is_changeable(*args.at<list_desc*>(2)));
        if (is_regular) {
            const list_desc& desc = *args.at<list_desc*>(2);
            added.ordinal = desc.ordinal;
            added.in_order = desc.flags & in_order_list;
        } else {
            const queue_desc& desc = *args.at<queue_desc*>(2);
            added.is_queue = does == role::create_queue;
            added.ordinal = desc.ordinal;
            added.in_order = desc.flags & in_order_queue;
            added.converts_events = added.in_order && !added.is_queue;
            if (added.converts_events)
                added.markers = &objects_.own_events.stock_for(added.context, *added.on,
                                                               event_use::marking_on_counter);
            added.synchronous = desc.mode == synchronous_mode;
        }
    }

    GPUSCOPE_COLD void clone_list(handle id, handle made) {
        const stream* const original = objects_.streams.find(id);
        if (!original || !original->changeable) return;
        stream& clone = objects_.streams.add(made, original->context, *original->on, true, true);
        for (const command* each = original->commands; each; each = each->next)
            objects_.streams.record(clone, *each);
    }

    GPUSCOPE_COLD void forget_kernel_names(handle id) {
        const stream* const list = objects_.streams.find(id);
        for (command* each = list ? list->commands : nullptr; each; each = each->next) {
            if (!each->kernel) continue;
            each->record.symbol = "(kernel of a mutated list)";
            each->kernel = &recorder_.symbol_of(each->record.symbol);
        }
    }
};

}  // namespace level_zero
GPUSCOPE_END_DETAIL
