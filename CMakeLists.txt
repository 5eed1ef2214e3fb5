cmake_minimum_required(VERSION 3.25)
file(STRINGS VERSION keywheel_version LIMIT_COUNT 1)
project(keywheel VERSION ${keywheel_version} LANGUAGES CXX
        DESCRIPTION "Consistent hashing: who owns a key, and what a change would move")

option(KEYWHEEL_CLI "Build the keywheel command" ${PROJECT_IS_TOP_LEVEL})
option(KEYWHEEL_STORE "Build keywheel::store even without the command" OFF)
option(KEYWHEEL_IMPORT "Build keywheel::import even without the command" OFF)
option(KEYWHEEL_INSTALL "Install keywheel with the project" ${PROJECT_IS_TOP_LEVEL})
option(KEYWHEEL_TESTS "Build the tests" OFF)
option(KEYWHEEL_BENCH "Build the benchmarks" OFF)
option(KEYWHEEL_WERROR "Treat warnings as errors" OFF)
option(KEYWHEEL_CCACHE "Compile through ccache, if it is installed" OFF)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()

if(KEYWHEEL_CCACHE)
  find_program(CCACHE_PROGRAM ccache)
  if(CCACHE_PROGRAM)
    # Without these two, ccache passes over every file that uses a precompiled header.
    set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE_PROGRAM})
  endif()
endif()

include(cmake/Export.cmake)

# The settings that every target of this project is compiled with.
function(keywheel_target_defaults target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF)
  # Fused multiply-add would round differently from the tools that compatible schemes match.
  target_compile_options(${target} PRIVATE -ffp-contract=off -Wall -Wextra -Wshadow -Wconversion
                         -Wno-sign-conversion $<$<BOOL:${KEYWHEEL_WERROR}>:-Werror>)
  # At -O3, GCC 12 reports an overlap that cannot happen in `"text" + std::string`.
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    target_compile_options(${target} PRIVATE -Wno-restrict)
  endif()
endfunction()

find_package(Threads REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(hwy 1.0 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

add_subdirectory(src)
if(KEYWHEEL_STORE OR KEYWHEEL_CLI OR KEYWHEEL_TESTS OR KEYWHEEL_BENCH)
  add_subdirectory(src/store)
endif()
if(KEYWHEEL_IMPORT OR KEYWHEEL_CLI)
  add_subdirectory(src/import)
endif()
if(KEYWHEEL_CLI)
  add_subdirectory(cli)
endif()
if(KEYWHEEL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(KEYWHEEL_BENCH)
  add_subdirectory(bench)
endif()
