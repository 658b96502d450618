// Data of CANN's reduction templates for ascend950, which the simulator does not have. Headers that
// an operator shares between chips name this type.
#pragma once

#include <cstdint>

namespace Ops::Base {

namespace ReduceOpTmpl {
constexpr int32_t MAX_DIM = 9;
}

struct ReduceOpTilingData {
  uint64_t factorACntPerCore, factorATotalCnt, ubFactorA, factorRCntPerCore, factorRTotalCnt,
      ubFactorR, groupR, outSize, basicBlock, resultBlock;
  int32_t coreNum, realCoreNum, useNddma;
  float meanVar;
  uint64_t shape[ReduceOpTmpl::MAX_DIM];
  int64_t stride[ReduceOpTmpl::MAX_DIM], dstStride[ReduceOpTmpl::MAX_DIM];
  uint64_t sliceNum[ReduceOpTmpl::MAX_DIM], sliceShape[ReduceOpTmpl::MAX_DIM],
      sliceStride[ReduceOpTmpl::MAX_DIM];
};

}  // namespace Ops::Base
