# Someone else's project, which takes keywheel from KEYWHEEL_SOURCE or else from an installation.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(KEYWHEEL_SOURCE)
  add_subdirectory(${KEYWHEEL_SOURCE} keywheel)
elseif(KEYWHEEL_GIT)
  include(FetchContent)
  FetchContent_Declare(keywheel GIT_REPOSITORY ${KEYWHEEL_GIT} GIT_TAG main)
  FetchContent_MakeAvailable(keywheel)
else()
  find_package(keywheel ${KEYWHEEL_REQUEST} REQUIRED)
endif()

add_executable(locate ../../examples/locate.cpp)
target_link_libraries(locate PRIVATE keywheel::keywheel)
