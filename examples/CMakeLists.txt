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
