find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS bindings/*.cpp)
if(SKBUILD_SABI_VERSION)
  # A wheel uses the stable ABI, and leaves what differs between Pythons to the package nanobind-backend. The domain
  # keeps our exception translator and settings from the other extensions that it serves.
  set(stable_abi BACKEND_MODULE nanobind_backend NB_DOMAIN relaxc)
endif()
nanobind_add_module(_core NB_SUPPRESS_WARNINGS NOMINSIZE ${sources} ${stable_abi})
relaxc_configure(_core)
target_link_libraries(_core PRIVATE relaxc_cli)
# With an RPATH and not a RUNPATH, a conda interpreter still supplies its own libstdc++, which its PyTorch needs.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL LINKER:--disable-new-dtags)
# It is part of the key of the cache.
target_link_options(_core PRIVATE LINKER:--build-id=sha1)
# See bindings/older_systems.cpp.
target_link_options(_core PRIVATE LINKER:--wrap=arc4random,--wrap=hypot
                    LINKER:--wrap=_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE)

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION relaxc)
elseif(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  # In a copy of the package, since it can be imported only with the sanitizers' library preloaded.
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/relaxc)
  file(GLOB parts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} relaxc/*)
  list(FILTER parts EXCLUDE REGEX "\\.so$|__pycache__")
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/relaxc)
  foreach(part ${parts})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${part} ${CMAKE_CURRENT_BINARY_DIR}/${part} SYMBOLIC)
  endforeach()
else()
  # Beside the Python sources, so that the checkout can be imported as it stands.
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/relaxc)
  # And so that PyTorch finds its back end there, by the entry point that an installed package would have.
  file(STRINGS ${PROJECT_SOURCE_DIR}/pyproject.toml back_end REGEX "relaxc\\._torch")
  string(REPLACE "\"" "" back_end "${back_end}")
  set(metadata ${CMAKE_CURRENT_SOURCE_DIR}/relaxc_checkout-0.dist-info)
  file(WRITE ${metadata}/METADATA "Metadata-Version: 2.1\nName: relaxc-checkout\nVersion: 0\n")
  file(WRITE ${metadata}/entry_points.txt "[torch_dynamo_backends]\n${back_end}\n")
endif()
