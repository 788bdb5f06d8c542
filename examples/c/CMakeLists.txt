cmake_minimum_required(VERSION 3.22)
project(run_artifact LANGUAGES C)

find_package(relaxc 0.1 REQUIRED)

add_executable(run_artifact run_artifact.c)
target_link_libraries(run_artifact PRIVATE relaxc::runtime)
