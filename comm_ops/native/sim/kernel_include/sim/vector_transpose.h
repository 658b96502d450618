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
  constexpr TransposeParamsExt(sim::Narrow16 n, sim::Narrow16 c, sim::Narrow16 h, sim::Narrow16 w,
                               TransposeType type)
      : nSize(n), cSize(c), hSize(h), wSize(w), transposeType(type) {}

  sim::Field16 nSize{0};
  sim::Field16 cSize{0};
  sim::Field16 hSize{0};
  sim::Field16 wSize{0};
  TransposeType transposeType = TransposeType::TRANSPOSE_ND2ND_B16;
};

struct TransDataTo5HDParams {
  constexpr TransDataTo5HDParams() = default;
  constexpr TransDataTo5HDParams(bool dstHigh, bool srcHigh, sim::Narrow8 repeats,
                                 sim::Narrow16 dstStride, sim::Narrow16 srcStride)
      : dstHighHalf(dstHigh),
        srcHighHalf(srcHigh),
        repeatTimes(repeats),
        dstRepStride(dstStride),
        srcRepStride(srcStride) {}

  bool dstHighHalf = false;
  bool srcHighHalf = false;
  sim::Field8 repeatTimes{1};
  sim::Field16 dstRepStride{0};
  sim::Field16 srcRepStride{0};
};

}  // namespace AscendC

#pragma GCC visibility push(default)
namespace comm_ops::sim {

constexpr int kTransposedBlocks = 16;
using BlockList = View[kTransposedBlocks];

struct BlockSteps {
  bool to_high_half, from_high_half;
  Count repeats, target_stride, source_stride;
};

struct Images {
  Count count, channels, height, width;
  AscendC::TransposeType type;
};

void transpose_16x16(const Call& call, const View& target, const View& source);
void transpose_blocks(const Call& call, const BlockList& targets, const BlockList& sources,
                      const BlockSteps& shape);
void transpose_images(const Call& call, const View& target, const View& source, const View& scratch,
                      const Images& shape);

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
  transpose_blocks({"TransDataTo5HD", site}, targets, sources,
                   {shape.dstHighHalf, shape.srcHighHalf, shape.repeatTimes, shape.dstRepStride,
                    shape.srcRepStride});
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
  sim::transpose_images({"Transpose", site}, dst.view(), src.view(), scratch.view(),
                        {shape.nSize, shape.cSize, shape.hSize, shape.wSize, shape.transposeType});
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
