// The records of CANN's tiling templates for ascend950's vector registers. The templates themselves
// are not here. An operator's tiling for other chips often includes these headers, through its own
// header for ascend950, and may fill one of the compile infos.
#pragma once

#include "atvoss/elewise/elewise_base_struct.h"
#include "atvoss/reduce/reduce_tiling_data.h"
#include "op_common/op_host/tiling_base_util.h"
#include "op_common/op_host/util/platform_util.h"
#include "register/tilingdata_base.h"

namespace Ops::Base {

using namespace optiling;  // as CANN's headers do

struct ElewiseCompileInfo {
  uint64_t coreNum = 0, ubSize = 0;
};

struct BroadcastCompileInfo {
  bool isAscendC = false;
  uint64_t coreNum = 0, ubSize = 0;
};

struct ComputeParams {
  int64_t maxDtypeBits, minDtypeBits;
  std::vector<int64_t> extraSize, bufferDivisor;
};
struct BroadcastComputeParams : ComputeParams {};

struct ReduceOpCompileInfo {
  uint64_t vectorCoreNum = 0, ubSize = 0, cacheLineSize = 0, ubBlockSize = 0, vRegSize = 0;
};

struct ReduceOpInputParam {
  uint32_t reservedSize = 0, reservedNode = 0;
  bool isTailAOne = false;
  ge::DataType inputDtype = ge::DT_UNDEFINED, promoteDtpye = ge::DT_UNDEFINED;
  std::vector<int64_t> axes, shape, dimStrides;
};

struct ReduceTilingKey {
  uint32_t patternID = 0, loopARCount = 0, loopInnerARCount = 0;
  bool isContiguous = true, batchInvariant = false;
};

class ElewiseBaseTiling;
template <typename Graph>
class BroadcastBaseTiling;
class ReduceOpTiling;

}  // namespace Ops::Base
