#pragma once

#include <map>

#include "io/text.hpp"

namespace rocwheel::policy {

/// Releases of the amdgpu kernel driver, as AMD's repositories number them.
struct Drivers {
  std::string own;
  std::string oldest, newest;  ///< Both are "" if the supported range is not known.
};

struct Releases {
  struct Driver {
    std::string name;
    io::Version first, last;
  };

  Strings variables, prefixes, runtime_packages, pip_folders;
  Strings library_folders;
  std::string pip_package, pip_device_advice;
  std::map<io::Version, std::string> driver_of;
  std::vector<Driver> drivers;
  std::map<std::string, io::Version> device_code;

  struct HeaderFolder {
    std::string folder;
    std::string search = {};  ///< The subfolder that is searched, if not the folder itself.
    Strings from = {};
    Strings start = {};  ///< Globs for the headers to ship, with all that they include.
    bool holds_rocm = false;
  };
  std::vector<HeaderFolder> headers = {};
  Strings pip_names = {};
  std::string runtime_file = {};
  io::Version last_named_as_hip = {};
  std::map<unsigned, unsigned> hip_majors = {};

  /// Globs, from a site folder.
  [[nodiscard]] Strings list_pip_library_folders() const;
  /// ROCm 10 still has HIP 7.
  [[nodiscard]] unsigned hip_major_of(const io::Version& release) const;
  /// "ROCm 6", or "ROCm 7 or 10".
  [[nodiscard]] std::string describe_hip_major(unsigned major) const;
  /// The release that a runtime's file name gives; empty if it gives none.
  [[nodiscard]] io::Version release_in_runtime_name(const std::string& name) const;
  /// Nothing for a release that the table does not have.
  [[nodiscard]] std::optional<Drivers> drivers_for(const io::Version& release) const;
};

const Releases& releases();

/// From a step such as "rocm-6.4.4" or "core-7.14" in an absolute path; empty if it has none.
io::Version release_in_path(const std::string& path);

// policies/facts/runtime.toml.

struct RuntimeFacts {
  Strings integrated;
  io::Version override_keeps_major_since;
  std::map<io::Version, Strings> unknown_up_to, unknown_since;
  std::map<io::Version, std::string> module_of;
  std::map<std::string, Strings> pci_ids;

  /// The processors that the runtime of a release may know. None for a release that the facts do not reach.
  [[nodiscard]] Strings list_known(io::Version release) const;
  /// No kernel module of this driver release or a later one has a lower version. "" if that is not known.
  [[nodiscard]] std::string oldest_module_of(const std::string& driver) const;
};

const RuntimeFacts& runtime_facts();

}  // namespace rocwheel::policy
