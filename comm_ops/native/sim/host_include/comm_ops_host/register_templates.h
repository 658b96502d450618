// CANN's tiling templates for ascend950's vector registers. One file often holds an operator's
// tiling for every chip, so these compile, and the records can be filled. The simulator does not
// support the templates: a call fails, and says so.
#pragma once

#include <stdexcept>
#include <string>

#include "ascendc/host_api/tiling/template_argument.h"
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

[[noreturn]] inline void RefuseAtvoss(const std::string& name) {
  throw std::runtime_error("the simulator does not support " + name + ", a template of atvoss");
}

// No object of these two classes can exist, so their other functions need no real body.
class ElewiseBaseTiling {
 public:
  explicit ElewiseBaseTiling(gert::TilingContext*) { Refuse(); }
  template <typename Graph, bool checks_shape = true, typename Data>
  ge::graphStatus DoTiling(Data&, int64_t = 0, int64_t = 0) {
    Refuse();
  }
  template <typename Graph, bool checks_shape = true>
  ge::graphStatus DoTiling24B(int64_t = 0, int64_t = 0) {
    Refuse();
  }
  template <typename Graph, bool checks_shape = true>
  ge::graphStatus DoTiling32B(int64_t = 0, int64_t = 0) {
    Refuse();
  }
  template <typename T>
  void SetScalar(T) {
    Refuse();
  }
  int64_t GetBlockDim() const { Refuse(); }
  int64_t GetNumBlocks() const { Refuse(); }

 private:
  [[noreturn]] static void Refuse() { RefuseAtvoss("ElewiseBaseTiling"); }
};

template <typename Graph>
class BroadcastBaseTiling {
 public:
  explicit BroadcastBaseTiling(gert::TilingContext*, uint32_t = 0) { Refuse(); }
  ge::graphStatus DoTiling(int64_t = 0, int64_t = 0, bool = false) { Refuse(); }
  ge::graphStatus SetOpInputStorageShapes(const std::vector<gert::Shape>&) { Refuse(); }
  uint64_t GetSchMode() const { Refuse(); }
  template <typename T>
  void SetScalar(T) {
    Refuse();
  }

 private:
  [[noreturn]] static void Refuse() { RefuseAtvoss("BroadcastBaseTiling"); }
};

class ReduceOpTiling;

template <typename Graph = void, typename... More>
ge::graphStatus Tiling4ReduceOp(gert::TilingContext*, ReduceOpInputParam&, ReduceTilingKey&,
                                More...) {
  RefuseAtvoss("Tiling4ReduceOp");
}

}  // namespace Ops::Base

// The schedules of a broadcast, as a field of a tiling key.
#define COMM_OPS_NDDMA_MODES 1, 2, 201, 202, 301, 303, 304, 305
#define COMM_OPS_ALL_MODES 1, 2, 101, 102, 103, 104, 109, 201, 202, 301, 302, 303, 304, 305
#define BRC_NDDMA_SCH_MODE_KEY_DECL(name) \
  ASCENDC_TPL_UINT_DECL(name, 16, ASCENDC_TPL_UI_LIST, COMM_OPS_NDDMA_MODES, 999)
#define BRC_NDDMA_SCH_MODE_KEY_SEL(name) \
  ASCENDC_TPL_UINT_SEL(name, ASCENDC_TPL_UI_LIST, COMM_OPS_NDDMA_MODES)
#define BRC_TEMP_SCH_MODE_KEY_DECL(name) \
  ASCENDC_TPL_UINT_DECL(name, 16, ASCENDC_TPL_UI_LIST, COMM_OPS_ALL_MODES, 999)
#define BRC_TEMP_SCH_MODE_KEY_SEL(name) \
  ASCENDC_TPL_UINT_SEL(name, ASCENDC_TPL_UI_LIST, COMM_OPS_ALL_MODES)
