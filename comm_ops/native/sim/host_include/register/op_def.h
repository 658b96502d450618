// The operator prototype. Members in lower case are the simulator's record of what was said.
#pragma once

#include "comm_ops_chip/as_cann.h"
#include "graph/operator.h"
#include "register/op_impl_registry.h"
#include "register/op_param_def.h"

namespace optiling {

using OP_CHECK_FUNC = ge::graphStatus (*)(const ge::Operator&, ge::AscendString&);
using PARAM_GENERALIZE_FUNC = ge::graphStatus (*)(const ge::Operator&, const ge::AscendString&,
                                                  ge::AscendString&);

}  // namespace optiling

namespace ops {

enum class FormatCheckOption { DEFAULT, STRICT };
enum class HcclServerType : uint32_t { AICPU, AICORE, CCU, MAX };
enum class CommentSection { CATEGORY, BRIEF, CONSTRAINTS, RESTRICTIONS, SEE, THIRDPARTYFWKCOMPAT };

class OpAttrDef {
 public:
  explicit OpAttrDef(const char* attribute_name) : name(attribute_name) {}

  OpAttrDef& AttrType(Option option);
  OpAttrDef& Bool(bool value = false);
  OpAttrDef& Int(int64_t value = 0);
  OpAttrDef& Float(float value = 0);
  OpAttrDef& String(const char* value = "");
  OpAttrDef& ListInt(std::vector<int64_t> values = {});
  OpAttrDef& ListFloat(std::vector<float> values = {});
  OpAttrDef& ListBool(std::vector<bool> values = {});
  OpAttrDef& ListListInt(std::vector<std::vector<int64_t>> values = {});
  OpAttrDef& Version(uint32_t) { return *this; }
  OpAttrDef& Comment(const char*) { return *this; }

  std::string name;
  std::string kind;  // CANN's word: bool, int, float, str, listInt, listFloat, and so on
  bool required = true;
  int64_t default_integer = 0;
  float default_real = 0;
  std::string default_text;
  std::vector<int64_t> default_integers;
  std::vector<float> default_reals;
  std::vector<uint8_t> default_flags;
};

// Lists, because callers keep the references that Input() and Output() return.
struct OpParamLists {
  OpParamDef& Input(const char* name);
  OpParamDef& Output(const char* name);

  std::list<OpParamDef> inputs;
  std::list<OpParamDef> outputs;
};

// Its inputs and outputs replace those of the same name on one SoC.
class OpAICoreConfig : public OpParamLists {
 public:
  OpAICoreConfig() = default;
  OpAICoreConfig(const char* /*soc*/) {}

  OpAICoreConfig& ExtendCfgInfo(const char* key, const char* value);
  OpAICoreConfig& DynamicCompileStaticFlag(bool) { return *this; }
  OpAICoreConfig& DynamicFormatFlag(bool) { return *this; }
  OpAICoreConfig& DynamicRankSupportFlag(bool) { return *this; }
  OpAICoreConfig& DynamicShapeSupportFlag(bool) { return *this; }
  OpAICoreConfig& NeedCheckSupportFlag(bool) { return *this; }
  OpAICoreConfig& PrecisionReduceFlag(bool) { return *this; }

  std::map<std::string, std::string> settings;
};

class OpAICoreDef {
 public:
  OpAICoreDef& SetTiling(comm_ops::host::TilingFunction function);
  OpAICoreDef& AddConfig(
      const char* soc, COMM_OPS_LAX_CONST OpAICoreConfig& config COMM_OPS_LAX(= OpAICoreConfig()));
  COMM_OPS_STRICT(OpAICoreDef& AddConfig(const char* soc);)
  OpAICoreDef& LaunchWithZeroEleOutputTensors(bool launches);
  // Only graph mode calls these functions.
  OpAICoreDef& SetCheckSupport(optiling::OP_CHECK_FUNC) { return *this; }
  OpAICoreDef& SetOpSelectFormat(optiling::OP_CHECK_FUNC) { return *this; }
  OpAICoreDef& SetOpSupportInfo(optiling::OP_CHECK_FUNC) { return *this; }
  OpAICoreDef& SetOpSpecInfo(optiling::OP_CHECK_FUNC) { return *this; }
  OpAICoreDef& SetParamGeneralize(optiling::PARAM_GENERALIZE_FUNC) { return *this; }

  comm_ops::host::TilingFunction tiling = nullptr;
  bool launches_for_empty_outputs = false;
  std::map<std::string, OpAICoreConfig> configs;
};

// A version of the operator for a CPU. The generated entry never chooses it.
class OpAICPUDef {
 public:
  OpAICPUDef& Engine(const char*) { return *this; }
  OpAICPUDef& ComputeCost(const char*) { return *this; }
  OpAICPUDef& OpKernelLib(const char*) { return *this; }
  OpAICPUDef& KernelSo(const char*) { return *this; }
  OpAICPUDef& FunctionName(const char*) { return *this; }
  OpAICPUDef& FlagPartial(bool) { return *this; }
  OpAICPUDef& FlagAsync(bool) { return *this; }
  OpAICPUDef& UserDefined(bool) { return *this; }
  OpAICPUDef& ExtendCfgInfo(const char*, const char*) { return *this; }
};
using OpHostCPUDef = OpAICPUDef;

class OpMC2Def {
 public:
  OpMC2Def& HcclGroup(const char* attribute);
  OpMC2Def& HcclGroup(std::vector<const char*> attributes);
  OpMC2Def& HcclGroup(std::initializer_list<const char*> attributes);
  // One simulated server stands for all kinds.
  void HcclServerType(enum HcclServerType, const char* /*soc*/ = nullptr) {}

  std::vector<std::string> groups;
};

class OpDef : public OpParamLists {
 public:
  explicit OpDef(const char* type) : op_type(type) {}

  OpAttrDef& Attr(const char* name);
  OpAICoreDef& AICore() { return ai_core; }
  OpMC2Def& MC2() { return mc2; }
  OpAICPUDef& AICPU() { return on_a_cpu; }
  OpHostCPUDef& HostCPU() { return on_a_cpu; }
  OpDef& SetInferShape(comm_ops::host::InferShapeFunction) { return *this; }
  OpDef& SetInferDataType(comm_ops::host::InferDataTypeFunction) { return *this; }
  OpDef& SetInferShapeRange(comm_ops::host::InferShapeRangeFunction) { return *this; }
  OpDef& FormatMatchMode(FormatCheckOption option);
  OpDef& Comment(CommentSection, const char*) { return *this; }
  OpDef& EnableFallBack() { return *this; }

  std::string op_type;
  std::list<OpAttrDef> attributes;
  OpAICoreDef ai_core;
  OpMC2Def mc2;
  OpAICPUDef on_a_cpu;
  bool matches_formats_strictly = false;
};

}  // namespace ops
