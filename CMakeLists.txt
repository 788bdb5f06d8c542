cmake_minimum_required(VERSION 3.22)

# Unless told otherwise, use the compiler that the project is tested with. Under pip, CXX tells nothing: it
# is always set, by default to whatever built the interpreter.
if(NOT DEFINED CMAKE_CXX_COMPILER AND (SKBUILD OR NOT DEFINED ENV{CXX}))
  find_program(RELAXC_CLANG clang++-19)
  if(RELAXC_CLANG)
    set(CMAKE_CXX_COMPILER ${RELAXC_CLANG})
  endif()
endif()

project(relaxc VERSION 0.1.0 LANGUAGES C CXX)

option(RELAXC_COMPILER "Build the compiler, which needs LLVM, and not only the runtime" ON)
option(RELAXC_STATIC_LLVM "Link LLVM statically, so that the compiler runs where it is not installed" OFF)
option(RELAXC_TESTS "Build the tests" OFF)
option(RELAXC_FUZZERS "Link the fuzzers, in a build with sanitizers" OFF)
option(RELAXC_PYTHON "Build the Python extension" OFF)
option(RELAXC_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CXX_FLAGS MATCHES "-O")
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/dependencies.cmake)
include(cmake/layers.cmake)

# The runtime stands alone: it links neither the compiler nor LLVM.
relaxc_library(relaxc_runtime support runtime)
target_link_libraries(relaxc_runtime PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
set_source_files_properties(src/support/version.cpp PROPERTIES COMPILE_DEFINITIONS RELAXC_VERSION="${PROJECT_VERSION}")
set_target_properties(relaxc_runtime PROPERTIES OUTPUT_NAME relaxc_runtime_core)

# librelaxc_runtime.so. It stays loaded, since its workers outlive every call.
file(GLOB sources CONFIGURE_DEPENDS src/capi/*.cpp)
add_library(relaxc_c_api SHARED ${sources})
target_include_directories(relaxc_c_api PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
relaxc_configure(relaxc_c_api)
target_link_libraries(relaxc_c_api PRIVATE relaxc_runtime)
target_link_options(relaxc_c_api PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/capi/exports.map LINKER:-z,nodelete)
# Its functions call each other, and not those of another copy in the same process.
target_link_options(relaxc_c_api PRIVATE LINKER:-Bsymbolic-functions)
set_target_properties(relaxc_c_api PROPERTIES OUTPUT_NAME relaxc_runtime EXPORT_NAME runtime SOVERSION 1)

if(RELAXC_COMPILER)
  relaxc_library(relaxc_compiler target arith ir ops analysis eval script frontend onnx transform primitives llm schedule)
  target_link_libraries(relaxc_compiler PUBLIC relaxc_runtime)

  relaxc_library(relaxc_codegen codegen)
  target_include_directories(relaxc_codegen SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS} ${LLD_INCLUDE_DIRS})
  target_precompile_headers(relaxc_codegen PRIVATE <llvm/IR/IRBuilder.h> <llvm/IR/Module.h>)
  target_link_libraries(relaxc_codegen PUBLIC relaxc_compiler PRIVATE relaxc_llvm)

  relaxc_library(relaxc_driver driver)
  target_link_libraries(relaxc_driver PUBLIC relaxc_codegen PRIVATE ZLIB::ZLIB)

  relaxc_library(relaxc_cli cli)
  target_link_libraries(relaxc_cli PUBLIC relaxc_driver)

  add_executable(relaxc src/cli/main.cpp)
  relaxc_configure(relaxc)
  target_link_libraries(relaxc PRIVATE relaxc_cli)
endif()

if(RELAXC_PYTHON)
  add_subdirectory(python)
endif()
if(RELAXC_TESTS)
  add_subdirectory(tests)
endif()
if(NOT SKBUILD)
  include(cmake/install.cmake)
endif()
