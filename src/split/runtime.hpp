#pragma once

// Makes the runtime wheel, the device wheels and their parts from a stock.
//
// Nothing of the main wheels goes into them, not even a version or a time. Their version is ROCm's release
// and a digest of all that they hold. So runs on one ROCm give the same bytes, and one version never stands
// for two contents.

#include "companion.hpp"
#include "stock.hpp"

namespace rocwheel::split {

struct RuntimeSettings {
  bundle::Manifest manifest;  ///< What each wheel's manifest starts from.
  Strings platforms;
  std::optional<std::uint64_t> max_size;
  archive::WriteOptions deflating;
  io::Limits limits;
};

/// The parts of one home. The first has the home's name, and requires the rest.
using Parts = std::vector<Companion>;

struct RuntimeWheels {
  std::vector<Parts> homes;  ///< In the order of Layout::homes.
  archive::Ledger ledger;    ///< Of the files of all of them.
  /// The planned paths of the files that look beside themselves, whichever project needs them.
  Strings programs = {};  ///< With the libraries that have programs or plug-ins.
  Strings data_owners = {};
};

RuntimeWheels make_runtime_wheels(const Layout& layout, const Stock& stock, const RuntimeSettings& settings);

/// An empty file by which the main wheel tells that a companion is installed, and where. It is not the
/// dist-info folder, since tools that freeze a program leave that out.
std::string marker_of(const Home& home, const Companion& companion);

}  // namespace rocwheel::split
