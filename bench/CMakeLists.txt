find_library(MEMCACHED_LIBRARY memcached REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(keywheel_bench ${sources})
keywheel_target_defaults(keywheel_bench)
target_include_directories(keywheel_bench SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(keywheel_bench PRIVATE keywheel::keywheel fmt::fmt ${MEMCACHED_LIBRARY})
target_compile_definitions(keywheel_bench PRIVATE KEYWHEEL_BENCH_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
