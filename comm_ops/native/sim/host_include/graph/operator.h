// A node of a graph, as the functions for SetCheckSupport and its kin read it.
#pragma once

#include "comm_ops_host/standard_library.h"
#include "graph/tensor.h"

namespace ge {

using std::function;
using std::map;
using std::string;
using std::vector;

// Only graph mode has nodes. The class is abstract, so those functions compile, and nothing can
// call them.
class Operator {
 public:
  virtual std::string GetName() const = 0;
  virtual std::string GetOpType() const = 0;
  virtual graphStatus GetName(AscendString& name) const = 0;
  virtual graphStatus GetOpType(AscendString& type) const = 0;
  virtual size_t GetInputsSize() const = 0;
  virtual size_t GetOutputsSize() const = 0;
  virtual TensorDesc GetInputDesc(uint32_t index) const = 0;
  virtual TensorDesc GetOutputDesc(uint32_t index) const = 0;
  virtual TensorDesc GetInputDesc(const std::string& name) const = 0;
  virtual TensorDesc GetOutputDesc(const std::string& name) const = 0;
  virtual TensorDesc GetInputDescByName(const char* name) const = 0;
  virtual TensorDesc GetOutputDescByName(const char* name) const = 0;
  virtual TensorDesc GetDynamicInputDesc(const std::string& name, uint32_t index) const = 0;
  virtual TensorDesc GetDynamicOutputDesc(const std::string& name, uint32_t index) const = 0;
  virtual int32_t GetDynamicInputNum(const std::string& name) const = 0;
  virtual int32_t GetDynamicOutputNum(const std::string& name) const = 0;
  virtual graphStatus TryGetInputDesc(const std::string& name, TensorDesc& found) const = 0;
  virtual graphStatus GetInputConstData(const std::string& name, Tensor& data) const = 0;
  template <typename Value>
  graphStatus GetAttr(const std::string& name, Value& value) const {
    return ReadAttribute(name, &value);
  }

 protected:
  ~Operator() = default;
  virtual graphStatus ReadAttribute(const std::string& name, void* value) const = 0;
};

}  // namespace ge
