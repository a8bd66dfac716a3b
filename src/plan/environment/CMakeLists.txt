# The library that a bundled program links in place of the Python loader. It goes into users' artifacts, so it
# uses only the oldest symbols of libc, and raises no platform tag.
add_library(rocwheel-environment MODULE environment.cpp)
set_target_properties(rocwheel-environment PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden SKIP_BUILD_RPATH ON UNITY_BUILD OFF)
target_compile_options(rocwheel-environment PRIVATE -O1 -fno-exceptions -fno-builtin -fno-stack-protector -U_FORTIFY_SOURCE)
target_link_options(rocwheel-environment PRIVATE -nostdlib -s LINKER:--as-needed,--build-id=none)
target_link_libraries(rocwheel-environment PRIVATE c)
