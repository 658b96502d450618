// Cast, with each rounding mode. Integers saturate.
#include <cmath>

#include "core/elements.h"
#include "core/vector_walk.h"

namespace comm_ops::sim {
namespace {

using AscendC::RoundMode;

long double round_to_whole(long double value, RoundMode mode) {
  switch (mode) {
    case RoundMode::CAST_FLOOR:
      return std::floor(value);
    case RoundMode::CAST_CEIL:
      return std::ceil(value);
    case RoundMode::CAST_ROUND:
      return std::round(value);
    case RoundMode::CAST_TRUNC:
      return std::trunc(value);
    case RoundMode::CAST_ODD: {
      const long double whole = std::trunc(value);
      return whole == value || std::fmod(whole, 2) != 0 ? whole
                                                        : whole + std::copysign(1.0L, value);
    }
    default:
      return std::rint(value);
  }
}

long double round_to_float(long double value, RoundMode mode, ElementType type) {
  if (value == 0 || !std::isfinite(value)) return value;
  const int fraction_bits = type == ElementType::kHalf ? 10 : type == ElementType::kFloat ? 23 : 7;
  const int top_exponent = type == ElementType::kHalf ? 15 : 127;
  const int unit = std::max(std::ilogb(value), 1 - top_exponent) - fraction_bits;
  const long double rounded = std::ldexp(round_to_whole(std::ldexp(value, -unit), mode), unit);
  const long double largest = std::ldexp(2 - std::ldexp(1.0L, -fraction_bits), top_exponent);
  if (std::fabs(rounded) <= largest) return rounded;
  const bool stays_finite = mode == RoundMode::CAST_TRUNC || mode == RoundMode::CAST_ODD ||
                            mode == (value > 0 ? RoundMode::CAST_FLOOR : RoundMode::CAST_CEIL);
  return std::copysign(stays_finite ? largest : INFINITY, value);
}

long double convert(long double value, RoundMode mode, ElementType to, ElementType from) {
  if (is_floating(to))
    return to == from ? round_to_whole(value, mode) : round_to_float(value, mode, to);
  if (std::isnan(value)) return 0;
  const long double limit = std::ldexp(1.0L, 8 * size_of(to) - !is_unsigned(to));
  return std::clamp(round_to_whole(value, mode), is_unsigned(to) ? 0 : -limit, limit - 1);
}

// A2 and A3 have one instruction per pair of types and mode, and lack some.
const char* missing_mode(RoundMode mode, ElementType to, ElementType from) {
  using T = ElementType;
  if (from == T::kInt32 && to == T::kHalf) return nullptr;
  const bool widens = size_of(to) > size_of(from) && (is_floating(to) || !is_floating(from));
  if (widens || (!is_floating(to) && !is_floating(from))) {
    return mode == RoundMode::CAST_NONE ? nullptr : "takes only CAST_NONE";
  }
  if (from == T::kFloat && to == T::kHalf) return nullptr;
  if (mode == RoundMode::CAST_ODD) return "does not take CAST_ODD";
  const bool has_default = size_of(to) == 1 || from == T::kInt16 || from == T::kInt32;
  return mode != RoundMode::CAST_NONE || has_default ? nullptr
                                                     : "needs a rounding mode, such as CAST_RINT";
}

void cast_nearest_floats(uint8_t* target, ElementType to, const uint8_t* source, ElementType from,
                         size_t count) {
  constexpr size_t kChunk = 256;
  float values[kChunk];
  for (size_t done = 0; done < count; done += kChunk) {
    const size_t length = std::min(kChunk, count - done);
    widen(values, source + done * size_of(from), from, length);
    narrow(target + done * size_of(to), to, values, length);
  }
}

}  // namespace

void cast(const Call& call, RoundMode mode, const Extent& extent, const Operand& target,
          const Operand& source) {
  Core& core = enter(call);
  if (core.is_cube) return;
  const ElementType to = target.view.type;
  const ElementType from = source.view.type;
  const bool is_a5 = core.machine->is_a5();
  if (const char* problem = is_a5 ? nullptr : missing_mode(mode, to, from)) {
    core.trap("invalid-argument", call,
              format("on this SoC, Cast from %s to %s %s", name_of(from), name_of(to), problem));
  }
  const bool dequantizes = from == ElementType::kInt32 && to == ElementType::kHalf;
  const long double scale = dequantizes ? core.vector.dequantize_scale : 1;

  Instruction instruction(core, call, Pipe::kV);
  const VectorWalk walk(instruction, extent, {&target, &source});
  walk.for_each([&](const Run& run) {
    const uint8_t* input = walk.read(source, run);
    uint8_t* output = walk.write(target, run);
    if (is_floating(to) && is_floating(from) && to != from && mode <= RoundMode::CAST_RINT) {
      return cast_nearest_floats(output, to, input, from, run.length);
    }
    for (size_t i = 0; i < run.length; ++i) {
      const long double value = load(input + i * size_of(from), from) * scale;
      store(output + i * size_of(to), to, convert(value, mode, to, from));
    }
  });
}

void cast_scalar(RoundMode mode, void* target, ElementType to, const void* source,
                 ElementType from) {
  store(target, to, convert(load(source, from), mode, to, from));
}

void set_dequantize_scale(float scale) { running_core->vector.dequantize_scale = scale; }

}  // namespace comm_ops::sim
