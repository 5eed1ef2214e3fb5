add_library(keywheel_c SHARED keywheel_c.cpp)
keywheel_target_defaults(keywheel_c)
target_include_directories(keywheel_c PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                           PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(keywheel_c PRIVATE keywheel::store)
target_link_options(keywheel_c PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# Its users write C.
set_target_properties(keywheel_c PROPERTIES INTERFACE_COMPILE_FEATURES "")
keywheel_export(keywheel_c)
