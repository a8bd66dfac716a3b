if(ROCWHEEL_TESTS)
  find_package(GTest REQUIRED)
  file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
  list(FILTER unit_sources EXCLUDE REGEX "writer_test.cpp$")
  add_executable(unit_tests ${unit_sources})
  target_link_libraries(unit_tests PRIVATE rocwheel::pipeline GTest::gtest_main)
  # The threaded code stands alone, so that TSan has little to build.
  add_executable(writer_tests unit/writer_test.cpp)
  target_link_libraries(writer_tests PRIVATE rocwheel::archive GTest::gtest_main)
  # Their time is spent in the layers, so optimising the tests themselves would only slow the build.
  target_compile_options(unit_tests PRIVATE -O0)
  target_compile_options(writer_tests PRIVATE -O0)
  # Runs a fuzz target on files, with any compiler.
  add_executable(replay EXCLUDE_FROM_ALL fuzz/fuzzer.cpp fuzz/replay.cpp)
  target_link_libraries(replay PRIVATE rocwheel::pipeline)
  add_test(NAME unit COMMAND unit_tests)
  add_test(NAME writer COMMAND writer_tests)
endif()

if(ROCWHEEL_FUZZERS)
  add_executable(fuzzer fuzz/fuzzer.cpp)
  target_link_libraries(fuzzer PRIVATE rocwheel::pipeline)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
