#include "host/arguments.h"

#include "host/host_values.h"
#include "host/registry.h"
#include "opdev/data_type_utils.h"
#include "opdev/format_utils.h"

namespace comm_ops::host {
namespace {

using Layout = ops::OpParamDef::Layout;
using Form = ops::OpParamDef::Form;

constexpr size_t kLongestList = 256;

std::vector<Tensor> CheckedTensors(const Prototype& prototype, size_t index, const void* given) {
  const ops::OpParamDef& parameter = prototype.tensors[index];
  const std::vector<const aclTensor*> handles =
      parameter.presence == ops::DYNAMIC ? static_cast<const aclTensorList*>(given)->values
                                         : std::vector{static_cast<const aclTensor*>(given)};
  if (handles.size() > kLongestList) {
    throw Error(ACLNN_ERR_PARAM_INVALID, parameter.name + " has more than 256 tensors");
  }
  // CANN checks no output, so a kernel would write one that is a view as if it had no gaps.
  const bool takes_views =
      parameter.layout == Layout::kAny || prototype.InputOf(index) < prototype.input_count;
  std::vector<Tensor> tensors;
  for (const aclTensor* tensor : handles) {
    const std::string name = TensorName(parameter, tensors.size());
    if (tensor == nullptr) throw Error(ACLNN_ERR_PARAM_NULLPTR, name + " is null");
    if (tensor->storage == nullptr && tensor->elements() != 0 && parameter.form != Form::kArray) {
      throw Error(ACLNN_ERR_PARAM_NULLPTR, name + " has no memory");
    }
    if (!takes_views && !tensor->is_contiguous()) {
      throw Error(ACLNN_ERR_PARAM_INVALID, name + " must be contiguous");
    }
    tensors.push_back(*tensor);
  }
  return tensors;
}

// In the order of the OpDef, but scalars last: they may take the type of a later tensor.
void TakeTensors(const Prototype& prototype, const Given& given, Arguments& arguments) {
  arguments.tensors.resize(prototype.tensors.size());
  std::vector<size_t> by_value;
  for (size_t i = 0; i < prototype.tensors.size(); ++i) {
    const ops::OpParamDef& parameter = prototype.tensors[i];
    const void* const handle = given.tensors.begin()[i];
    if (handle == nullptr) {
      if (parameter.presence != ops::OPTIONAL)
        throw Error(ACLNN_ERR_PARAM_NULLPTR, parameter.name + " is null");
    } else if (parameter.form == Form::kTensor ||
               (parameter.form == Form::kArray && given.arrays_are_tensors)) {
      arguments.tensors[i] = CheckedTensors(prototype, i, handle);
    } else {
      by_value.push_back(i);
    }
    if (parameter.has_computed_shape) {
      auto* const output = const_cast<aclTensor*>(static_cast<const aclTensor*>(handle));
      arguments.computed_shapes.push_back(
          {parameter.name, output, output ? output->elements() : 0});
    }
  }
  for (size_t i : by_value) {
    const ops::OpParamDef& parameter = prototype.tensors[i];
    aclDataType type = op::ToAclDataType(parameter.converted_to);
    for (size_t other = 0; other < prototype.input_count; ++other) {
      if (prototype.tensors[other].name == parameter.converted_like &&
          !arguments.tensors[other].empty()) {
        type = arguments.tensors[other].front().dtype;
      }
    }
    const HostTensor made = TensorOfValues(parameter, given.tensors.begin()[i], type);
    arguments.tensors[i] = {made.tensor};
    arguments.host_memory.push_back(made.memory);
  }
}

bool IsPlain(int format) { return !op::IsPrivateFormat(static_cast<ge::Format>(format)); }

// Formats without padding have the same bytes, so one may stand for another. CANN first takes them
// all for ND, unless the OpDef is strict.
enum class FormatMatch { kSame, kTakenForNd, kAnyPlain };

bool Fits(const ops::OpParamDef& parameter, size_t combination, const Tensor& tensor,
          FormatMatch match) {
  const int format = parameter.formats[combination];
  if (static_cast<int>(parameter.types[combination]) != tensor.dtype) return false;
  if (match == FormatMatch::kSame || !IsPlain(tensor.format)) return format == tensor.format;
  return match == FormatMatch::kTakenForNd ? format == ge::FORMAT_ND : IsPlain(format);
}

size_t FindCombination(const Prototype& prototype, const Arguments& arguments, bool is_strict) {
  const auto& tensors = arguments.tensors;
  for (FormatMatch match :
       {is_strict ? FormatMatch::kSame : FormatMatch::kTakenForNd, FormatMatch::kAnyPlain}) {
    for (size_t combination = 0; combination < prototype.combinations; ++combination) {
      bool fits = true;
      for (size_t i = 0; i < tensors.size(); ++i) {
        for (const Tensor& tensor : tensors[i])
          fits &= Fits(prototype.tensors[i], combination, tensor, match);
      }
      if (fits) return combination;
    }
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

// The tensor as tiling sees it. Its format is that of the combination whose kernel will run.
gert::Tensor Described(const ops::OpParamDef& parameter, size_t combination,
                       const std::string& name, const Tensor& tensor) {
  const op::Shape shape = op::ShapeOf(tensor.shape);
  gert::Tensor described(name, shape, static_cast<ge::DataType>(tensor.dtype),
                         parameter.formats[combination]);
  op::Strides strides(tensor.strides.begin(), tensor.strides.end());
  if (parameter.layout == Layout::kAny) {
    described.SetOffset(tensor.offset);
  } else {
    op::ToContiguousStrides(shape, strides);
  }
  for (int64_t step : strides) described.MutableStride().AppendStride(step);
  return described;
}

void LetTilingRead(const std::string& name, const Tensor& tensor, gert::Tensor& described,
                   Arguments& arguments) {
  if (!tensor.is_contiguous()) {
    throw Error(ACLNN_ERR_PARAM_INVALID, name + " must be contiguous, since tiling reads it");
  }
  if (tensor.storage == nullptr && tensor.elements() != 0) arguments.without_memory = name;
  described.PlaceOnHost(tensor.storage == nullptr ? nullptr : tensor.data());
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
      arguments.groups[group] = given ? text : "";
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

Arguments CheckArguments(const Registry& registry, const ops::OpDef& definition,
                         const Prototype& prototype, const Given& given) {
  const Package& package = *registry.package;
  Arguments arguments{{}, 0, {}, {}, Signature(definition.op_type), {}, {}, {}, {}, {}};
  arguments.groups.resize(definition.mc2.groups.size());
  TakeTensors(prototype, given, arguments);
  arguments.combination =
      FindCombination(prototype, arguments, definition.matches_formats_strictly);
  const uint64_t read_inputs = registry.TilingOf(definition).read_inputs;
  CallDescription& description = arguments.description;
  description.op_type = definition.op_type.c_str();
  for (size_t i = 0; i < prototype.tensors.size(); ++i) {
    const ops::OpParamDef& parameter = prototype.tensors[i];
    const bool is_input = i < prototype.input_count;
    const bool is_read =
        is_input && (parameter.is_read_by_tiling || parameter.form != Form::kTensor ||
                     (i < 64 && (read_inputs >> i & 1) != 0));
    const std::vector<Tensor>& checked = arguments.tensors[i];
    auto& described = (is_input ? description.inputs : description.outputs).emplace_back();
    described.is_counted_if_absent =
        parameter.presence == ops::OPTIONAL && !package.stands_for_l0op;
    for (const Tensor& tensor : checked) {
      const std::string name = TensorName(parameter, described.size());
      Summarize(arguments, name, dtype_name(tensor.dtype) + (" " + to_string(tensor.shape)));
      described.push_back(Described(parameter, arguments.combination, name, tensor));
      if (is_input && parameter.layout == Layout::kContiguous && !tensor.is_contiguous() &&
          arguments.refused_view.empty()) {
        arguments.refused_view = name;
      }
      if (is_read) LetTilingRead(name, tensor, described.back(), arguments);
    }
    for (const AgreedInput& agreed : package.agreed_inputs) {
      if (is_input && parameter.name == agreed.name) {
        SignInput(parameter, checked, agreed.free_axes, arguments.signature);
      }
    }
  }
  const auto& agreed = package.agreed_attributes;
  Signature never_compared(definition.op_type);
  const void* const* value = given.attributes.begin();
  for (const ops::OpAttrDef& attribute : definition.attributes) {
    const bool must_agree = std::count(agreed.begin(), agreed.end(), attribute.name) != 0;
    AddAttribute(definition, attribute, *value++, arguments,
                 must_agree ? arguments.signature : never_compared);
  }
  return arguments;
}

}  // namespace comm_ops::host
