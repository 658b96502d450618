// What all ranks must agree on before a call moves data. Build it in stage one.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "comm_ops/tensor.h"

namespace comm_ops {

class COMM_OPS_API Signature {
 public:
  // As `free_axes`, it frees the number of axes too.
  static constexpr uint32_t kAnyShape = ~0u;

  explicit Signature(std::string_view operator_name);

  // Shape and dtype; null stands for an absent optional tensor.
  Signature& tensor(std::string_view name, const Tensor* tensor);
  // The same, but ranks may differ along some axes: bit i frees the i-th axis from the end.
  Signature& tensor(std::string_view name, const Tensor* tensor, uint32_t free_axes);
  Signature& integer(std::string_view name, int64_t value);
  Signature& integers(std::string_view name, const int64_t* values, size_t count);
  Signature& real(std::string_view name, double value);
  Signature& text(std::string_view name, std::string_view value);

  uint64_t hash() const { return hash_; }
  std::string_view operator_name() const;
  // Readable (field, value) pairs, such as ("shape of a", "240x256"); the operator comes first.
  std::vector<std::pair<std::string, std::string>> fields() const;

 private:
  void append(char kind, std::string_view name, const void* value, size_t value_bytes);

  // Fields are packed here and formatted only after a disagreement. Those that do not fit still
  // count in the hash.
  char packed_[500];
  uint32_t packed_bytes_ = 0;
  uint64_t hash_ = 0;
};

}  // namespace comm_ops
