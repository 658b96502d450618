// One rank's view of a group. Data moves through a Call (call.h).
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "comm_ops/error.h"

namespace comm_ops {

constexpr uint32_t kMaxRanks = 64;

class COMM_OPS_API Communicator {
 public:
  virtual ~Communicator() = default;

  virtual uint32_t rank() const = 0;
  virtual uint32_t size() const = 0;
  virtual const std::string& name() const = 0;
  // False if data goes through gloo or MPI.
  virtual bool shares_memory() const = 0;
  // The most that one exchange carries from a rank; the same on all ranks. It is HCCL_BUFFSIZE,
  // divided by the rank count if memory is not shared.
  virtual uint64_t window_bytes() const = 0;

  // Fails every rank's present and future calls, blaming this rank. The first fault is kept.
  virtual void abort(const std::string& reason) = 0;

  // New functions go below, so that installed packages still find those above.

  // HCCL_BUFFSIZE in bytes, as rank 0 had it when the communicator was made.
  virtual uint64_t configured_bytes() const = 0;
};

// For stage one: the communicator that HcclGetCommName called `group`. Throws
// ACLNN_ERR_PARAM_NULLPTR or ACLNN_ERR_PARAM_INVALID.
COMM_OPS_API std::shared_ptr<Communicator> find_communicator(const char* group);

}  // namespace comm_ops
