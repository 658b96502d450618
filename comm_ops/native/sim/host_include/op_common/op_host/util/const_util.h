// Reads the integers of an input whose values tiling depends on.
#pragma once

#include "op_common/log/log.h"

namespace comm_ops::host {

// Logs an error and gives nothing unless the tensor has integers of 32 or 64 bits.
std::optional<std::vector<int64_t>> IntegersOf(const gert::Tensor* tensor);

}  // namespace comm_ops::host

namespace Ops::Base {

using namespace ge;  // as CANN's header does

template <typename Stored, typename Value>
bool GetValueToInteger(const gert::Tensor* tensor, Value& value) {
  const Stored* values = tensor->GetData<Stored>();
  if (values == nullptr || tensor->GetSize() == 0) return false;
  value = static_cast<Value>(values[0]);
  return true;
}

template <typename Stored>
bool GetValueToShape(const gert::Tensor* tensor, gert::Shape& shape) {
  const Stored* values = tensor->GetData<Stored>();
  if (values == nullptr) return false;
  shape.SetScalar();
  for (int64_t i = 0; i < tensor->GetShapeSize(); ++i) shape.AppendDim(values[i]);
  return true;
}

template <typename Context, typename Value>
bool GetConstInt(const Context* context, int64_t input, Value& value) {
  const auto values = comm_ops::host::IntegersOf(context->GetInputTensor(input));
  if (!values || values->empty()) return false;
  value = static_cast<Value>(values->front());
  return true;
}

template <typename Context>
bool GetConstIntToShape(const Context* context, int64_t input, gert::Shape& shape) {
  const auto values = comm_ops::host::IntegersOf(context->GetInputTensor(input));
  if (!values) return false;
  shape.SetScalar();
  for (int64_t value : *values) shape.AppendDim(value);
  return true;
}

}  // namespace Ops::Base
