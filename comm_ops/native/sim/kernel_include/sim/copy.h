// DataCopy and DataCopyPad, and the atomic modes of stores to GM.
#pragma once

#include "sim/narrow.h"
#include "sim/tensors.h"

#pragma GCC visibility push(default)
namespace comm_ops::sim {

// `count` blocks of `bytes`, with gaps in bytes between them.
struct Blocks {
  uint64_t count;
  uint64_t bytes;
  uint64_t source_gap;
  uint64_t target_gap;
};

// The same as the kernel gives it, in units that depend on the call.
struct CopyShape {
  Count count;
  Count length;
  Count source_gap;
  Count target_gap;
};

// On ascend950 a source's gap in GM may be negative, so that blocks overlap or repeat.
using LongGap = std::conditional_t<kIsA5, int64_t, uint32_t>;

struct Padding {
  bool has_value = false;
  Count left = 0;
  Count right = 0;
  uint64_t value = 0;  // the bits of one element
};

enum class Combine : uint8_t { kNone, kSum, kMax, kMin };

void copy_elements(const Call& call, const View& target, const View& source, uint32_t count);
// The length and the gaps count 32-byte blocks.
void copy_aligned(const Call& call, const View& target, const View& source, const CopyShape& shape);
// The length counts bytes. Gaps count bytes in GM and 32-byte blocks in UB.
void copy_unaligned(const Call& call, const View& target, const View& source,
                    const CopyShape& shape, const Padding& padding);
void copy_padded(const Call& call, const View& target, const View& source, const Blocks& blocks,
                 const Padding& padding);
// The values go through free UB, of which the call takes up to `most_ub_bytes`.
void fill_global(const Call& call, const View& target, uint64_t count, uint64_t value,
                 size_t most_ub_bytes);
// kOther keeps the type that was set last.
void set_atomic(const Call& call, Combine combine, ElementType type);
void set_atomic_type(const Call& call, ElementType type);
void set_pad_value(uint64_t bits);

template <class T>
uint64_t bits_of(const T& value) {
  static_assert(sizeof(T) <= sizeof(uint64_t));
  uint64_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof(T));
  return bits;
}

template <class T>
void fill_tensor(const Call& call, const AscendC::GlobalTensor<T>& target, uint64_t count, T value,
                 size_t most_ub_bytes = 255 * 256) {
  static_assert(kElementsPerUnit<T> == 1, "fills do not take int4b_t; ReinterpretCast to bytes");
  fill_global(call, target.view(), count, bits_of(value), most_ub_bytes);
}

}  // namespace comm_ops::sim
#pragma GCC visibility pop

namespace AscendC {

template <class Length, class Gap = Length>
struct CopyParamsOf {
  CopyParamsOf() {}
  template <class Given, class GivenGap>
  CopyParamsOf(sim::Narrow16 count, Given length, GivenGap sourceGap, GivenGap targetGap)
      : blockCount(count), blockLen(length), srcStride(sourceGap), dstStride(targetGap) {}

  sim::Field16 blockCount{1};
  Length blockLen{};
  union {
    Gap srcStride{};
    Gap srcGap;
  };
  union {
    Gap dstStride{};
    Gap dstGap;
  };
  uint32_t rsv = 0;
};

struct DataCopyParams : CopyParamsOf<sim::Field16> {
  DataCopyParams() {}
  DataCopyParams(sim::Narrow16 count, sim::Narrow16 length, sim::Narrow16 sourceGap,
                 sim::Narrow16 targetGap)
      : CopyParamsOf(count, length, sourceGap, targetGap) {}
};

struct DataCopyExtParams : CopyParamsOf<uint32_t, sim::LongGap> {
  DataCopyExtParams() {}
  DataCopyExtParams(sim::Narrow16 count, uint32_t length, sim::LongGap sourceGap,
                    sim::LongGap targetGap, uint32_t)
      : CopyParamsOf(count, length, sourceGap, targetGap) {}
};

template <class T>
struct DataCopyPadExtParams {
  DataCopyPadExtParams() {}
  DataCopyPadExtParams(bool pad, sim::Narrow8 left, sim::Narrow8 right, T value)
      : isPad(pad), leftPadding(left), rightPadding(right), paddingValue(value) {}

  bool isPad = false;
  sim::Field8 leftPadding{0};
  sim::Field8 rightPadding{0};
  T paddingValue = T();
};

// Its value is the bits of an element.
struct DataCopyPadParams : DataCopyPadExtParams<uint64_t> {
  using DataCopyPadExtParams::DataCopyPadExtParams;
};

#define COMM_OPS_SIM_DATA_COPY(Target, Source)                                                   \
  template <class T>                                                                             \
  void DataCopy(const Target<T>& dst, const Source<T>& src, uint32_t count,                      \
                sim::Site site = sim::Site()) {                                                  \
    sim::copy_elements({"DataCopy", site}, dst.view(), src.view(),                               \
                       count / sim::kElementsPerUnit<T>);                                        \
  }                                                                                              \
  template <class T>                                                                             \
  void DataCopy(const Target<T>& dst, const Source<T>& src, const DataCopyParams& params,        \
                sim::Site site = sim::Site()) {                                                  \
    sim::copy_aligned({"DataCopy", site}, dst.view(), src.view(),                                \
                      {params.blockCount, params.blockLen, params.srcStride, params.dstStride}); \
  }
COMM_OPS_SIM_DATA_COPY(LocalTensor, GlobalTensor)
COMM_OPS_SIM_DATA_COPY(GlobalTensor, LocalTensor)
COMM_OPS_SIM_DATA_COPY(LocalTensor, LocalTensor)
#undef COMM_OPS_SIM_DATA_COPY

#define COMM_OPS_SIM_DATA_COPY_PAD(Params, PadParams)                                             \
  template <class T>                                                                              \
  void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Params& params,   \
                   const PadParams& pad, sim::Site site = sim::Site()) {                          \
    sim::copy_unaligned(                                                                          \
        {"DataCopyPad", site}, dst.view(), src.view(),                                            \
        {params.blockCount, params.blockLen, params.srcStride, params.dstStride},                 \
        {pad.isPad, pad.leftPadding, pad.rightPadding, sim::bits_of(pad.paddingValue)});          \
  }                                                                                               \
  template <class T>                                                                              \
  void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const Params& params,   \
                   sim::Site site = sim::Site()) {                                                \
    sim::copy_unaligned({"DataCopyPad", site}, dst.view(), src.view(),                            \
                        {params.blockCount, params.blockLen, params.srcStride, params.dstStride}, \
                        {});                                                                      \
  }
COMM_OPS_SIM_DATA_COPY_PAD(DataCopyExtParams, DataCopyPadExtParams<T>)
COMM_OPS_SIM_DATA_COPY_PAD(DataCopyParams, DataCopyPadParams)
#undef COMM_OPS_SIM_DATA_COPY_PAD

// For a DataCopyPad whose isPad is false.
template <class T, TPosition = TPosition::MAX>
void SetPadValue(T value) {
  sim::set_pad_value(sim::bits_of(value));
}

#define COMM_OPS_SIM_ATOMIC(Name, combine)                                                  \
  template <class T>                                                                        \
  void Name(sim::Site site = sim::Site()) {                                                 \
    COMM_OPS_SIM_REQUIRE(Name, T, sim::kArithmeticTypes | sim::kTypes<int8_t, bfloat16_t>); \
    sim::set_atomic({#Name, site}, sim::Combine::combine, sim::element_type_of<T>);         \
  }
COMM_OPS_SIM_ATOMIC(SetAtomicAdd, kSum)
COMM_OPS_SIM_ATOMIC(SetAtomicMax, kMax)
COMM_OPS_SIM_ATOMIC(SetAtomicMin, kMin)
#undef COMM_OPS_SIM_ATOMIC

template <class T>
void SetAtomicType(sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(SetAtomicType, T, sim::kArithmeticTypes | sim::kTypes<int8_t, bfloat16_t>);
  sim::set_atomic_type({"SetAtomicType", site}, sim::element_type_of<T>);
}

inline void SetAtomicNone() {
  sim::set_atomic({"SetAtomicNone", sim::Site()}, sim::Combine::kNone, sim::ElementType::kOther);
}
inline void DisableDmaAtomic() { SetAtomicNone(); }

template <class T>
void InitGlobalMemory(COMM_OPS_LAX_CONST GlobalTensor<T>& dst, uint64_t count, sim::Same<T> value,
                      sim::Site site = sim::Site()) {
  sim::fill_tensor({"InitGlobalMemory", site}, dst, count, value);
}

template <class T>
void Fill(COMM_OPS_LAX_CONST GlobalTensor<T>& dst, uint64_t count, sim::Same<T> value,
          sim::Site site = sim::Site()) {
  sim::fill_tensor({"Fill", site}, dst, count, value);
}

template <class T>
void InitOutput(const GlobalTensor<T>& dst, uint32_t count, sim::Same<T> value = 0,
                sim::Site site = sim::Site()) {
  sim::fill_tensor({"InitOutput", site}, dst, count, value, 255 * 32);
}

}  // namespace AscendC
