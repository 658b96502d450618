// The instructions that CANN's compiler builds in, and CANN's internal wrappers of some of them.
// They take plain pointers or addresses, and obey the mask register.
#pragma once

#include "sim/sync.h"
#include "sim/vector_cast.h"
#include "sim/vector_layout.h"
#include "sim/vector_reduce.h"
#include "sim/vector_select.h"
#include "sim/vector_transpose.h"

namespace comm_ops::sim {

inline Extent under_mask(const Count& repeats) { return repeated(false, 0, repeats); }

template <class T>
AscendC::LocalTensor<T> tensor_at(const T* data, Site site) {
  return {AscendC::TPosition::VECCALC, static_cast<uint32_t>(reinterpret_cast<uint64_t>(data)), 0,
          site};
}

template <class T>
AscendC::GlobalTensor<T> global_tensor_at(const T* data) {
  AscendC::GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(const_cast<T*>(data));
  return tensor;
}

// The padded copies take the size of an element from their name.
template <class Element>
void copy_in_padded(const Call& call, const void* target, const void* source,
                    const CopyShape& shape, Narrow8 left, Narrow8 right) {
  copy_unaligned(call, ub_view((const Element*)target), view_of((Element*)source, Space::kGm),
                 shape, {false, left, right, 0});
}

}  // namespace comm_ops::sim

#define COMM_OPS_SIM_HERE AscendC::sim::Site site = AscendC::sim::Site()

inline void set_mask_count(COMM_OPS_SIM_HERE) { AscendC::SetMaskCount(site); }
inline void set_mask_norm() { AscendC::SetMaskNorm(); }
inline void set_vector_mask(uint64_t high, uint64_t low, COMM_OPS_SIM_HERE) {
  AscendC::SetVectorMask<half>(high, low, site);
}
inline void set_mov_pad_val(uint64_t bits) { AscendC::sim::set_pad_value(bits); }
inline void set_deqscale(half scale) { AscendC::SetDeqScale(scale); }
inline void set_atomic_none() { AscendC::SetAtomicNone(); }
inline int64_t get_acc_val() { return AscendC::sim::accumulator(); }
inline int64_t get_max_min_cnt() { return AscendC::sim::extreme_and_index(); }
inline int64_t get_rsvd_cnt() { return AscendC::sim::kept_count(); }
inline int64_t get_ctrl() { return AscendC::sim::control_register(); }
inline void set_ctrl(uint64_t bits, COMM_OPS_SIM_HERE) {
  AscendC::sim::set_control_register({"set_ctrl", site}, bits);
}
inline void set_cmpmask(const void* bits, COMM_OPS_SIM_HERE) {
  AscendC::sim::set_compare_mask({"set_cmpmask", site},
                                 AscendC::sim::ub_view((const uint8_t*)bits));
}
inline void get_cmpmask(void* bits, COMM_OPS_SIM_HERE) {
  AscendC::sim::get_compare_mask({"get_cmpmask", site},
                                 AscendC::sim::ub_view((const uint8_t*)bits));
}

#define COMM_OPS_SIM_UNARY(name, operation)                                                       \
  template <class T>                                                                              \
  void name(T* dst, const T* src, AscendC::sim::Narrow8 repeats, AscendC::sim::Narrow16 dstBlock, \
            AscendC::sim::Narrow16 srcBlock, AscendC::sim::Narrow16 dstRepeat,                    \
            AscendC::sim::Narrow16 srcRepeat, COMM_OPS_SIM_HERE) {                                \
    AscendC::sim::elementwise({#name, site}, AscendC::sim::Operation::operation,                  \
                              AscendC::sim::under_mask(repeats), {dst, dstBlock, dstRepeat},      \
                              {src, srcBlock, srcRepeat});                                        \
  }
#define COMM_OPS_SIM_WITH_SCALAR(name, operation)                                              \
  template <class T, class U>                                                                  \
  void name(T* dst, const U* src, AscendC::sim::Same<U> scalar, AscendC::sim::Narrow8 repeats, \
            AscendC::sim::Narrow16 dstBlock, AscendC::sim::Narrow16 srcBlock,                  \
            AscendC::sim::Narrow16 dstRepeat, AscendC::sim::Narrow16 srcRepeat,                \
            COMM_OPS_SIM_HERE) {                                                               \
    AscendC::sim::elementwise({#name, site}, AscendC::sim::Operation::operation,               \
                              AscendC::sim::under_mask(repeats), {dst, dstBlock, dstRepeat},   \
                              {src, srcBlock, srcRepeat}, {}, AscendC::sim::bits_of(scalar));  \
  }
#define COMM_OPS_SIM_BINARY_STRIDES                                                            \
  AscendC::sim::Narrow8 repeats, AscendC::sim::Narrow8 dstBlock, AscendC::sim::Narrow8 aBlock, \
      AscendC::sim::Narrow8 bBlock, AscendC::sim::Narrow8 dstRepeat,                           \
      AscendC::sim::Narrow8 aRepeat, AscendC::sim::Narrow8 bRepeat
#define COMM_OPS_SIM_BINARY(name, operation)                                                  \
  template <class T, class U>                                                                 \
  void name(T* dst, const U* a, const U* b, COMM_OPS_SIM_BINARY_STRIDES, COMM_OPS_SIM_HERE) { \
    AscendC::sim::elementwise({#name, site}, AscendC::sim::Operation::operation,              \
                              AscendC::sim::under_mask(repeats), {dst, dstBlock, dstRepeat},  \
                              {a, aBlock, aRepeat}, {b, bBlock, bRepeat});                    \
  }

// clang-format off
COMM_OPS_SIM_UNARY(vabs, kAbs) COMM_OPS_SIM_UNARY(vnot, kNot) COMM_OPS_SIM_UNARY(vrelu, kRelu)
COMM_OPS_SIM_UNARY(vexp, kExp) COMM_OPS_SIM_UNARY(vln, kLn) COMM_OPS_SIM_UNARY(vrec, kReciprocal)
COMM_OPS_SIM_UNARY(vsqrt, kSqrt) COMM_OPS_SIM_UNARY(vrsqrt, kRsqrt) COMM_OPS_SIM_UNARY(vcopy, kCopy)
COMM_OPS_SIM_WITH_SCALAR(vadds, kAdd) COMM_OPS_SIM_WITH_SCALAR(vmuls, kMul)
COMM_OPS_SIM_WITH_SCALAR(vmaxs, kMax) COMM_OPS_SIM_WITH_SCALAR(vmins, kMin)
COMM_OPS_SIM_WITH_SCALAR(vlrelu, kLeakyRelu) COMM_OPS_SIM_WITH_SCALAR(vaxpy, kMulAddDst)
COMM_OPS_SIM_WITH_SCALAR(vshl, kShiftLeft)
COMM_OPS_SIM_BINARY(vadd, kAdd) COMM_OPS_SIM_BINARY(vsub, kSub) COMM_OPS_SIM_BINARY(vmul, kMul)
COMM_OPS_SIM_BINARY(vdiv, kDiv) COMM_OPS_SIM_BINARY(vmax, kMax) COMM_OPS_SIM_BINARY(vmin, kMin)
COMM_OPS_SIM_BINARY(vand, kAnd) COMM_OPS_SIM_BINARY(vor, kOr) COMM_OPS_SIM_BINARY(vmla, kMulAddDst)
COMM_OPS_SIM_BINARY(vmadd, kFusedMulAdd) COMM_OPS_SIM_BINARY(vmaddrelu, kFusedMulAddRelu)
COMM_OPS_SIM_BINARY(vaddrelu, kAddRelu) COMM_OPS_SIM_BINARY(vsubrelu, kSubRelu)
// clang-format on
#undef COMM_OPS_SIM_UNARY
#undef COMM_OPS_SIM_WITH_SCALAR
#undef COMM_OPS_SIM_BINARY

                                                        template <class T>
                                                        void vshr(T* dst, const T* src,
                                                                  AscendC::sim::Same<T> bits,
                                                                  AscendC::sim::Narrow8 repeats,
                                                                  AscendC::sim::Narrow16 dstBlock,
                                                                  AscendC::sim::Narrow16 srcBlock,
                                                                  AscendC::sim::Narrow16 dstRepeat,
                                                                  AscendC::sim::Narrow16 srcRepeat,
                                                                  bool rounds, COMM_OPS_SIM_HERE) {
  namespace sim = AscendC::sim;
  sim::elementwise({"vshr", site}, sim::right_shift<T>(rounds), sim::under_mask(repeats),
                   {dst, dstBlock, dstRepeat}, {src, srcBlock, srcRepeat}, {}, sim::bits_of(bits));
}

template <class T>
void vector_dup(T* dst, AscendC::sim::Same<T> value, AscendC::sim::Narrow8 repeats,
                AscendC::sim::Narrow16 block, uint16_t, AscendC::sim::Narrow16 repeat, uint16_t,
                COMM_OPS_SIM_HERE) {
  namespace sim = AscendC::sim;
  sim::elementwise({"vector_dup", site}, sim::Operation::kDuplicate, sim::under_mask(repeats),
                   {dst, block, repeat}, {}, {}, sim::bits_of(value));
}

#define COMM_OPS_SIM_CONVERT(name, To, From, mode)                                                 \
  template <class = void>                                                                          \
  void name(To* dst, const From* src, AscendC::sim::Narrow8 repeats,                               \
            AscendC::sim::Narrow16 dstBlock, AscendC::sim::Narrow16 srcBlock,                      \
            AscendC::sim::Narrow16 dstRepeat, AscendC::sim::Narrow16 srcRepeat,                    \
            COMM_OPS_SIM_HERE) {                                                                   \
    AscendC::sim::cast({#name, site}, AscendC::RoundMode::mode, AscendC::sim::under_mask(repeats), \
                       {dst, dstBlock, dstRepeat}, {src, srcBlock, srcRepeat});                    \
  }
#define COMM_OPS_SIM_EXACT(name, To, From) COMM_OPS_SIM_CONVERT(vconv_##name, To, From, CAST_NONE)
#define COMM_OPS_SIM_ROUNDED(name, To, From)                  \
  COMM_OPS_SIM_CONVERT(vconv_##name##r, To, From, CAST_RINT)  \
  COMM_OPS_SIM_CONVERT(vconv_##name##f, To, From, CAST_FLOOR) \
  COMM_OPS_SIM_CONVERT(vconv_##name##c, To, From, CAST_CEIL)  \
  COMM_OPS_SIM_CONVERT(vconv_##name##a, To, From, CAST_ROUND) \
  COMM_OPS_SIM_CONVERT(vconv_##name##z, To, From, CAST_TRUNC)
#define COMM_OPS_SIM_EITHER(...) COMM_OPS_SIM_EXACT(__VA_ARGS__) COMM_OPS_SIM_ROUNDED(__VA_ARGS__)

// clang-format off
COMM_OPS_SIM_EXACT(f162f32, float, half) COMM_OPS_SIM_EXACT(bf162f32, float, bfloat16_t)
COMM_OPS_SIM_EXACT(s82f16, half, int8_t) COMM_OPS_SIM_EXACT(u82f16, half, uint8_t)
COMM_OPS_SIM_EXACT(s162f32, float, int16_t) COMM_OPS_SIM_EXACT(s322s16, int16_t, int32_t)
COMM_OPS_SIM_EXACT(s322s64, int64_t, int32_t) COMM_OPS_SIM_EXACT(s642s32, int32_t, int64_t)
COMM_OPS_SIM_EXACT(deq, half, int32_t) COMM_OPS_SIM_CONVERT(vconv_f322f16o, half, float, CAST_ODD)
COMM_OPS_SIM_EITHER(f322f16, half, float) COMM_OPS_SIM_EITHER(s322f32, float, int32_t)
COMM_OPS_SIM_EITHER(f162s8, int8_t, half) COMM_OPS_SIM_EITHER(f162u8, uint8_t, half)
COMM_OPS_SIM_EITHER(s162f16, half, int16_t)
COMM_OPS_SIM_ROUNDED(f322f32, float, float) COMM_OPS_SIM_ROUNDED(f322bf16, bfloat16_t, float)
COMM_OPS_SIM_ROUNDED(f322s16, int16_t, float) COMM_OPS_SIM_ROUNDED(f322s32, int32_t, float)
COMM_OPS_SIM_ROUNDED(f322s64, int64_t, float) COMM_OPS_SIM_ROUNDED(f162s16, int16_t, half)
COMM_OPS_SIM_ROUNDED(f162s32, int32_t, half) COMM_OPS_SIM_ROUNDED(bf162s32, int32_t, bfloat16_t)
COMM_OPS_SIM_ROUNDED(s642f32, float, int64_t)
// clang-format on
#undef COMM_OPS_SIM_CONVERT
#undef COMM_OPS_SIM_EXACT
#undef COMM_OPS_SIM_ROUNDED
#undef COMM_OPS_SIM_EITHER

#define COMM_OPS_SIM_COMPARE(suffix, mode)                                                         \
  template <class T>                                                                               \
  void vcmp_##suffix(const T* a, const T* b, uint8_t, uint8_t, AscendC::sim::Narrow8 aBlock,       \
                     AscendC::sim::Narrow8 bBlock, uint8_t, uint8_t, uint8_t, COMM_OPS_SIM_HERE) { \
    AscendC::sim::compare_to_register({"vcmp_" #suffix, site}, AscendC::CMPMODE::mode,             \
                                      AscendC::sim::under_mask(1), {a, aBlock}, {b, bBlock});      \
  }                                                                                                \
  template <class T>                                                                               \
  void vcmpv_##suffix(uint8_t* bits, const T* a, const T* b, AscendC::sim::Narrow8 repeats,        \
                      uint8_t, AscendC::sim::Narrow8 aBlock, AscendC::sim::Narrow8 bBlock,         \
                      uint8_t, AscendC::sim::Narrow8 aRepeat, AscendC::sim::Narrow8 bRepeat,       \
                      COMM_OPS_SIM_HERE) {                                                         \
    AscendC::sim::compare({"vcmpv_" #suffix, site}, AscendC::CMPMODE::mode,                        \
                          AscendC::sim::under_mask(repeats), AscendC::sim::ub_view(bits),          \
                          {a, aBlock, aRepeat}, {b, bBlock, bRepeat}, 0);                          \
  }                                                                                                \
  template <class T>                                                                               \
  void vcmpvs_##suffix(uint8_t* bits, const T* a, AscendC::sim::Same<T> b,                         \
                       AscendC::sim::Narrow8 repeats, uint16_t, AscendC::sim::Narrow16 aBlock,     \
                       uint16_t, AscendC::sim::Narrow16 aRepeat, COMM_OPS_SIM_HERE) {              \
    AscendC::sim::compare({"vcmpvs_" #suffix, site}, AscendC::CMPMODE::mode,                       \
                          AscendC::sim::under_mask(repeats), AscendC::sim::ub_view(bits),          \
                          {a, aBlock, aRepeat}, {}, AscendC::sim::bits_of(b));                     \
  }
    // clang-format off
COMM_OPS_SIM_COMPARE(lt, LT) COMM_OPS_SIM_COMPARE(gt, GT) COMM_OPS_SIM_COMPARE(eq, EQ)
COMM_OPS_SIM_COMPARE(le, LE) COMM_OPS_SIM_COMPARE(ge, GE) COMM_OPS_SIM_COMPARE(ne, NE)
#undef COMM_OPS_SIM_COMPARE

// In mode 1, `b` is the bits.
template <class T, class U>
void vsel(T* dst, const T* a, const U* b, COMM_OPS_SIM_BINARY_STRIDES, uint8_t mode = 0,
          COMM_OPS_SIM_HERE) {
  // clang-format on
  AscendC::sim::select_by_register({"vsel", site}, AscendC::SELMODE(mode), repeats,
                                   {dst, dstBlock, dstRepeat}, {a, aBlock, aRepeat},
                                   {(const T*)b, bBlock, bRepeat});
}
#undef COMM_OPS_SIM_BINARY_STRIDES

template <class T>
void vreducev2(T* dst, const T* src, const T* bits, AscendC::sim::Narrow16 repeats,
               AscendC::sim::Narrow8 block, uint8_t pattern, AscendC::sim::Narrow16 repeat,
               AscendC::sim::Narrow8 bitsRepeat, COMM_OPS_SIM_HERE) {
  namespace sim = AscendC::sim;
  sim::gather_by_mask({"vreducev2", site}, sim::ub_view(dst), sim::ub_view(src),
                      pattern == 0 ? sim::ub_view(bits) : sim::View(), pattern,
                      {block, repeats, repeat, bitsRepeat});
}

enum Order_t { VALUE_INDEX, INDEX_VALUE, ONLY_VALUE, ONLY_INDEX };

// The macro's last argument, if any, is a parameter that `order` may name.
#define COMM_OPS_SIM_REDUCE(name, combine, grouping, order, ...)                                   \
  template <class T>                                                                               \
  void name(T* dst, const T* src, AscendC::sim::Narrow8 repeats, AscendC::sim::Narrow16 dstRepeat, \
            AscendC::sim::Narrow16 srcBlock, AscendC::sim::Narrow16 srcRepeat, ##__VA_ARGS__,      \
            COMM_OPS_SIM_HERE) {                                                                   \
    namespace sim = AscendC::sim;                                                                  \
    sim::reduce({#name, site}, {sim::Combine::combine, grouping, AscendC::ReduceOrder(order)},     \
                sim::under_mask(repeats), {dst, 1, dstRepeat}, {src, srcBlock, srcRepeat});        \
  }
COMM_OPS_SIM_REDUCE(vcadd, kSum, accumulates ? sim::Grouping::kAccumulator : sim::Grouping::kRepeat,
                    ONLY_VALUE, bool accumulates = false)
COMM_OPS_SIM_REDUCE(vcmax, kMax, sim::Grouping::kRepeat, order, Order_t order = VALUE_INDEX)
COMM_OPS_SIM_REDUCE(vcmin, kMin, sim::Grouping::kRepeat, order, Order_t order = VALUE_INDEX)
COMM_OPS_SIM_REDUCE(vcgadd, kSum, sim::Grouping::kBlock, ONLY_VALUE)
COMM_OPS_SIM_REDUCE(vcgmax, kMax, sim::Grouping::kBlock, ONLY_VALUE)
COMM_OPS_SIM_REDUCE(vcgmin, kMin, sim::Grouping::kBlock, ONLY_VALUE)
COMM_OPS_SIM_REDUCE(vcpadd, kSum, sim::Grouping::kPair, ONLY_VALUE)
#undef COMM_OPS_SIM_REDUCE

template <class T>
void vbrcb(T* dst, const T* src, AscendC::sim::Narrow16 block, AscendC::sim::Narrow16 repeat,
           AscendC::sim::Narrow8 repeats, COMM_OPS_SIM_HERE) {
  AscendC::sim::broadcast_to_blocks({"vbrcb", site}, {dst, block, repeat},
                                    AscendC::sim::ub_view(src), repeats);
}

template <class T>
void vgather(T* dst, const uint32_t* offsets, uint32_t base, AscendC::sim::Narrow16 repeat,
             AscendC::sim::Narrow8 repeats, COMM_OPS_SIM_HERE) {
  namespace sim = AscendC::sim;
  sim::gather({"vgather", site}, sim::under_mask(repeats), {dst, 1, repeat},
              sim::ub_view<T>(uint64_t{base}), offsets, 0);
}

template <class T>
void vtranspose(T* dst, const T* src, COMM_OPS_SIM_HERE) {
  namespace sim = AscendC::sim;
  sim::transpose_16x16({"vtranspose", site}, sim::ub_view(dst), sim::ub_view(src));
}

// Lengths and gaps count 32-byte blocks.
#define COMM_OPS_SIM_COPY(name, target, source)                                             \
  inline void name(const void* dst, const void* src, uint8_t, AscendC::sim::Narrow16 count, \
                   AscendC::sim::Narrow16 length, AscendC::sim::Narrow16 srcGap,            \
                   AscendC::sim::Narrow16 dstGap, COMM_OPS_SIM_HERE) {                      \
    namespace sim = AscendC::sim;                                                           \
    sim::copy_aligned({#name, site}, target, source, {count, length, srcGap, dstGap});      \
  }
COMM_OPS_SIM_COPY(copy_gm_to_ubuf, sim::ub_view((const uint8_t*)dst),
                  sim::view_of((uint8_t*)src, sim::Space::kGm))
COMM_OPS_SIM_COPY(copy_ubuf_to_gm, sim::view_of((uint8_t*)dst, sim::Space::kGm),
                  sim::ub_view((const uint8_t*)src))
COMM_OPS_SIM_COPY(copy_ubuf_to_ubuf, sim::ub_view((const uint8_t*)dst),
                  sim::ub_view((const uint8_t*)src))
#undef COMM_OPS_SIM_COPY

// Lengths count bytes. Gaps count bytes in GM and 32-byte blocks in UB.
#define COMM_OPS_SIM_COPY_PADDED(bits)                                                             \
  inline void copy_gm_to_ubuf_align_b##bits(                                                       \
      const void* dst, const void* src, uint8_t, AscendC::sim::Narrow16 count, uint32_t length,    \
      AscendC::sim::Narrow8 left, AscendC::sim::Narrow8 right, uint32_t srcGap, uint32_t dstGap,   \
      COMM_OPS_SIM_HERE) {                                                                         \
    AscendC::sim::copy_in_padded<uint##bits##_t>({"copy_gm_to_ubuf_align_b" #bits, site}, dst,     \
                                                 src, {count, length, srcGap, dstGap}, left,       \
                                                 right);                                           \
  }                                                                                                \
  inline void copy_ubuf_to_gm_align_b##bits(                                                       \
      const void* dst, const void* src, uint8_t, AscendC::sim::Narrow16 count, uint32_t length,    \
      uint8_t, uint8_t, uint32_t srcGap, uint32_t dstGap, COMM_OPS_SIM_HERE) {                     \
    namespace sim = AscendC::sim;                                                                  \
    sim::copy_unaligned({"copy_ubuf_to_gm_align_b" #bits, site},                                   \
                        sim::view_of((uint##bits##_t*)dst, sim::Space::kGm),                       \
                        sim::ub_view((const uint##bits##_t*)src), {count, length, srcGap, dstGap}, \
                        {});                                                                       \
  }
COMM_OPS_SIM_COPY_PADDED(8)
COMM_OPS_SIM_COPY_PADDED(16)
COMM_OPS_SIM_COPY_PADDED(32)
#undef COMM_OPS_SIM_COPY_PADDED

// `message` is what GetffstMsg makes.
inline void ffts_cross_core_sync(pipe_t pipe, uint64_t message, COMM_OPS_SIM_HERE) {
  AscendC::sim::set_cross_core_flag({"ffts_cross_core_sync", site}, message >> 4 & 3,
                                    AscendC::sim::Pipe(pipe), message >> 8 & 15);
}
inline void wait_flag_dev(int64_t id, COMM_OPS_SIM_HERE) {
  AscendC::sim::wait_cross_core_flag({"wait_flag_dev", site}, id);
}

namespace AscendC {

constexpr uint16_t SYNC_AIC_FLAG = 11, SYNC_AIV_FLAG = 12, SYNC_AIC_AIV_FLAG = 13;
constexpr uint16_t SYNC_AIV_ONLY_ALL = 14, SYNC_MODE_SHIFT_VALUE = 4, SYNC_FLAG_SHIFT_VALUE = 8;

constexpr uint16_t GetffstMsg(uint16_t mode, uint16_t id) {
  return 1 | (mode & 3) << SYNC_MODE_SHIFT_VALUE | (id & 15) << SYNC_FLAG_SHIFT_VALUE;
}

template <pipe_t kPipe>
void NotifyEvent(uint16_t id, COMM_OPS_SIM_HERE) {
  CrossCoreSetFlag<2, kPipe>(id, site);
}
template <pipe_t = PIPE_S>
void WaitEvent(uint16_t id, COMM_OPS_SIM_HERE) {
  CrossCoreWaitFlag(id, site);
}

inline int64_t GetSubBlockIdxImpl() { return GetSubBlockIdx(); }
inline int64_t GetBlockIdxImpl() { return GetBlockIdx(); }
inline int64_t GetTaskRationImpl() { return GetTaskRation(); }

template <class T>
void DuplicateIntrinsicsImpl(T* dst, sim::Same<T> value, AscendC::sim::Narrow8 repeats,
                             AscendC::sim::Narrow16 blockStride, AscendC::sim::Narrow8 repeatStride,
                             COMM_OPS_SIM_HERE) {
  vector_dup(dst, value, repeats, blockStride, 1, repeatStride, 0, site);
}

template <class To, class From>
void CastImpl(To* dst, const From* src, RoundMode mode, uint32_t count, COMM_OPS_SIM_HERE) {
  Cast(sim::tensor_at(dst, site), sim::tensor_at(src, site), mode, count, site);
}

template <class T>
void DataCopyPadGm2UBImpl(T* dst, const T* src, const DataCopyExtParams& params,
                          const DataCopyPadExtParams<T>& pad, COMM_OPS_SIM_HERE) {
  DataCopyPad(sim::tensor_at(dst, site), sim::global_tensor_at(src), params, pad, site);
}
template <class T>
void DataCopyPadGm2UBImpl(T* dst, const T* src, const DataCopyParams& params,
                          const DataCopyPadParams& pad, COMM_OPS_SIM_HERE) {
  DataCopyPad(sim::tensor_at(dst, site), sim::global_tensor_at(src), params, pad, site);
}
template <class T, class Params = DataCopyExtParams>
void DataCopyPadUB2GMImpl(T* dst, const T* src, const Params& params, COMM_OPS_SIM_HERE) {
  DataCopyPad(sim::global_tensor_at(dst), sim::tensor_at(src, site), params, site);
}

}  // namespace AscendC

#undef COMM_OPS_SIM_HERE
