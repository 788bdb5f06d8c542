# `cmake --install` gives the runtime, and the command if it was built. `--component runtime` gives the runtime alone.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME runtime)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/relaxc)

install(TARGETS relaxc_c_api EXPORT relaxc INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/relaxc/runtime.h ${RELAXC_PATH_OF_dlpack_dlpack_h}/dlpack/dlpack.h
        DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/relaxc)

install(EXPORT relaxc NAMESPACE relaxc:: FILE relaxcConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(relaxcConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/relaxcConfigVersion.cmake DESTINATION ${package_dir})

# Its paths are relative to itself, so that it is right under any prefix.
file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/relaxc-runtime.pc.in relaxc-runtime.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/relaxc-runtime.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(RELAXC_COMPILER)
  set_target_properties(relaxc PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS relaxc COMPONENT compiler)
endif()
