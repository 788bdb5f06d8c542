find_package(GTest REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(relaxc_tests ${sources})
relaxc_configure(relaxc_tests)
target_include_directories(relaxc_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(relaxc_tests PRIVATE RELAXC_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_precompile_headers(relaxc_tests PRIVATE <gtest/gtest.h> <functional> <random> <unordered_map> <unordered_set>)
target_link_libraries(relaxc_tests PRIVATE relaxc_cli GTest::gtest_main)
