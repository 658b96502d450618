// An input or output of an OpDef. Members in lower case are the simulator's record of what was
// said.
#pragma once

#include "comm_ops_host/standard_library.h"
#include "graph/types.h"

namespace ops {

enum Option { IGNORE = 0, OPTIONAL = 1, REQUIRED = 2, DYNAMIC = 3, VIRTUAL = 4 };
enum class FollowType { ALL, DTYPE, FORMAT, SHAPE };
enum class DependScope { ALL, TILING };
enum class ScalarType {
  UINT64,
  INT64,
  UINT32,
  INT32,
  UINT16,
  INT16,
  UINT8,
  INT8,
  FLOAT32,
  FLOAT16
};

struct ScalarVar {
  template <typename Number>
  ScalarVar(ScalarType type, Number number) : scalar_type(type), value(number) {}

  ScalarType scalar_type;
  long double value;  // holds every 64-bit integer exactly
};

class OpParamDef {
 public:
  explicit OpParamDef(const char* parameter_name) : name(parameter_name) {}

  OpParamDef& ParamType(Option option);
  OpParamDef& DataType(std::vector<ge::DataType> column);
  OpParamDef& DataTypeList(std::vector<ge::DataType> choices);
  OpParamDef& Format(std::vector<ge::Format> column);
  OpParamDef& FormatList(std::vector<ge::Format> choices);
  OpParamDef& DataTypeForBinQuery(std::vector<ge::DataType> column);
  OpParamDef& Follow(const char* input, FollowType what = FollowType::ALL);
  OpParamDef& AutoContiguous();
  OpParamDef& IgnoreContiguous();
  OpParamDef& ValueDepend(Option option, DependScope scope = DependScope::ALL);
  OpParamDef& Scalar();
  OpParamDef& ScalarList();
  OpParamDef& To(ge::DataType type);
  OpParamDef& To(const char* input);
  OpParamDef& OutputShapeDependOnCompute();
  OpParamDef& InitValue(uint64_t value);
  OpParamDef& InitValue(const ScalarVar& value);
  OpParamDef& InitValue(const std::vector<ScalarVar>& values);
  // The entry has the parameters of all versions.
  OpParamDef& Version(uint32_t) { return *this; }
  // It lets formats share a binary, on the promise that the results are the same.
  OpParamDef& FormatForBinQuery(std::vector<ge::Format>) { return *this; }
  // These matter only to graph mode or to the documents that CANN generates.
  OpParamDef& UnknownShapeFormat(std::vector<ge::Format>) { return *this; }
  OpParamDef& Comment(const char*) { return *this; }

  enum class Layout { kContiguous, kMadeContiguous, kAny };
  // What a caller passes for it. An array is an aclIntArray, aclFloatArray or aclBoolArray.
  enum class Form { kTensor, kScalar, kScalarList, kArray };

  std::string name;
  Option presence = REQUIRED;
  std::vector<ge::DataType> types;
  std::vector<ge::DataType> kernel_types;  // one for each of `types`, or none if they are the same
  std::vector<ge::Format> formats;
  bool types_are_choices = false;
  bool formats_are_choices = false;
  std::string type_source;
  std::string format_source;
  Layout layout = Layout::kContiguous;
  Form form = Form::kTensor;
  bool is_read_by_tiling = false;
  // A scalar is converted to this type, or to that of this input.
  ge::DataType converted_to = ge::DT_UNDEFINED;
  std::string converted_like;
  bool has_computed_shape = false;
  std::vector<ScalarVar> initial_values;  // none, one for all of `types`, or one for each
  bool is_zeroed = false;                 // by InitValue(0)
  std::string unsupported;                // a feature that it asks for and that the simulator lacks
};

}  // namespace ops
