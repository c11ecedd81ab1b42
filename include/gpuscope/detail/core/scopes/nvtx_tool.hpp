// Shows our scopes as ranges to the tool that NVTX_INJECTION64_PATH names, such as Nsight Systems.
// That takes what NVTX's headers do: hand the tool tables, in which it sets its functions.
#pragma once

#include <atomic>
#include <string>

#include "../../abi/runtime_table.hpp"
#include "../../platform/libraries.hpp"
#include "../../platform/process.hpp"
#include "../../platform/threads.hpp"
#include "thread_scopes.hpp"

GPUSCOPE_BEGIN_DETAIL

/// Call its functions guarded, and never in a signal handler.
class nvtx_tool {
public:
    // A test checks these against NVIDIA's headers.
    static constexpr u32 callbacks_id = 1, version_id = 3;
    static constexpr int core_module = 1, last_module = 6;
    static constexpr unsigned start_id = 5, end_id = 7, push_id = 9, pop_id = 11, table_size = 16;

    using function = void (*)();
    struct callbacks_table {
        size_t size;
        int (*get_function_table)(int module, function*** table, unsigned* size);
    };
    struct version_table {
        size_t size;
        u32 version, reserved;
        void (*set_tool_version)(u32);
    };

    bool is_named() const { return !path_.empty(); }

    /// Why a tool that is named gets no ranges; else empty.
    text failure() const { return state_ == states::settled ? failure_ : text(); }

    /// Scopes that are known to end out of order cannot lie on the tool's stack.
    GPUSCOPE_COLD void begin(thread_scopes& thread, scope_frame& frame, const scope_path& path,
                             text name) {
        if (!attach()) return;
        const std::string terminated(name.view());
        pop_closed(thread, frame.below);
        if (frame.options & abi::scope_options::detached || path.kind.load()->ends_out_of_order ||
            thread.tool_depth == scope_tree::max_depth) {
            if (places[start_id] && places[end_id])
                frame.tool_range = get<u64(const char*)>(start_id)(terminated.c_str());
        } else {
            frame.tool_depth = static_cast<std::uint8_t>(++thread.tool_depth);
            get<int(const char*)>(push_id)(terminated.c_str());
        }
    }

    /// `thread` is the calling one, and may be null.
    GPUSCOPE_COLD static void end(thread_scopes* thread, u64 range) {
        if (range) get<void(u64)>(end_id)(range);
        if (thread) pop_closed(*thread, thread->frames.top());
    }

private:
    enum class states { untried, attaching, settled, given_up };

    /// The core module's functions, and then room for those of the others, which we never call.
    static inline function places[2 * table_size] = {};
    static inline function* tables[2][table_size + 1] = {};

    template <class Function>
    static Function* get(unsigned id) {
        return reinterpret_cast<Function*>(places[id]);
    }

    /// The range of a scope that has ended early lasts until those above it have ended too.
    GPUSCOPE_COLD static void pop_closed(thread_scopes& thread, const scope_frame* frame) {
        if (!thread.tool_depth) return;
        while (frame && !(frame->node && frame->tool_depth)) frame = frame->below;
        for (; thread.tool_depth > (frame ? frame->tool_depth : 0U); --thread.tool_depth)
            get<int()>(pop_id)();
    }

    GPUSCOPE_COLD bool attach() {
        states seen = states::untried;
        if (state_ == seen && state_.compare_exchange_strong(seen, states::attaching)) {
            load();
            state_ = states::settled;
        }
        // The wait has a limit, as this thread may hold the loader's lock.
        seen = states::attaching;
        if (!os::wait_until(2 * second, [this] { return state_ != states::attaching; }))
            state_.compare_exchange_strong(seen, states::given_up);
        return state_ == states::settled && is_attached_;
    }

    GPUSCOPE_COLD void load() {
        const os::library tool = os::library::open(memory_, path_.data(), failure_);
        int (*initialize)(const void* (*)(u32)) = nullptr;
        if (!tool || tool.symbol("gpuscope_library_version")) return;
        for (unsigned id = 1; id < table_size; ++id) {
            tables[0][id] = &places[id];
            tables[1][id] = &places[table_size + id];
        }
        is_attached_ = tool.resolve(initialize, "InitializeInjectionNvtx2") &&
                       initialize(table_with_id) && places[push_id] && places[pop_id];
        if (!is_attached_) failure_ = memory_.format("{} takes no ranges", {path_});
    }

    GPUSCOPE_COLD static const void* table_with_id(u32 id) {
        static constexpr callbacks_table callbacks{sizeof callbacks, get_function_table};
        static constexpr version_table version{sizeof version, 3, 0, ignore_version};
        if (id == callbacks_id) return &callbacks;
        return id == version_id ? &version : nullptr;
    }

    static void ignore_version(u32) {}

    GPUSCOPE_COLD static int get_function_table(int module, function*** table, unsigned* size) {
        if (module < core_module || module > last_module) return 0;
        if (table) *table = tables[module != core_module];
        if (size) *size = table_size;
        return 1;
    }

    /// Merely opening libgpuscope would bring its OpenCL layer in.
    GPUSCOPE_COLD text find_path() {
        const text path = os::variable_or_empty("NVTX_INJECTION64_PATH");
        return path.empty() || os::is_named(path, "libgpuscope") ? text() : memory_.copy(path);
    }

    arena memory_;
    const text path_ = find_path();
    text failure_;
    std::atomic<states> state_{states::untried};
    bool is_attached_ = false;
};

GPUSCOPE_END_DETAIL
