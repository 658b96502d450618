// The forms of DataCopy that cut slices or change the layout on the way to or from GM.
#pragma once

#include "sim/constants.h"
#include "sim/copy.h"

enum pad_t : uint8_t { PAD_NONE };

namespace AscendC {

// Axis 0 is the innermost. There a slice is bursts of `burstLen` blocks, `stride` elements apart.
struct SliceInfo {
  SliceInfo() {}
  SliceInfo(uint32_t first, uint32_t last, uint32_t gap, uint32_t blocks, uint32_t size = 0)
      : startIndex(first), endIndex(last), stride(gap), burstLen(blocks), shapeValue(size) {}

  uint32_t startIndex = 0;
  uint32_t endIndex = ONE_BLK_SIZE - 1;
  uint32_t stride = 0;
  uint32_t burstLen = ONE_BLK_SIZE;
  uint32_t shapeValue = 0;
};

struct Nd2NzParams {
  // ascend950 has more bits for some.
  template <class Wider>
  using Given = std::conditional_t<sim::kIsA5, Wider, sim::Narrow16>;
  template <class Wider>
  using Kept = std::conditional_t<sim::kIsA5, Wider, sim::Field16>;

  Nd2NzParams() {}
  Nd2NzParams(sim::Narrow16 matrices, sim::Narrow16 rows, Given<uint32_t> columns,
              Given<uint64_t> srcMatrix, Given<uint64_t> srcRow, sim::Narrow16 dstStrip,
              sim::Narrow16 dstRow, Given<uint32_t> dstMatrix)
      : ndNum(matrices),
        nValue(rows),
        dValue(columns),
        srcNdMatrixStride(srcMatrix),
        srcDValue(srcRow),
        dstNzC0Stride(dstStrip),
        dstNzNStride(dstRow),
        dstNzMatrixStride(dstMatrix) {}

  sim::Field16 ndNum{}, nValue{};
  Kept<uint32_t> dValue{};
  Kept<uint64_t> srcNdMatrixStride{}, srcDValue{};
  sim::Field16 dstNzC0Stride{}, dstNzNStride{};
  Kept<uint32_t> dstNzMatrixStride{};
};

struct Nz2NdParamsFull {
  Nz2NdParamsFull() {}
  Nz2NdParamsFull(sim::Narrow16 matrices, sim::Narrow16 rows, sim::Narrow16 columns,
                  sim::Narrow16 srcMatrix, sim::Narrow16 srcStrip, sim::Narrow16 dstRow,
                  sim::Narrow16 dstMatrix)
      : ndNum(matrices),
        nValue(rows),
        dValue(columns),
        srcNdMatrixStride(srcMatrix),
        srcNStride(srcStrip),
        dstDStride(dstRow),
        dstNdMatrixStride(dstMatrix) {}

  sim::Field16 ndNum{1}, nValue{0}, dValue{0}, srcNdMatrixStride{1}, srcNStride{0};
  sim::Field16 dstDStride{0}, dstNdMatrixStride{1};
};

enum class BlockMode : uint8_t {
  BLOCK_MODE_NORMAL,
  BLOCK_MODE_MATRIX,
  BLOCK_MODE_VECTOR,
  BLOCK_MODE_SMALL_CHANNEL,
  BLOCK_MODE_DEPTHWISE,
};
enum class DeqScale : uint8_t { DEQ_NONE, DEQ, VDEQ, DEQ8, VDEQ8, DEQ16, VDEQ16 };

struct DataCopyEnhancedParams {
  DataCopyEnhancedParams() {}
  DataCopyEnhancedParams(BlockMode blocks, DeqScale scaling, uint64_t scale, uint8_t storeMode,
                         bool relu, pad_t padding, uint64_t padded)
      : blockMode(blocks),
        deqScale(scaling),
        deqValue(scale),
        sidStoreMode(storeMode),
        isRelu(relu),
        padMode(padding),
        padValue(padded) {}

  BlockMode blockMode = BlockMode::BLOCK_MODE_NORMAL;
  DeqScale deqScale = DeqScale::DEQ_NONE;
  uint64_t deqValue = 0;
  uint8_t sidStoreMode = 0;
  bool isRelu = false;
  pad_t padMode = pad_t::PAD_NONE;
  uint64_t padValue = 0;
  uint64_t deqTensorAddr = 0;
};

}  // namespace AscendC

#pragma GCC visibility push(default)
namespace comm_ops::sim {

struct Slices {
  View view;
  const AscendC::SliceInfo* axes;
  AscendC::ShapeInfo shape;  // for slices that give no sizes
};

// `matrices` of `rows` and `columns`, as rows in GM and as strips in UB or L1. The rest are
// strides.
struct Strips {
  Count matrices, rows, columns;
  Count gm_matrix, gm_row;
  Count ub_matrix, ub_strip, ub_row = 0;
};

void copy_slices(const Call& call, const Slices& target, const Slices& source, uint32_t rank);
void copy_to_strips(const Call& call, const View& target, const View& source, const Strips& shape);
void copy_from_strips(const Call& call, const View& target, const View& source,
                      const Strips& shape);

}  // namespace comm_ops::sim
#pragma GCC visibility pop

namespace AscendC {

#define COMM_OPS_SIM_SLICES(Target, Source)                                                    \
  template <class T>                                                                           \
  void DataCopy(const Target<T>& dst, const Source<T>& src, const SliceInfo* dstSlices,        \
                const SliceInfo* srcSlices, uint32_t rank = 1, sim::Site site = sim::Site()) { \
    sim::copy_slices({"DataCopy", site}, {dst.view(), dstSlices, dst.GetShapeInfo()},          \
                     {src.view(), srcSlices, src.GetShapeInfo()}, rank);                       \
  }
COMM_OPS_SIM_SLICES(LocalTensor, GlobalTensor)
COMM_OPS_SIM_SLICES(GlobalTensor, LocalTensor)
#undef COMM_OPS_SIM_SLICES

// CANN uses the enhanced parameters only for copies out of L0C.
template <class Target, class Source>
void DataCopy(const Target& dst, const Source& src, const DataCopyParams& params,
              const DataCopyEnhancedParams&, sim::Site site = sim::Site()) {
  DataCopy(dst, src, params, site);
}

template <class T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Nd2NzParams& shape,
              sim::Site site = sim::Site()) {
  sim::copy_to_strips(
      {"DataCopy", site}, dst.view(), src.view(),
      {shape.ndNum, shape.nValue, shape.dValue, shape.srcNdMatrixStride, shape.srcDValue,
       shape.dstNzMatrixStride, shape.dstNzC0Stride, shape.dstNzNStride});
}

template <class T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const Nz2NdParamsFull& shape,
              sim::Site site = sim::Site()) {
  sim::copy_from_strips({"DataCopy", site}, dst.view(), src.view(),
                        {shape.ndNum, shape.nValue, shape.dValue, shape.dstNdMatrixStride,
                         shape.dstDStride, shape.srcNdMatrixStride, shape.srcNStride});
}

}  // namespace AscendC
