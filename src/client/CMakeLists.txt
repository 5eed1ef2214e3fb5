find_package(OpenSSL REQUIRED)
find_path(ASIO_INCLUDE_DIR asio.hpp REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp ../net/*.cpp ../wire/*/*.cpp ../fence/*.cpp)
add_library(keywheel_client ${sources})
keywheel_target_defaults(keywheel_client)
set_target_properties(keywheel_client PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(keywheel_client PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(keywheel_client SYSTEM PRIVATE ${ASIO_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
target_link_libraries(keywheel_client PUBLIC keywheel::store PRIVATE OpenSSL::SSL fmt::fmt)
keywheel_export(keywheel_client COMPONENTS store PACKAGES OpenSSL MODULES keywheel-store openssl)

# Asio has fences of its own, which ThreadSanitizer does not follow and GCC warns of.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set_source_files_properties(../net/network.cpp ../net/sockets.cpp ../net/wire.cpp
                              PROPERTIES COMPILE_OPTIONS -Wno-tsan)
endif()
