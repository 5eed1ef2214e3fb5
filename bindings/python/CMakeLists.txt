# The extension module keywheel._native. pip builds it, through pyproject.toml.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

# pip unpacks nanobind in a new temporary folder for each build. A copy at a fixed place lets Ninja
# and ccache reuse what they compiled before.
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir COMMAND_ERROR_IS_FATAL ANY
                OUTPUT_VARIABLE nanobind_installed OUTPUT_STRIP_TRAILING_WHITESPACE)
cmake_path(GET nanobind_installed PARENT_PATH nanobind_installed)
file(COPY ${nanobind_installed}/ DESTINATION ${CMAKE_CURRENT_BINARY_DIR}/nanobind)
find_package(nanobind CONFIG REQUIRED NO_DEFAULT_PATH
             PATHS ${CMAKE_CURRENT_BINARY_DIR}/nanobind/cmake)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(keywheel_python NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
keywheel_target_defaults(keywheel_python)
set_target_properties(keywheel_python PROPERTIES OUTPUT_NAME _native)
set_source_files_properties(src/module.cpp PROPERTIES
                            COMPILE_DEFINITIONS KEYWHEEL_VERSION="${PROJECT_VERSION}")
target_link_libraries(keywheel_python PRIVATE keywheel::client)
# Another extension in the process may hold another version of the library.
target_link_options(keywheel_python PRIVATE LINKER:--exclude-libs,ALL)

if(SKBUILD)
  install(TARGETS keywheel_python LIBRARY DESTINATION keywheel COMPONENT python)
  install(TARGETS keywheel_cli RUNTIME DESTINATION keywheel/bin COMPONENT python)
endif()
