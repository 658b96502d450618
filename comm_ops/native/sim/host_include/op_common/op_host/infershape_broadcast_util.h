// Broadcasting, and the inference functions that operators share.
#pragma once

#include "op_common/op_host/util/shape_util.h"

namespace Ops::Base {

// False if the shapes do not go together.
bool BroadcastShape(const gert::Shape* first, const gert::Shape* second, gert::Shape* result);
bool BroadcastShape(const std::vector<const gert::Shape*>& shapes, gert::Shape* result);

ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context, size_t input_count);
inline ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context) {
  return InferShape4Broadcast(context, 2);
}
inline ge::graphStatus InferShape4Elewise(gert::InferShapeContext* context) {
  return InferShape4Broadcast(context, 1);
}

}  // namespace Ops::Base
