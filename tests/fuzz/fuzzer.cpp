#include "io/files.hpp"
#include "targets.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const auto target = rocwheel::fuzz::targets().at(rocwheel::io::environment("FUZZ_TARGET"));
  rocwheel::fuzz::attempt([&] { target(std::string(data, size)); });
  return 0;
}
