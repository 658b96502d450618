#include "log/log.h"
#include "op_host/tiling_base_class.h"
#include "register/op_def_registry.h"
#include "register/tilingdata_base.h"
#include "util/const_util.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(ExcerptTiling)
TILING_DATA_FIELD_DEF(int64_t, count);
TILING_DATA_FIELD_DEF_ARR(int64_t, 2, walk);  // the first index, and the step
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Excerpt, ExcerptTiling)

class Tiler : public Ops::Base::TilingBaseClass {
 public:
  using TilingBaseClass::TilingBaseClass;

 private:
  ge::graphStatus GetShapeAttrsInfo() override {
    if (*context_->GetAttrs()->GetBool(0)) context_->GetInputTensor(0)->GetData<float>();
    count_ = context_->GetOutputShape(0)->GetStorageShape().GetShapeSize();
    OP_CHECK_IF(!context_->GetInputShape(2)->GetStorageShape().IsScalar(),
                OP_LOGE(context_, "scale has axes"), return ge::GRAPH_FAILED);
    // A caller who only asks for the workspace's size gives no values.
    if (context_->GetInputTensor(1)->GetAddr() == nullptr) return ge::GRAPH_SUCCESS;
    if (!Ops::Base::GetConstInt(context_, 1, start_)) return ge::GRAPH_FAILED;
    backwards_ = context_->GetInputTensor(4)->GetData<int32_t>()[0] != 0;
    OP_CHECK_IF(start_ < 0 || start_ > 4,
                OP_LOGE_FOR_INVALID_VALUE(context_->GetNodeName(), "start", std::to_string(start_),
                                          "0 to 4"),
                return ge::GRAPH_FAILED);
    return ge::GRAPH_SUCCESS;
  }
  ge::graphStatus DoOpTiling() override {
    gert::TilingData& raw = *context_->GetRawTilingData();
    ExcerptTiling tiling(raw.GetData());
    tiling.set_count(count_);
    tiling.get_walk()[0] = backwards_ ? start_ + count_ - 1 : start_;
    tiling.get_walk()[1] = backwards_ ? -1 : 1;
    raw.SetDataSize(tiling.GetDataSize());
    return ge::GRAPH_SUCCESS;
  }
  ge::graphStatus GetPlatformInfo() override { return ge::GRAPH_SUCCESS; }
  bool IsCapable() override { return true; }
  ge::graphStatus DoLibApiTiling() override { return ge::GRAPH_SUCCESS; }
  ge::graphStatus GetWorkspaceSize() override { return ge::GRAPH_SUCCESS; }
  ge::graphStatus PostTiling() override { return context_->SetBlockDim(1); }
  uint64_t GetTilingKey() const override { return 3; }

  int64_t count_ = 0, start_ = 0;
  bool backwards_ = false;
};

IMPL_OP_OPTILING(Excerpt)
    .Tiling([](gert::TilingContext* context) { return Tiler(context).DoTiling(); })
    .TilingInputsDataDependency({4});

}  // namespace optiling

namespace ops {

class Excerpt : public OpDef {
 public:
  explicit Excerpt(const char* name) : OpDef(name) {
    Input("x").DataTypeList({ge::DT_FLOAT});
    Input("start").DataTypeList({ge::DT_INT32, ge::DT_INT64}).ValueDepend(REQUIRED);
    Input("scale").Scalar().To("x");
    Input("shifts").ScalarList().DataTypeList({ge::DT_FLOAT});
    Input("backwards").DataTypeList({ge::DT_INT32});
    Input("unused").ParamType(VIRTUAL).DataTypeList({ge::DT_FLOAT});
    Output("y").Follow("x");
    Attr("peeks").Bool();
    AICore().AddConfig("ascend910b");
  }
};

OP_ADD(Excerpt);

}  // namespace ops
