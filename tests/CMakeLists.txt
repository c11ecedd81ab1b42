# The system's first, since that is the one that the packages of tools/test are installed for.
find_program(GPUSCOPE_PYTHON python3 HINTS /usr/bin REQUIRED)
set(GPUSCOPE_RECORDINGS_DIR ${PROJECT_SOURCE_DIR}/../shared/recordings CACHE PATH
  "A folder of recorded GPU runs; see docs/testing.md")
set(GPUSCOPE_OTHER_VERSIONS_DIR ${PROJECT_SOURCE_DIR}/build/versions CACHE PATH
  "A folder of other releases of CUPTI and fmt, as tools/test fills it")

# A test script skips itself, with the reason, when what it needs is absent.
function(gpuscope_add_script_test name script)
  add_test(NAME ${name} COMMAND ${GPUSCOPE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/${script})
  set(variables
    PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}
    PYTHONDONTWRITEBYTECODE=1
    GPUSCOPE_BUILD_DIR=${PROJECT_BINARY_DIR}
    GPUSCOPE_SANITIZE=${GPUSCOPE_SANITIZE}
    GPUSCOPE_RECORDINGS_DIR=${GPUSCOPE_RECORDINGS_DIR}
    GPUSCOPE_OTHER_VERSIONS_DIR=${GPUSCOPE_OTHER_VERSIONS_DIR})
  if(CUDAToolkit_FOUND)
    list(APPEND variables GPUSCOPE_TOOLKIT_LIBRARY_DIR=${CUDAToolkit_LIBRARY_DIR}
                          GPUSCOPE_NVCC=${CUDAToolkit_NVCC_EXECUTABLE})
  endif()
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "${variables}" SKIP_RETURN_CODE 77 TIMEOUT 900 ${ARGN})
endfunction()

add_library(test_runtime OBJECT programs/runtime.cpp)
target_link_libraries(test_runtime PUBLIC gpuscope::gpuscope)

if(OpenCL_FOUND)
  add_executable(opencl_program programs/opencl_program.cpp)
  target_link_libraries(opencl_program PRIVATE gpuscope::shared OpenCL::OpenCL Threads::Threads)
  add_executable(opencl_program_header_only programs/opencl_program.cpp)
  target_link_libraries(opencl_program_header_only PRIVATE test_runtime OpenCL::OpenCL)
endif()
gpuscope_add_script_test(opencl e2e/test_opencl.py)

if(GPUSCOPE_HAS_NVCC)
  foreach(name gpu_program gpu_program_per_thread)
    add_executable(${name} gpu/gpu_program.cu)
    target_link_libraries(${name} PRIVATE test_runtime CUDA::cuda_driver)
    # CUDA::cuda_driver may be the stub, which must not be found at run time.
    set_target_properties(${name} PROPERTIES SKIP_BUILD_RPATH ON)
  endforeach()
  target_compile_options(gpu_program_per_thread PRIVATE --default-stream=per-thread)
endif()
gpuscope_add_script_test(hardware gpu/test_hardware.py LABELS gpu RUN_SERIAL ON)
