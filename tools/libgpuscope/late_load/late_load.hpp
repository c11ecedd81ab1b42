// An interpreter loads libgpuscope long after the process has started. These steps make up for what
// `gpuscope run` would have arranged beforehand.
#pragma once

namespace gpuscope::library {

/// Leads the calls of the module at that address through our interposers, as preloading would.
void rebind_to_interposers(const void* address_in_module);

/// An OpenCL loader looks for layers only at its first call, which may be over.
void attach_to_started_opencl();

}  // namespace gpuscope::library
