// The passes that have variants, copy_add and sum. It is a part of loops.h.
//
// A step makes the outputs of one line. A walk runs a step over the whole lines of an output, in
// the variant's order. The ragged ends get plain stores.
#pragma once

constexpr size_t kRegistersPerLine = kLineBytes / kRegisterBytes;
constexpr ptrdiff_t kWalkPrefetchBytes = 1024;

// A loop over an array that must stay in registers.
#define COMM_OPS_UNROLLED(index, count) \
  COMM_OPS_PRAGMA(GCC unroll 4) for (size_t index = 0; index < count; ++index)

template <bool kStreams>
COMM_OPS_INLINE void store_register(void* to, Words bits) {
  if constexpr (kStreams) {
    store_bypassing_cache(to, bits);
  } else {
    memcpy(to, &bits, sizeof bits);
  }
}

COMM_OPS_INLINE void prefetch_at(const void* start, ptrdiff_t offset) {
  __builtin_prefetch(static_cast<const char*>(start) + offset);
}

// The elements [begin, end) of `count`, which fill whole lines of `output`.
template <Element kElement>
struct WholeLines {
  static constexpr size_t kPerLine = kLineBytes / size_of(kElement);
  size_t begin, end;

  COMM_OPS_INLINE WholeLines(const void* output, size_t count) {
    begin = -reinterpret_cast<uintptr_t>(output) % kLineBytes / size_of(kElement);
    if (begin > count) begin = count;
    end = count - (count - begin) % kPerLine;
  }
};

// `step.line<kStreams>(index)` makes one line, and `step.prefetch<kStreams>(offset)` asks for one.
template <Variant kVariant, Element kElement, class Step>
COMM_OPS_INLINE void walk(WholeLines<kElement> lines, const Step step) {
  constexpr bool kBackward = kVariant == Variant::kBackward, kStreams = bypasses_cache(kVariant);
  for (size_t done = 0; done < lines.end - lines.begin; done += lines.kPerLine) {
    const size_t index = kBackward ? lines.end - lines.kPerLine - done : lines.begin + done;
    if constexpr (kVariant != Variant::kCached) {
      const ptrdiff_t ahead = kBackward ? -kWalkPrefetchBytes : kWalkPrefetchBytes;
      step.template prefetch<kStreams>(static_cast<ptrdiff_t>(index * size_of(kElement)) + ahead);
    }
    step.template line<kStreams>(index);
  }
}

// Ragged ends are rare, so all variants share one copy of their code.
template <Element kElement, class Step>
__attribute__((noinline)) void sweep_plainly(size_t begin, size_t end, const Step& step) {
  sweep<kElement>(begin, end, step);
}

// `Adder` is as HalfAdder.
template <Element kElement, class Adder = void>
struct CopyAddStep : CopyAdd {
  COMM_OPS_INLINE Words total(Stretch<kElement> here) const {
    if constexpr (!std::is_void_v<Adder>) {
      const Words left = here.load_bits(a), right = here.load_bits(b);
      if (__builtin_expect(Adder::takes(left, right), true)) return Adder::add(left, right);
    }
    return (here.load(a) + here.load(b)).narrow();
  }

  COMM_OPS_INLINE void operator()(Stretch<kElement> here) const {
    const Words bits = here.load_bits(a), added = total(here);
    here.store(copy, bits);
    here.store(sum, added);
  }

  template <bool kStreams>
  COMM_OPS_INLINE void line(size_t index) const {
    constexpr size_t kCount = Block<kElement>::kCount;
    Words bits[kRegistersPerLine], added[kRegistersPerLine];
    COMM_OPS_UNROLLED(at, kRegistersPerLine) {
      const Stretch<kElement> here{index + at * kCount, kCount};
      bits[at] = here.load_bits(a);
      added[at] = total(here);
    }
    const size_t offset = index * size_of(kElement);
    COMM_OPS_UNROLLED(at, kRegistersPerLine) {
      store_register<kStreams>(static_cast<char*>(copy) + offset + at * kRegisterBytes, bits[at]);
    }
    COMM_OPS_UNROLLED(at, kRegistersPerLine) {
      store_register<kStreams>(static_cast<char*>(sum) + offset + at * kRegisterBytes, added[at]);
    }
  }

  template <bool kStreams>
  COMM_OPS_INLINE void prefetch(ptrdiff_t offset) const {
    prefetch_at(a, offset);
    prefetch_at(b, offset);
    if constexpr (!kStreams) {
      prefetch_at(copy, offset);
      prefetch_at(sum, offset);
    }
  }
};

inline void stream_out(char* to, const char* from, size_t bytes) {
  size_t at = -reinterpret_cast<uintptr_t>(to) % kRegisterBytes;
  if (at > bytes) at = bytes;
  if (at > 0) memcpy(to, from, at);
  for (; at + kRegisterBytes <= bytes; at += kRegisterBytes) {
    Words bits;
    memcpy(&bits, from + at, sizeof bits);
    store_bypassing_cache(to + at, bits);
  }
  if (at < bytes) memcpy(to + at, from + at, bytes - at);
}

// No load of an input is in flight beside a streaming store, and the outputs need not be aligned
// alike.
template <Element kElement, class Step>
COMM_OPS_INLINE void copy_add_buffered(WholeLines<kElement> lines, const Step step) {
  constexpr size_t kBytes = 4096, kSize = size_of(kElement);
  alignas(kLineBytes) char copies[kBytes], sums[kBytes];
  for (size_t start = lines.begin * kSize; start < lines.end * kSize; start += kBytes) {
    const size_t rest = lines.end * kSize - start, bytes = rest < kBytes ? rest : kBytes;
    Step block = step;
    block.a = static_cast<const char*>(step.a) + start;
    block.b = static_cast<const char*>(step.b) + start;
    block.copy = copies;
    block.sum = sums;
    for (size_t offset = 0; offset < bytes; offset += kLineBytes) {
      block.template prefetch<true>(offset + kBytes);
      block.template line<false>(offset / kSize);
    }
    stream_out(static_cast<char*>(step.copy) + start, copies, bytes);
    stream_out(static_cast<char*>(step.sum) + start, sums, bytes);
  }
}

template <Element kElement, class Adder>
void copy_add_lines(WholeLines<kElement> lines, const CopyAdd& job) {
  const CopyAddStep<kElement, Adder> step{job};
  const uintptr_t distance =
      reinterpret_cast<uintptr_t>(job.copy) - reinterpret_cast<uintptr_t>(job.sum);
  const bool aligned_alike = distance % kRegisterBytes == 0;
  if (job.variant == Variant::kPrefetched) return walk<Variant::kPrefetched>(lines, step);
  if (!bypasses_cache(job.variant)) return walk<Variant::kCached>(lines, step);
  if (job.variant == Variant::kBuffered || !aligned_alike) return copy_add_buffered(lines, step);
  if (job.variant == Variant::kBackward) return walk<Variant::kBackward>(lines, step);
  walk<Variant::kStreamed>(lines, step);
}

template <Element kElement, class Adder = HalfAdder>
void copy_add_pass(const CopyAdd& job) {
  const WholeLines<kElement> lines(job.sum, job.count);
  if (lines.begin > 0) sweep_plainly<kElement>(0, lines.begin, CopyAddStep<kElement>{job});
  if (lines.end < job.count)
    sweep_plainly<kElement>(lines.end, job.count, CopyAddStep<kElement>{job});
  if constexpr (kElement == Element::kFloat16 && !std::is_void_v<Adder>) {
    if (Adder::is_exact()) return copy_add_lines<kElement, Adder>(lines, job);
  }
  copy_add_lines<kElement, void>(lines, job);
}

template <Element kElement>
struct SumStep : Sum {
  COMM_OPS_INLINE Block<kElement> add_up(Stretch<kElement> here) const {
    const Stretch<kElement> in_part{first + here.index, here.count};
    Block<kElement> total;
    if (part_count > 0) total = in_part.load(parts[0]);
    for (size_t part = 1; part < part_count; ++part) total = total + in_part.load(parts[part]);
    if (bias) total = total + here.load_floats(bias);
    if (residual) total = total + here.load(residual);
    if (unrounded) here.store_floats(unrounded, total);
    return total;
  }

  COMM_OPS_INLINE void operator()(Stretch<kElement> here) const {
    const Block<kElement> total = add_up(here);
    if (sum) here.store(sum, total.narrow());
  }

  template <bool kStreams>
  COMM_OPS_INLINE void line(size_t index) const {
    constexpr size_t kCount = Block<kElement>::kCount;
    for (size_t at = 0; at < kRegistersPerLine; ++at) {
      const Stretch<kElement> here{index + at * kCount, kCount};
      store_register<kStreams>(static_cast<char*>(sum) + here.offset(), add_up(here).narrow());
    }
  }

  template <bool kStreams>
  COMM_OPS_INLINE void prefetch(ptrdiff_t offset) const {
    const ptrdiff_t in_part = static_cast<ptrdiff_t>(first * size_of(kElement)) + offset;
    for (size_t part = 0; part < part_count; ++part) prefetch_at(parts[part], in_part);
  }
};

template <Element kElement>
void sum_pass(const Sum& job) {
  const SumStep<kElement> step{job};
  if (!bypasses_cache(job.variant) || !job.sum) return sweep_plainly<kElement>(0, job.count, step);
  const WholeLines<kElement> lines(job.sum, job.count);
  sweep_plainly<kElement>(0, lines.begin, step);
  sweep_plainly<kElement>(lines.end, job.count, step);
  if (job.variant == Variant::kBackward) return walk<Variant::kBackward>(lines, step);
  walk<Variant::kStreamed>(lines, step);
}
