// A Level Zero program that does what its standard input says, and prints every call that does not
// succeed. Objects go by names; each thread has its own besides those made before it began.
#include <dlfcn.h>
#include <level_zero/zet_api.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <functional>
#include <gpuscope/report.hpp>
#include <map>
#include <thread>

#include "newer_api.hpp"
#include "script.hpp"

namespace {

/// Calls by name, since the headers here may be older than the loader.
template <class... Arguments>
bool call(const char* name, Arguments... arguments) {
    auto* const function = reinterpret_cast<unsigned (*)(Arguments...)>(dlsym(RTLD_DEFAULT, name));
    const unsigned result = function ? function(arguments...) : 0xdead;
    if (result) std::printf("%s %#x\n", name, result);
    return result == 0;
}

constexpr void* none = nullptr;
constexpr uint64_t for_ever = UINT64_MAX;

/// SPIR-V for a kernel that does nothing.
std::vector<uint32_t> empty_kernel(const std::string& name) {
    const auto name_words = static_cast<uint32_t>(name.size() / 4 + 1);
    std::vector<uint32_t> code{0x07230203,
                               0x10000,
                               0,
                               5,
                               0,
                               0x20011,
                               4,
                               0x20011,
                               6,
                               0x3000e,
                               2,
                               2,
                               (3 + name_words) << 16U | 15U,
                               6,
                               1};
    code.resize(code.size() + name_words);
    std::memcpy(&code[code.size() - name_words], name.data(), name.size());
    code.insert(code.end(),
                {0x20013, 2, 0x30021, 3, 2, 0x50036, 2, 1, 0, 3, 0x200f8, 4, 0x100fd, 0x10038});
    return code;
}

struct thread_end {
    ~thread_end() {
        if (last_act) last_act();
    }

    std::function<void()> last_act;
};

thread_local thread_end this_thread_end;

class interpreter {
public:
    void run(const std::vector<statement>& block) {
        for (const statement& each : block) {
            if (control(each) || create(each) || append(each) || use_graphs(each) ||
                use_images(each) || use_metrics(each) || act(each))
                continue;
            std::printf("no such command: %s\n", each[0].c_str());
            std::exit(2);
        }
    }

private:
    bool control(const statement& s) {
        if (s[0] == "scope") {
            const gpuscope::scope named{s[1]};
            run(s.block);
        } else if (s[0] == "repeat") {
            for (long long i = s.number(1); i > 0; --i) run(s.block);
        } else if (s[0] == "threads") {
            std::vector<std::thread> threads;
            for (long long i = s.number(1); i > 0; --i) {
                threads.emplace_back([copy = *this, &s]() mutable {
                    this_thread_end.last_act = {};  // made first, so destroyed after the layer's
                    copy.run(s.block);
                });
            }
            for (std::thread& thread : threads) thread.join();
        } else if (s[0] == "fork") {
            std::fflush(stdout);
            if (fork() == 0) {
                run(s.block);
                std::exit(0);
            }
            wait(nullptr);
        } else if (s[0] == "at_exit") {
            static auto* const later = new std::pair(*this, s.block);
            std::atexit([] { later->first.run(later->second); });
        } else if (s[0] == "at_thread_end") {
            this_thread_end.last_act = [copy = *this, s]() mutable { copy.run(s.block); };
        } else if (s[0] == "exit") {
            std::exit(0);
        } else if (s[0] == "say") {
            std::puts(s[1].c_str());
        } else if (s[0] == "sleep") {
            usleep(static_cast<useconds_t>(s.number(1) * 1000));
        } else if (s[0] == "until") {  // on gpuscope's clock, which windows follow
            if (gpuscope::enabled()) {
                const std::chrono::nanoseconds age(gpuscope::snapshot().processes[0].wall_ns);
                std::this_thread::sleep_for(std::chrono::milliseconds(s.number(1)) - age);
            }
        } else if (s[0] == "note") {
            std::fprintf(stderr, "note %s\n", s[1].c_str());
        } else if (s[0] == "unset") {
            unsetenv(s[1].c_str());
        } else if (s[0] == "load") {
            if (!dlopen(s[1].c_str(), RTLD_LAZY | RTLD_GLOBAL)) std::puts(dlerror());
        } else if (s[0] == "loaded") {
            if (dlopen(s[1].c_str(), RTLD_LAZY | RTLD_NOLOAD))
                std::printf("%s is loaded\n", s[1].c_str());
        } else if (s[0] == "variable") {
            std::printf("%s %s\n", s[1].c_str(), std::getenv(s[1].c_str()) ? "set" : "unset");
        } else if (s[0] == "gpuscope") {
            if (s[1] == "pause") gpuscope::pause();
            if (s[1] == "resume") gpuscope::resume();
            if (s[1] == "reset") gpuscope::reset();
            if (s[1] == "finish") gpuscope::finish();
            if (s[1] == "snapshot" && gpuscope::enabled())
                std::cerr << gpuscope::snapshot().summary();
        } else {
            return false;
        }
        return true;
    }

    void initialise(const statement& s) {
        uint32_t count = 1;
        const newer::flags_desc desc{newer::init_drivers_type, nullptr, 1};
        const bool ready = s.has("drivers")
                               ? call("zeInitDrivers", &count, &driver_, &desc)
                               : call("zeInit", 0) && call("zeDriverGet", &count, &driver_);
        count = 8;
        if (!ready || !call("zeDeviceGet", driver_, &count, devices_) || !count) std::exit(3);
        device_ = devices_[0];
        const ze_context_desc_t context{ZE_STRUCTURE_TYPE_CONTEXT_DESC, nullptr, 0};
        call("zeContextCreate", driver_, &context, &named_["context"]);
    }

    void create_event(const statement& s) {
        void** const out = &named_[s[1]];
        const newer::flags_desc counter{newer::counter_event_type, nullptr,
                                        newer::counter_on_any_list | newer::counter_host_visible |
                                            (s.has("timed") ? newer::counter_timestamps : 0)};
        if (s.has("extension")) {
            call_extension("zexCounterBasedEventCreate2", context(), device_, &counter, out);
            return;
        }
        if (s.has("core")) {
            call("zeEventCounterBasedCreate", context(), device_, &counter, out);
            return;
        }
        const newer::flags_desc extension{newer::counter_pool_type, nullptr,
                                          newer::counter_on_any_list};
        const ze_event_pool_desc_t pool{
            ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, s.has("counter") ? &extension : nullptr,
            (s.has("hidden") ? 0U : 1U) | (s.has("ipc") ? 2U : 0U) | (s.has("timed") ? 4U : 0U), 1};
        const ze_event_desc_t desc{ZE_STRUCTURE_TYPE_EVENT_DESC, nullptr, 0, 0, 0};
        call("zeEventPoolCreate", context(), &pool, 0, none, &named_[s[1] + ".pool"]);
        call("zeEventCreate", named_[s[1] + ".pool"], &desc, out);
    }

    void create_kernel(const statement& s) {
        const std::vector<uint32_t> code = empty_kernel(s[1]);
        const ze_module_desc_t source{ZE_STRUCTURE_TYPE_MODULE_DESC,
                                      nullptr,
                                      ZE_MODULE_FORMAT_IL_SPIRV,
                                      4 * code.size(),
                                      reinterpret_cast<const uint8_t*>(code.data()),
                                      "",
                                      nullptr};
        const ze_kernel_desc_t desc{ZE_STRUCTURE_TYPE_KERNEL_DESC, nullptr, 0, s[1].c_str()};
        void*& module = named_[s[1] + ".module"];
        call("zeModuleCreate", context(), device_, &source, &module, none);
        call("zeKernelCreate", module, &desc, &named_[s[1]]);
        call("zeKernelSetGroupSize", named_[s[1]], 64, 1, 1);
        // Under Intel's own driver, only its size can tell the stand-in how long a kernel takes.
        if (std::getenv("STAND_IN_GPU") && s.words.size() > 2) {
            depths_[s[1]] = static_cast<uint32_t>(s.number(2) / 10);
            return;
        }
        for (size_t i = 2; i < s.words.size(); ++i) {
            const int64_t value = s.number(i) * (i == 2 ? 1000 : 1);  // microseconds, then percent
            call("zeKernelSetArgumentValue", named_[s[1]], static_cast<uint32_t>(98 + i),
                 sizeof value, &value);
        }
    }

    bool create(const statement& s) {
        const uint32_t ordinal = s.has("copy_engine");
        if (s[0] == "init") {
            initialise(s);
        } else if (s[0] == "device") {
            void* tiles[8] = {device_ = devices_[s.number(1)]};
            uint32_t count = 8;
            if (s.words.size() > 2 && call("zeDeviceGetSubDevices", device_, &count, tiles))
                device_ = tiles[s.number(2)];
        } else if (s[0] == "immediate" || s[0] == "queue") {
            const ze_command_queue_desc_t desc{ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                               nullptr,
                                               ordinal,
                                               0,
                                               s.has("in_order") ? newer::in_order_queue : 0,
                                               s.has("synchronous")
                                                   ? ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS
                                                   : ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
                                               ZE_COMMAND_QUEUE_PRIORITY_NORMAL};
            call(s[0] == "queue" ? "zeCommandQueueCreate" : "zeCommandListCreateImmediate",
                 context(), device_, &desc, &named_[s[1]]);
        } else if (s[0] == "list") {
            const newer::flags_desc offload{0x3001b, nullptr, 1};
            const ze_command_list_desc_t desc{ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
                                              s.has("offload") ? &offload : nullptr, ordinal,
                                              (s.has("in_order") ? newer::in_order_list : 0) |
                                                  (s.has("cloneable") ? newer::cloneable_list : 0)};
            call("zeCommandListCreate", context(), device_, &desc, &named_[s[1]]);
        } else if (s[0] == "fence") {
            const ze_fence_desc_t desc{ZE_STRUCTURE_TYPE_FENCE_DESC, nullptr, 0};
            call("zeFenceCreate", at(s, 2), &desc, &named_[s[1]]);
        } else if (s[0] == "clone") {
            call("zeCommandListCreateCloneExp", at(s, 2), &named_[s[1]]);
        } else if (s[0] == "physical") {
            const ze_physical_mem_desc_t desc{ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC, nullptr,
                                              s.has("host") ? 2U : 0U, size_t{1} << 21U};
            call("zePhysicalMemCreate", context(), device_, &desc, &named_[s[1]]);
        } else if (s[0] == "event") {
            create_event(s);
        } else if (s[0] == "kernel") {
            create_kernel(s);
        } else if (s[0] == "memory") {
            const ze_device_mem_alloc_desc_t on_device{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC,
                                                       nullptr, 0, 0};
            const ze_host_mem_alloc_desc_t on_host{ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, nullptr,
                                                   0};
            const size_t size = 1'000'000, alignment = 64;
            static char pageable[size];
            void** const out = &(named_[s[1]] = pageable);
            if (s[2] == "device")
                call("zeMemAllocDevice", context(), &on_device, size, alignment, device_, out);
            if (s[2] == "host") call("zeMemAllocHost", context(), &on_host, size, alignment, out);
            if (s[2] == "shared")
                call("zeMemAllocShared", context(), &on_device, &on_host, size, alignment, device_,
                     out);
        } else {
            return false;
        }
        return true;
    }

    /// The rest of the name of the call is in "via=".
    bool append(const statement& s) {
        const std::string via = s.option("via=");
        void* awaited = named_[s.option("wait=")];
        const auto enqueue = [&](const std::string& name, auto... arguments) {
            call(("zeCommandList" + name).c_str(), at(s, 1), arguments...,
                 named_[s.option("signal=")], awaited ? 1U : 0U, awaited ? &awaited : nullptr);
        };
        if (s[0] == "launch") {
            static const ze_group_count_t block{32, 4, 1};
            const ze_group_count_t grid{8, 2, std::max(depths_[s[2]], 1U)};
            const std::string name = "AppendLaunch" + (via.empty() ? "Kernel" : via);
            void* kernel = at(s, 2);
            if (via == "KernelWithArguments") {
                enqueue(name, kernel, grid, block, none, none);
            } else if (via == "KernelWithParameters") {
                enqueue(name, kernel, &grid, none);
            } else if (via == "MultipleKernelsIndirect") {
                enqueue(name, 1U, &kernel, &grid.groupCountZ, &grid);
            } else {
                enqueue(name, kernel, &grid);
            }
        } else if (s[0] == "copy") {
            const auto bytes = static_cast<size_t>(s.number(4));
            const ze_copy_region_t region{0, 0, 0, static_cast<uint32_t>(bytes / 10), 10, 0};
            const std::string name = "AppendMemoryCopy" + via;
            if (via.empty()) enqueue(name, at(s, 2), at(s, 3), bytes);
            if (via == "WithParameters") enqueue(name, at(s, 2), at(s, 3), bytes, none);
            if (via == "extension")
                call_extension("zexCommandListAppendMemoryCopyWithParameters", drivers_list(s, 1),
                               at(s, 2), at(s, 3), bytes, none, 0U, none, none);
            if (via == "FromContext") enqueue(name, at(s, 2), context(), at(s, 3), bytes);
            if (via == "Region")
                enqueue(name, at(s, 2), &region, region.width, 0U, at(s, 3), &region, region.width,
                        0U);
        } else if (s[0] == "fill") {
            const auto bytes = static_cast<size_t>(s.number(3));
            if (via.empty()) enqueue("AppendMemoryFill", at(s, 2), "", size_t{1}, bytes);
            if (via == "WithParameters")
                enqueue("AppendMemoryFill" + via, at(s, 2), "", size_t{1}, bytes, none);
            if (via == "extension")
                call_extension("zexCommandListAppendMemoryFillWithParameters", drivers_list(s, 1),
                               at(s, 2), "", size_t{1}, bytes, none, none, 0U, none);
        } else if (s[0] == "prefetch") {
            call("zeCommandListAppendMemoryPrefetch", at(s, 1), at(s, 2), size_t{4096});
        } else if (s[0] == "await") {
            call("zeCommandListAppendWaitOnEvents", at(s, 1), 1U, &named_[s[2]]);
        } else if (s[0] == "barrier") {
            enqueue("AppendBarrier");
        } else if (s[0] == "append_list") {
            if (via.empty()) enqueue("ImmediateAppendCommandListsExp", 1U, &named_[s[2]]);
            if (!via.empty()) enqueue("ImmediateAppendCommandLists" + via, 1U, &named_[s[2]], none);
        } else {
            return false;
        }
        return true;
    }

    /// After "spelling Exp", through the functions that are fetched by address.
    bool use_graphs(const statement& s) {
        const auto either = [&](const std::string& name, auto... arguments) {
            const std::string spelt = "ze" + name + (experimental_ ? "Exp" : "Ext");
            experimental_ ? call_extension(spelt.c_str(), arguments...)
                          : call(spelt.c_str(), arguments...);
        };
        const auto list = [&](size_t index) {
            return experimental_ ? drivers_list(s, index) : at(s, index);
        };
        if (s[0] == "spelling") {
            experimental_ = s[1] == "Exp";
        } else if (s[0] == "graph") {
            void** const graph = &named_[s[1] + ".source"];
            either("CommandListBeginGraphCapture", list(2), none);
            run(s.block);
            if (experimental_) either("CommandListEndGraphCapture", list(2), graph, none);
            if (!experimental_) either("CommandListEndGraphCapture", list(2), none, graph);
            if (experimental_) either("CommandListInstantiateGraph", *graph, &named_[s[1]], none);
            if (!experimental_) either("GraphInstantiate", *graph, none, &named_[s[1]]);
        } else if (s[0] == "uncaptured") {
            void* graph = nullptr;
            either("CommandListGetGraph", list(1), &graph);
            call_extension("zeGraphPauseCaptureExt", graph);
            run(s.block);
            call_extension("zeGraphResumeCaptureExt", graph);
        } else if (s[0] == "replay") {
            either("CommandListAppendGraph", list(1), at(s, 2), none, named_[s.option("signal=")],
                   0U, none);
        } else if (s[0] == "destroy_graph") {
            either("ExecutableGraphDestroy", at(s, 1));
            either("GraphDestroy", named_[s[1] + ".source"]);
        } else {
            return false;
        }
        return true;
    }

    /// An image is 256 by 200 pixels of 4 bytes, and a region of it 20 by 10.
    bool use_images(const statement& s) {
        if (s[0] == "image") {
            ze_image_desc_t desc{};
            desc.stype = ZE_STRUCTURE_TYPE_IMAGE_DESC;
            desc.type = s.has("array") ? ZE_IMAGE_TYPE_2DARRAY : ZE_IMAGE_TYPE_2D;
            desc.format.layout = ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8;
            desc.width = 256;
            desc.height = 200;
            desc.depth = 1;
            desc.arraylevels = s.has("array") ? 3 : 0;
            call("zeImageCreate", context(), device_, &desc, &named_[s[1]]);
            return true;
        }
        if (s[0] != "image_copy") return false;
        static const ze_image_region_t part{4, 4, 0, 20, 10, 1};
        const ze_image_region_t* const region = s.has("region") ? &part : nullptr;
        const std::string via = s.option("via=");
        const auto enqueue = [&](auto... arguments) {
            call(("zeCommandListAppendImageCopy" + via).c_str(), at(s, 1), at(s, 2), at(s, 3),
                 arguments..., named_[s.option("signal=")], 0U, none);
        };
        if (via.empty()) enqueue();
        if (via == "Region") enqueue(region, region);
        if (via == "ToMemory" || via == "FromMemory") enqueue(region);
        if (via == "ToMemoryExt" || via == "FromMemoryExt") enqueue(region, 1024U, 0U);
        return true;
    }

    /// Of the device's groups, the first that can be sampled over time.
    bool use_metrics(const statement& s) {
        void* groups[2] = {};
        uint32_t count = 2;
        zet_metric_streamer_desc_t desc{ZET_STRUCTURE_TYPE_METRIC_STREAMER_DESC, nullptr, 64,
                                        1000000};
        if (s[0] != "activate_group" && s[0] != "streamer") return false;
        call("zetMetricGroupGet", device_, &count, groups);
        if (s[0] == "streamer") {
            call("zetMetricStreamerOpen", context(), device_, groups[1], &desc, none,
                 &named_[s[1]]);
        } else {
            call("zetContextActivateMetricGroups", context(), device_, 1U, &groups[1]);
        }
        return true;
    }

    /// Any other command is the name of a function, less its "ze", and the objects to pass to it.
    bool act(const statement& s) {
        const std::string name = "ze" + s[0];
        if (s[0] == "execute") {
            call("zeCommandQueueExecuteCommandLists", at(s, 1), 1U, &named_[s[2]],
                 named_[s.option("fence=")]);
        } else if (s[0] == "fetch") {
            void* function = nullptr;
            call("zeDriverGetExtensionFunctionAddress", driver_, s[1].c_str(), &function);
            if (function) std::puts(s[1].c_str());
        } else if (s[0] == "blocking_free") {
            const ze_memory_free_ext_desc_t desc{
                ZE_STRUCTURE_TYPE_MEMORY_FREE_EXT_DESC, nullptr,
                ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE};
            call("zeMemFreeExt", context(), &desc, at(s, 1));
        } else if (s[0] == "link") {
            call("zeModuleDynamicLink", 1U, &named_[s[1] + ".module"], none);
        } else if (s[0] == "duration") {
            ze_kernel_timestamp_result_t stamps{};
            call("zeEventQueryKernelTimestamp", at(s, 1), &stamps);
            std::printf("%u ticks\n",
                        static_cast<unsigned>(stamps.global.kernelEnd - stamps.global.kernelStart));
        } else if (s[0] == "flags") {
            unsigned flags = 0;
            call("zeEventPoolGetFlags", at(s, 1), &flags);
            std::printf("flags %u\n", flags);
        } else if (s[0] == "DeviceSynchronize") {
            call(name.c_str(), device_);
        } else if (name.find("Synchronize") != std::string::npos) {
            call(name.c_str(), at(s, 1), for_ever);
        } else if (s.words.size() == 3) {
            call(name.c_str(), at(s, 1), at(s, 2));
        } else if (s.words.size() == 2) {
            call(name.c_str(), at(s, 1));
        } else {
            return false;
        }
        return true;
    }

    template <class... Arguments>
    bool call_extension(const char* name, Arguments... arguments) {
        void* function = nullptr;
        if (!call("zeDriverGetExtensionFunctionAddress", driver_, name, &function)) return false;
        const unsigned result =
            reinterpret_cast<unsigned (*)(Arguments...)>(function)(arguments...);
        if (result) std::printf("%s %#x\n", name, result);
        return result == 0;
    }

    /// For a function that is fetched by address, past a loader that wraps handles.
    void* drivers_list(const statement& s, size_t index) {
        void* list = nullptr;
        call("zelLoaderTranslateHandle", 4U, at(s, index), &list);
        return list;
    }

    void* at(const statement& s, size_t index) { return named_[s[index]]; }
    void* context() { return named_["context"]; }

    std::map<std::string, void*> named_;
    std::map<std::string, uint32_t> depths_;
    void* driver_ = nullptr;
    void* devices_[8] = {};
    void* device_ = nullptr;
    bool experimental_ = false;
};

}  // namespace

int main() {
    this_thread_end.last_act = {};
    interpreter().run(read_block());
}
