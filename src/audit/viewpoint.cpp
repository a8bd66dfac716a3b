#include "viewpoint.hpp"

namespace rocwheel::audit {
namespace {

Question question_of(Viewpoint viewpoint) {
  if (viewpoint == Viewpoint::inventory) return Question::needs;
  return viewpoint == Viewpoint::builder ? Question::repairable : Question::finished;
}

}  // namespace

scan::Options search_as(Viewpoint viewpoint, scan::Options search) {
  if (question_of(viewpoint) != Question::finished) return search;
  if (viewpoint == Viewpoint::user_of_any_host)
    search = {.jobs = search.jobs, .limits = search.limits, .host = search.host, .ignores_host = true};
  if (viewpoint == Viewpoint::user_with_this_host) search.explores_host = true;
  search.sealed = true;
  return search;
}

Examination examination_as(Viewpoint viewpoint, const archive::Artifact& artifact, const scan::Graph& graph,
                           const policy::Policy& policy) {
  return {.artifact = artifact,
          .graph = graph,
          .policy = policy,
          .question = question_of(viewpoint),
          .ignores_host = viewpoint == Viewpoint::user_of_any_host};
}

policy::Policy as_inferred(policy::Policy policy) {
  policy.trusts_load_order = true;
  return policy;
}

}  // namespace rocwheel::audit
