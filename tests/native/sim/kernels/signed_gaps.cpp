// Copies with ascend950's parameters, whose gaps have a sign.
#undef __NPU_ARCH__
#define __NPU_ARCH__ 3510
#include "bench.h"

// Reads 3 rows of 8 floats, `variant` bytes from one's end to the next's start.
KERNEL(overlapping_rows) {
  TPipe pipe;
  const auto rows = local<float>(pipe, 24);
  const DataCopyExtParams shape(3, 32, variant, 0, 0);
  DataCopyPad(rows, global<float>(x), shape, {});
  sync<HardEvent::MTE2_MTE3>();
  DataCopy(global<float>(out), rows, 24);
}

KERNEL(backward_stores) {
  TPipe pipe;
  const auto rows = local<float>(pipe, 24);
  Duplicate(rows, 1.0f, 24);
  sync<HardEvent::V_MTE3>();
  DataCopyPad(global<float>(out), rows, DataCopyExtParams(3, 32, 0, -4, 0));
}
