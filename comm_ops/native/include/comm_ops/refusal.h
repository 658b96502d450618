// How an operator's two stages tell the runtime about a call that this rank will not make.
//
// Each communicator counts such calls, and ranks compare their counts in the next call. Otherwise
// peers would pair the call that they are waiting in with this rank's next one.
#pragma once

#include <initializer_list>

#include "comm_ops/communicator.h"
#include "comm_ops/executor.h"

namespace comm_ops {

// A fault in what may differ between ranks, such as a batch that is too long. Peers cannot be
// expected to share it; see StageOne::run.
class COMM_OPS_API RankError : public Error {
 public:
  explicit RankError(const std::string& message, int32_t code = ACLNN_ERR_PARAM_INVALID);
};

// Lives as long as a stage one runs. One stage one may call another; only the outermost counts.
class COMM_OPS_API StageOne {
 public:
  StageOne();
  ~StageOne();
  StageOne(const StageOne&) = delete;
  StageOne& operator=(const StageOne&) = delete;

  // Returns `status`. Unless that is 0, the call counts as refused on the groups with these names,
  // for the reason that was recorded last. A name that is null or unknown could mean any group, so
  // it counts on all of this rank's; only a name after the first may be empty.
  aclnnStatus end(aclnnStatus status, const char* op_type, const char* const* groups,
                  size_t count) const;
  aclnnStatus end(aclnnStatus status, const char* op_type,
                  std::initializer_list<const char*> groups) const {
    return status == ACLNN_SUCCESS ? status : end(status, op_type, groups.begin(), groups.size());
  }

  // guarded() and end() in one, for an operator whose ranks may differ in their shapes. After a
  // RankError the call is rejected, as by commOpsCommReject, and not counted as refused.
  template <class Body>
  aclnnStatus run(const char* op_type, std::initializer_list<const char*> groups,
                  Body&& body) const {
    bool rejected = false;
    const aclnnStatus status = guarded([&] {
      try {
        body();
      } catch (const RankError& error) {
        rejected = true;
        throw Error(error.code(), reject(op_type, groups.begin(), groups.size(), error.what()));
      }
    });
    return rejected ? status : end(status, op_type, groups);
  }

 private:
  // Gives the message for this rank.
  std::string reject(const char* op_type, const char* const* groups, size_t count,
                     const std::string& reason) const;

  uint64_t errors_before_;
};

// make_executor() for a kernel that makes calls on `groups`; null ones are left out. If stage two
// is refused, or the kernel throws or is dropped from its stream, that counts on each of them.
COMM_OPS_API aclOpExecutor* make_collective_executor(
    const char* op_type, uint64_t workspace_bytes,
    const std::vector<std::shared_ptr<Communicator>>& groups, Kernel kernel);

// Stage two of this executor will return `refusal` at once, and launch nothing.
COMM_OPS_API void refuse_in_stage_two(aclOpExecutor* executor, const Error& refusal);

// For a call that names no group where it could: its failure counts on all groups of this rank.
COMM_OPS_API void count_on_all_groups(aclOpExecutor* executor);

// launch() for such an operator: an executor that does not exist counts on all groups of this rank.
COMM_OPS_API aclnnStatus launch_collective(void* workspace, uint64_t workspace_bytes,
                                           aclOpExecutor* executor, aclrtStream stream);

}  // namespace comm_ops
