# The `fuzz` preset builds these, and instruments the libraries too.
foreach(name etcd marker memcached nginx observations redis ring_file server_list twemproxy)
  add_executable(fuzz_${name} entry.cpp ${name}.cpp)
  keywheel_target_defaults(fuzz_${name})
  target_include_directories(fuzz_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/cli)
  target_link_libraries(fuzz_${name} PRIVATE keywheel::import keywheel::move fmt::fmt)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endforeach()
target_sources(fuzz_observations PRIVATE ../cli/observations.cpp ../cli/records.cpp ../cli/output.cpp
               ../cli/json_text.cpp ../cli/byte_scan.cpp)
target_link_libraries(fuzz_observations PRIVATE nlohmann_json::nlohmann_json)
