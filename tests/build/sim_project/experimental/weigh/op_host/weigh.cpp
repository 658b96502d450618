#include "../op_kernel/weigh_tiling.h"
#include "log/log.h"
#include "register/op_def_registry.h"

static ge::graphStatus Tile(gert::TilingContext* context) {
  auto& tiling = *context->GetTilingData<WeighTiling>();
  const auto& weights = *context->GetAttrs()->GetListInt(0);
  const size_t count = context->GetIrInputInstanceInfo(0)->GetInstanceNum();
  OP_CHECK_IF(weights.GetSize() != count || count > std::size(tiling.weights),
              OP_LOGE(context, "%zu weights for %zu tensors", weights.GetSize(), count),
              return ge::GRAPH_FAILED);
  // Plain indices count each tensor of a list.
  OP_CHECK_IF(context->GetInputShape(count) != context->GetRequiredInputShape(1) ||
                  context->GetOutputShape(count) == nullptr ||
                  context->GetDynamicInputDesc(0, count) != nullptr,
              OP_LOGE(context, "the lists are miscounted"), return ge::GRAPH_FAILED);
  tiling.has_shapes = true;
  for (size_t i = 0; i < count; ++i) {
    const gert::Shape& shape = context->GetDynamicInputShape(0, i)->GetStorageShape();
    tiling.weights[i] = weights.GetData()[i];
    tiling.elements[i] = shape.GetShapeSize();
    tiling.has_shapes &= shape.GetDimNum() == 2;
  }
  return context->SetBlockDim(1);
}

namespace ops {

class Weigh : public OpDef {
 public:
  explicit Weigh(const char* name) : OpDef(name) {
    Input("xs").ParamType(DYNAMIC).DataType({ge::DT_FLOAT}).AutoContiguous();
    // As in CANN, one AutoContiguous serves all the inputs.
    Input("rows").DataType({ge::DT_FLOAT});
    Output("ys").ParamType(DYNAMIC).DataType({ge::DT_FLOAT});
    Output("rows").DataType({ge::DT_FLOAT});
    Attr("weights").ListInt();
    AICore().SetTiling(Tile).AddConfig("ascend910b");
  }
};

OP_ADD(Weigh);

}  // namespace ops
