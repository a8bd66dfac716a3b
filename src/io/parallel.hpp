#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <typeinfo>
#include <utility>

namespace rocwheel::io {

/// The cores that this process may really use: its affinity mask, less a container's CPU quota.
/// `root` is where /proc and /sys are found.
unsigned available_cores(const std::string& root = "");

/// Calls `work(i)` for each i below `count`, starting them in order on up to `jobs` threads. After a
/// failure no more are started, and the failure with the lowest i is thrown.
void parallel_for(std::size_t count, unsigned jobs, const std::function<void(std::size_t)>& work);

struct ScopeLink {
  const std::type_info& type;
  const void* value;
  const ScopeLink* outer;
};
const ScopeLink*& innermost_scope();

/// A value that this thread has while the object lives, as do the threads that `parallel_for` starts for it.
template <class Value>
class Scoped {
 public:
  template <class Argument>
  explicit Scoped(Argument argument) : value_(std::move(argument)) {
    innermost_scope() = &link_;
  }
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;
  ~Scoped() { innermost_scope() = link_.outer; }

  /// The innermost one; null if there is none.
  static const Value* find() {
    const ScopeLink* link = innermost_scope();
    while (link != nullptr && link->type != typeid(Value)) link = link->outer;
    return link != nullptr ? static_cast<const Value*>(link->value) : nullptr;
  }

 private:
  Value value_;
  ScopeLink link_{typeid(Value), &value_, innermost_scope()};
};

}  // namespace rocwheel::io
