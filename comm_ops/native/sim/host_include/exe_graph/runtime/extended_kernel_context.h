// The part of a call that tiling and inference contexts share.
#pragma once

#include "comm_ops_host/standard_library.h"
#include "exe_graph/runtime/runtime_attrs.h"
#include "exe_graph/runtime/tensor.h"

namespace comm_ops::host {

// The tensors of one input or output of the OpDef: none if it is absent, many if it is a list.
struct ParameterTensors : std::vector<gert::Tensor> {
  bool is_counted_if_absent = false;

  size_t Places() const { return empty() && is_counted_if_absent ? 1 : size(); }
};
using TensorsByParameter = std::vector<ParameterTensors>;

struct CallDescription {
  const char* op_type = "";
  TensorsByParameter inputs;
  TensorsByParameter outputs;
  gert::RuntimeAttrs attributes;
};

}  // namespace comm_ops::host

namespace gert {

// Where the tensors of one input or output of the OpDef lie among those that are present.
class AnchorInstanceInfo {
 public:
  AnchorInstanceInfo(size_t start, size_t count) : start_(start), count_(count) {}
  size_t GetInstanceStart() const { return start_; }
  size_t GetInstanceNum() const { return count_; }

 private:
  size_t start_;
  size_t count_;
};

class ComputeNodeInfo {
 public:
  explicit ComputeNodeInfo(const comm_ops::host::CallDescription& call);

  const char* GetNodeName() const { return call_.op_type; }
  const char* GetNodeType() const { return call_.op_type; }
  const RuntimeAttrs* GetAttrs() const { return &call_.attributes; }
  size_t GetIrInputsNum() const { return call_.inputs.size(); }
  size_t GetIrOutputsNum() const { return call_.outputs.size(); }
  // These count as the plain indices below do.
  size_t GetInputsNum() const;
  size_t GetOutputsNum() const;
  const AnchorInstanceInfo* GetInputInstanceInfo(size_t ir_index) const {
    return ir_index < inputs_.size() ? &inputs_[ir_index] : nullptr;
  }
  const AnchorInstanceInfo* GetOutputInstanceInfo(size_t ir_index) const {
    return ir_index < outputs_.size() ? &outputs_[ir_index] : nullptr;
  }
  const CompileTimeTensorDesc* GetInputTdInfo(size_t index) const;
  const CompileTimeTensorDesc* GetOutputTdInfo(size_t index) const;

 private:
  const comm_ops::host::CallDescription& call_;
  std::vector<AnchorInstanceInfo> inputs_;
  std::vector<AnchorInstanceInfo> outputs_;
};

// As in CANN, GetInput...(i) counts each tensor of a list, and may count absent ones, while
// GetOptionalInput...(i), GetRequiredInput...(i) and GetDynamicInput...(i, j) take the position in
// the OpDef.
class ExtendedKernelContext {
 public:
  explicit ExtendedKernelContext(const comm_ops::host::CallDescription& call)
      : call_(call), node_(call) {}

  const char* GetNodeName() const { return call_.op_type; }
  const char* GetNodeType() const { return call_.op_type; }
  const RuntimeAttrs* GetAttrs() const { return &call_.attributes; }
  const ComputeNodeInfo* GetComputeNodeInfo() const { return &node_; }
  size_t GetComputeNodeInputNum() const { return node_.GetInputsNum(); }
  size_t GetComputeNodeOutputNum() const { return node_.GetOutputsNum(); }

  const Tensor* GetInputTensor(size_t index) const;
  const Tensor* GetDynamicInputTensor(size_t ir_index, size_t in_list) const;
  const Tensor* GetOptionalInputTensor(size_t ir_index) const {
    return GetDynamicInputTensor(ir_index, 0);
  }
  const Tensor* GetRequiredInputTensor(size_t ir_index) const {
    return GetOptionalInputTensor(ir_index);
  }
  const CompileTimeTensorDesc* GetInputDesc(size_t index) const { return GetInputTensor(index); }
  const CompileTimeTensorDesc* GetOptionalInputDesc(size_t ir_index) const {
    return GetOptionalInputTensor(ir_index);
  }
  const CompileTimeTensorDesc* GetRequiredInputDesc(size_t ir_index) const {
    return GetOptionalInputTensor(ir_index);
  }
  const CompileTimeTensorDesc* GetDynamicInputDesc(size_t ir_index, size_t in_list) const {
    return GetDynamicInputTensor(ir_index, in_list);
  }
  const CompileTimeTensorDesc* GetOutputDesc(size_t index) const { return Output(index); }
  const AnchorInstanceInfo* GetIrInputInstanceInfo(size_t ir_index) const {
    return node_.GetInputInstanceInfo(ir_index);
  }
  const AnchorInstanceInfo* GetIrOutputInstanceInfo(size_t ir_index) const {
    return node_.GetOutputInstanceInfo(ir_index);
  }

 protected:
  const Tensor* Output(size_t index) const;

 private:
  const comm_ops::host::CallDescription& call_;
  ComputeNodeInfo node_;
};

}  // namespace gert
