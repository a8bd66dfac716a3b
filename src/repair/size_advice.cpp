#include "repair/size_advice.hpp"

#include "audit/estimates.hpp"
#include "audit/targets.hpp"
#include "policy/flags.hpp"

namespace rocwheel::repair {
namespace {

/// The GPUs that the artifact's own code is for; none if it has no code, or some that runs on any.
gpu::Choices choose_own_gpus(const scan::Graph& graph) {
  const gpu::Targets own = audit::list_own_targets(graph);
  if (own.empty() || has(gpu::processors_of(own), gpu::kSpirv)) return {};
  return audit::resolve_gpus(gpu::parse_gpu_list("auto"), graph).choices();
}

scan::Graph without_rocm(scan::Graph graph) {
  for (scan::Node& node : graph.nodes) {
    for (scan::Edge& edge : node.edges) {
      if (edge.decision.is_rocm()) edge.decision.action = policy::Action::external;
    }
  }
  return scan::select(std::move(graph));
}

audit::DeflatedSizes list_deflated_sizes(const PlannedOutput& output, const archive::Artifact& written) {
  if (!output.contents) return {};
  audit::DeflatedSizes by_path, by_source;
  for (const archive::Member& member : written.members) {
    if (member.deflated) by_path[member.path] = member.deflated->size();
  }
  for (const archive::Member& member : output.contents->members) {
    if (by_path.contains(member.path)) by_source[member.content->name()] = by_path.at(member.path);
  }
  return by_source;
}

class Advice {
 public:
  Advice(const RepairInput& input, std::uint64_t size, std::uint64_t limit,
         const audit::DeflatedSizes& written)
      : input_(input),
        limit_(limit),
        size_(size),
        request_(input.request),
        gpus_(input.options.gpus),
        estimator_(input.artifact(), request_.inputs.search.jobs, !input.options.archive.empty()) {
    if (request_.split) return;
    request_.inputs.paths = {input.artifact().path};
    estimator_.learn(written, gpus_, is_stripped());
  }

  std::string text() {
    // One file of a set says nothing of what the whole would be.
    if (!request_.split) {
      prune();
      strip();
    }
    shake();
    if (!request_.split) split();
    lighten();
    lines_.push_back(command_.empty()
                         ? "None of these is known to be enough. rocwheel audit shows what is large"
                         : "This should fit: " + command_);
    return io::join(lines_, "\n");
  }

 private:
  /// An estimate may be a tenth too low.
  [[nodiscard]] bool fits(std::uint64_t size) const { return size + size / 10 <= limit_; }

  void offer(std::string_view flags, const std::string& outcome, bool is_enough,
             const api::RepairRequest& request) {
    lines_.push_back(fmt::format("  {:22}{}", flags, outcome));
    if (is_enough && command_.empty()) command_ = policy::spell_command(request, policy::kRepair);
  }

  /// Takes on a remedy that leaves this size, unless it saves next to nothing.
  bool shrink_to(std::uint64_t size) {
    if (size > size_ - size_ / 50) return false;
    size_ = size;
    return true;
  }

  void prune() {
    const gpu::Choices own = gpus_.empty() ? choose_own_gpus(input_.graph) : gpu::Choices{};
    if (own.empty() && gpus_.empty() && audit::common_gpus(audit::list_coverage(input_.graph)))
      offer("--gfx LIST", "keeps only the GPUs that you name", false, request_);
    if (own.empty() || !shrink_to(estimate(input_.graph, own))) return;
    gpus_ = own;
    request_.inputs.gfx = "auto";
    offer("--gfx auto",
          fmt::format("about {}, for {} alone", io::format_size(size_), io::abridge(gpu::names_of(own), 4)),
          fits(size_), request_);
  }

  void strip() {
    if (is_stripped()) return;
    const std::uint64_t whole = estimate(input_.graph, gpus_);
    const std::uint64_t saved = whole - std::min(whole, estimator_.estimate(input_.graph, gpus_, true).total);
    if (!shrink_to(size_ - std::min(size_, saved))) return;
    request_.strip = true;
    offer("--strip", fmt::format("about {}, without symbol tables and debug data", io::format_size(size_)),
          fits(size_), request_);
  }

  void shake() {
    if (input_.policy->shake || !shake::can_shake(input_.graph) || !vendors_rocm()) return;
    api::RepairRequest audit = request_;
    audit.inputs.policy.shake = true;
    // An audit takes one policy.
    std::erase_if(audit.inputs.policy.names,
                  [&](const std::string& name) { return policy::load(name).name != input_.policy->name; });
    offer("--shake",
          "drops what your code cannot reach. For the size: " + policy::spell_command(audit, policy::kAudit),
          false, request_);
  }

  void split() {
    if (!input_.graph.vendors_anything()) return;
    const std::uint64_t largest = std::min(size_, estimate_largest_file());
    api::RepairRequest request = request_;
    request.split = true;
    request.max_size = limit_;
    const bool can_divide = input_.artifact().wheel && fits(largest) && fits(input_.artifact().size());
    offer("--split",
          input_.artifact().wheel
              ? fmt::format("several wheels; the largest file in them is about {}", io::format_size(largest))
              : "a base, and an add-on for each GPU",
          can_divide, request);
  }

  void lighten() {
    if (!vendors_rocm()) return;
    api::RepairRequest request = request_;
    request.inputs.policy.names = {"lightweight"};
    const std::uint64_t size = estimate(without_rocm(input_.graph), gpus_);
    // A policy file of the user's says more than where ROCm comes from.
    offer("--policy lightweight",
          fmt::format("about {}; users install ROCm themselves", io::format_size(size)),
          fits(size) && has(policy::builtin_names(), input_.policy->name), request);
  }

  /// Each entry of --gfx gets files of its own, and one file cannot be divided.
  [[nodiscard]] std::uint64_t estimate_largest_file() {
    const gpu::Choices one = gpus_.empty() ? gpus_ : gpu::Choices{gpus_.back()};
    return estimator_.estimate(input_.graph, one, is_stripped()).largest_file;
  }

  [[nodiscard]] bool is_stripped() const { return request_.strip || input_.policy->shake; }

  [[nodiscard]] std::uint64_t estimate(const scan::Graph& graph, const gpu::Choices& gpus) {
    return estimator_.estimate(graph, gpus, is_stripped()).total;
  }

  [[nodiscard]] bool vendors_rocm() const {
    return std::ranges::any_of(input_.graph.nodes, [](const scan::Node& node) {
      return node.is_vendored() && node.decision.is_rocm();
    });
  }

  const RepairInput& input_;
  std::uint64_t limit_, size_;
  api::RepairRequest request_;  ///< With the remedies so far, as `gpus_` and `size_` are.
  gpu::Choices gpus_;
  audit::Estimator estimator_;
  Strings lines_;
  std::string command_;
};

}  // namespace

std::string advise_on_size(const PlannedOutput& output, const archive::Artifact& written,
                           std::uint64_t limit) {
  return Advice(*output.input, written.size(), limit, list_deflated_sizes(output, written)).text();
}

}  // namespace rocwheel::repair
