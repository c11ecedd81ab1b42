// The names of kernels.
#pragma once

#include <string>

#include "layer.hpp"

namespace gpuscope::library {

/// Asks the driver.
std::string name_of(cl_kernel kernel);

/// Asks the driver only once for each thread. The result lives for ever, and is null if the runtime
/// has no room for it.
const char* kept_name_of(cl_kernel kernel);

}  // namespace gpuscope::library
