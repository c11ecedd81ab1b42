// What gpuscope spends on CUDA launches and their records, over a CUPTI that does next to nothing.
// Standard input has a kernel name for each launch, and is gone through again and again.
//
//   cuda_costs times | memory LAUNCHES | windows COUNT | report | hold_up
#include <cuda_runtime_api.h>

#include <atomic>
#include <gpuscope/report.hpp>
#include <iostream>
#include <set>
#include <thread>
#include <vector>

#include "../support/peak_memory.hpp"
#include "lean_cupti.hpp"
#include "timing.hpp"

namespace {

constexpr size_t batch = 1000;

class player {
public:
    explicit player(std::vector<const char*> kernels) : kernels_(std::move(kernels)) {}

    /// A runtime call around a driver call, as a launch with chevrons makes.
    void launch(const subscription& to, size_t count) {
        const cudaLaunchKernel_v7000_params outer{nullptr, {8, 1, 1}, {64, 1, 1},
                                                  nullptr, 0,         nullptr};
        const cuLaunchKernel_params inner{nullptr, 8, 1, 1, 64, 1, 1, 0, nullptr, nullptr, nullptr};
        int result = 0;
        CUpti_CallbackData data{};
        data.functionReturnValue = &result;
        data.functionName = "cudaLaunchKernel";
        data.context = reinterpret_cast<CUcontext>(this);
        const auto call = [&](CUpti_ApiCallbackSite site, bool is_driver) {
            data.callbackSite = site;
            data.functionParams = is_driver ? static_cast<const void*>(&inner) : &outer;
            to.callback(to.user,
                        is_driver ? CUPTI_CB_DOMAIN_DRIVER_API : CUPTI_CB_DOMAIN_RUNTIME_API,
                        is_driver ? uint32_t{CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel}
                                  : uint32_t{CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000},
                        &data);
        };
        for (size_t i = 0, at = launched_ % kernels_.size(); i < count; ++i) {
            data.correlationId = static_cast<uint32_t>(++launched_);
            data.symbolName = kernels_[at];
            if (++at == kernels_.size()) at = 0;
            call(CUPTI_API_ENTER, false);
            call(CUPTI_API_ENTER, true);
            call(CUPTI_API_EXIT, true);
            call(CUPTI_API_EXIT, false);
        }
    }

    /// Returns the time that the subscriber took over the records of the latest launches.
    double deliver(const subscription& to) {
        uint8_t* buffer = nullptr;
        size_t size = 0, most = 0, used = 0;
        uint64_t now = 0;
        cuptiGetTimestamp(&now);
        clock_ = std::max(clock_, now);
        to.request(&buffer, &size, &most);
        for (; recorded_ < launched_; used += sizeof(CUpti_ActivityKernel10)) {
            auto& record = *new (buffer + used) CUpti_ActivityKernel10{};
            record.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
            record.name = kernels_[recorded_ % kernels_.size()];
            record.correlationId = static_cast<uint32_t>(++recorded_);
            record.start = clock_ + 5;
            record.end = clock_ += 40 + recorded_ % 7;
            record.gridX = record.gridY = record.gridZ = record.blockX = record.blockY =
                record.blockZ = 1;
        }
        return ns_of([&] { to.complete(nullptr, 0, buffer, size, used); });
    }

private:
    std::vector<const char*> kernels_;
    size_t launched_ = 0, recorded_ = 0;
    uint64_t clock_ = 0;
};

const subscription with_empty_callbacks{
    [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) { barrier(); }, nullptr,
    [](uint8_t** buffer, size_t* size, size_t*) {
        *buffer = static_cast<uint8_t*>(std::malloc(*size = 1 << 18));
    },
    [](CUcontext, uint32_t, uint8_t* buffer, size_t, size_t used) {
        for (CUpti_Activity* record = nullptr; !cuptiActivityGetNextRecord(buffer, used, &record);)
            barrier();
        std::free(buffer);
    }};

/// A round is long enough to include the work that is done only every so many records.
void time_both(const std::vector<const char*>& kernels, best_figures& best) {
    constexpr size_t batches = 132;
    GPUSCOPE_SCOPE("step");
    player ours(kernels), empty(kernels);
    for (int round = 0; round < 30; ++round) {
        best.keep("unit", unit_ns());
        for (const bool is_ours : {false, true}) {
            const subscription& to = is_ours ? lean_subscription() : with_empty_callbacks;
            player& own = is_ours ? ours : empty;
            double launching = 0, folding = 0;
            for (size_t i = 0; i < batches; ++i) {
                launching += ns_of([&] { own.launch(to, batch); });
                folding += own.deliver(to);
            }
            best.keep(is_ours ? "launch" : "launch_empty", launching / (batches * batch));
            if (round) best.keep(is_ours ? "fold" : "fold_empty", folding / (batches * batch));
        }
    }
}

/// Ten scopes to a launch.
void measure_memory(const std::vector<const char*>& kernels, size_t steps, size_t launches,
                    best_figures& best) {
    const subscription& to = gpuscope::enabled() ? lean_subscription() : with_empty_callbacks;
    player own(kernels);
    for (size_t done = 0; done < steps; ++done) {
        GPUSCOPE_SCOPE("step");
        for (size_t i = 1; i < 10 * launches; ++i) {
            GPUSCOPE_SCOPE("part");
        }
        own.launch(to, launches);
        own.deliver(to);
    }
    best.keep("memory", status_megabytes("RssAnon:"));
}

/// Names that count would be folded into one row.
std::string name_without_digits(size_t number) {
    std::string name = "scope ";
    for (int place = 0; place < 4; ++place, number /= 20)
        name += static_cast<char>('g' + number % 20);
    return name;
}

void time_report(best_figures& best) {
    constexpr int count = 10'000;
    std::vector<std::string> names(count);
    std::vector<const char*> kernels;
    for (std::string& name : names) {
        name = "_Z6kernelILi" + std::to_string(kernels.size()) + "EEvPKfPfm";
        kernels.push_back(name.c_str());
    }
    player own(kernels);
    for (int i = 0; i < count; ++i) {
        const gpuscope::scope each{name_without_digits(static_cast<size_t>(i))};
        own.launch(lean_subscription(), 1);
        own.deliver(lean_subscription());
    }
    for (int round = 0; round < 10; ++round) {
        gpuscope::report made;
        const double ns = ns_of([&] { made = gpuscope::snapshot(); });
        if (made.kernels.size() == count && made.scopes.size() >= count)
            best.keep("report", ns / 1e6);
    }
}

/// How long the calling thread has been ready to run while the processors were taken.
double ns_in_run_queue() {
    double running = 0, queued = 0;
    std::ifstream("/proc/thread-self/schedstat") >> running >> queued;
    return queued;
}

/// The longest turn of a thread that opens scopes, launches and delivers records, in the median of
/// some snapshots of 32,000 scopes. The time that it lacked a processor is not ours.
void time_hold_up(const std::vector<const char*>& kernels, best_figures& best) {
    player own(kernels);
    size_t turns = 0;
    const auto turn = [&] {
        const gpuscope::scope each{name_without_digits(turns++ % 32'000)};
        own.launch(lean_subscription(), 4);
        own.deliver(lean_subscription());
    };
    while (turns < 32'000) turn();
    double longest[7] = {};
    for (double& ns : longest) {
        std::atomic<bool> is_made{false};
        std::thread snapshots([&] {
            gpuscope::snapshot();
            is_made = true;
        });
        while (!is_made) {
            const double queued = ns_in_run_queue();
            const double taken = ns_of(turn);
            ns = std::max(ns, taken - (ns_in_run_queue() - queued));
        }
        snapshots.join();
    }
    std::sort(std::begin(longest), std::end(longest));
    best.keep("hold_up", longest[std::size(longest) / 2] / 1e6);
}

}  // namespace

int main(int argc, char** argv) {
    std::set<std::string> names;
    std::vector<const char*> kernels;
    for (std::string line; std::getline(std::cin, line);)
        kernels.push_back(names.insert(line).first->c_str());
    if (argc < 2 || kernels.empty() || cuInit(0) != CUDA_SUCCESS) return 2;
    if (gpuscope::enabled()) {
        const CUpti_ResourceData none{};
        lean_subscription().callback(lean_subscription().user, CUPTI_CB_DOMAIN_RESOURCE,
                                     CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, &none);
    }
    const std::string what = argv[1];
    best_figures best;
    if (what == "times") time_both(kernels, best);
    if (what == "memory") measure_memory(kernels, std::stoul(argv[argc - 1]) / batch, batch, best);
    if (what == "windows") measure_memory(kernels, std::stoul(argv[argc - 1]), 100, best);
    if (what == "hold_up") time_hold_up(kernels, best);
    if (what == "report") time_report(best);
}
