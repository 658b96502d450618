// Data of CANN's element-wise templates for ascend950, which the simulator does not have. Headers
// that an operator shares between chips name these types.
#pragma once

#include <cstdint>

namespace Ops::Base {

struct EleBaseTilingData {
  int64_t dim0;
  int32_t coreNum, ubFormer;
  int64_t blockFormer, blockNum, ubLoopOfFormerBlock, ubLoopOfTailBlock, ubTailOfFormerBlock,
      ubTailOfTailBlock, elemNum;
  uint64_t scheMode;
};
using EleBaseTilingDataV2 = EleBaseTilingData;

struct EleBaseTilingData16B {
  int64_t dim0;
  int32_t coreNum, ubFormer;
};
struct EleBaseTilingData24B : EleBaseTilingData16B {
  char scalarData[8];
};
struct EleBaseTilingData32B : EleBaseTilingData16B {
  char scalarData[16];
};

}  // namespace Ops::Base
