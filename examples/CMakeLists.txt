add_executable(host_only host_only.cpp)
target_link_libraries(host_only PRIVATE gpuscope::gpuscope)

if(OpenCL_FOUND)
  add_executable(solver_opencl solver_opencl.cpp)
  target_link_libraries(solver_opencl PRIVATE gpuscope::shared OpenCL::OpenCL)
endif()

if(GPUSCOPE_HAS_NVCC)
  add_executable(solver solver.cu)
  target_link_libraries(solver PRIVATE gpuscope::gpuscope)
endif()

# solver_sycl.cpp needs a SYCL compiler; its first lines say how to build it.
find_path(GPUSCOPE_ZE_INCLUDE_DIR level_zero/zet_ddi.h)
find_library(GPUSCOPE_ZE_LOADER ze_loader)
find_program(GPUSCOPE_OCLOC ocloc)
if(GPUSCOPE_ZE_INCLUDE_DIR AND GPUSCOPE_ZE_LOADER AND GPUSCOPE_OCLOC)
  set(kernels ${PROJECT_BINARY_DIR}/bin/solver_level_zero.spv)
  add_custom_command(OUTPUT ${kernels} DEPENDS solver_level_zero.cl
    COMMAND ${GPUSCOPE_OCLOC} -q -file ${CMAKE_CURRENT_SOURCE_DIR}/solver_level_zero.cl -device tgllp
            -spv_only -output_no_suffix -out_dir ${PROJECT_BINARY_DIR}/bin)
  add_executable(solver_level_zero solver_level_zero.cpp ${kernels})
  target_include_directories(solver_level_zero SYSTEM PRIVATE ${GPUSCOPE_ZE_INCLUDE_DIR})
  # gpuscope::gpuscope works too; this way the runtime is not compiled once more.
  target_link_libraries(solver_level_zero PRIVATE gpuscope::shared ${GPUSCOPE_ZE_LOADER})
endif()
