#include "sets/read/wheel_set.hpp"

#include "io/files.hpp"
#include "io/log.hpp"
#include "repair/assemble/metadata.hpp"
#include "repair/plan/plan.hpp"
#include "sets/layout.hpp"
#include "sets/read/faults.hpp"

namespace rocwheel::sets {
namespace {

using Set = scan::Manifest::Set;

std::string path_beside(const std::string& path, const std::string& file) {
  if (!io::is_plain_name(file) || file.ends_with(".whl") != io::lower(path).ends_with(".whl")) {
    fail("{}: {} has \"{}\" for a wheel of its set. Split the original wheel again", path,
         scan::kManifestName, file);
  }
  return io::join_path(io::parent_of(io::normal_path(path)), file);
}

archive::Artifact open_beside(const std::string& path, const std::string& file, const api::Inputs& inputs) {
  if (!io::exists(path_beside(path, file))) {
    fail(
        "{}: it was split, and {} of its set is not beside it. Put the set in one folder, or name with --gfx "
        "the GPUs whose files are there",
        path, file);
  }
  return archive::open_artifact(path_beside(path, file), inputs.search.limits);
}

/// Empty for a file that is not of a set. What is wrong with a file is said when it is worked on.
Set read_recorded_set(const std::string& path, const api::Inputs& inputs) {
  if (!io::exists(path)) return {};
  try {
    return scan::read_manifest(archive::open_artifact(path, inputs.search.limits))
        .value_or(scan::Manifest{})
        .set;
  } catch (const InputError&) {
    return {};
  }
}

void validate_set(const archive::Artifact& main, const Set& set) {
  const auto refuse_record = [&](const std::string& fault) {
    fail("{}: {} {}. Split the original wheel again", main.path, scan::kManifestName, fault);
  };
  for (const Set::Device& device : set.devices) {
    if (device.label.empty() || device.gfx.empty())
      refuse_record("has a device wheel with no name or no GPU");
  }
  std::set<std::string> files = {io::file_name(main.path)};
  for (const Set::Wheel& wheel : set.wheels) {
    if (!files.insert(wheel.file).second) refuse_record("lists " + wheel.file + " twice, or as its own part");
    if (!wheel.device.empty() && !has(set.devices, wheel.device, &Set::Device::label))
      refuse_record("does not say which GPUs " + wheel.file + " is for");
  }
}

bool lists(const Set& set, const std::string& path) {
  return has(set.wheels, io::file_name(path), &Set::Wheel::file);
}

Set read_set(const std::string& path, const api::Inputs& inputs) {
  return path.ends_with(".whl") ? read_recorded_set(path, inputs) : Set{};
}

/// The base beside it, if it is an application's add-on or part; else `path`. An archive is slow to open, so
/// its name says where to look.
std::string find_base(const std::string& path, const api::Inputs& inputs) {
  const std::string file = io::normal_path(path);
  const std::string name = io::file_name(file);
  for (std::size_t at = name.find('-'); at != std::string::npos && !name.ends_with(".whl");
       at = name.find('-', at + 1)) {
    if (!io::matches_any({"-rocm*", "-part*"}, name.substr(at))) continue;
    std::string base = io::join_path(
        io::parent_of(file), name.substr(0, at) + name.substr(std::min(name.find('.', at), name.size())));
    if (lists(read_recorded_set(base, inputs), file)) return base;
  }
  return path;
}

Strings find_mains_beside(const std::string& sibling, const api::Inputs& inputs, bool is_among_mains) {
  const std::string folder = io::parent_of(sibling);
  Strings mains;
  for (const std::string& name : io::list_folder(folder.empty() ? "." : folder)) {
    if (lists(read_set(io::join_path(folder, name), inputs), sibling))
      mains.push_back(io::join_path(folder, name));
  }
  if (mains.empty() && is_among_mains) {
    io::log_warning(sibling +
                    ": no main wheel beside it requires it. An earlier split may have left it behind");
  } else if (mains.empty()) {
    refuse(
        "{}: it is one wheel of a set, and no main wheel beside it requires it. Name the main wheel, "
        "or remove this one if an earlier split left it behind",
        sibling);
  }
  return mains;
}

Strings files_for(const Set& set, const std::string& label) {
  const auto is_needed = [&](const Set::Wheel& wheel) {
    return wheel.device.empty() || wheel.device == label;
  };
  return list_where(set.wheels, is_needed, &Set::Wheel::file);
}

/// With one that has no label if there is none.
std::vector<Set::Device> devices_of(const Set& set) {
  return set.devices.empty() ? std::vector<Set::Device>(1) : set.devices;
}

gpu::Choices entries_of(const Set::Device& device) { return gpu::parse_choices(io::join(device.gfx, ";")); }

gpu::Targets targets_of(const Set::Device& device) {
  gpu::Targets targets;
  for (const gpu::Choice& choice : entries_of(device)) append(targets, choice.gpus);
  return targets;
}

void add_files(const archive::Artifact& sibling, archive::Artifact& main) {
  for (const archive::Member& member : sibling.members) {
    if (io::is_within(sibling.metadata_folder(), member.path) || member.type == archive::Member::Type::folder)
      continue;
    archive::Member& added = main.members.emplace_back(member);
    if (sibling.wheel && main.wheel)
      added.path = archive::restated_path(member.path, *sibling.wheel, *main.wheel);
  }
}

/// Refuses a wheel that has lost a file, or has one that no record accounts for.
archive::Artifact open_to_join(const std::string& main, const std::string& file, bool is_own,
                               const api::Inputs& inputs) {
  archive::Artifact wheel = open_beside(main, file, inputs);
  const FileFaults faults = compare_files(wheel, is_own);
  if (faults.loss.empty() && faults.surplus.empty()) return wheel;
  fail("{}: its set cannot be joined, because {}. Repair the original wheel instead", main,
       faults.loss.empty() ? fmt::format("{} has gained {}", file, io::abridge(faults.surplus, 3))
                           : faults.loss);
}

void absorb_own_part(const archive::Artifact& part, archive::Artifact& main, scan::Manifest& manifest) {
  add_files(part, main);
  for (const archive::Member& member : part.members) {
    if (io::is_within(plan::support_package(main.name()), member.path)) manifest.added.push_back(member.path);
  }
}

/// Takes in a runtime or device wheel's files, licences and records, as if the main wheel had vendored them.
void absorb(const archive::Artifact& sibling, archive::Artifact& main, scan::Manifest& manifest) {
  const scan::Manifest records = scan::read_manifest(sibling).value_or(scan::Manifest{});
  add_files(sibling, main);
  append(manifest.added, records.added);
  append(manifest.edits, records.edits);
  for (const scan::Manifest::Vendored& library : records.vendored) {
    if (auto* known = find_by(manifest.vendored, library.path, &scan::Manifest::Vendored::path)) {
      known->data.insert(library.data.begin(), library.data.end());
    } else {
      manifest.vendored.push_back(library);
    }
    for (const std::string& name : library.licence_files) {
      const std::string path = io::join_path(repair::licence_folder(main.metadata_folder()), name);
      const archive::Member* text =
          sibling.find(io::join_path(repair::licence_folder(sibling.metadata_folder()), name));
      if (text == nullptr || main.find(path) != nullptr) continue;
      main.members.emplace_back(*text).path = path;
      manifest.added.push_back(path);
    }
  }
}

/// A file that no record accounts for would go with the earlier repair, and not come back.
void refuse_unrecorded_files(const archive::Artifact& main, const scan::Manifest& manifest,
                             const Strings& files) {
  std::set<std::string> recorded;
  for (const scan::Manifest::Vendored& library : manifest.vendored) {
    recorded.insert(library.path);
    for (const auto& [path, place] : library.data) recorded.insert(path);
  }
  Strings excused = {"*/installed/*", main.metadata_folder() + "/*"};
  for (const policy::AddedData& data : scan::recorded_policy(manifest).added_data)
    append(excused, {io::replace_all(data.destination, "{libs}", "*"),
                     io::replace_all(data.destination, "{libs}", "*") + "/*"});
  for (const std::string& path : files) {
    if (recorded.contains(path) || io::matches_any(excused, path)) continue;
    // A forwarder or a shim is made anew, and a library that is lost is missed by name.
    if (scan::read_binary(main.find(path)->content)) continue;
    fail(
        "{}: its set cannot be joined, because no record says what {} belongs to. Repair the original wheel "
        "instead",
        main.path, path);
  }
}

/// Whether its libraries have all the code that a repair for `gpus` keeps.
bool suffices(const Set& set, const Set::Device& device, const gpu::Choices& gpus) {
  const auto is_for_device = [](const Set::Wheel& wheel) { return !wheel.device.empty(); };
  if (std::ranges::none_of(set.wheels, is_for_device)) return true;
  if (gpus.empty() || device.label.empty()) return set.devices.size() <= 1;
  const gpu::Targets held = targets_of(device);
  return std::ranges::all_of(gpus, [&](const gpu::Choice& choice) {
    return std::ranges::all_of(choice.gpus,
                               [&](const gpu::Target& gpu) { return gpu::any_serves(held, gpu); });
  });
}

}  // namespace

Strings list_main_paths(const api::Inputs& inputs) {
  std::vector<Set> sets;
  for (const std::string& path : inputs.paths) sets.push_back(read_set(path, inputs));
  const bool has_main = !std::ranges::all_of(sets, &Set::is_companion);
  Strings paths;
  for (std::size_t i = 0; i < sets.size(); ++i) {
    const std::string& path = inputs.paths[i];
    if (const std::string base = find_base(path, inputs); base != path) {
      const auto is_base = [&](const std::string& other) { return io::normal_path(other) == base; };
      if (std::ranges::none_of(inputs.paths, is_base)) add_once(paths, base);
    } else if (!sets[i].is_companion) {
      paths.push_back(path);
    } else if (std::ranges::none_of(sets, [&](const Set& set) { return lists(set, path); })) {
      for (const std::string& main : find_mains_beside(path, inputs, has_main)) add_once(paths, main);
    }
  }
  return paths;
}

WheelSet::WheelSet(const archive::Artifact& main, scan::Manifest manifest, Opener open)
    : main_(main), manifest_(std::move(manifest)), open_(std::move(open)) {
  validate_set(main, manifest_.set);
}

WheelSet::WheelSet(const archive::Artifact& main, scan::Manifest manifest, const api::Inputs& inputs)
    : WheelSet(main, std::move(manifest),
               [&main, inputs](const std::string& file) { return open_beside(main.path, file, inputs); }) {}

std::vector<WheelSet::Install> WheelSet::list_installs(const gpu::Choices& gpus) const {
  std::vector<Install> installs;
  gpu::Choices unserved = gpus;
  for (const Set::Device& device : manifest_.set.devices) {
    const auto is_served = [held = targets_of(device)](const gpu::Choice& choice) {
      return choice.served_by(held);
    };
    Install install{device, gpus.empty() ? entries_of(device) : gpus};
    std::erase_if(install.gpus, std::not_fn(is_served));
    std::erase_if(unserved, is_served);
    if (!install.gpus.empty()) installs.push_back(std::move(install));
  }
  if (installs.empty()) installs.push_back({devices_of(manifest_.set)[0], {}});
  append(installs[0].gpus, unserved);
  return installs;
}

std::vector<const archive::Artifact*> WheelSet::siblings_of(const Install& install) {
  const Strings files = files_for(manifest_.set, install.device.label);
  return list_of(files, [&](const std::string& file) { return &open(file); });
}

std::optional<std::vector<const archive::Artifact*>> WheelSet::siblings_without_gpu() {
  if (!manifest_.set.runs_alone) return std::nullopt;
  const Strings files = list_where(manifest_.set.wheels, &Set::Wheel::is_own, &Set::Wheel::file);
  return list_of(files, [&](const std::string& file) { return &open(file); });
}

std::string WheelSet::name_of(const Install& install) const {
  return main_.wheel ? extra_of(install.device.label) : "rocm-" + install.device.label;
}

const archive::Artifact& WheelSet::open(const std::string& file) {
  if (!opened_.contains(file)) opened_.emplace(file, open_(file));
  return opened_.at(file);
}

Strings WheelSet::find_faults(const Install& install) {
  if (!main_.wheel) return find_add_on_faults(manifest_.set, siblings_of(install));
  return find_set_faults(main_, manifest_.set, install.device, siblings_of(install));
}

archive::Artifact WheelSet::as_one_wheel(const Install& install) {
  archive::Artifact whole = main_;
  for (const archive::Artifact* sibling : siblings_of(install)) {
    add_files(*sibling, whole);
    // An index limits each file, and so the largest is the one to judge.
    whole.stored_size = std::max(whole.stored_size, sibling->stored_size);
  }
  return whole;
}

std::vector<audit::Download> WheelSet::list_downloads(const std::vector<Install>& installs) {
  const std::string main_file = io::file_name(io::normal_path(main_.path));
  Set asked = manifest_.set;
  asked.devices.clear();
  for (const Install& install : installs) asked.devices.push_back(install.device);
  const auto size_of = [&](const std::string& file) {
    return file == main_file ? main_.size() : open(file).size();
  };
  return sets::list_downloads(main_file, asked, size_of);
}

std::vector<audit::Download> list_downloads(const std::string& main_file, const Set& set,
                                            const std::function<std::uint64_t(const std::string&)>& size_of) {
  const bool is_wheel = io::lower(main_file).ends_with(".whl");
  const std::string project =
      is_wheel ? io::project_name(archive::parse_wheel_name(main_file).distribution) : main_file;
  std::vector<audit::Download> downloads;
  for (const Set::Device& device : devices_of(set)) {
    audit::Download download{.requirement = project, .gpus = device.gpus, .wheels = {main_file}};
    if (!device.label.empty())
      download.requirement += is_wheel ? "[" + extra_of(device.label) + "]" : " for " + device.label;
    append(download.wheels, files_for(set, device.label));
    for (const std::string& file : download.wheels) download.size += size_of(file);
    downloads.push_back(std::move(download));
  }
  return downloads;
}

bool reunite(archive::Artifact& main, scan::Manifest& manifest, const api::Inputs& inputs,
             const gpu::Choices& gpus) {
  const Set& set = manifest.set;
  validate_set(main, set);
  Set vendored = set;
  std::erase_if(vendored.wheels, [](const Set::Wheel& wheel) { return wheel.is_own; });
  for (const Set::Wheel& wheel : set.wheels) {
    if (wheel.is_own) absorb_own_part(open_to_join(main.path, wheel.file, true, inputs), main, manifest);
  }
  const auto is_beside = [&](const std::string& file) { return io::is_file(path_beside(main.path, file)); };
  for (const Set::Device& device : devices_of(set)) {
    const Strings files = files_for(vendored, device.label);
    if (!suffices(set, device, gpus) || !std::ranges::all_of(files, is_beside)) continue;
    // What the main wheel itself vendored are copies for its Windows programs.
    if (!files.empty()) manifest.vendored.clear();
    const std::size_t own_files = manifest.added.size();
    for (const std::string& file : files)
      absorb(open_to_join(main.path, file, false, inputs), main, manifest);
    refuse_unrecorded_files(
        main, manifest,
        {manifest.added.begin() + static_cast<std::ptrdiff_t>(own_files), manifest.added.end()});
    return true;
  }
  return false;
}

}  // namespace rocwheel::sets
