// Argument checks for op_api code. Each logs the cause and then runs its last argument.
#pragma once

#include "opdev/op_log.h"
#include "opdev/shape_utils.h"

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

#define OP_CHECK_BROADCAST_WITH_SHAPE(tensor, shape, leave)                         \
  COMM_OPS_REQUIRE(op::CheckBroadcastShape((tensor)->GetViewShape(), shape), leave, \
                   "%s does not broadcast with %s", #tensor, op::ToString(shape).GetString())
#define OP_CHECK_BROADCAST(tensor, other, leave) \
  OP_CHECK_BROADCAST_WITH_SHAPE(tensor, (other)->GetViewShape(), leave)
#define OP_CHECK_BROADCAST_AND_INFER_SHAPE(tensor, other, result, leave)                         \
  COMM_OPS_REQUIRE(                                                                              \
      op::BroadcastInferShape((tensor)->GetViewShape(), (other)->GetViewShape(), result), leave, \
      "%s does not broadcast with %s", #tensor, #other)

#define OP_CHECK_RESULT_DTYPE_CAST_FAILED(type, wanted, leave)                  \
  COMM_OPS_REQUIRE(op::CanCast(type, wanted), leave, "%s cannot be cast to %s", \
                   op::ToString(type).GetString(), op::ToString(wanted).GetString())

#define OP_CHECK_TENSORLIST_SIZE_EQUAL(list, other, leave)                                        \
  COMM_OPS_REQUIRE((list)->Size() == (other)->Size(), leave, "%s and %s differ in length", #list, \
                   #other)

#define OP_CHECK_COMM_INPUT(workspace_size, executor) \
  CHECK_RET((workspace_size) != nullptr && (executor) != nullptr, ACLNN_ERR_PARAM_NULLPTR)
