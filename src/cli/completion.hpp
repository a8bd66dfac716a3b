#pragma once

#include <map>
#include <string>

#include "rocwheel/io/text.hpp"

namespace rocwheel::cli {

/// Each command with its subcommands and flags.
using CommandWords = std::map<std::string, Strings>;

std::string make_completion(const std::string& shell, const CommandWords& commands);

}  // namespace rocwheel::cli
