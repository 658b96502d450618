#include "refusals.h"

#include <algorithm>

#include "comm_ops/refusal.h"
#include "endpoint.h"
#include "groups.h"
#include "stream.h"

namespace comm_ops {
namespace {

thread_local uint32_t stage_one_depth = 0;

Endpoints groups_named(const char* const* names, size_t count) {
  Endpoints groups;
  for (size_t place = 0; place < count; ++place) {
    if (place > 0 && names[place] != nullptr && *names[place] == '\0') continue;
    try {
      const auto group = std::static_pointer_cast<Endpoint>(find_communicator(names[place]));
      if (std::count(groups.begin(), groups.end(), group) == 0) groups.push_back(group);
    } catch (const Error&) {
      return groups_of_this_rank();
    }
  }
  return groups;
}

}  // namespace

void RefusalCount::add(uint64_t ticket, const std::string& reason) {
  const std::lock_guard lock(mutex_);
  const auto later = std::find_if(waiting_.begin(), waiting_.end(),
                                  [&](const auto& other) { return other.first > ticket; });
  waiting_.emplace(later, ticket, reason);
  any_waiting_ = true;
}

void RefusalCount::count_waiting(uint64_t ticket) {
  const std::lock_guard lock(mutex_);
  const uint64_t before = count_;
  for (; !waiting_.empty() && waiting_.front().first <= ticket; waiting_.pop_front()) {
    latest_reason_ = std::move(waiting_.front().second);
    ++count_;
  }
  any_waiting_ = !waiting_.empty();
  if (count_ != before) transport_.show_refusals(count_, latest_reason_);
}

std::string RefusalCount::latest_reason() const {
  const std::lock_guard lock(mutex_);
  return latest_reason_;
}

void refuse_call(const std::shared_ptr<Endpoint>& group, const std::string& reason) {
  if (group->inherited()) return;
  const uint64_t ticket = take_ticket();
  group->refusals().add(ticket, reason);
  // Peers must hear of it even if this rank never makes another call.
  after_queued_work(group->device(), [group, ticket] { group->refusals().through(ticket); });
}

void note_refusal(const Endpoints& groups, const std::string& reason) {
  for (const auto& group : groups) {
    if (group->counts_refusals) refuse_call(group, reason);
  }
}

void note_failure(const Endpoints& groups, const std::string& reason) {
  const uint64_t ticket = thread_context().ticket;
  for (const auto& group : groups) {
    if (!group->counts_refusals || group->inherited()) continue;
    group->refusals().add(ticket, reason);
    group->refusals().through(ticket);
  }
}

RankError::RankError(const std::string& message, int32_t code) : Error(code, message) {}

StageOne::StageOne() : errors_before_(recorded_error_count()) { ++stage_one_depth; }
StageOne::~StageOne() { --stage_one_depth; }

std::string StageOne::reject(const char* op_type, const char* const* groups, size_t count,
                             const std::string& reason) const {
  std::string message = reason;
  if (stage_one_depth > 1) return message;
  for (const auto& group : groups_named(groups, count)) {
    if (!group->counts_refusals) continue;
    try {
      message = group->reject(op_type, reason);
    } catch (const Error&) {
      // The group is broken, as its next call will say. The caller's own fault comes first.
    }
  }
  return message;
}

aclnnStatus StageOne::end(aclnnStatus status, const char* op_type, const char* const* groups,
                          size_t count) const {
  if (status == ACLNN_SUCCESS || stage_one_depth > 1) return status;
  const std::string reason =
      recorded_error_count() == errors_before_ ? "" : ": " + latest_recorded_error();
  note_refusal(groups_named(groups, count),
               formatted("stage one of %s returned %d%s", op_type, status, reason.c_str()));
  return status;
}

}  // namespace comm_ops
