// Compiles a stretch of one file for a wider instruction set. Unlike a -m flag, this leaves the
// standard library's inline functions alone, whose wide copies the linker might otherwise choose.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "passes.h"

#define COMM_OPS_PRAGMA(text) _Pragma(#text)

#ifdef __clang__
#define COMM_OPS_BEGIN_TARGET(features) \
  COMM_OPS_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define COMM_OPS_END_TARGET COMM_OPS_PRAGMA(clang attribute pop)
#else
#define COMM_OPS_BEGIN_TARGET(features) \
  COMM_OPS_PRAGMA(GCC push_options) COMM_OPS_PRAGMA(GCC target(features))
#define COMM_OPS_END_TARGET COMM_OPS_PRAGMA(GCC pop_options)
#endif

#define COMM_OPS_INLINE inline __attribute__((always_inline))

namespace comm_ops::cpu {

#ifdef __AVX__
constexpr bool kBaselineHasAvx = true;
#else
constexpr bool kBaselineHasAvx = false;
#endif

extern const InstructionSet kAvx512, kAvx2, kNeon, kPortable;

}  // namespace comm_ops::cpu
