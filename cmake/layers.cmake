# What every target of the project is compiled with.
function(relaxc_configure target)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers
                                           $<$<BOOL:${RELAXC_WERROR}>:-Werror>)
  # GCC gives these falsely, and at length, inside std::variant and std::string.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-restrict>)
endfunction()

# A static library of the given folders of src/.
function(relaxc_library target)
  list(TRANSFORM ARGN REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/src/\\1/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(${target} STATIC ${sources})
  relaxc_configure(${target})
  target_precompile_headers(${target} PRIVATE <algorithm> <array> <atomic> <cmath> <functional> <map> <memory> <optional>
                            <span> <string> <unordered_map> <unordered_set> <variant> <vector>)
endfunction()
