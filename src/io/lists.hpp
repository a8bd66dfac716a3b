#pragma once

// What the program keeps asking of lists and maps. A `field` is a pointer to a member, or any function of an
// item.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <numeric>
#include <vector>

namespace rocwheel {

/// The first item that passes `test`; null if there is none.
template <class Range, class Test>
auto* find_where(Range& range, const Test& test) {
  const auto found = std::ranges::find_if(range, test);
  return found == range.end() ? nullptr : &*found;
}

/// The first item whose `field` is `value`; null if there is none.
template <class Range, class Value, class Field>
auto* find_by(Range& range, const Value& value, const Field& field) {
  const auto found = std::ranges::find(range, value, field);
  return found == range.end() ? nullptr : &*found;
}

template <class Range, class Value>
bool has(const Range& range, const Value& value) {
  return std::find(range.begin(), range.end(), value) != range.end();
}

template <class Range, class Value, class Field>
bool has(const Range& range, const Value& value, const Field& field) {
  return find_by(range, value, field) != nullptr;
}

/// Appends `value` unless it is there already, so that the first mention sets the order.
template <class Item, class Value>
void add_once(std::vector<Item>& list, const Value& value) {
  if (!has(list, value)) list.emplace_back(value);
}

template <class Item>
void append(std::vector<Item>& list, const std::vector<Item>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

/// The `field` of each item, in order.
template <class Range, class Field>
auto list_of(const Range& range, const Field& field) {
  std::vector<std::decay_t<decltype(std::invoke(field, *range.begin()))>> list;
  for (const auto& item : range) list.push_back(std::invoke(field, item));
  return list;
}

/// The items that pass `test`, or a `field` of each, in order.
template <class Range, class Test, class Field = std::identity>
auto list_where(const Range& range, const Test& test, const Field& field = {}) {
  std::vector<std::decay_t<decltype(std::invoke(field, *range.begin()))>> list;
  for (const auto& item : range) {
    if (std::invoke(test, item)) list.push_back(std::invoke(field, item));
  }
  return list;
}

template <class Map>
auto keys_of(const Map& map) {
  return list_of(map, &Map::value_type::first);
}

template <class Map>
auto values_of(const Map& map) {
  return list_of(map, &Map::value_type::second);
}

template <class Range, class Field>
std::uint64_t total_of(const Range& range, const Field& field) {
  std::uint64_t total = 0;
  for (const auto& item : range) total += std::invoke(field, item);
  return total;
}

/// 0, 1, 2 and so on.
inline std::vector<std::size_t> list_indices(std::size_t count) {
  std::vector<std::size_t> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

}  // namespace rocwheel
