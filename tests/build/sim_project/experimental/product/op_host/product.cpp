#include "../op_kernel/product_ways.h"
#include "register/op_def_registry.h"
#include "tiling/tiling_api.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(ProductTiling)
TILING_DATA_FIELD_DEF(uint8_t, way);
TILING_DATA_FIELD_DEF(bool, transposeA);
TILING_DATA_FIELD_DEF(bool, transposeB);
TILING_DATA_FIELD_DEF_STRUCT(TCubeTiling, cube);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Product, ProductTiling)

static ge::graphStatus Tile(gert::TilingContext* context) {
  using namespace matmul_tiling;
  const gert::RuntimeAttrs* attributes = context->GetAttrs();
  const int64_t way = *attributes->GetInt(0), base = *attributes->GetInt(4);
  ProductTiling tiling;
  tiling.set_way(way);
  tiling.set_transposeA(*attributes->GetBool(1));
  tiling.set_transposeB(*attributes->GetBool(2));
  const gert::Shape& c = context->GetOutputShape(0)->GetStorageShape();
  const int64_t k = context->GetInputShape(0)->GetStorageShape()[tiling.get_transposeA() ? 0 : 1];
  const auto type = static_cast<DataType>(context->GetInputDesc(0)->GetDataType());

  MultiCoreMatmulTiling cube(platform_ascendc::PlatformAscendC(context->GetPlatformInfo()));
  cube.SetAType(TPosition::GM, CubeFormat::ND, type, tiling.get_transposeA());
  cube.SetBType(TPosition::GM, way == kZzTiling ? CubeFormat::ZZ : CubeFormat::ND, type,
                tiling.get_transposeB());
  cube.SetCType(TPosition::GM, CubeFormat::ND, DataType::DT_FLOAT);
  cube.SetBiasType(TPosition::GM, CubeFormat::ND,
                   way == kTiledForBfloat16Bias ? DataType::DT_BF16 : DataType::DT_FLOAT);
  cube.EnableBias(context->GetOptionalInputShape(2) != nullptr);
  cube.SetOrgShape(c[0], c[1], k);
  cube.SetShape(c[0], way == kPartWiderThanWhole ? 256 : c[1], k);
  cube.SetTraverse(way == kDeferred ? MatrixTraverse::FIRSTN : MatrixTraverse::FIRSTM);
  cube.EnableMultiCoreSplitK(way == kSplitK);
  if (cube.SetDim(*attributes->GetInt(3)) != 0 || cube.SetFixSplit(base, base) != 0 ||
      cube.GetTiling(tiling.cube) != 0) {
    return ge::GRAPH_FAILED;
  }
  if (way == kBaseTooLarge) tiling.cube.set_baseM(4096);
  context->SetBlockDim((tiling.cube.get_usedCoreNum() + 1) / 2);
  context->GetWorkspaceSizes(1)[0] = 0;
  tiling.SaveToBuffer(context->GetRawTilingData()->GetData(),
                      context->GetRawTilingData()->GetCapacity());
  context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
  return ge::GRAPH_SUCCESS;
}

}  // namespace optiling

namespace ops {

class Product : public OpDef {
 public:
  explicit Product(const char* name) : OpDef(name) {
    Input("a").DataTypeList({ge::DT_FLOAT16, ge::DT_BF16, ge::DT_FLOAT});
    Input("b").Follow("a");
    Input("bias").ParamType(OPTIONAL).DataType({ge::DT_FLOAT});
    Output("c").DataType({ge::DT_FLOAT}).InitValue(0);
    Attr("way").Int();
    Attr("transpose_a").Bool();
    Attr("transpose_b").Bool();
    Attr("cores").Int();
    Attr("base").Int();
    AICore().SetTiling(optiling::Tile).AddConfig("ascend910b");
  }
};

OP_ADD(Product);

}  // namespace ops
