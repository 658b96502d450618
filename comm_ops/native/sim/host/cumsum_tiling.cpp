#include "tiling/math/cumsum_tiling.h"

#include "comm_ops_host/log.h"
#include "util/math_util.h"

void AscendC::GetCumSumMaxMinTmpSize(const ge::Shape& srcShape, uint32_t typeSize, bool isLastAxis,
                                     bool /*isReuseSource*/, uint32_t& maxValue,
                                     uint32_t& minValue) {
  const int64_t rows = srcShape.GetDim(0), columns = srcShape.GetDim(1);
  const bool is_half = typeSize == 2;
  if (srcShape.GetDimNum() != 2 || (!is_half && typeSize != 4) || columns <= 0 ||
      columns * typeSize % 32 != 0) {
    COMM_OPS_LOG(kWarning, "CumSum needs a matrix of half or float with rows of whole blocks");
    return;
  }
  if (!isLastAxis) {
    // Halves are summed in a float copy.
    maxValue = minValue = is_half ? rows * columns * sizeof(float) : 0;
    return;
  }
  // Rows are transposed there and back, 16 at a time. Halves take a third copy, to widen them.
  constexpr int64_t kRowsAtOnce = 16;
  const int64_t bytes_per_row = (is_half ? 3 : 2) * columns * typeSize;
  minValue = kRowsAtOnce * bytes_per_row;
  maxValue = Ops::Base::CeilAlign(rows, kRowsAtOnce) * bytes_per_row;
}
