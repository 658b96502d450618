// The passes of token_passes.h. It is a part of loops.h, and made of the same pieces.
#pragma once

// One for each 16-bit element of a register.
using Int16s = int16_t __attribute__((vector_size(kRegisterBytes)));
using Int8s = int8_t __attribute__((vector_size(kRegisterBytes / 2)));
using Int32s = int32_t __attribute__((vector_size(kRegisterBytes)));

constexpr float kLargestInt8 = 127;
// Many rows are read side by side, more than the processor's own prefetcher follows well.
constexpr ptrdiff_t kRowPrefetchBytes = 768;

COMM_OPS_INLINE Floats in_every_lane(float value) { return value - Floats{}; }

template <Element kElement>
COMM_OPS_INLINE Block<kElement> times(const Block<kElement>& left, const Block<kElement>& right) {
  return {rounded_product(left.low, right.low), rounded_product(left.high, right.high)};
}

template <Element kElement>
COMM_OPS_INLINE Block<kElement> times(const Block<kElement>& values, float factor) {
  return times(values, Block<kElement>{in_every_lane(factor), in_every_lane(factor)});
}

// What a peer wrote is far away, and the processor's own prefetcher stops at every page.
constexpr ptrdiff_t kFarPrefetchBytes = kPrefetchBytes / 2;

COMM_OPS_INLINE bool can_stream_to(const void* place) {
  return reinterpret_cast<uintptr_t>(place) % kRegisterBytes == 0;
}

inline void copy_pass(const RowCopy& given) {
  constexpr size_t kRegisters = 4, kStep = kRegisters * kRegisterBytes;
  const RowCopy job = given;  // which stores cannot alias
  const bool backward = job.variant == Variant::kBackward;
  const bool streams_all = job.variant >= Variant::kStreamed;
  const size_t whole = job.bytes / kStep * kStep;
  for (size_t done = 0; done < whole; done += kStep) {
    const size_t first = backward ? whole - kStep - done : done;
    Words bits[kRegisters];
    for (size_t line = 0; line < kStep; line += kLineBytes) {
      prefetch_at(job.row + first + line, backward ? -kFarPrefetchBytes : kFarPrefetchBytes);
    }
    COMM_OPS_UNROLLED(at, kRegisters) {
      Words loaded;
      memcpy(&loaded, job.row + first + at * kRegisterBytes, kRegisterBytes);
      bits[at] = loaded;
    }
    for (size_t target = 0; target < job.target_count + (job.outbox != nullptr); ++target) {
      const bool is_outbox = target == job.target_count;
      char* to = (is_outbox ? job.outbox : job.targets[target]) + first;
      if ((is_outbox ? bypasses_cache(job.variant) : streams_all) && can_stream_to(to)) {
        COMM_OPS_UNROLLED(at, kRegisters) store_register<true>(to + at * kRegisterBytes, bits[at]);
      } else {
        COMM_OPS_UNROLLED(at, kRegisters) store_register<false>(to + at * kRegisterBytes, bits[at]);
      }
    }
  }
  if (whole == job.bytes) return;
  for (size_t target = 0; target < job.target_count; ++target) {
    memcpy(job.targets[target] + whole, job.row + whole, job.bytes - whole);
  }
  if (job.outbox) memcpy(job.outbox + whole, job.row + whole, job.bytes - whole);
}

// A stretch of a weighted sum over rows of `length` elements.
template <Element kElement>
struct Summands : Stretch<kElement> {
  size_t length;

  COMM_OPS_INLINE Stretch<kElement> elements() const { return *this; }
  static COMM_OPS_INLINE Words narrow(const Block<kElement>& sum) { return sum.narrow(); }
  // Where a partial sum has the two registers.
  COMM_OPS_INLINE size_t low_index() const { return this->index; }
  COMM_OPS_INLINE size_t high_index() const { return this->index + kLanes; }
};

// With the even elements in one register and the odd ones in the other, nothing is shuffled.
template <>
struct Summands<Element::kBFloat16> {
  using Values = Block<Element::kBFloat16>;
  Stretch<Element::kBFloat16> whole;
  size_t length;

  COMM_OPS_INLINE Stretch<Element::kFloat32> even() const {
    return {whole.index / 2, (whole.count + 1) / 2};
  }
  COMM_OPS_INLINE Stretch<Element::kFloat32> odd() const {
    return {(length + 1) / 2 + whole.index / 2, whole.count / 2};
  }

  COMM_OPS_INLINE Values load(const void* from) const {
    const Words bits = whole.load_bits(from);
    return {reinterpret_cast<Floats>(bits << 16), reinterpret_cast<Floats>(bits & 0xFFFF0000)};
  }
  COMM_OPS_INLINE Stretch<Element::kBFloat16> elements() const { return whole; }
  static COMM_OPS_INLINE Words narrow(const Values& sum) {
    return round_to_brain_floats(sum.low) >> 16 | (round_to_brain_floats(sum.high) & 0xFFFF0000);
  }
  COMM_OPS_INLINE Values load_floats(const float* from) const {
    return {even().load_floats(from).low, odd().load_floats(from).low};
  }
  COMM_OPS_INLINE void store_floats(float* to, const Values& sum) const {
    even().store_floats(to, {sum.low});
    odd().store_floats(to, {sum.high});
  }
  COMM_OPS_INLINE size_t low_index() const { return even().index; }
  COMM_OPS_INLINE size_t high_index() const { return odd().index; }
};

// Sums kBlocks adjacent stretches at once, so that additions need not wait for each other.
template <Element kElement, size_t kBlocks>
COMM_OPS_INLINE void sum_stretches(const WeightedSum& job, size_t first, size_t count) {
  Block<kElement> totals[kBlocks];
  Summands<kElement> here[kBlocks];
  const bool streams = kBlocks > 1 && bypasses_cache(job.variant);
  const ptrdiff_t direction = job.variant == Variant::kBackward ? -1 : 1;
  COMM_OPS_UNROLLED(at, kBlocks) {
    here[at] = {{first + at * Block<kElement>::kCount, count}, job.count};
  }
  for (size_t term = 0; term < job.row_count; ++term) {
    const WeightedRow each = job.rows[term];
    for (size_t line = 0; line < kBlocks * kRegisterBytes; line += kLineBytes) {
      prefetch_at(each.row,
                  static_cast<ptrdiff_t>(2 * first + line) + direction * kRowPrefetchBytes);
    }
    COMM_OPS_UNROLLED(at, kBlocks) {
      totals[at] = totals[at] + times(here[at].load(each.row), each.weight);
    }
  }
  for (size_t term = 0; term < job.partial_count; ++term) {
    const float* partial_sum = job.partial_sums[term];
    COMM_OPS_UNROLLED(at, kBlocks) {
      if (at * kRegisterBytes % kLineBytes == 0 || kElement == Element::kFloat16) {
        prefetch_at(partial_sum + here[at].low_index(), direction * kFarPrefetchBytes);
        prefetch_at(partial_sum + here[at].high_index(), direction * kFarPrefetchBytes);
      }
      totals[at] = totals[at] + here[at].load_floats(partial_sum);
    }
  }
  if (job.residual) {
    COMM_OPS_UNROLLED(at, kBlocks) totals[at] = totals[at] + here[at].load(job.residual);
  }
  if (job.sum) {
    COMM_OPS_UNROLLED(at, kBlocks) {
      const Stretch<kElement> elements = here[at].elements();
      const Words bits = here[at].narrow(totals[at]);
      if (streams) {
        store_bypassing_cache(static_cast<char*>(job.sum) + elements.offset(), bits);
      } else {
        elements.store(job.sum, bits);
      }
    }
  } else if (streams) {
    COMM_OPS_UNROLLED(at, kBlocks) {
      store_bypassing_cache(job.unrounded + here[at].low_index(),
                            reinterpret_cast<Words>(totals[at].low));
      store_bypassing_cache(job.unrounded + here[at].high_index(),
                            reinterpret_cast<Words>(totals[at].high));
    }
  } else {
    COMM_OPS_UNROLLED(at, kBlocks) here[at].store_floats(job.unrounded, totals[at]);
  }
}

template <Element kElement>
void weighted_sum_pass(const WeightedSum& given) {
  constexpr size_t kCount = Block<kElement>::kCount, kBlocks = 4, kStep = kBlocks * kCount;
  WeightedSum job = given;  // which stores cannot alias
  // The odd elements of a partial sum start in the middle of it.
  const bool can_stream =
      job.sum ? can_stream_to(job.sum) : can_stream_to(job.unrounded) && job.count % kCount == 0;
  if (!can_stream) job.variant = Variant::kCached;
  const size_t whole = job.count / kStep * kStep;
  for (size_t done = 0; done < whole; done += kStep) {
    const size_t first = job.variant == Variant::kBackward ? whole - kStep - done : done;
    sum_stretches<kElement, kBlocks>(job, first, kCount);
  }
  for (size_t first = whole; first < job.count; first += kCount) {
    const size_t rest = job.count - first;
    sum_stretches<kElement, 1>(job, first, rest < kCount ? rest : kCount);
  }
}

// As integers, magnitudes keep their order, and NaN is the largest.
COMM_OPS_INLINE Int32s magnitude_bits(Floats values) {
  return reinterpret_cast<Int32s>(values) & 0x7FFFFFFF;
}

COMM_OPS_INLINE Int32s larger(Int32s left, Int32s right) { return left > right ? left : right; }

// Of values up to 127.5 in magnitude. NaN gives 0.
COMM_OPS_INLINE Words int8_in_upper_half(Floats values) {
  // Floats of this size are whole numbers, so the addition rounds, and the low bits hold the
  // result.
  const Words whole = reinterpret_cast<Words>(values + 0x1.8p23f);
  return values == values ? whole << 16 : Words{};
}

template <Element kElement>
COMM_OPS_INLINE void store_int8s(Stretch<kElement> here, int8_t* to,
                                 const Block<kElement>& values) {
  const Words wide = upper_halves(int8_in_upper_half(values.low), int8_in_upper_half(values.high));
  const Int8s narrow = __builtin_convertvector(reinterpret_cast<Int16s>(wide), Int8s);
  memcpy(to + here.index, &narrow, here.count);
}

struct SmoothedRow {
  const void* row;
  const float* smoothing;

  template <class Stretch>
  COMM_OPS_INLINE auto load(Stretch here) const {
    return smoothing ? times(here.load(row), here.load_floats(smoothing)) : here.load(row);
  }
};

struct LargestStep : SmoothedRow {
  Int32s& largest;

  template <class Stretch>
  COMM_OPS_INLINE void operator()(Stretch here) const {
    const auto values = load(here);
    largest = larger(largest, larger(magnitude_bits(values.low), magnitude_bits(values.high)));
  }
};

struct QuantiseStep : SmoothedRow {
  float lift, factor;
  int8_t* to;

  template <class Stretch>
  COMM_OPS_INLINE void operator()(Stretch here) const {
    store_int8s(here, to, times(times(load(here), lift), factor));
  }
};

template <Element kElement>
float quantise_pass(const void* row, const float* smoothing, int8_t* to, size_t count) {
  Int32s by_lane{};
  sweep<kElement>(0, count, LargestStep{{row, smoothing}, by_lane});
  int32_t bits = 0;
  for (size_t lane = 0; lane < kLanes; ++lane) bits = by_lane[lane] > bits ? by_lane[lane] : bits;
  float largest;
  memcpy(&largest, &bits, sizeof largest);
  // The factor of a tiny row would overflow. A power of two lifts it, and rounds nothing.
  const float lift = largest < 0x1p-120f ? 0x1p64f : 1, factor = kLargestInt8 / (largest * lift);
  sweep<kElement>(0, count, QuantiseStep{{row, smoothing}, lift, factor, to});
  return 1 / factor / lift;
}

// The scales of the groups in a stretch.
template <Element kElement>
COMM_OPS_INLINE Stretch<kElement> groups_of(Stretch<kElement> here) {
  return {here.index / kPackedGroup, (here.count + kPackedGroup - 1) / kPackedGroup};
}

// Each of the first lanes, once for every element of its group.
template <Element kElement>
COMM_OPS_INLINE Block<kElement> spread_over_groups(Floats by_group) {
  Block<kElement> spread;
  for (size_t lane = 0; lane < kLanes; ++lane) {
    spread.low[lane] = by_group[lane / kPackedGroup];
    spread.high[lane] = by_group[(kLanes + lane) / kPackedGroup];
  }
  return spread;
}

// A scale that is subnormal, or has vanished, is too coarse to keep quotients in range.
COMM_OPS_INLINE Floats within_int8(Floats values) {
  const Floats limit = in_every_lane(kLargestInt8);
  return values > limit ? limit : values < -limit ? -limit : values;
}

struct PackStep {
  const void* row;
  void* scales;
  int8_t* steps;

  template <Element kElement>
  COMM_OPS_INLINE void operator()(Stretch<kElement> here) const {
    const Block<kElement> values = here.load(row);
    const Int32s magnitudes[] = {magnitude_bits(values.low), magnitude_bits(values.high)};
    Int32s largest{};
    for (size_t group = 0; group < 2 * kLanes / kPackedGroup; ++group) {
      int32_t most = 0;
      for (size_t at = group * kPackedGroup; at < (group + 1) * kPackedGroup; ++at) {
        const int32_t magnitude = magnitudes[at / kLanes][at % kLanes];
        most = magnitude > most ? magnitude : most;
      }
      largest[group] = most;
    }
    const Floats by_group = reinterpret_cast<Floats>(largest) * (1 / kLargestInt8);
    groups_of(here).store(scales, Block<kElement>{by_group, {}}.narrow());

    const Block<kElement> divisors = spread_over_groups<kElement>(by_group);
    const Words halves = narrow_to_halves(within_int8(values.low / divisors.low),
                                          within_int8(values.high / divisors.high));
    Block<kElement> quotients;
    widen_halves(&halves, quotients.low, quotients.high);
    store_int8s(here, steps, quotients);
  }
};

template <Element kElement>
void pack_pass(const void* row, void* packed, size_t count) {
  int8_t* steps = static_cast<int8_t*>(packed) + packed_scale_bytes(count);
  sweep<kElement>(0, count, PackStep{row, packed, steps});
}

struct UnpackStep {
  const void* scales;
  const int8_t* steps;
  void* row;

  template <Element kElement>
  COMM_OPS_INLINE void operator()(Stretch<kElement> here) const {
    int8_t narrow[2 * kLanes] = {};
    memcpy(narrow, steps + here.index, here.count);
    float wide[2 * kLanes];
    for (size_t at = 0; at < 2 * kLanes; ++at) wide[at] = narrow[at];
    const Block<kElement> values = Stretch<kElement>{0, 2 * kLanes}.load_floats(wide);
    const Floats by_group = groups_of(here).load(scales).low;
    here.store(row, times(values, spread_over_groups<kElement>(by_group)).narrow());
  }
};

template <Element kElement>
void unpack_pass(const void* packed, void* row, size_t count) {
  const int8_t* steps = static_cast<const int8_t*>(packed) + packed_scale_bytes(count);
  sweep<kElement>(0, count, UnpackStep{packed, steps, row});
}

template <Element kElement>
constexpr TokenPasses kTokenPasses = {copy_pass, weighted_sum_pass<kElement>,
                                      quantise_pass<kElement>, pack_pass<kElement>,
                                      unpack_pass<kElement>};
