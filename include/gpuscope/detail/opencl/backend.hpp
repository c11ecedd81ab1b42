// The runtime's side of the OpenCL back end. The ICD loader accepts a layer only from a shared
// library, so the calls are intercepted in libgpuscope, which reports here through a C table.
#pragma once

#include <atomic>

#include "../abi/backend_tables.hpp"
#include "../backend/backend.hpp"
#include "../backend/library_loads.hpp"
#include "../platform/files.hpp"
#include "diagnosis.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace opencl {

class opencl_backend final : public backend {
public:
    GPUSCOPE_COLD explicit opencl_backend(recorder& to) : backend(to) { instance = this; }

    void start() override {}
    /// Listing the platforms leaves a driver fit for a forked child.
    bool vendor_has_started() override { return has_used_device_; }

    GPUSCOPE_COLD backend_status status(arena& memory) override {
        const list<text> modules = os::loaded_modules(memory);
        layer_facts facts;
        facts.loader = os::find_module(modules, loader_name);
        facts.attached = attached_;
        facts.has_library = has_library_;
        if (const char* const path = offered_) facts.offered = path;
        if (!facts.attached && !facts.loader.empty()) facts.driver = find_driver(memory, modules);

        backend_status status;
        status.in_use = !facts.loader.empty();
        status.listening = facts.attached;
        status.untimed_work_hides_gaps = queues_in_doubt_ > 0;
        if (!is_too_early_to_tell(modules, facts)) status.problem = diagnose(memory, facts);
        const bool has_losses = missing_records() || recorder_.records().untimed;
        if (!status.problem && !has_losses && has_seen(abi::coarse_work::command_buffer))
            status.problem = explain_command_buffers(memory);
        status.note = describe_coarse_copies(memory, has_seen(abi::coarse_work::mapping),
                                             has_seen(abi::coarse_work::initial_contents));
        if (status.in_use)
            memory.append(status.counters).problem = explain_lack_of_counters(memory);
        return status;
    }

    const void* table() const override { return &table_; }

private:
    static constexpr text loader_name = os::on_windows ? "OpenCL" : "libOpenCL";
    static inline opencl_backend* instance = nullptr;

    /// These come with every launch. In a cold function they would be optimised as little as it is.
    static void add_launch_entries(abi::layer_table& table) {
        table.running = []() noexcept {
            if (GPUSCOPE_LIKELY(instance->recorder_.is_running())) return true;
            instance->recorder_.note_unmeasured_work();
            return false;
        };
        table.is_paused = []() noexcept { return instance->recorder_.is_paused(); };
        table.launched = [](const abi::launch_event* event) noexcept {
            if_running([&](recorder& to) {
                const size_t size = instance->row_sizes_.launch_event;
                GPUSCOPE_LIKELY(size >= sizeof *event) ? to.launched(*event)
                                                       : to.launched(read_row(event, size));
            });
        };
        table.launched_untraced = [](const abi::queue_key* queue) noexcept {
            instance->recorder_.launched_untraced(*queue);
        };
        table.recorded = [](const abi::work_record* record) noexcept {
            const size_t size = instance->row_sizes_.work_record;
            if (GPUSCOPE_UNLIKELY(size < sizeof *record)) return recorded(read_row(record, size));
            recorded(*record);
        };
        table.begin_wait = []() noexcept { return instance->recorder_.begin_wait(); };
        table.took_long = [](abi::wait_mark mark) noexcept {
            return os::ticks_between(mark.ticks, instance->recorder_.clock().now()) >
                   instance->long_call_ticks_;
        };
        table.wants_sync = [](const char* symbol) noexcept {
            bool wanted = false;
            if (GPUSCOPE_UNLIKELY(instance->recorder_.options().sync))
                if_running([&](recorder& to) { wanted = to.wants_sync(symbol); });
            return wanted;
        };
    }

    GPUSCOPE_COLD static abi::layer_table make_table() {
        abi::layer_table table{};
        add_launch_entries(table);
        table.size = sizeof table;
        table.offered = [](const char* path) noexcept {
            instance->offered_ = path;
            instance->has_library_ = true;
        };
        table.attached = []() noexcept { instance->attached_ = true; };
        table.describe_device = [](u32 index, const char* name,
                                   const unsigned char* uuid) noexcept {
            if_running([&](recorder& to) {
                instance->has_used_device_ = true;
                to.describe_device(index, name, uuid, {});
                instance->stop_before_driver_exits();
            });
        };
        table.expect_no_record = [](u64 id) noexcept {
            if_running([&](recorder& to) { to.expect_no_record(id); });
        };
        table.end_wait = [](abi::wait_mark mark, const abi::queue_key* drained) noexcept {
            instance->launches_at_wait_.store(mark.launches, std::memory_order_relaxed);
            if_running([&](recorder& to) { to.end_wait(mark, drained); });
        };
        table.allocated = [](u64 key, u64 bytes, abi::wait_mark mark) noexcept {
            if_running([&](recorder& to) {
                instance->has_used_device_ = true;
                to.memory().allocated(key, 0, bytes);
                to.memory().end_call(mark);
            });
        };
        table.freed = [](u64 key) noexcept {
            if_running([&](recorder& to) { to.memory().freed(key); });
        };
        table.failed = [](const abi::error_event* event) noexcept {
            if_running([&](recorder& to) {
                instance->has_used_device_ = true;
                to.failed(read_row(event, instance->row_sizes_.error_event));
            });
        };
        table.end_own_wait = [](abi::wait_mark mark, const abi::queue_key* drained) noexcept {
            if_running([&](recorder& to) { to.end_own_wait(mark, *drained); });
        };
        table.declare_rows = [](abi::row_sizes sizes) noexcept { instance->row_sizes_ = sizes; };
        table.work_may_show = []() noexcept { instance->work_may_show_ = true; };
        table.waiting = [](bool entering) noexcept { instance->recorder_.note_waiting(entering); };
        table.unseen_call = [](const char* name) noexcept {
            if_running([&](recorder& to) { to.unseen_call(name); });
        };
        table.unseen_function = [](const char* name) noexcept {
            if_running([&](recorder& to) { to.unseen_function(name); });
        };
        table.compiled = [](abi::wait_mark mark) noexcept {
            if_running([&](recorder& to) { to.compiled(mark); });
        };
        table.saw_coarse_work = [](abi::coarse_work kind) noexcept {
            instance->coarse_work_ |= static_cast<u32>(kind);
        };
        table.copied_without_command = [](const abi::work_record* record) noexcept {
            if_running([&](recorder& to) {
                to.copied_untimed(read_row(record, instance->row_sizes_.work_record));
            });
        };
        table.set_flush = [](void (*flush)() noexcept) noexcept { instance->flush_ = flush; };
        table.watch_loaders = [](void (*on_loader)() noexcept) noexcept {
            if_running([&](recorder&) {
                if (may_have_driver() && !instance->on_loader_.exchange(on_loader))
                    library_loads::add(instance->load_listener_);
            });
        };
        table.untraced_work_may_run = []() noexcept { ++instance->queues_in_doubt_; };
        table.untraced_work_ran = [](const abi::work_record* bounds) noexcept {
            if_running([&](recorder& to) {
                const abi::work_record own = read_row(bounds, instance->row_sizes_.work_record);
                to.untraced_work_ran(own);
                instance->queues_in_doubt_ -= is_timed(own);
            });
        };
        table.keep_symbol = [](const char* symbol) noexcept {
            const char* kept = nullptr;
            if_running([&](recorder& to) {
                const kernel_symbol& known = to.symbol_of(symbol);
                if (!known.other) kept = known.symbol.data();
            });
            return kept;
        };
        return table;
    }

    GPUSCOPE_COLD static bool may_have_driver() {
        return os::variable("OCL_ICD_FILENAMES") || os::variable("OCL_ICD_VENDORS") ||
               os::exists("/etc/OpenCL/vendors");
    }

    GPUSCOPE_COLD static void on_library_load(text path) {
        if (os::is_named(path, loader_name) && instance->recorder_.is_running())
            instance->on_loader_.load()();
    }

    bool has_seen(abi::coarse_work kind) const { return coarse_work_ & static_cast<u32>(kind); }

    /// libgpuscope offers its layer only after the first snapshot, and the loader opens its drivers
    /// before its layers.
    GPUSCOPE_COLD bool is_too_early_to_tell(list<text> modules, const layer_facts& facts) {
        if (has_stopped() && !recorder_.is_cut_short()) return false;
        if (!facts.has_library) return !os::find_module(modules, "libgpuscope").empty();
        if (facts.driver.empty()) return false;
        if (!driver_seen_ns_) driver_seen_ns_ = os::steady_ns();
        return os::steady_ns() - driver_seen_ns_ < 2 * second;
    }

    /// Completion callbacks may trail the wait that the program has just come out of.
    GPUSCOPE_COLD void on_catch_up() override {
        if (launches_at_wait_ != recorder_.launch_count()) return;
        os::wait_until(100 * millisecond, [this] { return !recorder_.records().outstanding; });
    }

    GPUSCOPE_COLD void on_stop() override {
        // Work that the program has abandoned must not get to show itself.
        const bool is_hurried = work_may_show_ && !program_runs_on();
        const i64 abandoned =
            is_hurried ? static_cast<i64>(recorder_.launch_count() - launches_at_wait_) : 0;
        // After a signal, the interrupted thread may hold a lock of the driver's.
        const auto flush = flush_.load();
        if (flush && !is_hurried && !recorder_.is_cut_short() && recorder_.records().outstanding)
            flush();
        for (final_wait end(recorder_, program_runs_on(),
                            is_hurried ? 50 * millisecond : unfinished_work_limit);
             recorder_.records().outstanding > abandoned && end.wait();) {
        }
    }

    /// The layer may be of another release, whose rows are shorter or longer.
    template <class Row>
    GPUSCOPE_COLD static Row read_row(const Row* theirs, size_t their_size) {
        Row row;
        std::memcpy(&row, theirs, smaller(their_size, sizeof row));
        return row;
    }

    template <class Step>
    static void if_running(Step step) noexcept {
        if (instance->recorder_.is_running()) guarded_quickly([&] { step(instance->recorder_); });
    }

    static void recorded(const abi::work_record& record) noexcept {
        // The recorder only reads it.
        if_running([&](recorder& to) { to.recorded({const_cast<abi::work_record*>(&record), 1}); });
    }

    /// Exit handlers run in reverse, and the driver has registered its own by now.
    GPUSCOPE_COLD void stop_before_driver_exits() {
        if (exit_handler_set_.exchange(true)) return;
        os::at_exit([] { instance->stop_before_vendor_exits(); });
    }

    /// Every driver exports this function, as does the loader.
    GPUSCOPE_COLD static text find_driver(arena& memory, list<text> modules) {
        for (const text path : modules) {
            if (os::is_named(path, loader_name)) continue;
            const os::library library = os::library::loaded(path.data());
            void* const entry = library ? library.symbol("clGetExtensionFunctionAddress") : nullptr;
            if (entry && os::module_path_of(memory, entry) == path) return path;
        }
        return {};
    }

    std::atomic<const char*> offered_{nullptr};
    std::atomic<bool> has_library_{false};
    std::atomic<bool> attached_{false};
    std::atomic<bool> has_used_device_{false};
    /// When a snapshot first found a driver but no layer; 0 before that.
    std::atomic<i64> driver_seen_ns_{0};
    /// How many launches came before the program's latest wait.
    std::atomic<u64> launches_at_wait_{0};
    /// Those on which untraced work may be running.
    std::atomic<i64> queues_in_doubt_{0};
    std::atomic<bool> work_may_show_{false};
    std::atomic<bool> exit_handler_set_{false};
    std::atomic<u32> coarse_work_{0};
    std::atomic<void (*)() noexcept> flush_{nullptr};
    std::atomic<void (*)() noexcept> on_loader_{nullptr};
    load_listener load_listener_{on_library_load};
    const u64 long_call_ticks_ = 200 * recorder_.clock().rough_ticks_per_us();
    abi::row_sizes row_sizes_;
    const abi::layer_table table_ = make_table();
};

}  // namespace opencl
GPUSCOPE_END_DETAIL
