#include "host/prototype.h"

#include <stdexcept>
#include <utility>

#include "opdev/data_type_utils.h"

namespace comm_ops::host {
namespace {

using ops::OpParamDef;

using Form = OpParamDef::Form;

// CANN generates the entry from the general definition. It passes values that tiling depends on as
// an array, if they are all float, all bool, or integers that may be int64.
Form FormOf(const OpParamDef& input) {
  if (!input.is_read_by_tiling || input.form != Form::kTensor || input.presence == ops::DYNAMIC) {
    return input.form;
  }
  const std::set<ge::DataType> types(input.types.begin(), input.types.end());
  const auto is_integer = [](ge::DataType type) { return op::IsIntegralType(type); };
  const bool fits =
      types == std::set{ge::DT_FLOAT} || types == std::set{ge::DT_BOOL} ||
      (types.count(ge::DT_INT64) != 0 && std::all_of(types.begin(), types.end(), is_integer));
  return fits ? Form::kArray : Form::kTensor;
}

void Override(OpParamDef& tensor, const OpParamDef& on_soc) {
  const OpParamDef general = std::exchange(tensor, on_soc);
  if (on_soc.types.empty()) {
    tensor.types = general.types;
    tensor.kernel_types = general.kernel_types;
    tensor.types_are_choices = general.types_are_choices;
  }
  if (on_soc.formats.empty()) {
    tensor.formats = general.formats;
    tensor.formats_are_choices = general.formats_are_choices;
  }
  tensor.form = general.form;
  tensor.layout = general.layout;
  tensor.is_read_by_tiling |= general.is_read_by_tiling;
  tensor.has_computed_shape |= general.has_computed_shape;
}

std::vector<OpParamDef> Merged(const std::list<OpParamDef>& general,
                               const std::list<OpParamDef>& on_soc, bool are_inputs) {
  std::vector<OpParamDef> tensors(general.begin(), general.end());
  for (const OpParamDef& other : on_soc) {
    const auto is_same = [&](const OpParamDef& tensor) { return tensor.name == other.name; };
    if (std::none_of(tensors.begin(), tensors.end(), is_same)) tensors.push_back(other);
  }
  for (OpParamDef& tensor : tensors) {
    tensor.form = are_inputs ? FormOf(tensor) : Form::kTensor;
    for (const OpParamDef& other : on_soc) {
      if (other.name == tensor.name) Override(tensor, other);
    }
    if (tensor.form == Form::kTensor) continue;
    // Values have no format, and a converted scalar has only the type that it is converted to.
    tensor.formats.clear();
    if (tensor.converted_to != ge::DT_UNDEFINED) tensor.DataTypeList({tensor.converted_to});
    if (!tensor.converted_like.empty()) {
      tensor.DataType({}).Follow(tensor.converted_like.c_str(), ops::FollowType::DTYPE);
    }
  }
  return tensors;
}

// In the entry that CANN generates, one AutoContiguous has all views copied, and IgnoreContiguous
// does nothing for a list.
void SettleLayouts(std::vector<OpParamDef>& inputs) {
  using Layout = OpParamDef::Layout;
  const bool copies = std::any_of(inputs.begin(), inputs.end(), [](const OpParamDef& input) {
    return input.layout == Layout::kMadeContiguous;
  });
  for (OpParamDef& input : inputs) {
    if (input.layout == Layout::kAny && input.presence != ops::DYNAMIC) continue;
    input.layout = copies ? Layout::kMadeContiguous : Layout::kContiguous;
  }
}

// The common length of the lists that are matched by position.
size_t ColumnLength(const std::vector<OpParamDef>& tensors) {
  size_t length = 0;
  const auto require = [&](const OpParamDef& tensor, const char* list, size_t size) {
    if (size == 0) return;
    if (length != 0 && size != length) {
      throw std::invalid_argument(std::string(list) + " of " + tensor.name + " has " +
                                  std::to_string(size) + " entries, but an earlier list has " +
                                  std::to_string(length));
    }
    length = size;
  };
  for (const OpParamDef& tensor : tensors) {
    if (!tensor.types_are_choices) require(tensor, "DataType", tensor.types.size());
    if (!tensor.formats_are_choices) require(tensor, "Format", tensor.formats.size());
  }
  return std::max<size_t>(length, 1);
}

// Each list of choices is one digit of the combination's number; `period` is that digit's weight.
template <typename Value>
void Spread(std::vector<Value>& values, bool are_choices, size_t combinations, size_t& period) {
  if (values.empty()) return;
  const std::vector<Value> given = std::exchange(values, {});
  for (size_t i = 0; i < combinations; ++i) {
    values.push_back(given[(are_choices ? i / period : i) % given.size()]);
  }
  if (are_choices) period *= given.size();
}

// Spreads a list that has an entry for each of the tensor's types, or one for all, as those are.
template <typename Value>
void SpreadLikeTypes(std::vector<Value>& values, const char* list, const OpParamDef& tensor,
                     size_t combinations, size_t period) {
  if (values.size() > 1 && values.size() != tensor.types.size()) {
    throw std::invalid_argument(std::string(list) + " of " + tensor.name +
                                " must have an entry for each of its types");
  }
  Spread(values, tensor.types_are_choices, combinations, period);
}

const OpParamDef& InputNamed(const Prototype& prototype, const std::string& name) {
  for (size_t i = 0; i < prototype.input_count; ++i) {
    if (prototype.tensors[i].name == name) return prototype.tensors[i];
  }
  throw std::invalid_argument("Follow or To names " + name + ", which is no input");
}

}  // namespace

Prototype PrototypeOn(const ops::OpDef& definition, const std::string& soc) {
  const ops::OpAICoreConfig& config = definition.ai_core.configs.at(soc);
  Prototype prototype;
  prototype.tensors = Merged(definition.inputs, config.inputs, true);
  SettleLayouts(prototype.tensors);
  prototype.input_count = prototype.tensors.size();
  for (const OpParamDef& output : Merged(definition.outputs, config.outputs, false)) {
    prototype.tensors.push_back(output);
  }

  size_t period = ColumnLength(prototype.tensors);
  size_t& combinations = prototype.combinations = period;
  for (const OpParamDef& tensor : prototype.tensors) {
    if (tensor.types_are_choices) combinations *= std::max<size_t>(tensor.types.size(), 1);
    if (tensor.formats_are_choices) combinations *= std::max<size_t>(tensor.formats.size(), 1);
  }
  for (OpParamDef& tensor : prototype.tensors) {
    SpreadLikeTypes(tensor.kernel_types, "DataTypeForBinQuery", tensor, combinations, period);
    SpreadLikeTypes(tensor.initial_values, "InitValue", tensor, combinations, period);
    Spread(tensor.types, tensor.types_are_choices, combinations, period);
    Spread(tensor.formats, tensor.formats_are_choices, combinations, period);
  }
  for (OpParamDef& tensor : prototype.tensors) {
    if (!tensor.type_source.empty()) tensor.types = InputNamed(prototype, tensor.type_source).types;
    if (!tensor.format_source.empty()) {
      tensor.formats = InputNamed(prototype, tensor.format_source).formats;
    }
    if (tensor.types.empty()) throw std::invalid_argument(tensor.name + " has no DataType");
    if (tensor.formats.empty()) tensor.formats.assign(combinations, ge::FORMAT_ND);
  }
  return prototype;
}

}  // namespace comm_ops::host
