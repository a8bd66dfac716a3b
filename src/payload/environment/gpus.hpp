// The machine's GPUs, for code that no Python runs ahead of. It does not work out which of them the variables
// make visible, so its callers act only where the answer is the same for all.
#pragma once

#include "entries.hpp"

namespace rocwheel::environment {

// NOLINTBEGIN(clang-analyzer-unix.Malloc)
inline int property_of(const char* properties, const char* key) {
  const char* line = std::strstr(properties, format("%s ", key));
  int number = 0;
  for (const char* at = line != nullptr ? line + std::strlen(key) + 1 : ""; *at >= '0' && *at <= '9'; ++at)
    number = number * 10 + (*at - '0');
  return number;
}

/// As the driver numbers it, under the user's override: 90402.
inline int version_of(const char* properties) {
  char* fields = format("%s", value_of("HSA_OVERRIDE_GFX_VERSION"));
  if (*fields == '\0') return property_of(properties, "gfx_target_version");
  int version = 0;
  while (const char* field = strsep(&fields, "."))
    version = version * 100 + property_of(format(" %s", field), "");
  return version;
}

/// Their names, each with a space behind it. A container is shown GPUs that it cannot open, too.
inline const char* list_gpus() {
  const char *present = "", *open_to_us = "";
  for (int node = 0;; ++node) {
    const char* folder = format("/sys/devices/virtual/kfd/kfd/topology/nodes/%d", node);
    const char* properties = read_file(format("%s/properties", folder));
    if (*properties == '\0' && !exists(folder, ".")) return *open_to_us != '\0' ? open_to_us : present;
    if (property_of(properties, "gfx_target_version") == 0) continue;
    const int version = version_of(properties);
    const char* name = format("gfx%d%x%x ", version / 10000, version / 100 % 100, version % 100);
    present = format("%s%s", present, name);
    if (access(format("/dev/dri/renderD%d", property_of(properties, "drm_render_minor")), R_OK | W_OK) == 0)
      open_to_us = format("%s%s", open_to_us, name);
  }
}

/// How many of `gpus` are among `served`.
inline int count_served(const char* gpus, const char* served) {
  char* rest = format("%s", gpus);
  int count = 0;
  while (const char* gpu = strsep(&rest, " ")) count += *gpu != '\0' && is_listed(gpu, served, ' ') ? 1 : 0;
  return count;
}
// NOLINTEND(clang-analyzer-unix.Malloc)

}  // namespace rocwheel::environment
