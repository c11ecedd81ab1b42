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

if(NOT WIN32)
  gpuscope_add_stand_in(stand_in_machine . libmachine.so "" machine.cpp)
  # Preloaded, so it runs before a sanitizer is ready.
  set_target_properties(stand_in_machine PROPERTIES COMPILE_OPTIONS "" LINK_OPTIONS "")
  target_link_libraries(stand_in_machine PRIVATE ${CMAKE_DL_LIBS})
endif()

# They rely on GNU linkers to export every function.
if(NOT GPUSCOPE_CUPTI_INCLUDE_DIR OR MSVC)
  return()
endif()
file(STRINGS ${GPUSCOPE_CUPTI_INCLUDE_DIR}/cupti_version.h is_13 REGEX "define CUPTI_API_VERSION 13")
if(NOT is_13)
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

gpuscope_add_stand_in(stand_in_cuda driver libcuda.so.1 nvcuda.dll
  driver.cpp runtime_api.cpp settings.cpp)
target_include_directories(stand_in_cuda SYSTEM PUBLIC
  ${CUDAToolkit_INCLUDE_DIRS} ${GPUSCOPE_CUPTI_INCLUDE_DIR})
target_include_directories(stand_in_cuda PUBLIC . ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(stand_in_cuda PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
if(MINGW)
  target_link_options(stand_in_cuda PRIVATE LINKER:--exclude-libs,ALL)
  target_compile_options(stand_in_cuda PUBLIC -include ${CMAKE_CURRENT_SOURCE_DIR}/for_mingw.hpp)
endif()

add_library(stand_in_cupti_common OBJECT cupti_activity.cpp cupti_profiler.cpp)
set_target_properties(stand_in_cupti_common PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(stand_in_cupti_common PUBLIC stand_in_cuda)
set(release_12 2025.2.1)
set(release_13 2025.3.1)
foreach(major 12 13)
  gpuscope_add_stand_in(stand_in_cupti_${major} cupti${major} libcupti.so.${major}
    cupti64_${release_${major}}.dll cupti_callbacks.cpp)
  target_compile_definitions(stand_in_cupti_${major} PRIVATE STAND_IN_MAJOR=${major})
  target_link_libraries(stand_in_cupti_${major} PRIVATE stand_in_cupti_common)
endforeach()
gpuscope_add_stand_in(stand_in_nvperf_host cupti13 libnvperf_host.so nvperf_host.dll empty.cpp)
gpuscope_add_stand_in(stand_in_nvperf_target cupti13 libnvperf_target.so nvperf_target.dll empty.cpp)
gpuscope_add_stand_in(stand_in_cudart_12 cudart12 libcudart.so.12 cudart64_12.dll empty.cpp)
gpuscope_add_stand_in(stand_in_cupti_11 cupti11 libcupti.so.11.8 cupti64_2022.3.0.dll empty.cpp)
gpuscope_add_stand_in(stand_in_rival rival libToolsInjection64.so ToolsInjection64.dll empty.cpp)
