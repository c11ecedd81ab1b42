set(GPUSCOPE_LEVEL_ZERO_HEADERS "" CACHE PATH
  "A further folder with ze_api.h to check our declarations against; see docs/level-zero.md")

foreach(name kernels events graphs memory unseen counters reasons late_loader unharmed real_code
    real_driver generated windows)
  gpuscope_add_suite(level_zero.${name})
endforeach()
gpuscope_add_unit_suite(level_zero diagnosis.cpp)

find_path(GPUSCOPE_ZE_INCLUDE_DIR level_zero/zet_ddi.h)
find_library(GPUSCOPE_ZE_LOADER ze_loader)
if(NOT GPUSCOPE_ZE_INCLUDE_DIR OR NOT GPUSCOPE_ZE_LOADER)
  return()
endif()

if(NOT GPUSCOPE_SANITIZE)
  gpuscope_add_suite(level_zero.abi)
  gpuscope_add_suite(level_zero.entry_points)
  set_property(TEST level_zero.abi level_zero.entry_points APPEND PROPERTY ENVIRONMENT
    GPUSCOPE_LEVEL_ZERO_HEADERS=${GPUSCOPE_ZE_INCLUDE_DIR}/level_zero:${GPUSCOPE_LEVEL_ZERO_HEADERS})
endif()

include_directories(SYSTEM ${GPUSCOPE_ZE_INCLUDE_DIR} ${GPUSCOPE_ZE_INCLUDE_DIR}/level_zero)
# Functions newer than the headers have Intel's ABI, but not Intel's C++ types.
if(GPUSCOPE_SANITIZE MATCHES undefined AND CMAKE_CXX_COMPILER_ID MATCHES Clang)
  add_compile_options(-fno-sanitize=function)
endif()

gpuscope_add_stand_in(stand_in_level_zero level_zero libze_stand_in.so ""
  driver/commands.cpp driver/devices.cpp driver/empty_tables.cpp driver/engine.cpp
  driver/events.cpp driver/extensions.cpp driver/images.cpp driver/metrics.cpp)
target_link_libraries(stand_in_level_zero PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
gpuscope_add_stand_in(stand_in_igdmd metrics libigdmd.so.1 "" metrics_library.cpp)
gpuscope_add_stand_in(stand_in_igdml metrics libigdml.so.1 "" metrics_library.cpp)
gpuscope_add_stand_in(stand_in_hollow_igdml hollow_metrics libigdml.so.1 ""
  ../support/empty.cpp)

add_library(level_zero_interpreter OBJECT program.cpp)
target_link_libraries(level_zero_interpreter PUBLIC gpuscope::gpuscope)
add_executable(level_zero_program)
target_link_libraries(level_zero_program PRIVATE level_zero_interpreter test_runtime
  -Wl,--no-as-needed ${GPUSCOPE_ZE_LOADER})
# One opens the loader by itself; the other gets gpuscope only when it opens libgpuscope.
add_executable(level_zero_program_unlinked)
target_link_libraries(level_zero_program_unlinked PRIVATE level_zero_interpreter test_runtime)
add_executable(level_zero_program_bare)
target_link_libraries(level_zero_program_bare PRIVATE level_zero_interpreter
  -Wl,--no-as-needed ${GPUSCOPE_ZE_LOADER})

find_path(GPUSCOPE_DRM_INCLUDE_DIR libdrm/i915_drm.h)
if(GPUSCOPE_DRM_INCLUDE_DIR AND NOT GPUSCOPE_SANITIZE)
  gpuscope_add_stand_in(stand_in_render_node level_zero librender_node.so ""
    node/engine.cpp node/ioctls.cpp)
  target_link_libraries(stand_in_render_node PRIVATE Threads::Threads)
endif()

if(NOT GPUSCOPE_SANITIZE)
  gpuscope_add_stand_in(callback_spy level_zero libcallback_spy.so "" callback_spy.cpp)
  add_executable(level_zero_benchmark benchmark.cpp)
  target_link_libraries(level_zero_benchmark PRIVATE test_runtime ${GPUSCOPE_ZE_LOADER})
endif()
