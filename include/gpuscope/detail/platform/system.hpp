// Which system this is, for what differs only in names and wording.
#pragma once

#include "../base/types.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace os {

#if defined(_WIN32)
constexpr bool on_windows = true;
#else
constexpr bool on_windows = false;
#endif

}  // namespace os
GPUSCOPE_END_DETAIL
