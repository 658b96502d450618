// Registration of tiling and inference functions apart from the OpDef.
#pragma once

// CANN's headers bring these in, and operators rely on that.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <vector>

#include "comm_ops_host/registry.h"
#include "exe_graph/runtime/infer_shape_context.h"
#include "exe_graph/runtime/tiling_context.h"
#include "securec.h"

using std::string;  // as CANN's headers do

namespace comm_ops::host {

using TilingFunction = ge::graphStatus (*)(gert::TilingContext*);
using InferShapeFunction = ge::graphStatus (*)(gert::InferShapeContext*);
using InferDataTypeFunction = ge::graphStatus (*)(gert::InferDataTypeContext*);

struct TilingFunctions {
  TilingFunction tiling = nullptr;
  ge::graphStatus (*parse)(gert::TilingParseContext*) = nullptr;
  std::shared_ptr<void> (*new_compile_info)() = nullptr;
};

TilingFunctions& TilingFunctionsOf(Registry* registry, const char* op_type);

}  // namespace comm_ops::host

namespace gert {

class OpImplRegisterV2 {
 public:
  explicit OpImplRegisterV2(comm_ops::host::TilingFunctions& functions) : functions_(&functions) {}

  OpImplRegisterV2& Tiling(comm_ops::host::TilingFunction tiling, size_t /*max_data_size*/ = 0) {
    functions_->tiling = tiling;
    return *this;
  }
  template <typename CompileInfo>
  OpImplRegisterV2& TilingParse(ge::graphStatus (*parse)(TilingParseContext*)) {
    functions_->parse = parse;
    functions_->new_compile_info = []() -> std::shared_ptr<void> {
      return std::make_shared<CompileInfo>();
    };
    return *this;
  }
  OpImplRegisterV2& InferShape(comm_ops::host::InferShapeFunction) { return *this; }
  OpImplRegisterV2& InferDataType(comm_ops::host::InferDataTypeFunction) { return *this; }

 private:
  comm_ops::host::TilingFunctions* functions_;
};

}  // namespace gert

#define IMPL_OP(op_type)                                                             \
  [[maybe_unused]] static ::gert::OpImplRegisterV2 COMM_OPS_UNIQUE(comm_ops_impl_) = \
      ::gert::OpImplRegisterV2(                                                      \
          ::comm_ops::host::TilingFunctionsOf(::comm_ops::host::LibraryRegistry(), #op_type))
#define IMPL_OP_OPTILING(op_type) IMPL_OP(op_type)
#define IMPL_OP_INFERSHAPE(op_type) IMPL_OP(op_type)
