// With gpuscope::shared the runtime is in libgpuscope, which starts by itself. Naming one of its
// symbols keeps a linker's --as-needed from dropping it.
#pragma once

extern "C" const char* gpuscope_library_version() noexcept;

__attribute__((constructor)) static void gpuscope_keep_library() { gpuscope_library_version(); }
