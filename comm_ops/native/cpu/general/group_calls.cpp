#include "general/group_calls.h"

#include "checks.h"

namespace comm_ops::cpu {

std::shared_ptr<Communicator> find_unless_empty(const char* group) {
  return *group ? find_communicator(group) : nullptr;
}

void require_group_size(const char* name, int64_t value,
                        const std::shared_ptr<Communicator>& group) {
  if (group || value != 1) require_rank_count(name, value, group ? group->size() : 0);
}

void require_own_rank(const char* name, int64_t value, const std::shared_ptr<Communicator>& group) {
  const int64_t rank = group ? group->rank() : 0;
  if (value == rank) return;
  throw Error(ACLNN_ERR_PARAM_INVALID, name + (" is " + std::to_string(value)) +
                                           ", but this is rank " + std::to_string(rank) +
                                           " of the group");
}

GroupCalls::GroupCalls(std::initializer_list<Group> groups, const Signature& signature) {
  const auto exists = [](const Group& group) { return group.communicator != nullptr; };
  const bool several = std::count_if(groups.begin(), groups.end(), exists) > 1;
  Signature next = signature;
  std::optional<Error> refusal;
  for (const Group& group : groups) {
    std::optional<Call>& call = calls_.emplace_back();
    if (!exists(group)) continue;
    call.emplace(*group.communicator, signatures_.emplace_back(next));
    if (!several) continue;
    try {
      call->barrier();
    } catch (const Error& error) {
      if (error.code() != ACLNN_ERR_PARAM_INVALID) throw;
      if (!refusal) refusal = error;
    }
    next.text(std::string("call on ") + group.name, refusal ? "refused" : "accepted");
  }
  if (!refusal) return;
  // A Call that is left unfinished would break its communicator.
  finish();
  throw *refusal;
}

void GroupCalls::finish() {
  for (std::optional<Call>& call : calls_) {
    if (call) call->finish();
  }
}

}  // namespace comm_ops::cpu
