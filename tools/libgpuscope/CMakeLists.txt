if(NOT PROJECT_IS_TOP_LEVEL)
  set(only_if_linked EXCLUDE_FROM_ALL)
endif()
add_library(gpuscope_shared SHARED ${only_if_linked} library.cpp)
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
target_link_libraries(gpuscope_shared PRIVATE gpuscope::gpuscope)
set(exports gpuscope_library_version)

find_path(GPUSCOPE_OPENCL_INCLUDE_DIR CL/cl_layer.h HINTS ${GPUSCOPE_DEPENDENCY_HEADERS})
if(GPUSCOPE_OPENCL_INCLUDE_DIR)
  target_sources(gpuscope_shared PRIVATE
    opencl_buffers.cpp opencl_commands.cpp opencl_errors.cpp opencl_layer.cpp opencl_queues.cpp)
  target_include_directories(gpuscope_shared SYSTEM PRIVATE ${GPUSCOPE_OPENCL_INCLUDE_DIR})
  target_compile_definitions(gpuscope_shared PRIVATE GPUSCOPE_WITH_OPENCL=1)
  list(APPEND exports clGetLayerInfo clInitLayer)
else()
  message(STATUS "gpuscope: CL/cl_layer.h not found, so libgpuscope will not trace OpenCL")
  target_compile_definitions(gpuscope_shared PRIVATE GPUSCOPE_WITH_OPENCL=0)
endif()

if(WIN32)
  # Without the prefix, its import library and symbols would clash with the command's.
  set_target_properties(gpuscope_shared PROPERTIES PREFIX lib IMPORT_PREFIX lib)
  list(JOIN exports "\n" lines)
  file(CONFIGURE OUTPUT exports.def CONTENT "EXPORTS\n${lines}\n")
  target_sources(gpuscope_shared PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/exports.def)
else()
  file(CONFIGURE OUTPUT exports.map CONTENT "{ global: ${exports}; local: *; };\n")
  # The ICD loader closes layers, but the runtime may be running from this library.
  target_link_options(gpuscope_shared PRIVATE
    LINKER:-z,nodelete LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map)
endif()
