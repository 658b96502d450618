#include "host/arguments.h"

#include "opdev/common_types.h"

namespace comm_ops::host {
namespace {

using Layout = ops::OpParamDef::Layout;

void CheckTensor(const ops::OpParamDef& parameter, const Tensor* tensor, bool is_input) {
  if (tensor == nullptr) {
    if (parameter.presence == ops::OPTIONAL) return;
    throw Error(ACLNN_ERR_PARAM_NULLPTR, parameter.name + " is null");
  }
  if (tensor->storage == nullptr && tensor->elements() != 0) {
    throw Error(ACLNN_ERR_PARAM_NULLPTR, parameter.name + " has no memory");
  }
  const bool takes_views =
      parameter.layout == Layout::kAny || (is_input && parameter.layout == Layout::kMadeContiguous);
  if (!takes_views && !tensor->is_contiguous()) {
    throw Error(ACLNN_ERR_PARAM_INVALID, parameter.name + " must be contiguous");
  }
}

// CANN takes any format without padding for any other.
bool IsPlain(int format) {
  return format != ge::FORMAT_FRACTAL_NZ && format != ge::FORMAT_FRACTAL_Z &&
         format != ge::FORMAT_NC1HWC0 && format != ge::FORMAT_NDC1HWC0;
}

bool Fits(const ops::OpParamDef& parameter, size_t combination, const Tensor& tensor) {
  const int format = parameter.formats[combination];
  return static_cast<int>(parameter.types[combination]) == tensor.dtype &&
         (format == tensor.format || (IsPlain(format) && IsPlain(tensor.format)));
}

size_t FindCombination(const Prototype& prototype, const Arguments& arguments) {
  const auto& tensors = arguments.tensors;
  for (size_t combination = 0; combination < prototype.combinations; ++combination) {
    size_t fitting = 0;
    for (size_t i = 0; i < tensors.size(); ++i) {
      fitting += !tensors[i] || Fits(prototype.tensors[i], combination, *tensors[i]);
    }
    if (fitting == tensors.size()) return combination;
  }
  std::string given;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!tensors[i]) continue;
    given += (given.empty() ? "" : ", ") + prototype.tensors[i].name + " " +
             dtype_name(tensors[i]->dtype);
    const auto format = static_cast<ge::Format>(tensors[i]->format);
    if (!IsPlain(format)) given += " " + ge::TypeUtils::FormatToSerialString(format);
  }
  throw Error(ACLNN_ERR_PARAM_INVALID, "the OpDef has no such dtypes and formats: " + given);
}

template <typename Value, typename Handle>
void AddList(const ops::OpAttrDef& attribute, const void* given, const std::vector<Value>& fallback,
             Arguments& arguments) {
  const auto& values = given ? unwrap(static_cast<const Handle*>(given))->values : fallback;
  arguments.description.attributes.AppendList(values.data(), values.size(), sizeof(Value));
  std::string text;
  for (Value value : values) text += (text.empty() ? "" : ", ") + std::to_string(value);
  arguments.signature.text(attribute.name, text);
}

void AddAttribute(const ops::OpDef& definition, const ops::OpAttrDef& attribute, const void* given,
                  Arguments& arguments) {
  if (given == nullptr && attribute.required) {
    throw Error(ACLNN_ERR_PARAM_NULLPTR, attribute.name + " is null");
  }
  gert::RuntimeAttrs& values = arguments.description.attributes;
  if (attribute.kind == "bool") {
    values.AppendValue(given, sizeof(bool));
    arguments.signature.integer(attribute.name, *static_cast<const bool*>(given));
  } else if (attribute.kind == "int") {
    values.AppendValue(given, sizeof(int64_t));
    // Not in the signature: a rank's own number is a common attribute.
    arguments.summary +=
        ", " + attribute.name + " " + std::to_string(*static_cast<const int64_t*>(given));
  } else if (attribute.kind == "float") {
    const float value = static_cast<float>(*static_cast<const double*>(given));
    values.AppendValue(&value, sizeof value);
    arguments.signature.real(attribute.name, value);
  } else if (attribute.kind == "str") {
    const std::string text = given ? static_cast<const char*>(given) : attribute.default_text;
    values.AppendValue(text.c_str(), text.size() + 1);
    const auto& groups = definition.mc2.groups;
    for (size_t i = 0; i < groups.size(); ++i) {
      if (groups[i] == attribute.name) arguments.groups[i] = text;
    }
  } else if (attribute.kind == "listInt") {
    AddList<int64_t, aclIntArray>(attribute, given, attribute.default_integers, arguments);
  } else if (attribute.kind == "listFloat") {
    AddList<float, aclFloatArray>(attribute, given, attribute.default_reals, arguments);
  } else {
    AddList<uint8_t, aclBoolArray>(attribute, given, attribute.default_flags, arguments);
  }
}

}  // namespace

Arguments CheckArguments(const ops::OpDef& definition, const Prototype& prototype,
                         const std::vector<const aclTensor*>& tensors,
                         std::initializer_list<const void*> attributes) {
  Arguments arguments{{}, 0, {}, {}, Signature(definition.op_type), {}};
  arguments.groups.resize(definition.mc2.groups.size());
  CallDescription& description = arguments.description;
  description.op_type = definition.op_type.c_str();
  for (size_t i = 0; i < tensors.size(); ++i) {
    const bool is_input = i < prototype.input_count;
    const aclTensor* tensor = tensors[i];
    CheckTensor(prototype.tensors[i], tensor, is_input);
    if (is_input) arguments.signature.tensor(prototype.tensors[i].name, tensor);
    auto& described = (is_input ? description.inputs : description.outputs).emplace_back();
    auto& kept = arguments.tensors.emplace_back();
    if (tensor == nullptr) continue;
    described.emplace(tensor->GetViewShape(), tensor->GetDataType(), tensor->GetViewFormat());
    kept = *tensor;
    arguments.summary += (arguments.summary.empty() ? "" : ", ") + prototype.tensors[i].name + " " +
                         tensor->ToString().GetString();
  }
  const void* const* given = attributes.begin();
  for (const ops::OpAttrDef& attribute : definition.attributes) {
    AddAttribute(definition, attribute, *given++, arguments);
  }
  arguments.combination = FindCombination(prototype, arguments);
  return arguments;
}

}  // namespace comm_ops::host
