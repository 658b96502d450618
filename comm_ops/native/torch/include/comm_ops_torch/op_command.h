// torch_npu's OpCommand, as far as it runs a handler. The handler runs at once.
#pragma once

#include <functional>
#include <string>
#include <utility>

#include "comm_ops_torch/tensors.h"

namespace at_npu::native {

using PROC_FUNC = std::function<int()>;

class OpCommand {
 public:
  OpCommand() = default;
  OpCommand(const OpCommand&) = delete;
  OpCommand& operator=(const OpCommand&) = delete;

  OpCommand& Name(const std::string& name) {
    name_ = name;
    return *this;
  }
  OpCommand& SetCustomHandler(PROC_FUNC handler) {
    handler_ = std::move(handler);
    return *this;
  }
  // These describe a call of one of CANN's operators. A handler gets nothing from them.
  template <class... Words>
  OpCommand& Input(const Words&...) {
    return *this;
  }
  template <class... Words>
  OpCommand& InputWithoutContiguous(const Words&...) {
    return *this;
  }
  OpCommand& Inputs(at::TensorList) { return *this; }
  template <class... Words>
  OpCommand& Output(const Words&...) {
    return *this;
  }
  template <class... Words>
  OpCommand& Attr(const Words&...) {
    return *this;
  }
  OpCommand& Sync() { return *this; }

  void Run() {
    TORCH_CHECK(handler_, "OpCommand \"", name_,
                "\" has no SetCustomHandler, and the simulator does not have CANN's own operators");
    RunOpApi(name_, handler_);
  }

  static void RunOpApi(const std::string& name, const PROC_FUNC& handler, bool = false) {
    const int status = handler();
    comm_ops::torch_bridge::synchronize();
    TORCH_CHECK(status == 0, "the handler of ", name, " returned ", status);
  }
  static void RunOpApiV2(const std::string& name, const PROC_FUNC& handler, bool = false) {
    RunOpApi(name, handler);
  }
  static void RunOpApiV3(const std::string& name, const PROC_FUNC& handler, bool = false,
                         c10_npu::NPUStream* = nullptr) {
    RunOpApi(name, handler);
  }

 private:
  std::string name_;
  PROC_FUNC handler_;
};

}  // namespace at_npu::native
