find_path(GPUSCOPE_CLI11_INCLUDE_DIR CLI/CLI.hpp HINTS ${GPUSCOPE_DEPENDENCY_HEADERS})
find_path(GPUSCOPE_JSON_INCLUDE_DIR nlohmann/json.hpp HINTS ${GPUSCOPE_DEPENDENCY_HEADERS})
if(NOT GPUSCOPE_CLI11_INCLUDE_DIR OR NOT GPUSCOPE_JSON_INCLUDE_DIR)
  message(STATUS "gpuscope: the command needs CLI11 and nlohmann-json, so it is not built")
  return()
endif()

# All that works on report files.
add_library(gpuscope_reports OBJECT
  io/reader/fields.cpp io/reader/json_tree.cpp io/reader/parse_report.cpp
  io/reader/scope_tree.cpp io/files.cpp io/repeated_reports.cpp
  merge/device_health.cpp merge/merge.cpp merge/merged_scopes.cpp merge/pooled_kernels.cpp
  merge/processes.cpp merge/runs.cpp merge/scope_sums.cpp merge/slow_process.cpp
  compare/comparison.cpp compare/comparison_output.cpp compare/judgement.cpp
  compare/kernel_matching.cpp compare/runs.cpp compare/samples.cpp
  report/csv.cpp report/endings.cpp report/metric_format.cpp report/metrics.cpp
  report/summary.cpp report/time_account.cpp verbs.cpp)
add_subdirectory(report/html)
set_target_properties(gpuscope_reports PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_include_directories(gpuscope_reports SYSTEM PRIVATE ${GPUSCOPE_JSON_INCLUDE_DIR})
target_link_libraries(gpuscope_reports PRIVATE gpuscope::gpuscope)

add_executable(gpuscope_command main.cpp io/terminal.cpp run/run.cpp run/scratch_directory.cpp
  watch/followed_file.cpp watch/interval.cpp watch/interval_text.cpp watch/watch.cpp)
if(WIN32)
  target_sources(gpuscope_command PRIVATE io/child_process_windows.cpp)
  target_compile_definitions(gpuscope_command PRIVATE NOMINMAX)
  set(library_name libgpuscope.dll)
else()
  target_sources(gpuscope_command PRIVATE
    io/child_process_linux.cpp run/signal_relay.cpp run/witness.cpp)
  set(library_name libgpuscope.so.${PROJECT_VERSION_MAJOR})
  include(run/by_platform.cmake)
endif()
add_subdirectory(doctor)
set_target_properties(gpuscope_command PROPERTIES OUTPUT_NAME gpuscope CXX_VISIBILITY_PRESET hidden)
target_include_directories(gpuscope_command SYSTEM PRIVATE ${GPUSCOPE_CLI11_INCLUDE_DIR})
target_link_libraries(gpuscope_command PRIVATE gpuscope::gpuscope gpuscope_reports)

# libgpuscope is loaded only into child processes.
add_dependencies(gpuscope_command gpuscope_shared)
file(RELATIVE_PATH installed_library_dir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(gpuscope_command PRIVATE
  GPUSCOPE_LIBRARY_NAME="${library_name}"
  GPUSCOPE_LIBRARY_DIR="${installed_library_dir}")
