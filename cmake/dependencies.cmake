find_package(Threads REQUIRED)

# For libraries that are used as headers alone.
function(relaxc_require_headers)
  foreach(header ${ARGN})
    string(MAKE_C_IDENTIFIER "RELAXC_PATH_OF_${header}" variable)
    find_path(${variable} ${header})
    if(NOT ${variable})
      message(FATAL_ERROR "${header} was not found. On Debian or Ubuntu, `make packages` installs what is missing.")
    endif()
    include_directories(SYSTEM ${${variable}})
  endforeach()
endfunction()

relaxc_require_headers(fmt/format.h xxhash.h protozero/pbf_reader.hpp dlpack/dlpack.h)
if(NOT RELAXC_COMPILER)
  return()
endif()

relaxc_require_headers(CLI/CLI.hpp nlohmann/json.hpp)
find_package(ZLIB REQUIRED)

# Debian and Ubuntu keep each LLVM in a folder of its own. Set LLVM_DIR to choose another.
find_package(LLVM REQUIRED CONFIG HINTS /usr/lib/llvm-19 /usr/lib/llvm-20)
if(LLVM_VERSION_MAJOR VERSION_LESS 19)
  message(FATAL_ERROR "relaxc needs LLVM 19 or 20, but found ${LLVM_VERSION}. `make packages` installs it.")
endif()
find_package(LLD REQUIRED CONFIG HINTS ${LLVM_INSTALL_PREFIX})
if(RELAXC_STATIC_LLVM)
  include(cmake/static_llvm.cmake)
else()
  add_library(relaxc_llvm INTERFACE)
  target_link_libraries(relaxc_llvm INTERFACE lldELF lldCommon LLVM)
endif()
