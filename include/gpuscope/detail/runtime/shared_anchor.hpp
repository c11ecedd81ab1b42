// With gpuscope::shared the runtime is in libgpuscope, which starts by itself. Naming one of its
// symbols keeps the linker from dropping it.
#pragma once

/// On Windows it also waits for the back ends, which cannot start while DLLs are being loaded.
extern "C" const char* gpuscope_library_version() noexcept;

static const char* const gpuscope_keep_library = gpuscope_library_version();
