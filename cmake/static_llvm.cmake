# Makes `relaxc_llvm` the archives of LLD and LLVM, for a binary that runs where LLVM is not installed.
#
# LLVM's own CMake targets cannot do that: they tie LLD to the shared LLVM, and the archives to Z3 and Polly.

# LLD starts every back end, and knows of Polly, for link-time optimisation, which relaxc never asks for. With empty
# functions in their place they are not linked.
set(unused_targets ${LLVM_TARGETS_TO_BUILD})
list(REMOVE_ITEM unused_targets X86 AArch64)
set(stubs "void getPollyPluginInfo() {}\n")
foreach(target ${unused_targets})
  foreach(part TargetInfo Target TargetMC AsmPrinter AsmParser)
    string(APPEND stubs "extern \"C\" void LLVMInitialize${target}${part}() {}\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT unused_llvm.cpp CONTENT "${stubs}")
add_library(relaxc_llvm STATIC ${PROJECT_BINARY_DIR}/unused_llvm.cpp)

file(GLOB archives ${LLVM_LIBRARY_DIR}/libLLVM*.a)
list(JOIN unused_targets "|" unused_names)
list(FILTER archives EXCLUDE REGEX "/libLLVM(${unused_names})[A-Za-z]*\\.a$")
find_library(RELAXC_ZSTD libzstd.a REQUIRED)
# They need each other in every order, which GNU ld allows only in a group.
target_link_libraries(relaxc_llvm INTERFACE -Wl,--start-group $<TARGET_FILE:lldELF> $<TARGET_FILE:lldCommon>
                      $<TARGET_FILE:relaxc_llvm> ${archives} -Wl,--end-group ${RELAXC_ZSTD} ZLIB::ZLIB)
