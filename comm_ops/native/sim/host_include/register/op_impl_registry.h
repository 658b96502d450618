// Registration of tiling and inference functions apart from the OpDef.
#pragma once

#include "comm_ops_host/registry.h"
#include "exe_graph/runtime/exe_res_generation_context.h"
#include "exe_graph/runtime/infer_shape_context.h"
#include "exe_graph/runtime/tiling_context.h"

namespace comm_ops::host {

using TilingFunction = ge::graphStatus (*)(gert::TilingContext*);
using InferShapeFunction = ge::graphStatus (*)(gert::InferShapeContext*);
using InferShapeRangeFunction = ge::graphStatus (*)(gert::InferShapeRangeContext*);
using InferDataTypeFunction = ge::graphStatus (*)(gert::InferDataTypeContext*);

struct TilingFunctions {
  TilingFunction tiling = nullptr;
  ge::graphStatus (*parse)(gert::TilingParseContext*) = nullptr;
  std::shared_ptr<void> (*new_compile_info)() = nullptr;
  uint64_t read_inputs = 0;  // a bit for each input of the OpDef whose values tiling reads
};

TilingFunctions& TilingFunctionsOf(Registry* registry, const char* op_type);

}  // namespace comm_ops::host

namespace gert {

enum TilingPlacement { TILING_ON_HOST, TILING_ON_AICPU };

class OpImplRegisterV2 {
  using Indices = std::initializer_list<int32_t>;

 public:
  using TilingKernelFunc = comm_ops::host::TilingFunction;
  using TilingParseFunc = ge::graphStatus (*)(TilingParseContext*);
  using InferShapeKernelFunc = comm_ops::host::InferShapeFunction;
  using InferShapeRangeKernelFunc = comm_ops::host::InferShapeRangeFunction;
  using InferDataTypeKernelFunc = comm_ops::host::InferDataTypeFunction;
  using OP_CHECK_FUNC_V2 = ge::graphStatus (*)(const OpCheckContext*, ge::AscendString&);

  explicit OpImplRegisterV2(comm_ops::host::TilingFunctions& functions) : functions_(&functions) {}

  OpImplRegisterV2& Tiling(TilingKernelFunc tiling, size_t /*max_data_size*/ = 0) {
    functions_->tiling = tiling;
    return *this;
  }
  template <typename CompileInfo>
  OpImplRegisterV2& TilingParse(TilingParseFunc parse) {
    functions_->parse = parse;
    functions_->new_compile_info = []() -> std::shared_ptr<void> {
      return std::make_shared<CompileInfo>();
    };
    return *this;
  }
  OpImplRegisterV2& TilingInputsDataDependency(Indices inputs,
                                               std::initializer_list<TilingPlacement> = {}) {
    for (int32_t input : inputs) {
      if (input >= 0 && input < 64) functions_->read_inputs |= uint64_t{1} << input;
    }
    return *this;
  }
  // The values that inference reads are on the host for tiling too.
  OpImplRegisterV2& InputsDataDependency(Indices inputs) {
    return TilingInputsDataDependency(inputs);
  }

  // These serve graph mode, or choose among binaries that compute the same.
  OpImplRegisterV2& InferShape(InferShapeKernelFunc) { return *this; }
  OpImplRegisterV2& InferShapeRange(InferShapeRangeKernelFunc) { return *this; }
  OpImplRegisterV2& InferDataType(InferDataTypeKernelFunc) { return *this; }
  OpImplRegisterV2& InferOutDataTypeSameWithFirstInput() { return *this; }
  OpImplRegisterV2& OutputShapeDependOnCompute(Indices) { return *this; }
  OpImplRegisterV2& NullableOutputs(Indices) { return *this; }
  OpImplRegisterV2& HostInputs(Indices) { return *this; }
  OpImplRegisterV2& CheckSupport(OP_CHECK_FUNC_V2) { return *this; }
  OpImplRegisterV2& OpSelectFormat(OP_CHECK_FUNC_V2) { return *this; }
  OpImplRegisterV2& GenSimplifiedKey(ge::graphStatus (*)(TilingContext*, char*)) { return *this; }
  // Only a graph's node has such attributes.
  template <typename... Default>
  OpImplRegisterV2& PrivateAttr(const char*, const Default&...) {
    return *this;
  }

 private:
  comm_ops::host::TilingFunctions* functions_;
};
using OpImplKernelRegistry = OpImplRegisterV2;  // for its function types

}  // namespace gert

#define IMPL_OP(op_type)                                                             \
  [[maybe_unused]] static ::gert::OpImplRegisterV2 COMM_OPS_UNIQUE(comm_ops_impl_) = \
      ::gert::OpImplRegisterV2(                                                      \
          ::comm_ops::host::TilingFunctionsOf(::comm_ops::host::LibraryRegistry(), #op_type))
#define IMPL_OP_OPTILING(op_type) IMPL_OP(op_type)
#define IMPL_OP_INFERSHAPE(op_type) IMPL_OP(op_type)
