gpuscope_add_unit_suite(core unit/fields.cpp unit/names.cpp unit/platform.cpp unit/recorder.cpp
  unit/scopes.cpp unit/settings.cpp unit/text.cpp unit/time_account.cpp unit/totals.cpp
  unit/windows.cpp)
if(WIN32)
  return()
endif()

foreach(name life_cycle survival accounting analysis trace model windows)
  gpuscope_add_suite(core.${name})
endforeach()
if(OpenCL_FOUND)
  add_executable(service_program service_program.cpp)
  target_link_libraries(service_program PRIVATE gpuscope::shared OpenCL::OpenCL Threads::Threads)
endif()
if(NOT GPUSCOPE_SANITIZE)
  add_executable(print_fields print_fields.cpp)
  target_link_libraries(print_fields PRIVATE gpuscope::gpuscope)
  gpuscope_add_suite(core.schema)

  add_executable(soak_program soak_program.cpp)
  target_link_libraries(soak_program PRIVATE test_runtime)
  gpuscope_add_suite(core.soak LABELS slow COST 30)
endif()
