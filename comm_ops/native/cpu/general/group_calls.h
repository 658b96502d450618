// An operator's groups: the arguments that describe them, and one Call on each.
#pragma once

#include <deque>
#include <optional>

#include "comm_ops/call.h"

namespace comm_ops::cpu {

// For a group after the first, where "" stands for none.
std::shared_ptr<Communicator> find_unless_empty(const char* group);

// An empty group is null. Its size may be given as 0 or 1, and this rank's number in it is 0.
void require_group_size(const char* name, int64_t value,
                        const std::shared_ptr<Communicator>& group);
void require_own_rank(const char* name, int64_t value, const std::shared_ptr<Communicator>& group);

class GroupCalls {
 public:
  struct Group {
    const char* name;
    Communicator* communicator;  // null if it is empty
  };

  // With more than one communicator, it compares the signature on all before it returns, so that
  // a disagreement in one of them stops the ranks of the others too.
  GroupCalls(std::initializer_list<Group> groups, const Signature& signature);

  // Null for an empty group.
  Call* operator[](size_t place) { return calls_[place] ? &*calls_[place] : nullptr; }
  void finish();

 private:
  std::deque<Signature> signatures_;
  std::deque<std::optional<Call>> calls_;
};

}  // namespace comm_ops::cpu
