# rocwheel_embed(TARGET NAMESPACE name FILES ... TARGETS ...) compiles files, and the output of other
# targets, into TARGET, and defines `io::EmbeddedFiles rocwheel::name::embedded_files()` to list them.

function(rocwheel_embed target)
  cmake_parse_arguments(PARSE_ARGV 1 embed "" "NAMESPACE" "FILES;TARGETS")
  set(paths ${embed_FILES})
  foreach(built ${embed_TARGETS})
    list(APPEND paths $<TARGET_FILE:${built}>)
  endforeach()
  if(WIN32)
    set(enter ".section .rdata,\"dr\"")
    set(leave .text)
    set(hidden "")
  else()
    set(enter ".pushsection .rodata")
    set(leave .popsection)
    set(hidden "[[gnu::visibility(\"hidden\")]]")
  endif()
  set(assembly "")
  set(entries "")
  set(index 0)
  foreach(path ${paths})
    set(label rocwheel_${embed_NAMESPACE}_${index})
    string(APPEND assembly
      "asm(R\"(${enter}\n${label}: .incbin \"${path}\"\n${label}_end: ${leave})\");\n"
      "extern \"C\" ${hidden} const char ${label}[], ${label}_end[];\n")
    string(APPEND entries "      {\"$<PATH:GET_FILENAME,${path}>\", {${label}, ${label}_end}},\n")
    math(EXPR index "${index} + 1")
  endforeach()
  set(template ${PROJECT_BINARY_DIR}/embedded/${embed_NAMESPACE}.in)
  set(source ${PROJECT_BINARY_DIR}/embedded/${embed_NAMESPACE}.cpp)
  file(GENERATE OUTPUT ${template} CONTENT "#include <array>
#include \"io/embedded.hpp\"
${assembly}
namespace rocwheel::${embed_NAMESPACE} {
io::EmbeddedFiles embedded_files() {
  static const std::array<io::EmbeddedFile, ${index}> files = {{
${entries}  }};
  return files;
}
}
")
  # The hashes go into the source, so that a compiler cache sees when an embedded file has changed.
  add_custom_command(OUTPUT ${source}
    COMMAND sh -c "t=$1 o=$2 c=$3; shift 3; { cat \"$t\"; \"$c\" -E sha256sum \"$@\" | sed 's|^|// |'; } > \"$o\""
            sh ${template} ${source} ${CMAKE_COMMAND} ${template} ${paths}
    DEPENDS ${template} ${embed_FILES} ${embed_TARGETS} VERBATIM)
  set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_sources(${target} PRIVATE ${source})
endfunction()

# rocwheel_payload(TARGET) prepares a binary that runs in other processes, or goes into users' artifacts. It must
# search no folder of the machine that built rocwheel, and conda's compiler adds one whatever the flags say.
function(rocwheel_payload target)
  set_target_properties(${target} PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden UNITY_BUILD OFF)
  add_custom_command(TARGET ${target} POST_BUILD VERBATIM
    COMMAND ${CMAKE_COMMAND} -DBINARY=$<TARGET_FILE:${target}> -P ${PROJECT_SOURCE_DIR}/cmake/RemoveRpath.cmake)
endfunction()
