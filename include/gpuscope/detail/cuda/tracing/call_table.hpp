// What each of CUPTI's callback ids means to us, and which of them call us back.
#pragma once

#include <atomic>

#include "../abi/calls.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace cuda {

class call_table {
public:
    static constexpr u32 max_id = 1536;

    call_kind kind_of(u32 domain, u32 id) const { return kinds_[domain - 1][id]; }

    /// Returns CUPTI's code if it names no call of some domain.
    GPUSCOPE_COLD int classify(const cupti_api& cupti) {
        for (const u32 domain : {driver_domain, runtime_domain}) {
            int code = cupti_code::success;
            bool named_any = false;
            for (u32 id = 1; id < max_id; ++id) {
                const char* name = nullptr;
                code = cupti.get_callback_name(domain, id, &name);
                if (code != cupti_code::success || !name) continue;
                kinds_[domain - 1][id] = classify_call(name, is_newer_call(domain, id));
                named_any = true;
            }
            if (!named_any) return code;
        }
        return cupti_code::success;
    }

    enum class selection { all, per_launch };

    /// Returns CUPTI's code for the first that fails, of those on which a record depends.
    GPUSCOPE_COLD int enable(const cupti_api& cupti, void* subscriber, selection which,
                             bool on) const {
        for (const u32 domain : {driver_domain, runtime_domain}) {
            for (u32 id = 1; id < max_id; ++id) {
                const call_kind kind = kind_of(domain, id);
                if (which == selection::all ? kind.does == role::ignored : !is_per_launch(kind))
                    continue;
                const int code = cupti.enable_callback(on, subscriber, domain, id);
                if (code != cupti_code::success && kind.does != role::plain) return code;
            }
        }
        return cupti_code::success;
    }

private:
    /// A copy that blocks is also a wait, whose failure must be seen at any time.
    static bool is_per_launch(call_kind kind) {
        return (is_launch(kind) && kind.timed != timing::wait) || kind.does == role::last_error;
    }

    call_kind kinds_[2][max_id] = {};
};

}  // namespace cuda
GPUSCOPE_END_DETAIL
