#include "probe.hpp"

#include <cstdlib>
#include <fstream>
#include <sstream>

namespace rocwheel::probe {
namespace {

// Taken as the probe is loaded, since the artifact's code may change the environment.
const std::filesystem::path folder = path_in_variable(kFolderVariable);
const Pairs<Job> the_job(read_file(folder / "job"));

void check_compiler(const Platform& platform, const Pairs<Job>& job) {
  const std::optional<Compiler> compiler = platform.find_compiler();
  if (!compiler) throw Obstacle(platform.without_compiler);
  const auto [target, file] = cut_field(job.last(Job::compile));
  if (!target.empty()) {
    std::ofstream(std::filesystem::path(file), std::ios::binary)
        << compile_kernels(*compiler, target, job.contains(Job::headers));
  }
  report(Event::compiler, compiler->library.path);
  look_up_bundles(job);
}

void check(const Pairs<Job>& job) {
  const Pairs<Event> earlier(read_file(folder / "events"));
  const bool lacks_rocm = earlier.contains(Event::unmet) || earlier.contains(Event::provider_lacks);
  if (lacks_rocm && (job.contains(Job::compile) || job.contains(Job::launch))) return;
  if (!open_libraries(job)) return;
  for (const std::string& name : job.all(Job::runtime)) {
    if (definers_of("hipInit").empty()) open_library(name);
  }
  const Platform& platform = job.contains(Job::nvidia) ? kNvidia : kAmd;
  if (job.contains(Job::compile)) check_compiler(platform, job);
  if (job.contains(Job::launch)) launch(platform, job);
}

}  // namespace

std::string read_file(const std::filesystem::path& path) {
  const std::ifstream file(path, std::ios::binary);
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return bytes.str();
}

void begin_step(const std::string& step, const std::string& file) { report(Event::step, file + "\n" + step); }

bool attempt(const std::string& step, const std::string& file, const std::function<void()>& work) {
  begin_step(step, file);
  try {
    work();
    return true;
  } catch (const Fault& fault) {
    report(Event::fault, file + "\n" + step + ": " + fault.what());
    return false;
  }
}

void report(Event event, const std::string& value) {
  Pairs<Event> events;
  events.add(event, value);
  std::ofstream(folder / "events", std::ios::binary | std::ios::app) << events.bytes();
}

}  // namespace rocwheel::probe

extern "C" [[gnu::visibility("default")]] void rocwheel_probe() {
  using namespace rocwheel::probe;
  try {
    check(the_job);
  } catch (const Fault& fault) {
    report(Event::fault, std::string("\n") + fault.what());
  } catch (const Obstacle& obstacle) {
    report(Event::obstacle, obstacle.what());
  }
  for (const Library& runtime : definers_of("hipInit")) report(Event::hip_runtime, runtime.path);
  for (const Library& runtime : definers_of("hsa_init")) report(Event::hsa_runtime, runtime.path);
  begin_step("exit");
  report(Event::done, "");
  // The libraries' handles and the runtime's queues are still open, and taking them down proves nothing.
  if (the_job.contains(Job::launch) && !the_job.contains(Job::real)) std::_Exit(0);
}
