#include "register/op_def.h"

namespace ops {
namespace {

template <typename Entry>
Entry& FindOrAdd(std::list<Entry>& entries, const char* name) {
  for (Entry& entry : entries) {
    if (entry.name == name) return entry;
  }
  return entries.emplace_back(name);
}

}  // namespace

OpParamDef& OpParamDef::ParamType(Option option) {
  presence = option == VIRTUAL ? OPTIONAL : option;  // they differ only in graph mode
  return *this;
}

OpParamDef& OpParamDef::DataType(std::vector<ge::DataType> column) {
  types = std::move(column);
  types_are_choices = false;
  return *this;
}

OpParamDef& OpParamDef::DataTypeList(std::vector<ge::DataType> choices) {
  types = std::move(choices);
  types_are_choices = true;
  return *this;
}

OpParamDef& OpParamDef::Format(std::vector<ge::Format> column) {
  formats = std::move(column);
  formats_are_choices = false;
  return *this;
}

OpParamDef& OpParamDef::FormatList(std::vector<ge::Format> choices) {
  formats = std::move(choices);
  formats_are_choices = true;
  return *this;
}

OpParamDef& OpParamDef::DataTypeForBinQuery(std::vector<ge::DataType> column) {
  kernel_types = std::move(column);
  return *this;
}

OpParamDef& OpParamDef::Follow(const char* input, FollowType what) {
  if (what == FollowType::ALL || what == FollowType::DTYPE) type_source = input;
  if (what == FollowType::ALL || what == FollowType::FORMAT) format_source = input;
  return *this;
}

OpParamDef& OpParamDef::AutoContiguous() {
  layout = Layout::kMadeContiguous;
  return *this;
}

OpParamDef& OpParamDef::IgnoreContiguous() {
  layout = Layout::kAny;
  return *this;
}

OpParamDef& OpParamDef::ValueDepend(Option option, DependScope) {
  is_read_by_tiling = option == REQUIRED || option == OPTIONAL;
  return *this;
}

OpParamDef& OpParamDef::Scalar() {
  form = Form::kScalar;
  return *this;
}

OpParamDef& OpParamDef::ScalarList() {
  form = Form::kScalarList;
  return *this;
}

OpParamDef& OpParamDef::To(ge::DataType type) {
  converted_to = type;
  return *this;
}

OpParamDef& OpParamDef::To(const char* input) {
  converted_like = input;
  return *this;
}

OpParamDef& OpParamDef::OutputShapeDependOnCompute() {
  has_computed_shape = true;
  return *this;
}

OpParamDef& OpParamDef::InitValue(uint64_t value) {
  InitValue(ScalarVar(ScalarType::UINT8, 0)).is_zeroed = true;
  if (value != 0) unsupported = "InitValue of a number other than 0 with no ScalarType";
  return *this;
}

OpParamDef& OpParamDef::InitValue(const ScalarVar& value) { return InitValue(std::vector{value}); }

OpParamDef& OpParamDef::InitValue(const std::vector<ScalarVar>& values) {
  initial_values = values;
  is_zeroed = false;
  return *this;
}

OpAttrDef& OpAttrDef::AttrType(Option option) {
  required = option == REQUIRED;
  return *this;
}

OpAttrDef& OpAttrDef::Bool(bool value) {
  kind = "bool";
  default_integer = value;
  return *this;
}

OpAttrDef& OpAttrDef::Int(int64_t value) {
  kind = "int";
  default_integer = value;
  return *this;
}

OpAttrDef& OpAttrDef::Float(float value) {
  kind = "float";
  default_real = value;
  return *this;
}

OpAttrDef& OpAttrDef::String(const char* value) {
  kind = "str";
  default_text = value;
  return *this;
}

OpAttrDef& OpAttrDef::ListInt(std::vector<int64_t> values) {
  kind = "listInt";
  default_integers = std::move(values);
  return *this;
}

OpAttrDef& OpAttrDef::ListFloat(std::vector<float> values) {
  kind = "listFloat";
  default_reals = std::move(values);
  return *this;
}

OpAttrDef& OpAttrDef::ListBool(std::vector<bool> values) {
  kind = "listBool";
  default_flags.assign(values.begin(), values.end());
  return *this;
}

OpAttrDef& OpAttrDef::ListListInt(std::vector<std::vector<int64_t>>) {
  kind = "listListInt";
  return *this;
}

OpParamDef& OpParamLists::Input(const char* name) { return FindOrAdd(inputs, name); }

OpParamDef& OpParamLists::Output(const char* name) { return FindOrAdd(outputs, name); }

OpAICoreConfig& OpAICoreConfig::ExtendCfgInfo(const char* key, const char* value) {
  settings[key] = value;
  return *this;
}

OpAICoreDef& OpAICoreDef::SetTiling(comm_ops::host::TilingFunction function) {
  tiling = function;
  return *this;
}

OpAICoreDef& OpAICoreDef::AddConfig(const char* soc, const OpAICoreConfig& config) {
  std::string family = soc;
  for (char& letter : family) letter = static_cast<char>(std::tolower(letter));
  configs[family == "ascend910_95" ? "ascend950" : family] = config;
  return *this;
}

OpAICoreDef& OpAICoreDef::LaunchWithZeroEleOutputTensors(bool launches) {
  launches_for_empty_outputs = launches;
  return *this;
}

OpMC2Def& OpMC2Def::HcclGroup(const char* attribute) {
  groups.emplace_back(attribute);
  return *this;
}

OpMC2Def& OpMC2Def::HcclGroup(std::vector<const char*> attributes) {
  groups.insert(groups.end(), attributes.begin(), attributes.end());
  return *this;
}

OpMC2Def& OpMC2Def::HcclGroup(std::initializer_list<const char*> attributes) {
  return HcclGroup(std::vector<const char*>(attributes));
}

OpAttrDef& OpDef::Attr(const char* name) { return FindOrAdd(attributes, name); }

OpDef& OpDef::FormatMatchMode(FormatCheckOption option) {
  matches_formats_strictly = option == FormatCheckOption::STRICT;
  return *this;
}

}  // namespace ops
