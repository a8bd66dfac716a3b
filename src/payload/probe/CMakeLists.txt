# What the verifier runs in a child process. All of it is compiled into the program. It needs only libc, so
# that it brings no C++ runtime into a process where the artifact may bring its own.

add_library(rocwheel-probe MODULE probe.cpp compiler.cpp launch.cpp libraries.cpp amd.cpp nvidia.cpp ${system}/system.cpp)
add_executable(rocwheel-probe-host ${system}/host.cpp)

if(WIN32)
  set(probe_targets rocwheel-probe rocwheel-probe-host)
  target_sources(rocwheel-probe PRIVATE windows/probe.def)
  set_target_properties(${probe_targets} PROPERTIES PREFIX "" UNITY_BUILD OFF RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
else()
  add_library(rocwheel-guard MODULE guard.cpp)
  add_library(rocwheel-files MODULE file_guard.cpp waiting.cpp)
  add_library(rocwheel-dlopens MODULE dlopen_watch.cpp)
  # Its hook must jump to dlopen, and not call it.
  target_compile_options(rocwheel-dlopens PRIVATE -O2)
  add_library(rocwheel-kernels MODULE kernel_registry.cpp)
  add_library(rocwheel-virtual-gpu MODULE virtual_driver.cpp virtual_queues.cpp)

  set(probe_targets rocwheel-guard rocwheel-files rocwheel-dlopens rocwheel-kernels rocwheel-virtual-gpu rocwheel-probe rocwheel-probe-host)
  foreach(target ${probe_targets})
    rocwheel_payload(${target})
    set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc -s
                        LINKER:--as-needed,--gc-sections,--exclude-libs,ALL)
    target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
  endforeach()
  # A preloaded library comes first in every look-up, so it must not export the templates that it instantiates.
  foreach(target rocwheel-files rocwheel-dlopens rocwheel-kernels rocwheel-virtual-gpu)
    target_link_options(${target} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/preload.map)
  endforeach()
endif()

# What the program embeds.
file(GLOB for_python CONFIGURE_DEPENDS *.py protocol.hpp)
set(probe_files ${for_python} ${PROJECT_SOURCE_DIR}/policies/facts/verify/verification.toml PARENT_SCOPE)
set(probe_targets ${probe_targets} PARENT_SCOPE)
