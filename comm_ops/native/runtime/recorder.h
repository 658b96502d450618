// What the runtime itself adds to a profile, beyond the spans of comm_ops/profile.h.
#pragma once

#include "comm_ops/profile.h"

namespace comm_ops {

// `operands` is JSON or empty.
void record_kernel(const char* op_type, const char* operands, uint64_t start);
// A device's first communicator gives it its rank.
void record_rank(int32_t device, uint32_t rank, uint32_t rank_count);

class KernelSpan {
 public:
  KernelSpan(const char* op_type, const char* operands)
      : op_type_(op_type), operands_(operands), start_(profiling() ? profile_clock() : 0) {}
  ~KernelSpan() {
    if (start_ != 0) record_kernel(op_type_, operands_, start_);
  }

 private:
  const char* op_type_;
  const char* operands_;
  uint64_t start_;
};

}  // namespace comm_ops
