find_path(GPUSCOPE_CLI11_INCLUDE_DIR CLI/CLI.hpp HINTS ${GPUSCOPE_DEPENDENCY_HEADERS})
find_path(GPUSCOPE_JSON_INCLUDE_DIR nlohmann/json.hpp HINTS ${GPUSCOPE_DEPENDENCY_HEADERS})
if(NOT GPUSCOPE_CLI11_INCLUDE_DIR OR NOT GPUSCOPE_JSON_INCLUDE_DIR)
  message(STATUS "gpuscope: the command needs CLI11 and nlohmann-json, so it is not built")
  return()
endif()

add_executable(gpuscope_command main.cpp child_process.cpp)
add_subdirectory(doctor)
set_target_properties(gpuscope_command PROPERTIES OUTPUT_NAME gpuscope CXX_VISIBILITY_PRESET hidden)
target_include_directories(gpuscope_command SYSTEM PRIVATE
  ${GPUSCOPE_CLI11_INCLUDE_DIR} ${GPUSCOPE_JSON_INCLUDE_DIR})
target_link_libraries(gpuscope_command PRIVATE gpuscope::gpuscope)

# Probes open libgpuscope at run time, in a child process.
add_dependencies(gpuscope_command gpuscope_shared)
file(RELATIVE_PATH installed_library_dir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(gpuscope_command PRIVATE
  GPUSCOPE_LIBRARY_NAME="libgpuscope.so.${PROJECT_VERSION_MAJOR}"
  GPUSCOPE_LIBRARY_DIR="${installed_library_dir}")
