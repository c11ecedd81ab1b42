# The system's first, since that is the one that the packages of tools/test are installed for.
find_program(GPUSCOPE_PYTHON NAMES python3 python HINTS /usr/bin REQUIRED)
set(GPUSCOPE_RECORDINGS_DIR ${PROJECT_SOURCE_DIR}/../shared/recordings CACHE PATH
  "A folder of recorded GPU runs; see docs/testing.md")
set(GPUSCOPE_OTHER_VERSIONS_DIR ${PROJECT_SOURCE_DIR}/build/versions CACHE PATH
  "A folder of other releases of CUPTI and fmt, as tools/test fills it")

# The suite `cuda.errors` is cuda/test_errors.py, and a third part of the name marks a variant. A
# script skips itself, with the reason, when what it needs is absent.
function(gpuscope_add_suite name)
  string(REGEX REPLACE "^[^.]+\\.([^.]+).*" "test_\\1.py" script ${name})
  add_test(NAME ${name} COMMAND ${GPUSCOPE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/${script})
  set(variables
    PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support
    PYTHONDONTWRITEBYTECODE=1
    GPUSCOPE_BUILD_DIR=${PROJECT_BINARY_DIR}
    GPUSCOPE_SANITIZE=${GPUSCOPE_SANITIZE}
    GPUSCOPE_RECORDINGS_DIR=${GPUSCOPE_RECORDINGS_DIR}
    GPUSCOPE_OTHER_VERSIONS_DIR=${GPUSCOPE_OTHER_VERSIONS_DIR})
  if(WIN32)
    list(APPEND variables GPUSCOPE_WINDOWS=1 GPUSCOPE_WINE=${CMAKE_CROSSCOMPILING_EMULATOR})
  endif()
  if(CUDAToolkit_FOUND)
    # The nvcc on PATH may be a wrapper script, whose place says nothing of the toolkit's.
    list(GET CUDAToolkit_INCLUDE_DIRS 0 include_dir)
    list(APPEND variables GPUSCOPE_TOOLKIT_INCLUDE_DIR=${include_dir}
                          GPUSCOPE_CUPTI_INCLUDE_DIR=${GPUSCOPE_CUPTI_INCLUDE_DIR}
                          GPUSCOPE_TOOLKIT_LIBRARY_DIR=${CUDAToolkit_LIBRARY_DIR}
                          GPUSCOPE_NVCC=${CUDAToolkit_NVCC_EXECUTABLE})
  endif()
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "${variables}" SKIP_RETURN_CODE 77 TIMEOUT 900 ${ARGN})
endfunction()

# The suite `cuda.unit` is the doctest cases under cuda/. One program has those of all subjects.
function(gpuscope_add_unit_suite subject)
  list(TRANSFORM ARGN PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
  target_sources(unit_tests PRIVATE ${ARGN})
  add_test(NAME ${subject}.unit COMMAND unit_tests --source-file=*tests?${subject}*)
  set_tests_properties(${subject}.unit PROPERTIES
    ENVIRONMENT "GPUSCOPE=host,quiet;ASAN_OPTIONS=detect_leaks=0" SKIP_REGULAR_EXPRESSION "test cases: +0 ")
endfunction()

# Each stand-in gets a folder of its own under stand_ins/, and the vendor's file name.
function(gpuscope_add_stand_in target folder linux_name windows_name)
  add_library(${target} SHARED ${ARGN})
  set(name ${linux_name})
  if(WIN32)
    set(name ${windows_name})
  endif()
  set(folder $<1:${PROJECT_BINARY_DIR}/stand_ins/${folder}>)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} PREFIX "" SUFFIX ""
    LIBRARY_OUTPUT_DIRECTORY ${folder} RUNTIME_OUTPUT_DIRECTORY ${folder})
endfunction()

add_subdirectory(support)
add_subdirectory(cuda)
add_subdirectory(core)
add_subdirectory(hosts)
add_subdirectory(telemetry)
if(WIN32)
  add_subdirectory(windows)
  return()
endif()
add_subdirectory(level_zero)
add_subdirectory(opencl)
add_subdirectory(command)
add_subdirectory(scopes)
add_subdirectory(names)
add_subdirectory(nvtx)
add_subdirectory(python)
add_subdirectory(fuzz)
# These compile for themselves or only read the source, so once is enough.
if(NOT GPUSCOPE_SANITIZE)
  add_subdirectory(builds)
  add_subdirectory(source)
  add_subdirectory(benchmarks)
  add_subdirectory(windows)
endif()
