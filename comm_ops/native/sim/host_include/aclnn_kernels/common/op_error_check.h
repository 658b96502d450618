// Argument checks for op_api code. Each logs the cause and then runs its last argument.
#pragma once

#include <algorithm>

#include "opdev/common_types.h"
#include "opdev/op_log.h"

namespace op {

template <typename Types>
bool CheckType(DataType type, const Types& allowed) {
  return std::find(allowed.begin(), allowed.end(), type) != allowed.end();
}

}  // namespace op

#define COMM_OPS_REQUIRE(holds, leave, ...) \
  OP_CHECK(holds, COMM_OPS_LOG(kError, __VA_ARGS__), leave)

#define OP_CHECK_NULL(pointer, leave) \
  COMM_OPS_REQUIRE((pointer) != nullptr, leave, "%s is null", #pointer)

#define OP_CHECK_DTYPE_NOT_SUPPORT(tensor, allowed, leave)                                    \
  COMM_OPS_REQUIRE(op::CheckType((tensor)->GetDataType(), allowed), leave, "%s cannot be %s", \
                   #tensor, op::ToString((tensor)->GetDataType()).GetString())

#define OP_CHECK_DTYPE_NOT_MATCH(tensor, expected, leave)                                          \
  COMM_OPS_REQUIRE((tensor)->GetDataType() == (expected), leave, "%s must be %s, not %s", #tensor, \
                   op::ToString(expected).GetString(),                                             \
                   op::ToString((tensor)->GetDataType()).GetString())

#define OP_CHECK_DTYPE_NOT_SAME(tensor, other, leave) \
  OP_CHECK_DTYPE_NOT_MATCH(tensor, (other)->GetDataType(), leave)

#define COMM_OPS_REQUIRE_DIMENSIONS(tensor, comparison, words, count, leave)                   \
  COMM_OPS_REQUIRE((tensor)->GetViewShape().GetDimNum() comparison static_cast<size_t>(count), \
                   leave, "%s must have " words "%zu dimensions, not %zu", #tensor,            \
                   static_cast<size_t>(count), (tensor)->GetViewShape().GetDimNum())

#define OP_CHECK_WRONG_DIMENSION(tensor, count, leave) \
  COMM_OPS_REQUIRE_DIMENSIONS(tensor, ==, "", count, leave)
#define OP_CHECK_MAX_DIM(tensor, count, leave) \
  COMM_OPS_REQUIRE_DIMENSIONS(tensor, <=, "at most ", count, leave)
#define OP_CHECK_MIN_DIM(tensor, count, leave) \
  COMM_OPS_REQUIRE_DIMENSIONS(tensor, >=, "at least ", count, leave)

#define OP_CHECK_SHAPE_NOT_EQUAL_WITH_EXPECTED_SIZE(tensor, expected, leave)               \
  COMM_OPS_REQUIRE((tensor)->GetViewShape() == (expected), leave, "%s must be %s, not %s", \
                   #tensor, op::ToString(expected).GetString(),                            \
                   op::ToString((tensor)->GetViewShape()).GetString())

#define OP_CHECK_SHAPE_NOT_EQUAL(tensor, other, leave) \
  OP_CHECK_SHAPE_NOT_EQUAL_WITH_EXPECTED_SIZE(tensor, (other)->GetViewShape(), leave)
