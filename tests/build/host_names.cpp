// Host helpers that need no operator. The test includes every host header before this file.
#include <cassert>

static std::pair<uint32_t, uint32_t> CumSumBytes(std::vector<int64_t> dims, uint32_t type_bytes,
                                                 bool along_last_axis) {
  uint32_t most = 7, least = 7;
  AscendC::GetCumSumMaxMinTmpSize(ge::Shape(dims), type_bytes, along_last_axis, false, most, least);
  return {least, most};
}

static void CheckArithmetic() {
  using namespace Ops::Base;
  assert(CeilDiv(7, 2) == 4 && CeilDiv(-7, 2) == -3 && CeilDiv(-7, -2) == 4 && CeilDiv(7, 0) == 7);
  assert(CeilAlign(33u, 32u) == 64 && CeilAlign<uint8_t>(250, 32) == 255 && CeilAlign(5, 0) == 0);
  assert(LastPow2(0) == 1 && LastPow2(96) == 64 && LastPow2(64) == 64);
  SplitResult split;
  assert(SplitIntoEqualByParts(9, 4, split) && !SplitIntoEqualByParts(0, 4, split));
  assert(split.splitCount == 3 && split.splitFactor == 3 && split.splitTailFactor == 3);
  assert(SplitIntoEqualByFactor(3, 4, split));
  assert(split.splitCount == 1 && split.splitFactor == 0 && split.splitTailFactor == 3);
  assert(!ge::IntegerChecker<int8_t>::Compat(128) && ge::IntegerChecker<int8_t>::Compat(-128));
  assert(bfloat16(1.5f).value == 0x3fc0 && fp16_t(1.5f).val == 0x3e00);
}

static void CheckShapesAndTypes() {
  gert::Shape first{4, 1}, second{2, 1, 3}, wrong{5, 1}, joint;
  assert(Ops::Base::BroadcastShape(&first, &second, &joint) && joint == gert::Shape({2, 4, 3}));
  assert(!Ops::Base::BroadcastShape(&first, &wrong, &joint));
  assert(Ops::Base::CheckAxisBounds(2, -2) && !Ops::Base::CheckAxisBounds(2, 2));
  first.SetDim(2, 9);
  assert(first.GetDimNum() == 2 && first.AppendDim(6) == gert::Shape({4, 1, 6}));
  assert(ge::FORMAT_NCL == 47 && ge::GetSizeInBytes(3, ge::DT_FLOAT6_E2M3) == 3);
  assert(ge::TypeUtils::SerialStringToFormat("FRACTAL_NZ") == ge::FORMAT_FRACTAL_NZ);
  assert(ge::GetC0Value(ge::GetFormatFromC0(ge::FORMAT_FRACTAL_NZ, 5)) == 16);
}

static void CheckPlatform() {
  auto platform = *platform_ascendc::PlatformAscendCManager::GetInstance();
  uint64_t bytes = 0;
  platform.ReserveLocalMemory(platform_ascendc::ReservedSize::RESERVED_SIZE_16K);
  platform.GetCoreMemSize(platform_ascendc::CoreMemType::UB, bytes);
  assert(bytes == (192 - 16) * 1024 - 256);

  fe::PlatformInfo facts;
  fe::OptionalInfo version;
  fe::PlatformInfoManager::Instance().GetPlatformInfoWithOutSocVersion(facts, version);
  assert(facts.ai_core_spec.ub_size == 192 * 1024 && version.soc_version == "Ascend910B1");
  fe::PlatFormInfos chip;
  fe::OptionalInfos unused;
  fe::PlatformInfoManager::Instance().GetPlatformInfoWithOutSocVersion(chip, unused);
  string types;
  assert(chip.GetPlatformRes("AICoreintrinsicDtypeMap", "Intrinsic_data_move_l12bt", types));
  assert(types.find("f32") != string::npos && types.find("bf16") == string::npos);
}

static void CheckMessages() {
  int evaluated = 0;
  unsetenv("ASCEND_GLOBAL_LOG_LEVEL");
  D_OP_LOGD("op", "%d", ++evaluated);
  D_OP_LOGI("a subject and no message");
  assert(evaluated == 0);
  OP_LOGE_FOR_INVALID_SHAPES_WITH_REASON("op", "x and y", string("[1] and [2]"), "they differ");
  REPORT_PREDEFINED_ERR_MSG("EZ0002", {"attr_name", "incorrect_val"}, {"axis", "9"});
  const string message = aclGetRecentErrMsg();
  assert(message.find("x and y cannot have shapes [1] and [2]: they differ") != string::npos);
  assert(message.find("EZ0002: attr_name axis, incorrect_val 9") != string::npos);
}

static void CheckTensorGetters() {
  const int64_t view[] = {3, 2}, steps[] = {1, 3}, stored[] = {8};
  int32_t memory[8];
  aclTensor* tensor =
      aclCreateTensor(view, 2, ACL_INT32, steps, 2, ACL_FORMAT_ND, stored, 1, memory);
  aclDataType type;
  aclFormat format;
  int64_t offset, *strides, *sizes;
  uint64_t count;
  assert(aclGetDataType(tensor, &type) == OK && type == ACL_INT32);
  assert(aclGetFormat(tensor, &format) == 0 && format == ACL_FORMAT_ND);
  assert(aclGetViewOffset(tensor, &offset) == 0 && offset == 2);
  assert(aclGetViewStrides(tensor, &strides, &count) == 0 && count == 2 && strides[op::DIM_1] == 3);
  assert(aclGetStorageShape(tensor, &sizes, &count) == 0 && count == 1 && sizes[op::DIM_0] == 8);
  assert(aclGetDataType(nullptr, &type) != 0 && aclGetViewStrides(tensor, nullptr, &count) != 0);
  assert(tensor->GetTensor()->GetAddr() == memory && tensor->GetTensor()->GetShapeSize() == 8);
}

static void CheckBatchTiling() {
  using namespace matmul_tiling;
  const auto tiler_for = [](matmul_tiling::DataType in, matmul_tiling::DataType out) {
    BatchMatmulTiling tiler;
    tiler.SetAType(TPosition::GM, CubeFormat::ND, in);
    tiler.SetBType(TPosition::GM, CubeFormat::ND, in, true);
    tiler.SetCType(TPosition::GM, CubeFormat::ND, out);
    tiler.SetShape(20, 30, 40);
    return tiler;
  };
  ::TCubeTiling t;
  auto halves = tiler_for(matmul_tiling::DataType::DT_FLOAT16, matmul_tiling::DataType::DT_FLOAT);
  assert(halves.SetBatchInfoForNormal(2, 6, 20, 30, 40) == 0 && halves.SetBatchNum(6) == 0);
  assert(halves.GetTiling(t) == 0 && t.BatchNum == 6 && t.singleCoreK == 40);
  assert(t.ALayoutInfoB == 2 && t.BLayoutInfoS == 30 && t.CLayoutInfoB == 6 && t.CLayoutInfoG == 1);
  assert(halves.SetCLayout(2, 20, 3, 4, 30) == 0 && halves.GetTiling(t) == 0);
  assert(t.CLayoutInfoS1 == 20 && t.CLayoutInfoN == 3 && t.CLayoutInfoG == 4);
  assert(halves.SetALayout(2, 20, 0, 1, 40) == -1 && halves.SetBatchNum(0) == -1);
  auto nibbles = tiler_for(matmul_tiling::DataType::DT_INT4, matmul_tiling::DataType::DT_INT32);
  assert(nibbles.GetTiling(t) == 0 && t.baseK == 64);
  assert(optiling::Mc2ServerCfg().GetDataSize() == 16 &&
         optiling::Mc2HcommCfg().GetDataSize() == 280);
}

// As a repository's own header declares them.
namespace tuningtiling {
class TuningTilingDef {};
struct TuningTilingClassFactory {
  static void RegisterTilingData(const ge::AscendString&, std::shared_ptr<TuningTilingDef> (*)());
  static std::shared_ptr<TuningTilingDef> CreateTilingDataInstance(const ge::AscendString&);
};
}  // namespace tuningtiling

static void CheckTuningRegistry() {
  using Factory = tuningtiling::TuningTilingClassFactory;
  Factory::RegisterTilingData("Mine",
                              [] { return std::make_shared<tuningtiling::TuningTilingDef>(); });
  assert(Factory::CreateTilingDataInstance("Mine") && !Factory::CreateTilingDataInstance("Other"));
}

int main() {
  CheckTensorGetters();
  CheckBatchTiling();
  CheckTuningRegistry();
  CheckArithmetic();
  CheckShapesAndTypes();
  CheckPlatform();
  CheckMessages();

  assert(CumSumBytes({1, 8}, 4, true) == std::pair(1024u, 1024u));
  assert(CumSumBytes({17, 16}, 2, true) == std::pair(1536u, 3072u));
  assert(CumSumBytes({3, 16}, 2, false) == std::pair(192u, 192u));
  assert(CumSumBytes({3, 16}, 4, false) == std::pair(0u, 0u));
  assert(CumSumBytes({1, 4}, 4, true) == std::pair(7u, 7u));

  char text[8];
  assert(snprintf_s(text, sizeof text, 5, "%d", 12345) == 5 && string(text) == "12345");
  assert(snprintf_s(text, sizeof text, 3, "%d", 12345) == -1 && string(text) == "123");

  unsetenv("ASCEND_GLOBAL_LOG_LEVEL");
  assert(CheckLogLevel(OP, DLOG_INFO) == 0);
  setenv("ASCEND_GLOBAL_LOG_LEVEL", "1", 1);
  assert(CheckLogLevel(OP, DLOG_INFO) == 1 && CheckLogLevel(OP, DLOG_DEBUG) == 0);

  // An executor for an empty tensor can be launched once, and one that is not released is freed.
  aclOpExecutor *released = nullptr, *dropped = CREATE_EXECUTOR().get();
  assert(aclSetAclOpExecutorRepeatable(dropped) != ACLNN_SUCCESS);
  CREATE_EXECUTOR().ReleaseTo(&released);
  assert(aclrtSetDevice(0) == ACL_SUCCESS);
  assert(comm_ops::host::Run(nullptr, 0, released, nullptr) == ACLNN_SUCCESS);
  assert(comm_ops::host::Run(nullptr, 0, released, nullptr) != ACLNN_SUCCESS);
}

// A header for ascend950, as tiling for other chips includes it.
template <typename T>
struct Doubling {
  using Two = MAKE_CONST(T, 2);
  using In = Ops::Base::Bind<Ops::Base::Vec::CopyIn<T>, Ops::Base::Placeholder::In0<T>>;
  using Graph =
      Ops::Base::DAGSch<Ops::Base::Elems<Ops::Base::Bind<Ops::Base::Vec::Muls<T>, In, Two>>>;
  Ops::Base::EleBaseTilingData tiling;
};
static_assert(sizeof(Doubling<float>) == 80);
