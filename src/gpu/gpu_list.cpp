#include "gpu_list.hpp"

namespace rocwheel::gpu {
namespace {

/// "gfx90a+gfx942" gives "gfx90a;gfx942".
std::string without_joins(std::string entry) {
  for (std::size_t at = entry.find('+'); at != std::string::npos; at = entry.find('+', at + 1)) {
    // In "gfx90a:xnack++gfx942" the first sign is a feature's.
    const std::size_t start = entry.substr(0, at).find_last_of(":+-;");
    const bool ends_feature = start != std::string::npos && entry[start] == ':';
    if (!ends_feature) entry[at] = ';';
  }
  return entry;
}

}  // namespace

Choices GpuList::choices() const {
  Choices all;
  for (const Choices& entry : entries) append(all, entry);
  return all;
}

GpuList parse_gpu_list(std::string_view text) {
  GpuList list{.is_automatic = io::lower(io::trim(text)) == "auto"};
  if (list.is_automatic) return list;
  for (const std::string& entry : io::words(text, ";, \t\r\n")) {
    if (Choices choices = parse_choices(without_joins(entry)); !choices.empty())
      list.entries.push_back(std::move(choices));
  }
  return list;
}

GpuList list_apart(const Choices& choices) {
  GpuList list;
  for (const Choice& choice : choices) list.entries.push_back({choice});
  return list;
}

Strings names_of(const Choices& choices) {
  Strings names;
  for (const Choice& choice : choices) names.push_back(choice.name);
  return names;
}

}  // namespace rocwheel::gpu
