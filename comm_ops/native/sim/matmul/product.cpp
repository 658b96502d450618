#include "matmul/product.h"

#include <cstring>

namespace comm_ops::sim {
namespace {

// A whole product goes in blocks of this size whatever the tiling says; the results are the same.
constexpr int64_t kBlockRows = 256;
constexpr int64_t kBlockColumns = 256;

}  // namespace

MatmulProduct MatmulProduct::part(const MatmulBlock& block) const {
  MatmulProduct part = *this;
  part.a.row += block.row;
  part.b.column += block.column;
  part.rows = block.rows;
  part.columns = block.columns;
  if (bias != nullptr)
    part.bias = static_cast<const char*>(bias) + block.column * bytes_of(bias_type);
  return part;
}

MatmulProduct MatmulProduct::slice(int64_t start, int64_t length) const {
  MatmulProduct slice = *this;
  slice.a.column += start;
  slice.b.row += start;
  slice.depth = std::min(length, depth - start);
  if (start > 0) slice.bias = nullptr;
  return slice;
}

void MatmulSums::start(const MatmulProduct& product) {
  rows_ = product.rows;
  columns_ = product.columns;
  is_integer_ = product.a.matrix.type() == ElementType::kInt8;
  const int64_t pitch = padded_columns(columns_);
  sums_.assign(padded_rows(rows_) * pitch, Sum{});
  if (product.bias == nullptr) return;
  if (is_integer_) {
    std::memcpy(sums_.data(), product.bias, columns_ * sizeof(Sum));
  } else {
    widen(&sums_.data()->real, product.bias, product.bias_type, columns_);
  }
  for (int64_t row = 1; row < rows_; ++row) std::copy_n(sums_.data(), pitch, &sums_[row * pitch]);
}

void MatmulSums::add(const MatmulProduct& product) {
  const auto add_to = [&](auto* sums) {
    multiply_add(product.a, product.b, rows_, columns_, product.depth, sums);
  };
  is_integer_ ? add_to(&sums_.data()->whole) : add_to(&sums_.data()->real);
}

void MatmulSums::store(const MatmulDestination& to) const {
  std::vector<uint64_t> words(to.is_scaled ? columns_ : 0, to.quant_scalar);
  if (to.quant_vector != nullptr) std::copy_n(to.quant_vector, words.size(), words.data());
  const auto store_strip = [&](const Rows& strip, int64_t offset, int64_t count) {
    const Conversion conversion{to.matrix.type(), to.atomic, to.relu,
                                words.empty() ? nullptr : words.data() + offset};
    for (int64_t row = 0; row < rows_; ++row) {
      const Sum& first = sums_[row * padded_columns(columns_) + offset];
      is_integer_ ? store_sums(row_of(strip, row), &first.whole, count, conversion)
                  : store_sums(row_of(strip, row), &first.real, count, conversion);
    }
  };
  to.matrix.for_each_strip(to.row, to.column, rows_, columns_, store_strip);
}

size_t MatmulSums::bytes_in_l0c() const {
  return round_up(rows_, kFractalRows) * round_up(columns_, kFractalRows) * sizeof(Sum);
}

template <class Visit>
void MatmulSums::for_each_in_l0c(Visit visit) const {
  const int64_t strip_rows = round_up(rows_, kFractalRows);
  for (int64_t row = 0; row < rows_; ++row) {
    for (int64_t column = 0; column < columns_; ++column) {
      visit(row * padded_columns(columns_) + column,
            (column / kFractalRows * strip_rows + row) * kFractalRows + column % kFractalRows);
    }
  }
}

void MatmulSums::copy_to_l0c(void* memory) const {
  std::memset(memory, 0, bytes_in_l0c());
  for_each_in_l0c(
      [&](int64_t here, int64_t there) { static_cast<Sum*>(memory)[there] = sums_[here]; });
}

void MatmulSums::copy_from_l0c(const void* memory) {
  for_each_in_l0c(
      [&](int64_t here, int64_t there) { sums_[here] = static_cast<const Sum*>(memory)[there]; });
}

void multiply_into(const MatmulProduct& product, const MatmulDestination& to) {
  thread_local MatmulSums sums;
  for (int64_t row = 0; row < product.rows; row += kBlockRows) {
    for (int64_t column = 0; column < product.columns; column += kBlockColumns) {
      const MatmulProduct block =
          product.part({row, column, std::min(kBlockRows, product.rows - row),
                        std::min(kBlockColumns, product.columns - column)});
      MatmulDestination place = to;
      place.row += row;
      place.column += column;
      if (place.quant_vector != nullptr) place.quant_vector += column;
      sums.start(block);
      sums.add(block);
      sums.store(place);
    }
  }
}

}  // namespace comm_ops::sim
