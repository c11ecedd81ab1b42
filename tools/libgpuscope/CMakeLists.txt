if(NOT PROJECT_IS_TOP_LEVEL)
  set(only_if_linked EXCLUDE_FROM_ALL)
endif()
add_library(gpuscope_shared SHARED ${only_if_linked} library.cpp ranges.cpp)
add_library(gpuscope::shared ALIAS gpuscope_shared)
set_target_properties(gpuscope_shared PROPERTIES
  OUTPUT_NAME gpuscope
  EXPORT_NAME shared
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}
  CXX_VISIBILITY_PRESET hidden)
target_compile_features(gpuscope_shared PUBLIC cxx_std_17)
target_compile_definitions(gpuscope_shared INTERFACE GPUSCOPE_SHARED)
target_include_directories(gpuscope_shared INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

# It is preloaded into programs that may bring a newer libstdc++ or fmt of their own, as Python
# environments do, so it must not load the system's first.
if(TARGET fmt::fmt-header-only)
  target_link_libraries(gpuscope_shared PRIVATE fmt::fmt-header-only Threads::Threads ${CMAKE_DL_LIBS})
  target_include_directories(gpuscope_shared PRIVATE ${PROJECT_SOURCE_DIR}/include)
else()
  target_link_libraries(gpuscope_shared PRIVATE gpuscope::gpuscope)
endif()
if(NOT WIN32 AND NOT "${GPUSCOPE_SANITIZE} ${CMAKE_CXX_FLAGS}" MATCHES "address|thread")
  include(CheckLinkerFlag)
  check_linker_flag(CXX -static-libstdc++ GPUSCOPE_HAS_STATIC_LIBSTDCXX)
  if(GPUSCOPE_HAS_STATIC_LIBSTDCXX)
    target_link_options(gpuscope_shared PRIVATE -static-libstdc++ -static-libgcc)
  endif()
endif()
# Each part adds its sources, and its names to `exports`.
set(exports gpuscope_library_version InitializeInjection)
include(c_api/part.cmake)
include(kokkos/part.cmake)
include(nvtx/part.cmake)
include(opencl/part.cmake)
include(late_load/part.cmake)

if(WIN32)
  # Without the prefix, its import library and symbols would clash with the command's.
  set_target_properties(gpuscope_shared PROPERTIES PREFIX lib IMPORT_PREFIX lib)
  list(JOIN exports "\n" lines)
  file(CONFIGURE OUTPUT exports.def CONTENT "EXPORTS\n${lines}\n")
  target_sources(gpuscope_shared PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/exports.def)
else()
  target_sources(gpuscope_shared PRIVATE
    interposers/cupti.cpp interposers/endings.cpp interposers/signals.cpp interposers/system.cpp)
  # A C scope then finds its own and the runtime's thread-local storage with one direct call.
  set_source_files_properties(library.cpp PROPERTIES
    COMPILE_OPTIONS "-ftls-model=local-dynamic;-fno-plt")
  # A sanitizer calls sigaction before it can run instrumented code. Optimising keeps that file
  # from sharing another's instrumented copy of an inline function.
  set_source_files_properties(interposers/signals.cpp PROPERTIES
    COMPILE_OPTIONS "-fno-sanitize=all;-O2")
  # What GPUSCOPE_EXPORT marks is exported with no version, so that it stands in for any. A program
  # that asks for none would get the first one listed, which OPENCL_1.0 must therefore not be.
  file(CONFIGURE OUTPUT exports.map CONTENT
    "GPUSCOPE_LOCAL { local: _Z*; gpuscope_opencl_*; };\nOPENCL_1.0 { };\n")
  # The ICD loader closes layers, but the runtime may be running from this library.
  target_link_options(gpuscope_shared PRIVATE
    LINKER:-z,nodelete LINKER:--exclude-libs,ALL
    LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map)
endif()
