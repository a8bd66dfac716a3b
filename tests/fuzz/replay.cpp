// Takes libFuzzer's place: gives each file that is named to the target once.

#include <span>

#include "io/source.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size);

int main(int count, char** arguments) {
  for (const char* path : std::span(arguments, count).subspan(1)) {
    const std::string bytes = rocwheel::io::open_file(path)->text();
    LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
  }
}
