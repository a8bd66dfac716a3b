// Capstone is not to be had for Windows, and so no analysis runs there.

#include "shake/analysis/decoder.hpp"

namespace rocwheel::shake {
namespace {

[[noreturn]] void refuse_to_decode() {
  refuse("--shake needs rocwheel on Linux. Run it there, or drop the flag");
}

}  // namespace

Decoder::Decoder() { refuse_to_decode(); }
Decoder::~Decoder() = default;

std::string Decoder::version() { return ""; }

Instruction Decoder::decode(std::string_view /*code*/) { refuse_to_decode(); }

std::vector<Call> Decoder::list_calls(std::string_view /*code*/, Address /*address*/) { refuse_to_decode(); }

}  // namespace rocwheel::shake
