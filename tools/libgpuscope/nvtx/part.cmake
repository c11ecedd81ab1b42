target_sources(gpuscope_shared PRIVATE nvtx/ranges.cpp)
list(APPEND exports InitializeInjectionNvtx2)
