// The operator prototype. Members in lower case are the simulator's record of what was said.
#pragma once

#include <list>
#include <map>
#include <string>
#include <vector>

#include "register/op_impl_registry.h"

namespace ops {

enum Option { IGNORE = 0, OPTIONAL = 1, REQUIRED = 2, DYNAMIC = 3, VIRTUAL = 4 };
enum class FollowType { ALL, DTYPE, FORMAT, SHAPE };
enum class DependScope { ALL, TILING };
enum class FormatCheckOption { DEFAULT, STRICT };
enum class HcclServerType : uint32_t { AICPU, AICORE, CCU, MAX };

class OpParamDef {
 public:
  explicit OpParamDef(const char* parameter_name) : name(parameter_name) {}

  OpParamDef& ParamType(Option option);
  OpParamDef& DataType(std::vector<ge::DataType> column);
  OpParamDef& DataTypeList(std::vector<ge::DataType> choices);
  OpParamDef& Format(std::vector<ge::Format> column);
  OpParamDef& FormatList(std::vector<ge::Format> choices);
  OpParamDef& Follow(const char* input, FollowType what = FollowType::ALL);
  OpParamDef& AutoContiguous();
  OpParamDef& IgnoreContiguous();
  OpParamDef& ValueDepend(Option option, DependScope scope = DependScope::ALL);
  OpParamDef& Scalar();
  OpParamDef& ScalarList();
  OpParamDef& OutputShapeDependOnCompute();
  OpParamDef& InitValue(uint64_t value);
  // These matter only to graph mode or to the documents that CANN generates.
  OpParamDef& UnknownShapeFormat(std::vector<ge::Format>) { return *this; }
  OpParamDef& Comment(const char*) { return *this; }

  enum class Layout { kContiguous, kMadeContiguous, kAny };

  std::string name;
  Option presence = REQUIRED;
  std::vector<ge::DataType> types;
  std::vector<ge::Format> formats;
  bool types_are_choices = false;
  bool formats_are_choices = false;
  std::string type_source;
  std::string format_source;
  Layout layout = Layout::kContiguous;
  bool zeroed_before_launch = false;
  std::string unsupported;  // a feature that it asks for and that the simulator lacks
};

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
  OpAttrDef& Comment(const char*) { return *this; }

  std::string name;
  std::string kind;  // CANN's word: bool, int, float, str, listInt, listFloat or listBool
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
  explicit OpAICoreConfig(const char* /*soc*/) {}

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
  OpAICoreDef& AddConfig(const char* soc, const OpAICoreConfig& config = OpAICoreConfig());

  comm_ops::host::TilingFunction tiling = nullptr;
  std::map<std::string, OpAICoreConfig> configs;
};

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
  OpDef& SetInferShape(comm_ops::host::InferShapeFunction) { return *this; }
  OpDef& SetInferDataType(comm_ops::host::InferDataTypeFunction) { return *this; }
  OpDef& FormatMatchMode(FormatCheckOption) { return *this; }
  OpDef& EnableFallBack() { return *this; }

  std::string op_type;
  std::list<OpAttrDef> attributes;
  OpAICoreDef ai_core;
  OpMC2Def mc2;
};

}  // namespace ops
