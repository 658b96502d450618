// DataCopy and DataCopyPad, and the atomic modes of stores to GM.
#pragma once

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

struct Padding {
  bool has_value;
  uint8_t left;
  uint8_t right;
  uint64_t value;  // the bits of one element
};

enum class Combine : uint8_t { kNone, kSum, kMax, kMin };

void copy_elements(const Call& call, const View& target, const View& source, uint32_t count);
void copy_blocks(const Call& call, const View& target, const View& source, const Blocks& blocks);
void copy_padded(const Call& call, const View& target, const View& source, const Blocks& blocks,
                 const Padding& padding);
void fill_global(const Call& call, const View& target, uint64_t count, uint64_t value);
// kOther keeps the type that was set last.
void set_atomic(Combine combine, ElementType type);
void set_atomic_type(ElementType type);
void set_pad_value(uint64_t bits);

template <class T>
uint64_t bits_of(const T& value) {
  static_assert(sizeof(T) <= sizeof(uint64_t));
  uint64_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof(T));
  return bits;
}

template <class T>
void fill_tensor(const Call& call, const AscendC::GlobalTensor<T>& target, uint64_t count,
                 T value) {
  static_assert(kElementsPerUnit<T> == 1, "fills do not take int4b_t; ReinterpretCast to bytes");
  fill_global(call, target.view(), count, bits_of(value));
}

}  // namespace comm_ops::sim
#pragma GCC visibility pop

namespace AscendC {

template <class Length>
struct CopyParamsOf {
  CopyParamsOf() {}
  CopyParamsOf(uint16_t count, Length length, Length sourceGap, Length targetGap)
      : blockCount(count), blockLen(length), srcStride(sourceGap), dstStride(targetGap) {}

  uint16_t blockCount = 1;
  Length blockLen = 0;
  union {
    Length srcStride = 0;
    Length srcGap;
  };
  union {
    Length dstStride = 0;
    Length dstGap;
  };
  uint32_t rsv = 0;
};

struct DataCopyParams : CopyParamsOf<uint16_t> {
  using CopyParamsOf::CopyParamsOf;
};

struct DataCopyExtParams : CopyParamsOf<uint32_t> {
  DataCopyExtParams() {}
  DataCopyExtParams(uint16_t count, uint32_t length, uint32_t sourceGap, uint32_t targetGap,
                    uint32_t)
      : CopyParamsOf(count, length, sourceGap, targetGap) {}
};

template <class T>
struct DataCopyPadExtParams {
  DataCopyPadExtParams() {}
  DataCopyPadExtParams(bool pad, uint8_t left, uint8_t right, T value)
      : isPad(pad), leftPadding(left), rightPadding(right), paddingValue(value) {}

  bool isPad = false;
  uint8_t leftPadding = 0;
  uint8_t rightPadding = 0;
  T paddingValue = T();
};

// Its value is the bits of an element.
struct DataCopyPadParams : DataCopyPadExtParams<uint64_t> {
  using DataCopyPadExtParams::DataCopyPadExtParams;
};

#define COMM_OPS_SIM_DATA_COPY(Target, Source)                                            \
  template <class T>                                                                      \
  void DataCopy(const Target<T>& dst, const Source<T>& src, uint32_t count,               \
                sim::Site site = sim::Site()) {                                           \
    sim::copy_elements({"DataCopy", site}, dst.view(), src.view(),                        \
                       count / sim::kElementsPerUnit<T>);                                 \
  }                                                                                       \
  template <class T>                                                                      \
  void DataCopy(const Target<T>& dst, const Source<T>& src, const DataCopyParams& params, \
                sim::Site site = sim::Site()) {                                           \
    sim::copy_blocks({"DataCopy", site}, dst.view(), src.view(),                          \
                     {params.blockCount, params.blockLen * 32ul, params.srcStride * 32ul, \
                      params.dstStride * 32ul});                                          \
  }
COMM_OPS_SIM_DATA_COPY(LocalTensor, GlobalTensor)
COMM_OPS_SIM_DATA_COPY(GlobalTensor, LocalTensor)
COMM_OPS_SIM_DATA_COPY(LocalTensor, LocalTensor)
#undef COMM_OPS_SIM_DATA_COPY

// Gaps count bytes in GM and 32-byte blocks in UB.
#define COMM_OPS_SIM_DATA_COPY_PAD(Params, PadParams)                                           \
  template <class T>                                                                            \
  void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Params& params, \
                   const PadParams& pad, sim::Site site = sim::Site()) {                        \
    sim::copy_padded(                                                                           \
        {"DataCopyPad", site}, dst.view(), src.view(),                                          \
        {params.blockCount, params.blockLen, params.srcStride, params.dstStride * 32ul},        \
        {pad.isPad, pad.leftPadding, pad.rightPadding, sim::bits_of(pad.paddingValue)});        \
  }                                                                                             \
  template <class T>                                                                            \
  void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const Params& params, \
                   sim::Site site = sim::Site()) {                                              \
    sim::copy_padded(                                                                           \
        {"DataCopyPad", site}, dst.view(), src.view(),                                          \
        {params.blockCount, params.blockLen, params.srcStride * 32ul, params.dstStride}, {});   \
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
  void Name() {                                                                             \
    COMM_OPS_SIM_REQUIRE(Name, T, sim::kArithmeticTypes | sim::kTypes<int8_t, bfloat16_t>); \
    sim::set_atomic(sim::Combine::combine, sim::element_type_of<T>);                        \
  }
COMM_OPS_SIM_ATOMIC(SetAtomicAdd, kSum)
COMM_OPS_SIM_ATOMIC(SetAtomicMax, kMax)
COMM_OPS_SIM_ATOMIC(SetAtomicMin, kMin)
#undef COMM_OPS_SIM_ATOMIC

template <class T>
void SetAtomicType() {
  COMM_OPS_SIM_REQUIRE(SetAtomicType, T, sim::kArithmeticTypes | sim::kTypes<int8_t, bfloat16_t>);
  sim::set_atomic_type(sim::element_type_of<T>);
}

inline void SetAtomicNone() { sim::set_atomic(sim::Combine::kNone, sim::ElementType::kOther); }
inline void DisableDmaAtomic() { SetAtomicNone(); }

template <class T>
void InitGlobalMemory(const GlobalTensor<T>& dst, uint64_t count, sim::Same<T> value,
                      sim::Site site = sim::Site()) {
  sim::fill_tensor({"InitGlobalMemory", site}, dst, count, value);
}

template <class T>
void Fill(const GlobalTensor<T>& dst, uint64_t count, sim::Same<T> value,
          sim::Site site = sim::Site()) {
  sim::fill_tensor({"Fill", site}, dst, count, value);
}

template <class T>
void InitOutput(const GlobalTensor<T>& dst, uint32_t count, sim::Same<T> value = 0,
                sim::Site site = sim::Site()) {
  sim::fill_tensor({"InitOutput", site}, dst, count, value);
}

}  // namespace AscendC
