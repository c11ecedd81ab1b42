target_sources(gpuscope_shared PRIVATE
  nvtx/injection.cpp nvtx/names.cpp nvtx/nccl.cpp nvtx/payloads.cpp)
list(APPEND exports InitializeInjectionNvtx2 InitializeInjectionNvtxExtension)
