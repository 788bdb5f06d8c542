find_package(Threads REQUIRED)

# Libraries that are used as headers alone.
foreach(header fmt/format.h xxhash.h protozero/pbf_reader.hpp CLI/CLI.hpp nlohmann/json.hpp)
  string(MAKE_C_IDENTIFIER "RELAXC_PATH_OF_${header}" variable)
  find_path(${variable} ${header})
  if(NOT ${variable})
    message(FATAL_ERROR "${header} was not found. On Debian or Ubuntu, `make packages` installs what is missing.")
  endif()
  include_directories(SYSTEM ${${variable}})
endforeach()
