// What the size and tiling functions of the high-level APIs share.
#pragma once

#include <algorithm>

#include "comm_ops_host/log.h"
#include "graph/tensor.h"

// As in CANN, a bad argument is logged, and the function returns what follows the message.
#define COMM_OPS_EXPECT(condition, message, ...)                  \
  do {                                                            \
    if (!(condition)) {                                           \
      COMM_OPS_LOG(kWarning, "%s needs %s", __func__, (message)); \
      return __VA_ARGS__;                                         \
    }                                                             \
  } while (false)

namespace AscendC::scratch {

constexpr uint32_t kBlock = 32;    // bytes
constexpr uint32_t kRepeat = 256;  // bytes
constexpr uint32_t kFloat = sizeof(float);
constexpr uint32_t kHalf = 2;

inline uint32_t DivideUp(uint32_t value, uint32_t unit) { return (value + unit - 1) / unit; }
inline uint32_t RoundUp(uint32_t value, uint32_t unit) { return DivideUp(value, unit) * unit; }
inline uint32_t RoundDown(uint32_t value, uint32_t unit) { return value / unit * unit; }
inline uint32_t Count(const ge::Shape& shape) { return shape.GetShapeSize(); }
inline bool IsHalfOrFloat(uint32_t type_size) { return type_size == kHalf || type_size == kFloat; }

}  // namespace AscendC::scratch
