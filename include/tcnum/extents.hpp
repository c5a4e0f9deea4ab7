// Sizes along the axes of an image or a window.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "tcnum/matrix.hpp"

namespace TCNUM_EXPORT tcnum {

/// A number for each axis of an image or a window, the outermost first.
struct Extents {
  std::vector<Index> values;

  Extents() = default;
  Extents(std::initializer_list<Index> each) : values(each) {}
  explicit Extents(std::vector<Index> each) : values(std::move(each)) {}
  /// From such as "3", "2,1" or "56x56".
  explicit Extents(std::string_view text);

  /// A lone number serves every axis.
  Index operator[](std::size_t axis) const { return values[values.size() == 1 ? 0 : axis]; }
  Index product() const;

  friend bool operator==(const Extents&, const Extents&) = default;
};

/// Such as "56x56".
std::string to_string(const Extents& extents);

}  // namespace tcnum
