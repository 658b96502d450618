// Transposes: of one 16×16 square, of 16 blocks that lie anywhere, and between NCHW and NHWC.
#pragma once

#include "sim/constants.h"
#include "sim/vector_call.h"

namespace AscendC {

enum class TransposeType : uint8_t {
  TRANSPOSE_TYPE_NONE,
  TRANSPOSE_NZ2ND_0213,
  TRANSPOSE_NZ2NZ_0213,
  TRANSPOSE_NZ2NZ_012_WITH_N,
  TRANSPOSE_NZ2ND_012_WITH_N,
  TRANSPOSE_NZ2ND_012_WITHOUT_N,
  TRANSPOSE_NZ2NZ_012_WITHOUT_N,
  TRANSPOSE_ND2ND_ONLY,
  TRANSPOSE_ND_UB_GM,
  TRANSPOSE_GRAD_ND_UB_GM,
  TRANSPOSE_ND2ND_B16,
  TRANSPOSE_NCHW2NHWC,
  TRANSPOSE_NHWC2NCHW,
};

struct TransposeParamsExt {
  constexpr TransposeParamsExt() = default;
  constexpr TransposeParamsExt(uint16_t n, uint16_t c, uint16_t h, uint16_t w, TransposeType type)
      : nSize(n), cSize(c), hSize(h), wSize(w), transposeType(type) {}

  uint16_t nSize = 0;
  uint16_t cSize = 0;
  uint16_t hSize = 0;
  uint16_t wSize = 0;
  TransposeType transposeType = TransposeType::TRANSPOSE_ND2ND_B16;
};

struct TransDataTo5HDParams {
  constexpr TransDataTo5HDParams() = default;
  constexpr TransDataTo5HDParams(bool dstHigh, bool srcHigh, uint8_t repeats, uint16_t dstStride,
                                 uint16_t srcStride)
      : dstHighHalf(dstHigh),
        srcHighHalf(srcHigh),
        repeatTimes(repeats),
        dstRepStride(dstStride),
        srcRepStride(srcStride) {}

  bool dstHighHalf = false;
  bool srcHighHalf = false;
  uint8_t repeatTimes = 1;
  uint16_t dstRepStride = 0;
  uint16_t srcRepStride = 0;
};

}  // namespace AscendC

#pragma GCC visibility push(default)
namespace comm_ops::sim {

constexpr int kTransposedBlocks = 16;
using BlockList = View[kTransposedBlocks];

void transpose_16x16(const Call& call, const View& target, const View& source);
void transpose_blocks(const Call& call, const BlockList& targets, const BlockList& sources,
                      const AscendC::TransDataTo5HDParams& shape);
void transpose_images(const Call& call, const View& target, const View& source, const View& scratch,
                      const AscendC::TransposeParamsExt& shape);

// `view_at(list, i)` gives a block of either list.
template <class T, class List, class ViewAt>
void transpose_listed_blocks(Site site, const List& dst, const List& src,
                             const AscendC::TransDataTo5HDParams& shape, ViewAt view_at) {
  COMM_OPS_SIM_EXPECT(TransDataTo5HD, T, kHalfAndFloat | kIntegers16And32 | kTypes<int8_t, uint8_t>,
                      kTypes<Bfloat16>);
  BlockList targets, sources;
  for (int i = 0; i < kTransposedBlocks; ++i) {
    targets[i] = view_at(dst, i);
    sources[i] = view_at(src, i);
  }
  transpose_blocks({"TransDataTo5HD", site}, targets, sources, shape);
}

}  // namespace comm_ops::sim
#pragma GCC visibility pop

namespace AscendC {

template <class T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_EXPECT(Transpose, T, sim::kTypes<half, bfloat16_t, int16_t, uint16_t>);
  sim::transpose_16x16({"Transpose", site}, dst.view(), src.view());
}

template <class T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
               const LocalTensor<uint8_t>& scratch, const TransposeParamsExt& shape,
               sim::Site site = sim::Site()) {
  if (shape.transposeType == TransposeType::TRANSPOSE_ND2ND_B16 && shape.hSize == 16 &&
      shape.wSize == 16) {
    return Transpose(dst, src, site);
  }
  COMM_OPS_SIM_EXPECT(Transpose, T, sim::kTypes16And32 | sim::kTypes<int8_t, uint8_t>);
  sim::transpose_images({"Transpose", site}, dst.view(), src.view(), scratch.view(), shape);
}

template <class T>
void TransDataTo5HD(const LocalTensor<T> (&dst)[NCHW_CONV_ADDR_LIST_SIZE],
                    const LocalTensor<T> (&src)[NCHW_CONV_ADDR_LIST_SIZE],
                    const TransDataTo5HDParams& shape, sim::Site site = sim::Site()) {
  sim::transpose_listed_blocks<T>(site, dst, src, shape,
                                  [](const LocalTensor<T>* list, int i) { return list[i].view(); });
}

template <class T>
void TransDataTo5HD(const uint64_t* dst, const uint64_t* src, const TransDataTo5HDParams& shape,
                    sim::Site site = sim::Site()) {
  sim::transpose_listed_blocks<T>(
      site, dst, src, shape, [](const uint64_t* list, int i) { return sim::ub_view<T>(list[i]); });
}

template <class T>
void TransDataTo5HD(const LocalTensor<uint64_t>& dst, const LocalTensor<uint64_t>& src,
                    const TransDataTo5HDParams& shape, sim::Site site = sim::Site()) {
  uint64_t addresses[2][NCHW_CONV_ADDR_LIST_SIZE];
  for (int i = 0; i < NCHW_CONV_ADDR_LIST_SIZE; ++i) {
    addresses[0][i] = dst.GetValue(i, site);
    addresses[1][i] = src.GetValue(i, site);
  }
  // CANN packs each list into its own first four words, so a list serves only once.
  for (int i = 0; i < 4; ++i) {
    dst.SetValue(i, FULL_MASK, site);
    src.SetValue(i, FULL_MASK, site);
  }
  sim::order_pipes(sim::Pipe::kS, sim::Pipe::kV);
  TransDataTo5HD<T>(addresses[0], addresses[1], shape, site);
}

}  // namespace AscendC
