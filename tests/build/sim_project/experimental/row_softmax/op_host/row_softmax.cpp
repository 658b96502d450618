#include "register/op_def_registry.h"
#include "tiling/activation/softmax_tiling.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(RowSoftmaxTiling)
TILING_DATA_FIELD_DEF(uint32_t, scratchBytes);
TILING_DATA_FIELD_DEF_STRUCT(SoftMaxTiling, rounds);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(RowSoftmax, RowSoftmaxTiling)

static ge::graphStatus Tile(gert::TilingContext* context) {
  const gert::Shape& x = context->GetInputShape(0)->GetStorageShape();
  const ge::Shape shape({x.GetDim(0), x.GetDim(1)});
  RowSoftmaxTiling tiling;
  tiling.set_scratchBytes(AscendC::GetSoftMaxMinTmpSize(shape, 2, false));
  AscendC::SoftMaxTilingFunc(shape, 2, tiling.get_scratchBytes(), tiling.rounds);
  auto* raw = context->GetRawTilingData();
  tiling.SaveToBuffer(raw->GetData(), raw->GetCapacity());
  raw->SetDataSize(tiling.GetDataSize());
  return context->SetBlockDim(1);
}

}  // namespace optiling

namespace ops {

class RowSoftmax : public OpDef {
 public:
  explicit RowSoftmax(const char* name) : OpDef(name) {
    Input("x").DataType({ge::DT_FLOAT16}).FormatList({ge::FORMAT_ND});
    Output("y").DataType({ge::DT_FLOAT16}).FormatList({ge::FORMAT_ND});
    AICore().SetTiling(optiling::Tile).AddConfig("ascend910b");
  }
};

OP_ADD(RowSoftmax);

}  // namespace ops
