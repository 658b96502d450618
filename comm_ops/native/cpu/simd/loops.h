// The passes, written once. Each instruction set includes this file in an unnamed namespace, after
// defining:
//   Floats, Words           one register of float and of uint32_t
//   widen_halves, widen_brain_floats      a register of 16-bit numbers to two of floats, in order
//   narrow_to_halves, upper_halves        two registers back to one
//   store_bypassing_cache
//   HalfAdder               what adds two registers of float16 quickest, or void for widening them
#pragma once

constexpr size_t kRegisterBytes = sizeof(Words);
constexpr size_t kLanes = kRegisterBytes / sizeof(float);
// A page ahead, which is where the processor's own prefetcher stops.
constexpr size_t kPrefetchBytes = 4096;
constexpr size_t kLineBytes = 64;

// To nearest even, in the upper half of each word. The processors' own bfloat16 conversions are
// not used, because they flush subnormals to zero.
COMM_OPS_INLINE Words round_to_brain_floats(Floats values) {
  const Words bits = reinterpret_cast<Words>(values);
  const Words rounded = bits + 0x7FFF + ((bits >> 16) & 1);
  return values == values ? rounded : bits | 0x400000;
}

// Of two NaNs the processor keeps the first, and a compiler swaps operands as it likes. Written
// this way, a result does not depend on which variant of a loop made it.
#if defined(__x86_64__)
#define COMM_OPS_IN_ORDER(x86, arm, plain, left, right)              \
  if constexpr (sizeof(left) > 16 || kBaselineHasAvx) {              \
    asm("v" x86 " %2, %1, %0" : "=v"(left) : "v"(left), "v"(right)); \
  } else {                                                           \
    asm(x86 " %1, %0" : "+x"(left) : "x"(right));                    \
  }
#elif defined(__aarch64__)
#define COMM_OPS_IN_ORDER(x86, arm, plain, left, right) \
  asm(arm " %0.4s, %1.4s, %2.4s" : "=w"(left) : "w"(left), "w"(right))
#else
#define COMM_OPS_IN_ORDER(x86, arm, plain, left, right) \
  left = left plain right;                              \
  asm("" : "+m"(left))
#endif

COMM_OPS_INLINE Floats plus(Floats left, Floats right) {
  COMM_OPS_IN_ORDER("addps", "fadd", +, left, right);
  return left;
}

// It is never fused with a later addition, as it would be on only some processors.
COMM_OPS_INLINE Floats rounded_product(Floats left, Floats right) {
  COMM_OPS_IN_ORDER("mulps", "fmul", *, left, right);
  return left;
}

// One register of elements, as floats.
template <Element kElement>
struct Block {
  static constexpr size_t kCount = kRegisterBytes / size_of(kElement);
  static constexpr bool kSplit = kElement != Element::kFloat32;
  Floats low{}, high{};

  static COMM_OPS_INLINE Block widen(const void* from) {
    Words bits;
    memcpy(&bits, from, sizeof bits);
    Block block;
    if constexpr (kElement == Element::kFloat16) widen_halves(from, block.low, block.high);
    if constexpr (kElement == Element::kBFloat16) widen_brain_floats(bits, block.low, block.high);
    if constexpr (kElement == Element::kFloat32) block.low = reinterpret_cast<Floats>(bits);
    return block;
  }

  COMM_OPS_INLINE Words narrow() const {
    if constexpr (kElement == Element::kFloat16) return narrow_to_halves(low, high);
    if constexpr (kElement == Element::kFloat32) return reinterpret_cast<Words>(low);
    return upper_halves(round_to_brain_floats(low), round_to_brain_floats(high));
  }

  COMM_OPS_INLINE Block operator+(const Block& other) const {
    return {plus(low, other.low), kSplit ? plus(high, other.high) : high};
  }
};

// Loads and stores of `count` elements from `index`. In a loop's body the count is a constant and
// each is one instruction; at the ragged ends nothing beyond the count is touched.
template <Element kElement>
struct Stretch {
  using Values = Block<kElement>;
  size_t index, count;

  COMM_OPS_INLINE size_t offset() const { return index * size_of(kElement); }

  COMM_OPS_INLINE Words load_bits(const void* from) const {
    Words bits{};
    memcpy(&bits, static_cast<const char*>(from) + offset(), count * size_of(kElement));
    return bits;
  }
  COMM_OPS_INLINE Values load(const void* from) const {
    if (count == Values::kCount) return Values::widen(static_cast<const char*>(from) + offset());
    const Words padded = load_bits(from);
    return Values::widen(&padded);
  }
  COMM_OPS_INLINE void store(void* to, Words bits) const {
    memcpy(static_cast<char*>(to) + offset(), &bits, count * size_of(kElement));
  }

  COMM_OPS_INLINE Values load_floats(const float* from) const {
    Floats low{}, high{};
    memcpy(&low, from + index, (count < kLanes ? count : kLanes) * sizeof(float));
    if (Values::kSplit && count > kLanes) {
      memcpy(&high, from + index + kLanes, (count - kLanes) * sizeof(float));
    }
    return {low, high};
  }
  COMM_OPS_INLINE void store_floats(float* to, Values values) const {
    const Floats low = values.low, high = values.high;
    memcpy(to + index, &low, (count < kLanes ? count : kLanes) * sizeof(float));
    if (Values::kSplit && count > kLanes) {
      memcpy(to + index + kLanes, &high, (count - kLanes) * sizeof(float));
    }
  }
};

// `step` is taken by value: its fields then live in registers, which stores cannot alias.
template <Element kElement, class Step>
COMM_OPS_INLINE void sweep(size_t begin, size_t end, const Step step) {
  constexpr size_t kCount = Block<kElement>::kCount;
  for (; begin + kCount <= end; begin += kCount) step(Stretch<kElement>{begin, kCount});
  if (begin < end) step(Stretch<kElement>{begin, (end - begin) % kCount});
}

#include "store_loops.h"

// In double, where the square of a float is exact and cannot overflow, and in the same 16 lanes
// whatever the register width: neither that nor a fused multiply-add changes the result.
inline double sum_of_squares(const float* row, size_t count) {
  constexpr size_t kWidth = 16;
  double lanes[kWidth] = {};
  size_t index = 0;
  for (; index + kWidth <= count; index += kWidth) {
    for (size_t lane = 0; lane < kWidth; ++lane) {
      lanes[lane] += static_cast<double>(row[index + lane]) * row[index + lane];
    }
  }
  double total = 0;
  for (; index < count; ++index) total += static_cast<double>(row[index]) * row[index];
  for (double lane : lanes) total += lane;
  return total;
}

struct ScaleStep {
  const float* row;
  float scale;
  const void* gamma;
  void* out;

  template <class Stretch>
  COMM_OPS_INLINE void operator()(Stretch here) const {
    auto values = here.load_floats(row);
    const auto weights = here.load(gamma);
    values.low = values.low * scale * weights.low;
    values.high = values.high * scale * weights.high;
    here.store(out, values.narrow());
  }
};

template <Element kElement>
void rms_norm_pass(const float* row, const void* gamma, double epsilon, void* out, size_t count) {
  const double scale = 1 / sqrt(sum_of_squares(row, count) / static_cast<double>(count) + epsilon);
  sweep<kElement>(0, count, ScaleStep{row, static_cast<float>(scale), gamma, out});
}

struct WidenStep {
  const void* from;
  float* to;

  template <class Stretch>
  COMM_OPS_INLINE void operator()(Stretch here) const {
    here.store_floats(to, here.load(from));
  }
};

template <Element kElement>
void widen_pass(const void* from, float* to, size_t count) {
  sweep<kElement>(0, count, WidenStep{from, to});
}

struct NarrowStep {
  const float* from;
  const float* bias;
  void* to;

  template <class Stretch>
  COMM_OPS_INLINE void operator()(Stretch here) const {
    auto values = here.load_floats(from);
    if (bias) values = values + here.load_floats(bias);
    here.store(to, values.narrow());
  }
};

template <Element kElement>
void narrow_pass(const float* from, const float* bias, void* to, size_t count) {
  sweep<kElement>(0, count, NarrowStep{from, bias, to});
}

template <Element kElement>
constexpr Passes kPasses = {copy_add_pass<kElement>, sum_pass<kElement>, rms_norm_pass<kElement>,
                            widen_pass<kElement>, narrow_pass<kElement>};

#include "token_loops.h"
// It uses pieces of the one above.
#include "int8_loops.h"

// A constant, so that loading the library runs no wide instruction.
constexpr InstructionSet named(const char* name) {
  return {name,
          {kPasses<Element::kFloat16>, kPasses<Element::kBFloat16>, kPasses<Element::kFloat32>},
          {kTokenPasses<Element::kFloat16>, kTokenPasses<Element::kBFloat16>},
          kInt8Passes};
}
