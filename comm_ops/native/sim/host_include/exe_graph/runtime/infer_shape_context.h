// Shape and type inference serves graph mode. An aclnn caller passes its outputs ready made, so
// these functions are compiled and never called, here as in CANN.
#pragma once

#include <vector>

#include "exe_graph/runtime/extended_kernel_context.h"

namespace gert {

class InferShapeContext : public ExtendedKernelContext {
 public:
  const Shape* GetInputShape(size_t index) const { return ShapeOf(GetInputTensor(index)); }
  const Shape* GetOptionalInputShape(size_t ir_index) const {
    return ShapeOf(GetOptionalInputTensor(ir_index));
  }
  const Shape* GetRequiredInputShape(size_t ir_index) const {
    return GetOptionalInputShape(ir_index);
  }
  const Shape* GetDynamicInputShape(size_t ir_index, size_t in_list) const {
    return ShapeOf(GetDynamicInputTensor(ir_index, in_list));
  }
  Shape* GetOutputShape(size_t index) {
    return index < outputs_.size() ? &outputs_[index] : nullptr;
  }

 private:
  static const Shape* ShapeOf(const Tensor* tensor) {
    return tensor == nullptr ? nullptr : &tensor->GetOriginShape();
  }
  std::vector<Shape> outputs_;
};

class InferDataTypeContext : public ExtendedKernelContext {
 public:
  ge::DataType GetInputDataType(size_t index) const { return TypeOf(GetInputTensor(index)); }
  ge::DataType GetOptionalInputDataType(size_t ir_index) const {
    return TypeOf(GetOptionalInputTensor(ir_index));
  }
  ge::DataType GetRequiredInputDataType(size_t ir_index) const {
    return GetOptionalInputDataType(ir_index);
  }
  ge::DataType GetDynamicInputDataType(size_t ir_index, size_t in_list) const {
    return TypeOf(GetDynamicInputTensor(ir_index, in_list));
  }
  ge::DataType GetOutputDataType(size_t index) const {
    return index < outputs_.size() ? outputs_[index] : ge::DT_UNDEFINED;
  }
  ge::graphStatus SetOutputDataType(size_t index, ge::DataType type) {
    if (index >= outputs_.size()) return ge::GRAPH_FAILED;
    outputs_[index] = type;
    return ge::GRAPH_SUCCESS;
  }

 private:
  static ge::DataType TypeOf(const Tensor* tensor) {
    return tensor == nullptr ? ge::DT_UNDEFINED : tensor->GetDataType();
  }
  std::vector<ge::DataType> outputs_;
};

template <typename T>
class Range {
 public:
  Range() = default;
  Range(T* least, T* most) : min_(least), max_(most) {}
  explicit Range(T* only) : Range(only, only) {}
  T* GetMin() const { return min_; }
  T* GetMax() const { return max_; }
  void SetMin(T* least) { min_ = least; }
  void SetMax(T* most) { max_ = most; }
  bool operator==(const Range& other) const { return *min_ == *other.min_ && *max_ == *other.max_; }

 private:
  T* min_ = nullptr;
  T* max_ = nullptr;
};
using TensorRange = Range<Tensor>;

// Only graph mode knows ranges, so a call has none.
class InferShapeRangeContext : public ExtendedKernelContext {
 public:
  const Range<Shape>* GetInputShapeRange(size_t) const { return nullptr; }
  const Range<Shape>* GetOptionalInputShapeRange(size_t) const { return nullptr; }
  const Range<Shape>* GetRequiredInputShapeRange(size_t) const { return nullptr; }
  const Range<Shape>* GetDynamicInputShapeRange(size_t, size_t) const { return nullptr; }
  const TensorRange* GetInputTensorRange(size_t) const { return nullptr; }
  const TensorRange* GetOptionalInputTensorRange(size_t) const { return nullptr; }
  const TensorRange* GetRequiredInputTensorRange(size_t) const { return nullptr; }
  const TensorRange* GetDynamicInputTensorRange(size_t, size_t) const { return nullptr; }
  Range<Shape>* GetOutputShapeRange(size_t) { return nullptr; }
};

}  // namespace gert
