#include "host/arguments.h"

#include "opdev/common_types.h"

namespace comm_ops::host {
namespace {

using Layout = ops::OpParamDef::Layout;

std::vector<Tensor> CheckedTensors(const Prototype& prototype, size_t index, const void* given) {
  const ops::OpParamDef& parameter = prototype.tensors[index];
  if (given == nullptr) {
    if (parameter.presence == ops::OPTIONAL) return {};
    throw Error(ACLNN_ERR_PARAM_NULLPTR, parameter.name + " is null");
  }
  const std::vector<const aclTensor*> handles =
      parameter.presence == ops::DYNAMIC ? static_cast<const aclTensorList*>(given)->values
                                         : std::vector{static_cast<const aclTensor*>(given)};
  const size_t input = prototype.InputOf(index);
  const bool takes_views =
      parameter.layout == Layout::kAny ||
      (input < prototype.input_count && prototype.tensors[input].layout != Layout::kContiguous);
  std::vector<Tensor> tensors;
  for (const aclTensor* tensor : handles) {
    const std::string name = TensorName(parameter, tensors.size());
    if (tensor == nullptr) throw Error(ACLNN_ERR_PARAM_NULLPTR, name + " is null");
    if (tensor->storage == nullptr && tensor->elements() != 0) {
      throw Error(ACLNN_ERR_PARAM_NULLPTR, name + " has no memory");
    }
    if (!takes_views && !tensor->is_contiguous()) {
      throw Error(ACLNN_ERR_PARAM_INVALID, name + " must be contiguous");
    }
    tensors.push_back(*tensor);
  }
  return tensors;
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
    bool fits = true;
    for (size_t i = 0; i < tensors.size(); ++i) {
      for (const Tensor& tensor : tensors[i])
        fits &= Fits(prototype.tensors[i], combination, tensor);
    }
    if (fits) return combination;
  }
  std::string given;
  for (size_t i = 0; i < tensors.size(); ++i) {
    for (size_t j = 0; j < tensors[i].size(); ++j) {
      given += (given.empty() ? "" : ", ") + TensorName(prototype.tensors[i], j) + " " +
               dtype_name(tensors[i][j].dtype);
      const auto format = static_cast<ge::Format>(tensors[i][j].format);
      if (!IsPlain(format)) given += " " + ge::TypeUtils::FormatToSerialString(format);
    }
  }
  throw Error(ACLNN_ERR_PARAM_INVALID, "the OpDef has no such dtypes and formats: " + given);
}

void Summarize(Arguments& arguments, const std::string& name, const std::string& value) {
  arguments.summary += (arguments.summary.empty() ? "" : ", ") + name + " " + value;
}

void SignInput(const ops::OpParamDef& parameter, const std::vector<Tensor>& tensors,
               uint32_t free_axes, Signature& signature) {
  if (parameter.presence == ops::DYNAMIC) {
    signature.integer("length of " + parameter.name, tensors.size());
  } else if (tensors.empty()) {
    signature.tensor(parameter.name, nullptr, free_axes);
  }
  for (size_t i = 0; i < tensors.size(); ++i) {
    signature.tensor(TensorName(parameter, i), &tensors[i], free_axes);
  }
}

template <typename Value, typename Handle>
void AddList(const std::string& name, const void* given, const std::vector<Value>& fallback,
             gert::RuntimeAttrs& attributes, Signature& signature) {
  const auto& values = given ? unwrap(static_cast<const Handle*>(given))->values : fallback;
  attributes.AppendList(values.data(), values.size(), sizeof(Value));
  if constexpr (std::is_floating_point_v<Value>) {
    signature.integer("length of " + name, values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      signature.real(name + "[" + std::to_string(i) + "]", values[i]);
    }
  } else {
    const std::vector<int64_t> integers(values.begin(), values.end());
    signature.integers(name, integers.data(), integers.size());
  }
}

void AddAttribute(const ops::OpDef& definition, const ops::OpAttrDef& attribute, const void* given,
                  Arguments& arguments, Signature& signature) {
  const std::string& name = attribute.name;
  if (given == nullptr && attribute.required) {
    throw Error(ACLNN_ERR_PARAM_NULLPTR, name + " is null");
  }
  gert::RuntimeAttrs& values = arguments.description.attributes;
  if (attribute.kind == "bool") {
    values.AppendValue(given, sizeof(bool));
    signature.integer(name, *static_cast<const bool*>(given));
  } else if (attribute.kind == "int") {
    const int64_t value = *static_cast<const int64_t*>(given);
    values.AppendValue(&value, sizeof value);
    signature.integer(name, value);
    Summarize(arguments, name, std::to_string(value));
  } else if (attribute.kind == "float") {
    const float value = static_cast<float>(*static_cast<const double*>(given));
    values.AppendValue(&value, sizeof value);
    signature.real(name, value);
  } else if (attribute.kind == "str") {
    const std::string text = given ? static_cast<const char*>(given) : attribute.default_text;
    values.AppendValue(text.c_str(), text.size() + 1);
    const auto& groups = definition.mc2.groups;
    const size_t group = std::find(groups.begin(), groups.end(), name) - groups.begin();
    if (group < groups.size()) {
      arguments.groups[group] = text;
    } else {
      signature.text(name, '"' + text + '"');
    }
  } else if (attribute.kind == "listInt") {
    AddList<int64_t, aclIntArray>(name, given, attribute.default_integers, values, signature);
  } else if (attribute.kind == "listFloat") {
    AddList<float, aclFloatArray>(name, given, attribute.default_reals, values, signature);
  } else {
    AddList<uint8_t, aclBoolArray>(name, given, attribute.default_flags, values, signature);
  }
}

}  // namespace

std::string TensorName(const ops::OpParamDef& parameter, size_t in_list) {
  const bool is_list = parameter.presence == ops::DYNAMIC;
  return parameter.name + (is_list ? "[" + std::to_string(in_list) + "]" : "");
}

Arguments CheckArguments(const Package& package, const ops::OpDef& definition,
                         const Prototype& prototype, std::initializer_list<const void*> tensors,
                         std::initializer_list<const void*> attributes) {
  Arguments arguments{{}, 0, {}, {}, Signature(definition.op_type), {}};
  arguments.groups.resize(definition.mc2.groups.size());
  CallDescription& description = arguments.description;
  description.op_type = definition.op_type.c_str();
  for (size_t i = 0; i < tensors.size(); ++i) {
    const ops::OpParamDef& parameter = prototype.tensors[i];
    const bool is_input = i < prototype.input_count;
    const auto& checked =
        arguments.tensors.emplace_back(CheckedTensors(prototype, i, tensors.begin()[i]));
    auto& described = (is_input ? description.inputs : description.outputs).emplace_back();
    for (const Tensor& tensor : checked) {
      Summarize(arguments, TensorName(parameter, described.size()),
                dtype_name(tensor.dtype) + (" " + to_string(tensor.shape)));
      described.emplace_back(op::ShapeOf(tensor.shape), static_cast<ge::DataType>(tensor.dtype),
                             static_cast<ge::Format>(tensor.format));
    }
    for (const AgreedInput& agreed : package.agreed_inputs) {
      if (is_input && parameter.name == agreed.name) {
        SignInput(parameter, checked, agreed.free_axes, arguments.signature);
      }
    }
  }
  const auto& agreed = package.agreed_attributes;
  Signature never_compared(definition.op_type);
  const void* const* given = attributes.begin();
  for (const ops::OpAttrDef& attribute : definition.attributes) {
    const bool must_agree = std::count(agreed.begin(), agreed.end(), attribute.name) != 0;
    AddAttribute(definition, attribute, *given++, arguments,
                 must_agree ? arguments.signature : never_compared);
  }
  arguments.combination = FindCombination(prototype, arguments);
  return arguments;
}

}  // namespace comm_ops::host
