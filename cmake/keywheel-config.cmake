# Read by find_package(keywheel). Defines keywheel::keywheel, and keywheel::<name> for each of the
# COMPONENTS asked for.

include(CMakeFindDependencyMacro)

foreach(keywheel_component IN ITEMS keywheel ${keywheel_FIND_COMPONENTS})
  include("${CMAKE_CURRENT_LIST_DIR}/${keywheel_component}-component.cmake" OPTIONAL)
  if(TARGET keywheel::${keywheel_component})
    set(keywheel_${keywheel_component}_FOUND TRUE)
  elseif(keywheel_component STREQUAL "keywheel" OR keywheel_FIND_REQUIRED_${keywheel_component})
    set(keywheel_FOUND FALSE)
    string(APPEND keywheel_NOT_FOUND_MESSAGE " keywheel::${keywheel_component} is not available.")
    return()
  else()
    # An optional component's missing dependency does not fail the package.
    set(keywheel_FOUND TRUE)
  endif()
endforeach()
