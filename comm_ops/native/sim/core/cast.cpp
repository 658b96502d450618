// Cast, with each rounding mode, and the instructions that end in one. Integers saturate, unless
// the control register says otherwise.
#include <cmath>

#include "core/elements.h"
#include "core/scratch_space.h"
#include "core/vector_walk.h"
#include "sim/vector_cast.h"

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
  const long double whole = round_to_whole(value, mode);
  const bool wraps = running_core->vector.control & VectorRegisters::kCastsWrap;
  if (wraps && std::fabs(whole) < std::ldexp(1.0L, 63)) return whole;
  return std::clamp(whole, is_unsigned(to) ? 0 : -limit, limit - 1);
}

// A2 and A3 have one instruction per pair of types and mode, and lack some.
const char* missing_mode(RoundMode mode, ElementType to, ElementType from) {
  using T = ElementType;
  if (from == T::kInt32 && to == T::kHalf) return nullptr;
  if (from == T::kInt16 && size_of(to) == 1)
    return "does not exist; go through half, or use CastDeq";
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

uint64_t dequantize_register(Core& core, const Call& call) {
  constexpr uint64_t kHalfOne = 0x3c00;
  // Only ascend950 starts a kernel with the scale 1.
  if (!core.vector.dequantize && !core.machine->is_a5()) {
    core.report(Severity::kWarning, "uninitialized", call,
                format("%s uses the scale of SetDeqScale, which this kernel has not set; it is 1 "
                       "here, but on a chip it is what an earlier kernel left",
                       call.api));
  }
  return core.vector.dequantize.value_or(kHalfOne);
}

long double scale_of_cast(Core& core, const Call& call, ElementType to, ElementType from) {
  if (from != ElementType::kInt32 || to != ElementType::kHalf) return 1;
  const uint64_t bits = dequantize_register(core, call);
  return load(&bits, ElementType::kHalf);
}

// A repeat has 128 elements, which as int4 are two blocks.
void cast_int4(Instruction& instruction, RoundMode mode, const Extent& extent,
               const Operand& target, const Operand& source) {
  const bool narrows = target.view.element_bits == 4;
  const Operand& halves = narrows ? source : target;
  const Operand& nibbles = narrows ? target : source;
  if (narrows ? mode == RoundMode::CAST_ODD : mode != RoundMode::CAST_NONE) {
    instruction.core.trap(
        "invalid-argument", instruction.call,
        narrows ? "Cast to int4 does not take CAST_ODD" : "Cast from int4 takes only CAST_NONE");
  }
  constexpr size_t kPerBlock = 2 * kBlockBytes;
  instruction.require_aligned(nibbles.view, "operand");
  VectorWalk walk(instruction, extent, {&halves});
  walk.check_strides(nibbles);
  walk.split_every(kPerBlock);
  walk.for_each([&](const Run& run) {
    const size_t block = extent.kind == Extent::kCount
                             ? run.index / kPerBlock
                             : run.index / walk.per_repeat() * nibbles.repeat_stride +
                                   run.index % walk.per_repeat() / kPerBlock * nibbles.block_stride;
    const size_t first = block * kPerBlock + run.index % kPerBlock;
    const size_t bytes = (first + run.length + 1) / 2 - first / 2;
    uint8_t* values = narrows ? walk.read(halves, run) : nullptr;
    if (!narrows) instruction.read(nibbles.view, first / 2, bytes);
    instruction.flow.forget();
    if (narrows) instruction.write(nibbles.view, first / 2, bytes);
    if (!narrows) values = walk.write(halves, run);
    for (size_t i = 0; i < run.length; ++i) {
      uint8_t& pair = nibbles.view.data[(first + i) / 2];
      const int shift = (first + i) % 2 * 4;
      if (!narrows) {
        store(values + 2 * i, ElementType::kHalf, static_cast<int>(Int4(pair >> shift)));
        continue;
      }
      const long double value = load(values + 2 * i, ElementType::kHalf);
      const int whole =
          std::isnan(value) ? 0 : std::clamp(round_to_whole(value, mode), -8.0L, 7.0L);
      pair = (pair & 0xf0 >> shift) | Int4(whole).bits << shift;
    }
  });
}

}  // namespace

void cast(const Call& call, RoundMode mode, const Extent& extent, const Operand& target,
          const Operand& source) {
  Core& core = enter(call);
  if (core.is_cube) return;
  const ElementType to = target.view.type;
  const ElementType from = source.view.type;
  Instruction instruction(core, call, Pipe::kV);
  if (std::min(target.view.element_bits, source.view.element_bits) == 4)
    return cast_int4(instruction, mode, extent, target, source);
  const bool is_a5 = core.machine->is_a5();
  if (const char* problem = is_a5 ? nullptr : missing_mode(mode, to, from)) {
    core.trap("invalid-argument", call,
              format("on this SoC, Cast from %s to %s %s", name_of(from), name_of(to), problem));
  }
  const long double scale = scale_of_cast(core, call, to, from);

  const VectorWalk walk(instruction, extent, {&target, &source});
  walk.for_each([&](const Run& run) {
    const uint8_t* input = walk.read(source, run);
    uint8_t* output = walk.write(target, run);
    if (is_floating(to) && is_floating(from) && to != from && mode <= RoundMode::CAST_RINT) {
      cast_nearest_floats(output, to, input, from, run.length);
    } else {
      for (size_t i = 0; i < run.length; ++i) {
        const long double value = load(input + i * size_of(from), from) * scale;
        store(output + i * size_of(to), to, convert(value, mode, to, from));
      }
    }
    saturate_if_set(core, output, to, run.length);
  });
}

void compute_and_cast(const Call& call, Operation operation, const Extent& extent,
                      const Operand& target, const Operand& a, const Operand& b) {
  Core& core = enter(call);
  if (core.is_cube) return;
  const ElementType to = target.view.type;
  const ElementType from = a.view.type;
  const long double scale = scale_of_cast(core, call, to, from);
  // AddDeqRelu keeps its sums there.
  const size_t sums = extent.kind == Extent::kCount ? extent.mask.first * sizeof(int32_t)
                                                    : extent.repeats * kRepeatBytes;
  const ReservedUb reserved(core, call, from == ElementType::kInt32 ? sums : 0);
  Instruction instruction(core, call, Pipe::kV);
  const VectorWalk walk(instruction, extent, {&target, &a, &b});
  walk.for_each([&](const Run& run) {
    const uint8_t* left = walk.read(a, run, 0);
    const uint8_t* right = walk.read(b, run, 1);
    for (const uint8_t* source : {left, right})
      reserved.require_outside(source, run.length * size_of(from));
    uint8_t* output = walk.write(target, run);
    for (size_t i = 0; i < run.length; ++i) {
      const long double x = load(left + i * size_of(from), from);
      const long double y = load(right + i * size_of(from), from);
      const long double value =
          operation == Operation::kMul
              ? x * y
              : larger((operation == Operation::kAddRelu ? x + y : x - y) * scale, 0.0L);
      store(output + i * size_of(to), to, convert(value, RoundMode::CAST_RINT, to, from));
    }
    saturate_if_set(core, output, to, run.length);
  });
}

void quantize_to_half_blocks(const Call& call, const Extent& extent, const Operand& target,
                             const Operand& source, bool scales_each_lane, bool fills_second_half) {
  Core& core = enter(call);
  if (core.is_cube) return;
  constexpr size_t kLanes = kBlockBytes / 2;
  Instruction instruction(core, call, Pipe::kV);
  uint64_t lanes[kLanes];
  std::fill_n(lanes, kLanes, dequantize_register(core, call));
  if (scales_each_lane) {
    const View table = ub_view<uint64_t>(lanes[0]);
    std::memcpy(lanes, table.data, instruction.read(table, 0, sizeof lanes, 1));
  }
  Operand blocks = target;  // the target advances as the source does
  blocks.view.element_bytes = source.view.element_bytes;
  VectorWalk walk(instruction, extent, {&blocks, &source});
  walk.split_every(kLanes);
  walk.for_each([&](const Run& run) {
    const size_t lane = run.index % kLanes;
    const size_t start = walk.offset(blocks, run.index - lane) + fills_second_half * kLanes + lane;
    int64_t values[kLanes];
    widen(values, walk.read(source, run), ElementType::kInt16, run.length);
    instruction.write(target.view, start, run.length);
    for (size_t i = 0; i < run.length; ++i) {
      const uint64_t settings = lanes[lane + i];
      // The chip keeps ten bits of the scale's fraction, and nine of the offset.
      const uint32_t scale = settings & 0xffffe000;
      const int offset = static_cast<int>((settings >> 37 & 0x1ff) ^ 0x100) - 0x100;
      const ElementType to = settings >> 46 & 1 ? ElementType::kInt8 : ElementType::kUint8;
      const long double value = values[i] * load(&scale, ElementType::kFloat) + offset;
      store(target.view.data + start + i, to,
            convert(value, RoundMode::CAST_RINT, to, ElementType::kInt16));
    }
  });
}

void cast_scalar(RoundMode mode, void* target, ElementType to, const void* source,
                 ElementType from) {
  store(target, to, convert(load(source, from), mode, to, from));
}

}  // namespace comm_ops::sim
