#pragma once

// The data that can be dead. A finished file does not say where an array ends, and code may name one by an
// address far outside it, as for `table[i - 100]`. So every pointer is live, unless it lies in an object that
// has a known extent and that no code indexes: a GOT slot, a unit's record or handle, or an exported vtable.

#include <set>

#include "shake/analysis/image.hpp"

namespace rocwheel::shake {

class Data {
 public:
  struct Object {
    io::Range range;
    bool is_vtable = false;
  };

  /// `handles` are words that are known to be objects of their own. With `infers_vtables`, what looks like a
  /// vtable is an object too.
  Data(const Image& image, const std::set<Address>& handles, std::uint64_t record_size, bool infers_vtables);

  /// In ascending order.
  [[nodiscard]] const std::vector<Object>& objects() const { return objects_; }
  [[nodiscard]] std::optional<std::size_t> find(Address address) const {
    return find_holder(objects_, address);
  }

 private:
  std::vector<Object> objects_;
};

}  // namespace rocwheel::shake
