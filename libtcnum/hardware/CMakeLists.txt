find_package(nlohmann_json 3.10 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
tcnum_add_component(hardware STATIC ${sources})
target_link_libraries(tcnum_hardware PUBLIC tcnum::io PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
