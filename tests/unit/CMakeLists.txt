find_path(GPUSCOPE_DOCTEST_INCLUDE_DIR doctest/doctest.h HINTS ${GPUSCOPE_DEPENDENCY_HEADERS} REQUIRED)

add_executable(unit_tests main.cpp names.cpp platform.cpp scopes.cpp settings.cpp text.cpp
  totals.cpp)
target_include_directories(unit_tests SYSTEM PRIVATE ${GPUSCOPE_DOCTEST_INCLUDE_DIR})
target_compile_definitions(unit_tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_link_libraries(unit_tests PRIVATE test_runtime)
if(TARGET stand_in_cuda)
  target_sources(unit_tests PRIVATE cuda_calls.cpp occupancy.cpp ../abi/cupti.cpp
    ../abi/cupti_profiler.cpp ../abi/nvtx.cpp)
  target_include_directories(unit_tests SYSTEM PRIVATE
    ${CUDAToolkit_INCLUDE_DIRS} ${GPUSCOPE_CUPTI_INCLUDE_DIR})
  target_compile_options(unit_tests PRIVATE
    $<TARGET_PROPERTY:stand_in_cuda,INTERFACE_COMPILE_OPTIONS>)
endif()

add_test(NAME unit COMMAND unit_tests)
set_tests_properties(unit PROPERTIES ENVIRONMENT GPUSCOPE=host,quiet)
