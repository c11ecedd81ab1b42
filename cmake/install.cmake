# Every installed file finds the others by relative path, so the tree can be moved.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/gpuscope)
install(DIRECTORY include/ TYPE INCLUDE)
install(TARGETS gpuscope gpuscope_shared EXPORT gpuscope-targets)
install(EXPORT gpuscope-targets NAMESPACE gpuscope:: DESTINATION ${package_dir})
if(TARGET gpuscope_command)
  install(TARGETS gpuscope_command)
endif()

string(COMPARE EQUAL "${GPUSCOPE_DEPENDENCY_HEADERS}" "" links_fmt)
configure_file(cmake/gpuscope-config.cmake.in gpuscope-config.cmake @ONLY)
write_basic_package_version_file(gpuscope-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/gpuscope-config.cmake
  ${PROJECT_BINARY_DIR}/gpuscope-config-version.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH pkgconfig_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" pkgconfig_to_prefix ${pkgconfig_to_prefix})
if(NOT WIN32)
  set(system_libraries "-ldl -lpthread")
endif()
foreach(name gpuscope gpuscope-shared)
  configure_file(cmake/${name}.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

install(FILES docs/report.schema.json DESTINATION ${CMAKE_INSTALL_DATADIR}/gpuscope)
install(FILES LICENSE TYPE DOC)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  if(WIN32)
    set(CPACK_GENERATOR ZIP)
  endif()
  set(CPACK_SYSTEM_NAME ${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
  include(CPack)
endif()
