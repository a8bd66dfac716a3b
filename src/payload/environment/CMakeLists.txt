# The tiny libraries that go into users' artifacts. They use only the oldest symbols of libc, and so raise no
# platform tag.
set(added_libraries "")
foreach(name environment add_on_guard shim forwarder)
  add_library(rocwheel-${name} MODULE ${name}.cpp)
  rocwheel_payload(rocwheel-${name})
  target_compile_options(rocwheel-${name} PRIVATE -O1 -fno-exceptions -fno-builtin -fno-stack-protector -U_FORTIFY_SOURCE)
  target_link_options(rocwheel-${name} PRIVATE -nostdlib -s LINKER:--as-needed,--build-id=none,--hash-style=sysv)
  list(APPEND added_libraries rocwheel-${name})
endforeach()
# A forwarder needs its target alone.
foreach(name environment add_on_guard shim)
  target_link_libraries(rocwheel-${name} PRIVATE c)
endforeach()
set(added_libraries ${added_libraries} PARENT_SCOPE)
