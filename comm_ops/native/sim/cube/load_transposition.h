// The step that all transposing loads share.
#pragma once

#include <cstring>

#include "cube/load.h"

namespace comm_ops::sim {

// A matrix in the NZ layout: strips that are 32 bytes wide, each with all the rows.
struct StripMatrix {
  const uint8_t* data;
  size_t rows;
  size_t element_bits;

  // Makes the fractal whose 16 rows are columns of the matrix, from this element on.
  void transpose_into(uint8_t* fractal, size_t row, size_t column) const {
    if (element_bits == 4) return transpose_nibbles(fractal, row, column);
    if (element_bits == 8) return transpose<uint8_t>(fractal, row, column);
    if (element_bits == 16) return transpose<uint16_t>(fractal, row, column);
    transpose<uint32_t>(fractal, row, column);
  }

 private:
  template <class Element>
  void transpose(uint8_t* fractal, size_t row, size_t column) const {
    constexpr size_t kWidth = kBlockBytes / sizeof(Element);
    for (size_t line = 0; line < CubeLoad::kFractalRows; ++line, ++column) {
      const uint8_t* from =
          data + (column / kWidth * rows + row) * kBlockBytes + column % kWidth * sizeof(Element);
      Element elements[kWidth];
#pragma GCC unroll 32
      for (size_t i = 0; i < kWidth; ++i) {
        std::memcpy(&elements[i], from + i * kBlockBytes, sizeof(Element));
      }
      std::memcpy(fractal + line * kBlockBytes, elements, kBlockBytes);
    }
  }

  void transpose_nibbles(uint8_t* fractal, size_t row, size_t column) const {
    constexpr size_t kWidth = 2 * kBlockBytes;
    for (size_t line = 0; line < CubeLoad::kFractalRows; ++line, ++column) {
      const uint8_t* from =
          data + (column / kWidth * rows + row) * kBlockBytes + column % kWidth / 2;
      const auto nibble = [&](size_t i) { return from[i * kBlockBytes] >> column % 2 * 4 & 15; };
      for (size_t i = 0; i < kBlockBytes; ++i) *fractal++ = nibble(2 * i) | nibble(2 * i + 1) << 4;
    }
  }
};

}  // namespace comm_ops::sim
