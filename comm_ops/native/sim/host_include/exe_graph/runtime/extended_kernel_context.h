// The part of a call that tiling and inference contexts share.
#pragma once

#include <optional>
#include <vector>

#include "exe_graph/runtime/runtime_attrs.h"
#include "exe_graph/runtime/tensor.h"

namespace comm_ops::host {

// Tensors are in OpDef order; an absent optional one is empty.
struct CallDescription {
  const char* op_type = "";
  std::vector<std::optional<gert::Tensor>> inputs;
  std::vector<std::optional<gert::Tensor>> outputs;
  gert::RuntimeAttrs attributes;
};

}  // namespace comm_ops::host

namespace gert {

class ComputeNodeInfo {
 public:
  explicit ComputeNodeInfo(const comm_ops::host::CallDescription& call) : call_(call) {}

  const char* GetNodeName() const { return call_.op_type; }
  const char* GetNodeType() const { return call_.op_type; }
  const RuntimeAttrs* GetAttrs() const { return &call_.attributes; }
  size_t GetIrInputsNum() const { return call_.inputs.size(); }
  size_t GetIrOutputsNum() const { return call_.outputs.size(); }
  // These count the tensors that are present.
  size_t GetInputsNum() const;
  size_t GetOutputsNum() const;

 private:
  const comm_ops::host::CallDescription& call_;
};

// As in CANN, GetInput...(i) counts only the inputs that are present, while
// GetOptionalInput...(i) and GetRequiredInput...(i) take the position in the OpDef.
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
  const Tensor* GetOptionalInputTensor(size_t ir_index) const;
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
  const CompileTimeTensorDesc* GetOutputDesc(size_t index) const { return Output(index); }

 protected:
  const Tensor* Output(size_t index) const;

 private:
  const comm_ops::host::CallDescription& call_;
  ComputeNodeInfo node_;
};

}  // namespace gert
