// A call between ncclGroupStart and ncclGroupEnd only queues its work. The outermost ncclGroupEnd
// launches one kernel for all of them, so their bytes wait for a scope inside that range.
#include "nccl.hpp"

#include <gpuscope/detail/platform/guard.hpp>
#include <memory>
#include <set>
#include <utility>

#include "../library.hpp"
#include "../ranges.hpp"

namespace gpuscope::library::nvtx {
namespace {

struct queued_calls {
    /// In order, so that all ranks give a group the same name.
    std::set<std::string, std::less<>> names;
    double bytes = 0;
};

thread_local struct {
    size_t depth;
    queued_calls* queued;
} group;

void queue(std::string_view call, double bytes) {
    detail::guarded([&] {
        if (!group.queued) group.queued = new queued_calls;
        if (!group.queued->names.count(call)) group.queued->names.emplace(call);
        group.queued->bytes += bytes;
    });
}

void end_group(name_handle domain, bool launches) {
    if (!group.depth || --group.depth) return;
    const std::unique_ptr<queued_calls> queued(std::exchange(group.queued, nullptr));
    if (!queued || !launches) return;
    std::string name;
    detail::guarded([&] {
        std::string joined = *domain;
        for (const std::string& call : queued->names)
            joined.append(joined.size() == domain->size() ? ":" : "+").append(call);
        name = std::move(joined);
    });
    if (name.empty()) return;
    ranges::open_inside_last(domain, name, abi::scope_options::from_nvtx);
    declare_work(queued->bytes, 0);
}

}  // namespace

void follow_nccl_call(name_handle domain, std::string_view call, payload_list payloads) noexcept {
    if (call == "ncclGroupStart") {
        ++group.depth;
    } else if (call == "ncclGroupEnd" || call == "ncclGroupSimulateEnd") {
        end_group(domain, call == "ncclGroupEnd");
    } else if (const auto bytes = static_cast<double>(bytes_in(domain, payloads)); bytes > 0) {
        group.depth ? queue(call, bytes) : declare_work(bytes, 0);
    }
}

}  // namespace gpuscope::library::nvtx
