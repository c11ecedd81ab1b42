include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/gpuscope)
install(DIRECTORY include/ TYPE INCLUDE)
install(TARGETS gpuscope gpuscope_shared EXPORT gpuscope-targets)
install(EXPORT gpuscope-targets NAMESPACE gpuscope:: DESTINATION ${package_dir})
if(TARGET gpuscope_command)
  install(TARGETS gpuscope_command)
endif()

write_basic_package_version_file(gpuscope-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/gpuscope-config.cmake ${PROJECT_BINARY_DIR}/gpuscope-config-version.cmake
  DESTINATION ${package_dir})
install(FILES docs/report.schema.json DESTINATION ${CMAKE_INSTALL_DATADIR}/gpuscope)
install(FILES LICENSE TYPE DOC)
