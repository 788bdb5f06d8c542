find_package(GTest REQUIRED)

function(relaxc_tests target)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  add_executable(${target} ${sources})
  relaxc_configure(${target})
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_definitions(${target} PRIVATE RELAXC_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_precompile_headers(${target} PRIVATE <gtest/gtest.h> <functional> <random> <unordered_map> <unordered_set>)
  target_link_libraries(${target} PRIVATE GTest::gtest_main)
endfunction()

# Of the C API, so they need no compiler.
relaxc_tests(relaxc_runtime_tests runtime/*.cpp)
target_link_libraries(relaxc_runtime_tests PRIVATE relaxc_c_api)

if(RELAXC_COMPILER)
  add_library(relaxc_fuzz_targets STATIC fuzz/targets.cpp)
  relaxc_configure(relaxc_fuzz_targets)
  target_include_directories(relaxc_fuzz_targets PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(relaxc_fuzz_targets PUBLIC relaxc_driver)

  relaxc_tests(relaxc_tests unit/*.cpp)
  target_link_libraries(relaxc_tests PRIVATE relaxc_cli relaxc_fuzz_targets)

  # Its entry is compiled in every build, so that it stays in step.
  add_library(relaxc_fuzzer_entry OBJECT fuzz/main.cpp)
  relaxc_configure(relaxc_fuzzer_entry)
  target_link_libraries(relaxc_fuzzer_entry PUBLIC relaxc_fuzz_targets)
endif()
if(RELAXC_FUZZERS)
  add_executable(relaxc_fuzzer)
  target_link_libraries(relaxc_fuzzer PRIVATE relaxc_fuzzer_entry)
  target_link_options(relaxc_fuzzer PRIVATE -fsanitize=fuzzer)
endif()
