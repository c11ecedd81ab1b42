#pragma once

#include <cstddef>

namespace gpuscope::command {

/// In lines; 0 unless standard output is a terminal whose cursor can be moved.
std::size_t screen_height();

}  // namespace gpuscope::command
