# The component "program" is the executable with its CMake helper; "library" is the C++ library and headers.

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_DATADIR}/cmake/rocwheel)

# Until it is repaired, the program finds its libraries where it was built against them.
set_target_properties(rocwheel PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS rocwheel COMPONENT program)

configure_package_config_file(cmake/rocwheelConfig.cmake.in rocwheelConfig.cmake
                              INSTALL_DESTINATION ${package_folder} PATH_VARS CMAKE_INSTALL_BINDIR)
write_basic_package_version_file(rocwheelConfigVersion.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES ${PROJECT_BINARY_DIR}/rocwheelConfig.cmake ${PROJECT_BINARY_DIR}/rocwheelConfigVersion.cmake
        DESTINATION ${package_folder} COMPONENT program)
install(FILES docs/third-party.md DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT program)

# Installs the licence texts of a conda package, which are in the folder that it was unpacked from.
function(rocwheel_install_licences environment package pattern name)
  file(GLOB records ${environment}/conda-meta/${package}-[0-9]*.json)
  foreach(record ${records})
    file(READ ${record} text)
    string(JSON unpacked ERROR_VARIABLE unreadable GET "${text}" extracted_package_dir)
    file(GLOB_RECURSE texts ${unpacked}/${pattern})
    install(FILES ${texts} DESTINATION ${CMAKE_INSTALL_DOCDIR}/${name} COMPONENT program)
  endforeach()
endfunction()

# A repair cannot find the licences of libraries that are compiled in.
set(toolchain ${XXHASH_INCLUDE_DIR}/..)
if(WIN32)
  set(toolchain ${ROCWHEEL_WINDOWS_TOOLS}/toolchain)
  set(compiled_in fmt spdlog)
  install(DIRECTORY ${ROCWHEEL_WINDOWS_TOOLS}/built/licences/ DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT program)
  foreach(part crt winpthreads)
    rocwheel_install_licences(${ROCWHEEL_WINDOWS_TOOLS}/compiler mingw-w64-ucrt-x86_64-${part}-git info/licenses/* mingw-w64-${part})
  endforeach()
else()
  set(compiled_in libarchive libcapstone)
endif()
foreach(package cli11 nlohmann_json tomlplusplus xxhash ${compiled_in})
  rocwheel_install_licences(${toolchain} ${package} info/licenses/* ${package})
endforeach()
# Nor those of libstdc++ and libgcc, whose packages have only the exception to the GPL. The linker's has the GPL.
rocwheel_install_licences(${toolchain} libstdcxx share/licenses/* gcc)
rocwheel_install_licences(${toolchain} ld_impl_linux-* info/licenses/COPYING3 gcc)

get_property(layers GLOBAL PROPERTY rocwheel_layers)
install(TARGETS ${layers} EXPORT rocwheel COMPONENT library)
install(DIRECTORY include/ TYPE INCLUDE COMPONENT library)
install(EXPORT rocwheel NAMESPACE rocwheel:: FILE rocwheelTargets.cmake DESTINATION ${package_folder} COMPONENT library)
install(FILES cmake/Dependencies.cmake DESTINATION ${package_folder} COMPONENT library)
