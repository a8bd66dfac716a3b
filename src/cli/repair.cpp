#include "report/repair.hpp"

#include <chrono>

#include "cli/command_line.hpp"
#include "io/log.hpp"

namespace rocwheel::cli {
namespace {

/// Draws on stderr if that is a terminal, and wipes itself when it goes.
class ProgressBar {
 public:
  ProgressBar(std::string label, bool enabled)
      : label_(std::move(label)), enabled_(enabled && io::is_terminal(io::kStandardError)) {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() {
    if (enabled_) fmt::print(stderr, "\r\x1b[K");
  }

  void update(std::uint64_t done, std::uint64_t total) {
    constexpr std::uint64_t kWidth = 24;
    if (!enabled_ || total == 0 || std::chrono::steady_clock::now() - drawn_ < std::chrono::milliseconds(100))
      return;
    drawn_ = std::chrono::steady_clock::now();
    fmt::print(stderr, "\r{} [{:{}}] {:3}%  {} of {}\x1b[K", io::printable(label_.substr(0, 20)),
               std::string(done * kWidth / total, '#'), kWidth, done * 100 / total, io::format_size(done),
               io::format_size(total));
  }

 private:
  std::string label_;
  bool enabled_;
  std::chrono::steady_clock::time_point drawn_;
};

int run_repair(const api::RepairRequest& request, bool json, int verbosity) {
  std::optional<ProgressBar> bar;
  api::Diagnostics diagnostics;
  diagnostics.progress = [&](const std::string& name, std::uint64_t done, std::uint64_t total) {
    if (!bar) bar.emplace(name, verbosity >= 0);
    bar->update(done, total);
    if (done >= total) bar.reset();
  };
  diagnostics.repaired = [&](api::Output output) {
    bar.reset();
    if (json || (verbosity < 0 && !request.dry_run)) return;
    const auto is_unasked = [&](const verify::Check& check) {
      return check.kind == verify::Kind::run && !request.checks.has_something_to_run();
    };
    std::erase_if(output.checks, is_unasked);
    print(request.dry_run ? report::dry_run_as_text(output, verbosity > 0)
                          : report::repair_as_text(output, io::wants_colour(1)));
  };
  const api::RepairResult result = api::repair(request, diagnostics);
  if (json) print(result.json);
  return 0;
}

}  // namespace

void add_repair(CommandLine& line) {
  Command& command =
      line.add("repair", "Bundle the libraries that a wheel needs, and verify the result",
               "  rocwheel repair dist/*.whl\n"
               "  rocwheel repair dist/*.whl --gfx 'gfx90a;gfx942' --rocm-path /opt/rocm-6.3.3\n"
               "  rocwheel repair dist/*.whl --gfx auto --split --max-size 100MiB\n"
               "  rocwheel repair dist/*.whl --policy bundled --policy lightweight --tag-version");
  command.operands("ARTIFACT", "Wheels, tarballs, zip files, folders or binaries", Command::kAnyNumber);
  command.add_json_flag();
  command.add_flags_of(policy::kRepair);
  const auto drop_cache = [&command](const std::string&) {
    const bool flag_outranks_setting = command.was_typed("--cache-dir") && !command.was_typed("--no-cache");
    if (!flag_outranks_setting) command.request.cache_folder.clear();
  };
  command.add({.names = "--no-cache",
               .field = {policy::Field::Arity::none, drop_cache},
               .help = "Neither read nor write the cache",
               .setting = policy::SettingKind::flag,
               .heading = "RESOURCES"});
  command.run = [&] { return run_repair(command.request, command.json, line.verbosity()); };
}

}  // namespace rocwheel::cli
