# Kokkos loads no tools on Windows.
if(NOT WIN32)
  target_sources(gpuscope_shared PRIVATE kokkos/selection.cpp kokkos/tool.cpp)
endif()
