#include "host/prototype.h"

#include <stdexcept>
#include <utility>

namespace comm_ops::host {
namespace {

using ops::OpParamDef;

void AppendWithOverrides(std::vector<OpParamDef>& tensors, const std::list<OpParamDef>& general,
                         const std::list<OpParamDef>& on_soc) {
  for (OpParamDef tensor : general) {
    for (const OpParamDef& other : on_soc) {
      if (other.name != tensor.name) continue;
      const OpParamDef base = std::exchange(tensor, other);
      if (other.types.empty()) tensor.types = base.types;
      if (other.formats.empty()) tensor.formats = base.formats;
    }
    tensors.push_back(tensor);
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

const OpParamDef& InputNamed(const Prototype& prototype, const std::string& name) {
  for (size_t i = 0; i < prototype.input_count; ++i) {
    if (prototype.tensors[i].name == name) return prototype.tensors[i];
  }
  throw std::invalid_argument("Follow names " + name + ", which is no input");
}

}  // namespace

Prototype PrototypeOn(const ops::OpDef& definition, const std::string& soc) {
  const ops::OpAICoreConfig& config = definition.ai_core.configs.at(soc);
  Prototype prototype;
  AppendWithOverrides(prototype.tensors, definition.inputs, config.inputs);
  prototype.input_count = prototype.tensors.size();
  AppendWithOverrides(prototype.tensors, definition.outputs, config.outputs);

  size_t period = ColumnLength(prototype.tensors);
  size_t& combinations = prototype.combinations = period;
  for (const OpParamDef& tensor : prototype.tensors) {
    if (tensor.types_are_choices) combinations *= std::max<size_t>(tensor.types.size(), 1);
    if (tensor.formats_are_choices) combinations *= std::max<size_t>(tensor.formats.size(), 1);
  }
  for (OpParamDef& tensor : prototype.tensors) {
    Spread(tensor.types, tensor.types_are_choices, combinations, period);
    Spread(tensor.formats, tensor.formats_are_choices, combinations, period);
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
