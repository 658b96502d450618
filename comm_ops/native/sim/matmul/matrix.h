// Where the elements of a matrix lie in memory, in the ND and NZ formats.
#pragma once

#include <algorithm>

#include "sim/hooks.h"

namespace comm_ops::sim {

constexpr int64_t kFractalRows = 16;
constexpr int64_t kStripBits = 256;

constexpr int64_t ceil_div(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}
constexpr int64_t round_up(int64_t value, int64_t step) { return ceil_div(value, step) * step; }

constexpr int64_t bytes_of(ElementType type) {
  if (type == ElementType::kInt8 || type == ElementType::kUint8) return 1;
  return type == ElementType::kHalf || type == ElementType::kBfloat16 ? 2 : 4;
}

// NZ cuts a matrix into strips of a few columns. Each is stored whole, row by row, before the next.
// ND is the case of one strip.
class Matrix {
 public:
  static Matrix nd(const void* data, ElementType type, int64_t columns) {
    return {data, type, std::max<int64_t>(columns, 1), 0};
  }
  static Matrix nz(const void* data, ElementType type, int64_t rows, int64_t strip_columns) {
    return {data, type, strip_columns, rows};
  }

  // Two to a byte. Its type stays kInt8, and a block must start at an even column.
  Matrix of_int4() const {
    Matrix packed = *this;
    packed.is_int4_ = true;
    return packed;
  }

  ElementType type() const { return type_; }
  bool is_int4() const { return is_int4_; }

  // Calls visit(rows, offset, count) for each strip's share of a block: `count` columns, the first
  // of which is the block's column `offset`.
  template <class Visit>
  void for_each_strip(int64_t row, int64_t column, int64_t rows, int64_t columns,
                      Visit visit) const {
    const auto bytes = [&](int64_t elements) -> size_t {
      return is_int4_ ? ceil_div(elements, 2) : elements * bytes_of(type_);
    };
    for (int64_t offset = 0, count = 0; offset < columns; offset += count) {
      const int64_t strip = strip_rows_ == 0 ? 0 : (column + offset) / strip_columns_;
      const int64_t inside = column + offset - strip * strip_columns_;
      count = strip_rows_ == 0 ? columns : std::min(columns - offset, strip_columns_ - inside);
      const int64_t first = (strip * strip_rows_ + row) * strip_columns_ + inside;
      visit(Rows{data_ + bytes(first), bytes(count), static_cast<size_t>(rows),
                 bytes(strip_columns_)},
            offset, count);
    }
  }

 private:
  Matrix(const void* data, ElementType type, int64_t strip_columns, int64_t strip_rows)
      : data_(static_cast<const char*>(data)),
        type_(type),
        strip_columns_(strip_columns),
        strip_rows_(strip_rows) {}

  const char* data_;
  ElementType type_;
  int64_t strip_columns_;
  int64_t strip_rows_;  // 0 for ND
  bool is_int4_ = false;
};

inline char* row_of(const Rows& rows, int64_t index) {
  return const_cast<char*>(static_cast<const char*>(rows.data)) + index * rows.pitch;
}

}  // namespace comm_ops::sim
