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

# The header-only libraries are compiled in, so a repair cannot find their licences. A conda package's are
# in the folder that it was unpacked from.
foreach(package cli11 nlohmann_json tomlplusplus xxhash)
  file(GLOB records ${XXHASH_INCLUDE_DIR}/../conda-meta/${package}-[0-9]*.json)
  foreach(record ${records})
    file(READ ${record} text)
    string(JSON unpacked ERROR_VARIABLE unreadable GET "${text}" extracted_package_dir)
    if(IS_DIRECTORY ${unpacked}/info/licenses)
      install(DIRECTORY ${unpacked}/info/licenses/ DESTINATION ${CMAKE_INSTALL_DOCDIR}/${package} COMPONENT program)
    endif()
  endforeach()
endforeach()

get_property(layers GLOBAL PROPERTY rocwheel_layers)
install(TARGETS ${layers} EXPORT rocwheel COMPONENT library)
install(DIRECTORY include/ TYPE INCLUDE COMPONENT library)
install(EXPORT rocwheel NAMESPACE rocwheel:: FILE rocwheelTargets.cmake DESTINATION ${package_folder} COMPONENT library)
install(FILES cmake/Dependencies.cmake DESTINATION ${package_folder} COMPONENT library)
