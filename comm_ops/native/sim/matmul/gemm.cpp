#include "matmul/gemm.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "cube/hf32.h"

namespace comm_ops::sim {
namespace {

// A step of k keeps one panel of B, 32 KiB, in the first-level cache.
constexpr int64_t kDepth = 256;
constexpr int64_t kPanelColumns = padded_columns(1);

struct alignas(64) Line {
  float values[kPanelColumns];
};

// `a` has rows of kDepth floats, and `panel` rows of kPanelColumns.
struct PanelProduct {
  const float* a;
  const float* panel;
  float* sums;
  int64_t rows;
  int64_t depth;
  int64_t sums_pitch;
};

// Keeps kRows × 2 vectors of sums in registers.
template <int kLanes, int kRows>
__attribute__((always_inline)) inline void multiply_panel(const PanelProduct& product) {
  typedef float Vector __attribute__((vector_size(4 * kLanes), aligned(4), may_alias));
  for (int64_t row = 0; row < product.rows; row += kRows) {
    for (int64_t column = 0; column < kPanelColumns; column += 2 * kLanes) {
      float* out = product.sums + row * product.sums_pitch + column;
      Vector sums[kRows][2];
#pragma GCC unroll 8
      for (int i = 0; i < kRows; ++i) {
        const Vector* old = (const Vector*)(out + i * product.sums_pitch);
        sums[i][0] = old[0];
        sums[i][1] = old[1];
      }
      for (int64_t k = 0; k < product.depth; ++k) {
        const Vector* b = (const Vector*)(product.panel + k * kPanelColumns + column);
#pragma GCC unroll 8
        for (int i = 0; i < kRows; ++i) {
          const float a = product.a[(row + i) * kDepth + k];
          sums[i][0] += a * b[0];
          sums[i][1] += a * b[1];
        }
      }
#pragma GCC unroll 8
      for (int i = 0; i < kRows; ++i) {
        Vector* result = (Vector*)(out + i * product.sums_pitch);
        result[0] = sums[i][0];
        result[1] = sums[i][1];
      }
    }
  }
}

void multiply_panel_portably(const PanelProduct& product) { multiply_panel<4, 4>(product); }

#if defined(__x86_64__)
__attribute__((target("avx2,fma"))) void multiply_panel_avx2(const PanelProduct& product) {
  multiply_panel<8, 4>(product);
}
__attribute__((target("avx512f"))) void multiply_panel_avx512(const PanelProduct& product) {
  multiply_panel<16, 8>(product);
}
#endif

auto* best_panel_product() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f")) return multiply_panel_avx512;
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return multiply_panel_avx2;
#endif
  return multiply_panel_portably;
}

void widen_input(float* to, const char* from, const Factor& factor, int64_t count) {
  if (factor.matrix.is_int4()) {
    for (int64_t i = 0; i < count; ++i) to[i] = ((from[i / 2] >> i % 2 * 4 & 15) ^ 8) - 8;
  } else if (factor.matrix.type() == ElementType::kInt8) {
    std::copy_n(reinterpret_cast<const int8_t*>(from), count, to);
  } else {
    widen(to, from, factor.matrix.type(), count);
    if (factor.hf32.mantissa_bits != 0)
      round_to_hf32(to, count, factor.hf32.ties_away, factor.hf32.mantissa_bits);
  }
}

// Widens rows × columns elements, from (row, column) on, into rows of `pitch` floats.
void load(const Factor& from, int64_t row, int64_t column, int64_t rows, int64_t columns, float* to,
          int64_t pitch) {
  row += from.row;
  column += from.column;
  if (!from.transposed) {
    const auto load_strip = [&](const Rows& strip, int64_t offset, int64_t count) {
      for (int64_t i = 0; i < rows; ++i)
        widen_input(to + i * pitch + offset, row_of(strip, i), from, count);
    };
    return from.matrix.for_each_strip(row, column, rows, columns, load_strip);
  }
  std::vector<float> values(rows);
  const auto turn_strip = [&](const Rows& strip, int64_t offset, int64_t count) {
    for (int64_t j = 0; j < columns; ++j) {
      widen_input(values.data(), row_of(strip, j), from, count);
      for (int64_t i = 0; i < count; ++i) to[(offset + i) * pitch + j] = values[i];
    }
  };
  from.matrix.for_each_strip(column, row, columns, rows, turn_strip);
}

}  // namespace

void multiply_add(const Factor& a, const Factor& b, int64_t m, int64_t n, int64_t k, float* sums) {
  static const auto multiply = best_panel_product();
  // Padding holds leftovers of earlier products; they reach only the padding of `sums`.
  thread_local std::vector<float> left;
  thread_local std::vector<Line> lines(kDepth);
  float* const panel = lines.data()->values;
  left.resize(std::max<size_t>(left.size(), padded_rows(m) * kDepth));
  for (int64_t start = 0; start < k; start += kDepth) {
    const int64_t depth = std::min(kDepth, k - start);
    load(a, 0, start, m, depth, left.data(), kDepth);
    for (int64_t column = 0; column < n; column += kPanelColumns) {
      load(b, start, column, depth, std::min(kPanelColumns, n - column), panel, kPanelColumns);
      multiply({left.data(), panel, sums + column, padded_rows(m), depth, padded_columns(n)});
    }
  }
}

// A float holds every sum of 1024 products of int8 exactly.
void multiply_add(const Factor& a, const Factor& b, int64_t m, int64_t n, int64_t k,
                  int32_t* sums) {
  constexpr int64_t kExactDepth = 1024;
  for (int64_t start = 0; start < k; start += kExactDepth) {
    std::vector<float> part(padded_rows(m) * padded_columns(n));
    multiply_add({a.matrix, a.transposed, a.row, a.column + start},
                 {b.matrix, b.transposed, b.row + start, b.column}, m, n,
                 std::min(kExactDepth, k - start), part.data());
    for (int64_t row = 0; row < m; ++row) {
      for (int64_t i = row * padded_columns(n); i < row * padded_columns(n) + n; ++i)
        sums[i] = static_cast<uint32_t>(sums[i]) + static_cast<int32_t>(part[i]);
    }
  }
}

}  // namespace comm_ops::sim
