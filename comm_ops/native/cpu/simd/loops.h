// The passes, written once. Each instruction set includes this file in an unnamed namespace, after
// defining:
//   Floats, Words           one register of float and of uint32_t
//   WidenHalves, WidenBrainFloats      a register of 16-bit numbers to two of floats, in order
//   NarrowToHalves, UpperHalves        two registers back to one
//   StoreBypassingCache, FinishBypassing
#pragma once

constexpr size_t kRegisterBytes = sizeof(Words);
constexpr size_t kLanes = kRegisterBytes / sizeof(float);

// To nearest even, in the upper half of each word. The processors' own bfloat16 conversions are
// not used, because they flush subnormals to zero.
COMM_OPS_INLINE Words RoundToBrainFloats(Floats values) {
  const Words bits = reinterpret_cast<Words>(values);
  const Words rounded = bits + 0x7FFF + ((bits >> 16) & 1);
  return values == values ? rounded : bits | 0x400000;
}

// One register of elements, as floats.
template <Element kElement>
struct Block {
  static constexpr size_t kCount = kRegisterBytes / SizeOf(kElement);
  static constexpr bool kSplit = kElement != Element::kFloat32;
  Floats low{}, high{};

  static COMM_OPS_INLINE Block Widen(Words bits) {
    Block block;
    if constexpr (kElement == Element::kFloat16) WidenHalves(bits, block.low, block.high);
    if constexpr (kElement == Element::kBFloat16) WidenBrainFloats(bits, block.low, block.high);
    if constexpr (kElement == Element::kFloat32) block.low = reinterpret_cast<Floats>(bits);
    return block;
  }

  COMM_OPS_INLINE Words Narrow() const {
    if constexpr (kElement == Element::kFloat16) return NarrowToHalves(low, high);
    if constexpr (kElement == Element::kFloat32) return reinterpret_cast<Words>(low);
    return UpperHalves(RoundToBrainFloats(low), RoundToBrainFloats(high));
  }

  COMM_OPS_INLINE Block operator+(const Block& other) const {
    return {low + other.low, high + other.high};
  }
};

// Loads and stores of `count` elements from `index`. In a loop's body the count is a constant and
// each is one instruction; at the ragged ends nothing beyond the count is touched.
template <Element kElement>
struct Span {
  using Values = Block<kElement>;
  size_t index, count;

  COMM_OPS_INLINE size_t offset() const { return index * SizeOf(kElement); }

  COMM_OPS_INLINE Words LoadBits(const void* from) const {
    Words bits{};
    memcpy(&bits, static_cast<const char*>(from) + offset(), count * SizeOf(kElement));
    return bits;
  }
  COMM_OPS_INLINE Values Load(const void* from) const { return Values::Widen(LoadBits(from)); }
  COMM_OPS_INLINE void Store(void* to, Words bits) const {
    memcpy(static_cast<char*>(to) + offset(), &bits, count * SizeOf(kElement));
  }

  COMM_OPS_INLINE Values LoadFloats(const float* from) const {
    Floats low{}, high{};
    memcpy(&low, from + index, (count < kLanes ? count : kLanes) * sizeof(float));
    if (Values::kSplit && count > kLanes) {
      memcpy(&high, from + index + kLanes, (count - kLanes) * sizeof(float));
    }
    return {low, high};
  }
  COMM_OPS_INLINE void StoreFloats(float* to, Values values) const {
    const Floats low = values.low, high = values.high;
    memcpy(to + index, &low, (count < kLanes ? count : kLanes) * sizeof(float));
    if (Values::kSplit && count > kLanes) {
      memcpy(to + index + kLanes, &high, (count - kLanes) * sizeof(float));
    }
  }
};

// `step` is taken by value: its fields then live in registers, which stores cannot alias.
template <Element kElement, class Step>
COMM_OPS_INLINE void Sweep(size_t begin, size_t end, const Step step) {
  constexpr size_t kCount = Block<kElement>::kCount;
  for (; begin + kCount <= end; begin += kCount) step(Span<kElement>{begin, kCount});
  if (begin < end) step(Span<kElement>{begin, (end - begin) % kCount});
}

template <bool kBypassCache>
struct CopyAddStep : CopyAdd {
  template <class Span>
  COMM_OPS_INLINE void operator()(Span span) const {
    const Words bits = span.LoadBits(a);
    const Words total = (Span::Values::Widen(bits) + span.Load(b)).Narrow();
    if (staged) span.Store(staged, bits);
    if (kBypassCache && span.count == Span::Values::kCount) {
      StoreBypassingCache(static_cast<char*>(copy) + span.offset(), bits);
      StoreBypassingCache(static_cast<char*>(sum) + span.offset(), total);
    } else {
      span.Store(copy, bits);
      span.Store(sum, total);
    }
  }
};

template <Element kElement>
void CopyAddPass(const CopyAdd& job) {
  const size_t to_boundary = -reinterpret_cast<uintptr_t>(job.sum) % kRegisterBytes;
  const bool aligned_alike =
      (reinterpret_cast<uintptr_t>(job.copy) + to_boundary) % kRegisterBytes == 0;
  size_t head = to_boundary / SizeOf(kElement);
  if (head > job.count) head = job.count;
  Sweep<kElement>(0, head, CopyAddStep<false>{job});
  if (job.bypass_cache && aligned_alike) {
    Sweep<kElement>(head, job.count, CopyAddStep<true>{job});
    FinishBypassing();
  } else {
    Sweep<kElement>(head, job.count, CopyAddStep<false>{job});
  }
}

struct SumStep : Sum {
  template <class Span>
  COMM_OPS_INLINE void operator()(Span span) const {
    const Span in_part{first + span.index, span.count};
    auto total = in_part.Load(parts[0]);
    for (size_t part = 1; part < part_count; ++part) total = total + in_part.Load(parts[part]);
    if (bias) total = total + span.LoadFloats(bias);
    if (residual) total = total + span.Load(residual);
    if (unrounded) span.StoreFloats(unrounded, total);
    span.Store(sum, total.Narrow());
  }
};

template <Element kElement>
void SumPass(const Sum& job) {
  Sweep<kElement>(0, job.count, SumStep{job});
}

// In double, where the square of a float is exact and cannot overflow, and in the same 16 lanes
// whatever the register width: neither that nor a fused multiply-add changes the result.
inline double SumOfSquares(const float* row, size_t count) {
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

  template <class Span>
  COMM_OPS_INLINE void operator()(Span span) const {
    auto values = span.LoadFloats(row);
    const auto weights = span.Load(gamma);
    values.low = values.low * scale * weights.low;
    values.high = values.high * scale * weights.high;
    span.Store(out, values.Narrow());
  }
};

template <Element kElement>
void RmsNormPass(const float* row, const void* gamma, double epsilon, void* out, size_t count) {
  const double scale = 1 / sqrt(SumOfSquares(row, count) / static_cast<double>(count) + epsilon);
  Sweep<kElement>(0, count, ScaleStep{row, static_cast<float>(scale), gamma, out});
}

struct WidenStep {
  const void* from;
  float* to;

  template <class Span>
  COMM_OPS_INLINE void operator()(Span span) const {
    span.StoreFloats(to, span.Load(from));
  }
};

template <Element kElement>
void WidenPass(const void* from, float* to, size_t count) {
  Sweep<kElement>(0, count, WidenStep{from, to});
}

struct NarrowStep {
  const float* from;
  const float* bias;
  void* to;

  template <class Span>
  COMM_OPS_INLINE void operator()(Span span) const {
    auto values = span.LoadFloats(from);
    if (bias) values = values + span.LoadFloats(bias);
    span.Store(to, values.Narrow());
  }
};

template <Element kElement>
void NarrowPass(const float* from, const float* bias, void* to, size_t count) {
  Sweep<kElement>(0, count, NarrowStep{from, bias, to});
}

template <Element kElement>
constexpr Passes kPasses = {CopyAddPass<kElement>, SumPass<kElement>, RmsNormPass<kElement>,
                            WidenPass<kElement>, NarrowPass<kElement>};

// A constant, so that loading the library runs no wide instruction.
constexpr InstructionSet Named(const char* name) {
  return {name,
          {kPasses<Element::kFloat16>, kPasses<Element::kBFloat16>, kPasses<Element::kFloat32>}};
}
