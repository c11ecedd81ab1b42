# Each stand-in gets a folder of its own under stand_ins/, and the vendor's file name.
function(gpuscope_add_stand_in target folder name version)
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/stand_ins/${folder})
  if(version)
    set_target_properties(${target} PROPERTIES SUFFIX .so.${version})
  endif()
endfunction()

gpuscope_add_stand_in(stand_in_machine . machine "" machine.cpp)
# Preloaded, so it runs before a sanitizer is ready.
set_target_properties(stand_in_machine PROPERTIES COMPILE_OPTIONS "" LINK_OPTIONS "")
target_link_libraries(stand_in_machine PRIVATE ${CMAKE_DL_LIBS})

if(NOT GPUSCOPE_CUPTI_INCLUDE_DIR OR CUDAToolkit_VERSION VERSION_LESS 13)
  return()
endif()

# Our declarations have the ABI of NVIDIA's, but not their C++ types.
if(GPUSCOPE_SANITIZE MATCHES undefined AND CMAKE_CXX_COMPILER_ID MATCHES Clang)
  add_compile_options(-fno-sanitize=function)
endif()

set(names "")
foreach(domain DRIVER RUNTIME)
  string(TOLOWER ${domain} lower)
  file(STRINGS ${GPUSCOPE_CUPTI_INCLUDE_DIR}/cupti_${lower}_cbid.h lines REGEX "_CBID_(cu|__cu)")
  foreach(line IN LISTS lines)
    string(REGEX MATCH "_CBID_([A-Za-z0-9_]+)" unused "${line}")
    string(APPEND names "${domain}(${CMAKE_MATCH_1})\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT callback_names.inc CONTENT "${names}")

gpuscope_add_stand_in(stand_in_cuda driver cuda 1 driver.cpp runtime_api.cpp settings.cpp)
target_include_directories(stand_in_cuda SYSTEM PUBLIC
  ${CUDAToolkit_INCLUDE_DIRS} ${GPUSCOPE_CUPTI_INCLUDE_DIR})
target_include_directories(stand_in_cuda PUBLIC . ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(stand_in_cuda PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

add_library(stand_in_cupti_common OBJECT cupti_activity.cpp cupti_profiler.cpp)
set_target_properties(stand_in_cupti_common PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(stand_in_cupti_common PUBLIC stand_in_cuda)
foreach(major 12 13)
  gpuscope_add_stand_in(stand_in_cupti_${major} cupti${major} cupti ${major} cupti_callbacks.cpp)
  target_compile_definitions(stand_in_cupti_${major} PRIVATE STAND_IN_MAJOR=${major})
  target_link_libraries(stand_in_cupti_${major} PRIVATE stand_in_cupti_common)
endforeach()
gpuscope_add_stand_in(stand_in_nvperf_host cupti13 nvperf_host "" empty.cpp)
gpuscope_add_stand_in(stand_in_nvperf_target cupti13 nvperf_target "" empty.cpp)
gpuscope_add_stand_in(stand_in_cudart_12 cudart12 cudart 12 empty.cpp)
gpuscope_add_stand_in(stand_in_cupti_11 cupti11 cupti 11.8 empty.cpp)
gpuscope_add_stand_in(stand_in_rival rival ToolsInjection64 "" empty.cpp)
