if(NOT WIN32)
  gpuscope_add_suite(windows.microsoft LABELS slow)  # which compiles for itself
  return()
endif()

add_executable(windows_program program.cpp)
target_link_libraries(windows_program PRIVATE gpuscope::shared)
if(TARGET stand_in_cuda)
  # Windows looks for a program's DLLs beside it.
  add_executable(windows_cuda_program program.cpp)
  target_link_libraries(windows_cuda_program PRIVATE gpuscope::shared stand_in_cuda)
  target_compile_definitions(windows_cuda_program PRIVATE WITH_STAND_INS)
  set_target_properties(cuda_program windows_cuda_program PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/stand_ins/driver)
  add_custom_command(TARGET windows_cuda_program POST_BUILD COMMAND ${CMAKE_COMMAND} -E copy
    $<TARGET_FILE:gpuscope_shared> $<TARGET_FILE_DIR:windows_cuda_program>)
  set_property(TARGET windows_cuda_program PROPERTY LINK_DEPENDS $<TARGET_FILE:gpuscope_shared>)
endif()
gpuscope_add_suite(windows.programs)
gpuscope_add_suite(windows.headers LABELS slow)
