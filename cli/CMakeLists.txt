find_package(CLI11 2.1 REQUIRED)
include(GNUInstallDirs)

file(GLOB sources CONFIGURE_DEPENDS *.cpp commands/*.cpp)
add_executable(keywheel_cli ${sources})
keywheel_target_defaults(keywheel_cli)
set_target_properties(keywheel_cli PROPERTIES OUTPUT_NAME keywheel)
target_include_directories(keywheel_cli PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}
                           ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(keywheel_cli PRIVATE keywheel::keywheel keywheel::import keywheel::move CLI11::CLI11 fmt::fmt
                      nlohmann_json::nlohmann_json)

install(TARGETS keywheel_cli)
