target_sources(gpuscope_command PRIVATE
  doctor.cpp doctor_output.cpp probe.cpp probe_cuda.cpp probe_level_zero.cpp probe_opencl.cpp
  system_info.cpp)
