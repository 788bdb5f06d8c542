cmake_minimum_required(VERSION 3.22)
project(relaxc_examples LANGUAGES C)

find_package(relaxc 0.1 REQUIRED)

foreach(example run_artifact generate_tokens)
  add_executable(${example} ${example}.c)
  target_link_libraries(${example} PRIVATE relaxc::runtime)
endforeach()
