#pragma once

// What the probe asks of the system that it runs on. linux/ and windows/ define these.

#include <filesystem>
#include <string>

#include "protocol.hpp"

namespace rocwheel::probe {

/// Null if it does not load.
void* open_library(const std::string& path_or_name);
bool is_loaded(const std::string& name);
/// With a null library, it looks in the global scope, where the system has one.
void* find_symbol(void* library, const char* name);
/// Gets the job's libraries into the process by any means, for what comes after. False if one is refused.
bool open_libraries(const Pairs<Job>& job);
/// Loads the hiprtc that lies beside this HIP runtime, if one does.
void open_compiler_beside(const std::string& runtime);

std::filesystem::path path_in_variable(const char* name);

/// Why HIP may have found no GPU.
std::string explain_lack_of_gpu();
const char* name_of_cuda_driver();

}  // namespace rocwheel::probe
