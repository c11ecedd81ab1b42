add_subdirectory(stand_ins)

set(unit_sources unit/diagnosis.cpp)
if(TARGET stand_in_cuda)
  add_library(cuda_script OBJECT programs/cuda_program.cpp)
  target_link_libraries(cuda_script PUBLIC stand_in_cuda gpuscope::gpuscope)
  add_executable(cuda_program)
  target_link_libraries(cuda_program PRIVATE cuda_script test_runtime)

  list(APPEND unit_sources unit/calls.cpp unit/occupancy.cpp
    abi/cupti.cpp abi/cupti_profiler.cpp)
  target_include_directories(unit_tests SYSTEM PRIVATE
    ${CUDAToolkit_INCLUDE_DIRS} ${GPUSCOPE_CUPTI_INCLUDE_DIR})
  target_compile_options(unit_tests PRIVATE
    $<TARGET_PROPERTY:stand_in_cuda,INTERFACE_COMPILE_OPTIONS>)
endif()
gpuscope_add_unit_suite(cuda ${unit_sources})
gpuscope_add_suite(cuda.errors)
if(WIN32)
  return()
endif()

add_executable(metric_plan programs/metric_plan.cpp)
target_link_libraries(metric_plan PRIVATE gpuscope::gpuscope)
add_executable(classify_calls programs/classify_calls.cpp)
target_link_libraries(classify_calls PRIVATE gpuscope::gpuscope)
foreach(name kernels host_time entry_points faults counters reasons waits graphs switching)
  gpuscope_add_suite(cuda.${name})
endforeach()
gpuscope_add_suite(cuda.recordings LABELS slow)

if(NOT GPUSCOPE_SANITIZE)
  if(TARGET stand_in_cuda)
    add_executable(cuda_program_low_memory programs/failing_new.cpp)
    target_link_libraries(cuda_program_low_memory PRIVATE cuda_script test_runtime)
  endif()
  gpuscope_add_suite(cuda.other_tools)
  gpuscope_add_suite(cuda.toolkit LABELS slow)
endif()

add_subdirectory(hardware)
