# The package finds libgpuscope by the path in library_path.txt, below a folder that holds them both.
file(GLOB modules CONFIGURE_DEPENDS gpuscope/*.py gpuscope/py.typed)
if(WIN32)
  set(library libgpuscope.dll)
  set(built_in bin)
  set(installed_in ${CMAKE_INSTALL_BINDIR})
else()
  set(library libgpuscope.so.${PROJECT_VERSION_MAJOR})
  set(built_in lib)
  set(installed_in ${CMAKE_INSTALL_LIBDIR})
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(package ${PROJECT_BINARY_DIR}/python/gpuscope)
  file(CONFIGURE OUTPUT ${package}/library_path.txt CONTENT "${built_in}/${library}\n")
  add_custom_target(gpuscope_python ALL
    COMMAND ${CMAKE_COMMAND} -E copy_if_different ${modules} ${package})
  add_dependencies(gpuscope_python gpuscope_shared)
endif()

if(GPUSCOPE_INSTALL)
  # Where a virtual environment, conda and ~/.local have their packages.
  set(usual_folder lib/python3/site-packages)
  if(WIN32)
    set(usual_folder Lib/site-packages)
  else()
    find_package(Python3 QUIET COMPONENTS Interpreter)
    if(Python3_FOUND)
      set(usual_folder lib/python${Python3_VERSION_MAJOR}.${Python3_VERSION_MINOR}/site-packages)
    endif()
  endif()
  set(GPUSCOPE_INSTALL_PYTHONDIR ${usual_folder} CACHE STRING
    "Where the Python package is installed, under the prefix")
  file(CONFIGURE OUTPUT library_path.txt CONTENT "${installed_in}/${library}\n")
  install(FILES ${modules} ${CMAKE_CURRENT_BINARY_DIR}/library_path.txt
    DESTINATION ${GPUSCOPE_INSTALL_PYTHONDIR}/gpuscope)
endif()
