find_path(GPUSCOPE_OPENCL_INCLUDE_DIR CL/cl_layer.h HINTS ${GPUSCOPE_DEPENDENCY_HEADERS})
if(GPUSCOPE_OPENCL_INCLUDE_DIR)
  target_sources(gpuscope_shared PRIVATE
    opencl/command_buffers.cpp opencl/commands.cpp opencl/errors.cpp opencl/extensions.cpp
    opencl/kernels.cpp opencl/layer.cpp opencl/mappings.cpp opencl/memory.cpp opencl/programs.cpp
    opencl/queues.cpp opencl/tracing.cpp opencl/untraced.cpp opencl/user_events.cpp)
  if(NOT WIN32)
    target_sources(gpuscope_shared PRIVATE
      interposers/opencl.cpp opencl/drivers.cpp opencl/plain_loaders.cpp)
    # Link-time optimisation loses the versions of its symbols.
    set_source_files_properties(interposers/opencl.cpp PROPERTIES COMPILE_OPTIONS -fno-lto)
  endif()
  target_include_directories(gpuscope_shared SYSTEM PRIVATE ${GPUSCOPE_OPENCL_INCLUDE_DIR})
  target_compile_definitions(gpuscope_shared PRIVATE GPUSCOPE_WITH_OPENCL=1)
  list(APPEND exports clGetLayerInfo clInitLayer clInitLayerWithProperties clDeinitLayer)
else()
  message(STATUS "gpuscope: CL/cl_layer.h not found, so libgpuscope will not trace OpenCL")
  target_compile_definitions(gpuscope_shared PRIVATE GPUSCOPE_WITH_OPENCL=0)
endif()
