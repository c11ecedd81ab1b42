// NCCL's ranges, whose bytes are declared in the scope that launches their kernel.
#pragma once

#include "payloads.hpp"

namespace gpuscope::library::nvtx {

inline bool is_nccl(name_handle domain) { return domain && std::string_view(*domain) == "NCCL"; }

/// Call just after the range of NCCL's function `call` has been pushed.
void follow_nccl_call(name_handle domain, std::string_view call, payload_list payloads) noexcept;

}  // namespace gpuscope::library::nvtx
