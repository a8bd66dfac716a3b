#pragma once

// A library's data that holds pointers, cut into objects. Data has no table of its boundaries, so it is cut
// only where an object is known to start or end. What lies between two cuts lives or dies as one.

#include <set>

#include "shake/analysis/image.hpp"

namespace rocwheel::reach {

struct Object {
  enum class Kind : std::uint8_t {
    exact,  ///< Code names it by an address within it: a GOT slot, a handle, a record, an exported vtable.
    class_data,  ///< A vtable or type information that is known by its look.
    loose,       ///< It may hold an array, which code may name by an address outside it.
    unknown,     ///< Nothing says what it is, so it is always live.
  };
  io::Range range;
  Kind kind = Kind::unknown;
};

class Data {
 public:
  /// `handles` are words that are known to be objects of their own.
  Data(const Image& image, const std::set<Address>& handles, std::uint64_t record_size);

  /// In ascending order. A pointer that lies in none of them is always live.
  [[nodiscard]] const std::vector<Object>& objects() const { return objects_; }
  [[nodiscard]] std::optional<std::size_t> find(Address address) const {
    return find_holder(objects_, address);
  }
  /// The objects that code may get to once it has taken `address`, besides the one that holds it.
  [[nodiscard]] std::vector<std::size_t> list_neighbours(Address address) const;

 private:
  const Image& image_;
  std::vector<Object> objects_;
};

}  // namespace rocwheel::reach
