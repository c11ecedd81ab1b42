# As arrays of bytes, since MSVC limits the length of a string literal.
foreach(kind css js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.${kind})
  file(READ page.${kind} bytes HEX)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${bytes}")
  file(CONFIGURE OUTPUT page_${kind}.inc CONTENT "${bytes}\n")
endforeach()

target_include_directories(gpuscope_reports PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_sources(gpuscope_reports PRIVATE flame_graph.cpp html.cpp kernels.cpp processes.cpp
  roofline.cpp tables.cpp telemetry.cpp time_split.cpp)
