# What the verifier runs in a child process. All three are compiled into the program. They need only libc, so
# that they bring no C++ runtime into a process where the artifact may bring its own.

add_library(rocwheel-guard MODULE guard.cpp)
add_library(rocwheel-probe MODULE probe.cpp kernels.cpp amd.cpp nvidia.cpp)
add_executable(rocwheel-probe-host host.cpp)

foreach(target rocwheel-guard rocwheel-probe rocwheel-probe-host)
  set_target_properties(${target} PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden SKIP_BUILD_RPATH ON UNITY_BUILD OFF
                                             RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc -s
                      LINKER:--as-needed,--gc-sections,--exclude-libs,ALL)
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
endforeach()

# What the program embeds.
set(probe_files ${CMAKE_CURRENT_SOURCE_DIR}/driver.py PARENT_SCOPE)
set(probe_targets rocwheel-guard rocwheel-probe rocwheel-probe-host PARENT_SCOPE)
