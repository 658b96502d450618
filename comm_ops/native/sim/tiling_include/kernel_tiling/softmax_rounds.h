// How SoftMax and its kin split their rows into rounds. The host and kernels both plan that.
#pragma once

#include "kernel_tiling/high_level_tilings.h"

namespace comm_ops::softmax {

constexpr uint32_t kFloatsInRepeat = 64;

// `width` is how many elements each row's sum or maximum fills.
template <class Tiling = AscendC::tiling::SoftMaxTiling>
constexpr Tiling in_rounds(uint32_t rows, uint32_t length, uint32_t width, uint32_t rows_at_once) {
  const uint32_t rounds = rows_at_once == 0 ? 0 : rows / rows_at_once;
  const uint32_t tail = rows_at_once == 0 ? 0 : rows % rows_at_once;
  // clang-format off
  return {rows, length, rows * length,
          rows, width, rows * width,
          rows_at_once, length, rows_at_once * length,
          rows_at_once, width, rows_at_once * width,
          rounds, tail, tail * length, tail * width};
  // clang-format on
}

// All the rows if they fit, and else a multiple of `unit` if that does.
constexpr uint32_t rows_at_once(uint32_t fitting, uint32_t rows, uint32_t unit = 8) {
  return fitting >= rows ? rows : fitting > unit ? fitting / unit * unit : fitting;
}

constexpr bool is_basic_block(uint32_t rows, uint32_t length) {
  return rows % 8 == 0 && length % kFloatsInRepeat == 0;
}

// The fast path has no tail, and takes fewer than 256 repeats at a time.
constexpr uint32_t even_rounds(uint32_t at_once, uint32_t rows, uint32_t length) {
  if (at_once <= 8 || !is_basic_block(rows, length)) return at_once;
  for (at_once -= at_once % 8; rows % at_once != 0;) at_once -= 8;
  while (at_once * length >= 256 * kFloatsInRepeat) at_once /= 2;
  return at_once;
}

// The floats of scratch that a row takes in SoftmaxFlashV2.
constexpr uint32_t flash_floats(uint32_t length, uint32_t width, bool is_half, bool is_basic) {
  return width + kFloatsInRepeat + (is_half ? length + (is_basic ? 0 : width) : 0);
}

}  // namespace comm_ops::softmax
