cmake_minimum_required(VERSION 3.20)

file(STRINGS include/gpuscope/version.hpp version_line REGEX "define GPUSCOPE_VERSION")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(gpuscope VERSION ${version} LANGUAGES CXX
  DESCRIPTION "Which GPU kernels ran in each scope of a program, and for how long")

# CMake defines this only from 3.21.
string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" PROJECT_IS_TOP_LEVEL)

option(GPUSCOPE_BUILD_COMMAND "Build the gpuscope command" ${PROJECT_IS_TOP_LEVEL})
option(GPUSCOPE_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(GPUSCOPE_BUILD_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(GPUSCOPE_INSTALL "Add install rules" ${PROJECT_IS_TOP_LEVEL})
set(GPUSCOPE_DEPENDENCY_HEADERS "" CACHE PATH
  "A folder with the headers of fmt and the other dependencies, to use instead of packages")

include(GNUInstallDirs)
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/development.cmake)
endif()

add_library(gpuscope INTERFACE)
add_library(gpuscope::gpuscope ALIAS gpuscope)
target_compile_features(gpuscope INTERFACE cxx_std_17)
target_include_directories(gpuscope INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
find_package(Threads REQUIRED)
target_link_libraries(gpuscope INTERFACE Threads::Threads ${CMAKE_DL_LIBS})

if(GPUSCOPE_DEPENDENCY_HEADERS)
  target_include_directories(gpuscope SYSTEM INTERFACE
    $<BUILD_INTERFACE:${GPUSCOPE_DEPENDENCY_HEADERS}>)
else()
  if(NOT TARGET fmt::fmt)
    find_package(fmt 9 REQUIRED)
  endif()
  if(GPUSCOPE_FOR_WHEEL)  # which must run where fmt is not installed
    target_link_libraries(gpuscope INTERFACE fmt::fmt-header-only)
  else()
    target_link_libraries(gpuscope INTERFACE fmt::fmt)
    target_compile_definitions(gpuscope INTERFACE GPUSCOPE_FMT_LINKED)
  endif()
endif()

add_subdirectory(tools/libgpuscope)
if(PROJECT_IS_TOP_LEVEL OR GPUSCOPE_INSTALL)
  add_subdirectory(tools/python)
endif()
if(GPUSCOPE_BUILD_COMMAND)
  add_subdirectory(tools/command)
endif()
if(GPUSCOPE_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(GPUSCOPE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(GPUSCOPE_INSTALL)
  include(cmake/install.cmake)
endif()
if(NOT PROJECT_IS_TOP_LEVEL)
  include(cmake/install_with_parent.cmake)
endif()
