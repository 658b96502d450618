#include "engine_wait.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>

#include "interrupts.h"
#include "system.h"

namespace comm_ops {
namespace {

// Time that the whole job spent suspended (Ctrl-Z) is nobody's fault.
constexpr double kLongestPollSeconds = 1;

thread_local EngineWait* current_wait = nullptr;

}  // namespace

std::string notice_of(const Fault& fault) {
  return formatted("fault %u %" PRIu64 ":%s", static_cast<uint32_t>(fault.kind), fault.culprits,
                   fault.message.c_str());
}

std::string notice_of_refusals(uint32_t rank, uint64_t exchanges, uint64_t count,
                               const std::string& latest_reason) {
  return formatted("refusals %u %" PRIu64 " %" PRIu64 ":%s", rank, exchanges, count,
                   latest_reason.substr(0, kReasonBytes).c_str());
}

std::optional<Fault> EngineWait::read(const char* notice) const {
  uint32_t kind, rank;
  uint64_t culprits, exchanges, count;
  int text = 0;
  std::sscanf(notice, "fault %u %" SCNu64 ":%n", &kind, &culprits, &text);
  if (text > 0 && kind <= static_cast<uint32_t>(FaultKind::kRejection))
    return Fault{static_cast<FaultKind>(kind), culprits, "", notice + text};
  text = 0;
  std::sscanf(notice, "refusals %u %" SCNu64 " %" SCNu64 ":%n", &rank, &exchanges, &count, &text);
  // A peer that has entered this exchange is speaking of a later call.
  if (text == 0 || rank >= transport_->size || exchanges >= transport_->exchanges_entered() ||
      count <= waiter_->refusals_before_call())
    return std::nullopt;
  return refusal_fault(only(rank), only(transport_->rank), waiter_->describe_call(), notice + text);
}

int32_t EngineWait::poll(const char* notice) {
  if (wait_is_interrupted()) return COMM_OPS_ENGINE_INTERRUPTED;
  if (transport_ != nullptr) {
    known_fault_ = transport_->fault();
    if (!known_fault_ && notice != nullptr) known_fault_ = read(notice);
    if (known_fault_) return COMM_OPS_ENGINE_FAILED;
  }
  const double now = monotonic_seconds();
  waited_seconds_ += std::min(now - std::exchange(polled_at_, now), kLongestPollSeconds);
  return limit_.seconds > 0 && waited_seconds_ >= limit_.seconds ? COMM_OPS_ENGINE_TIMEOUT : 0;
}

std::optional<Fault> EngineWait::run(const std::function<int32_t()>& collective) {
  // A signal that is pending would otherwise strike at the very start of a Python engine.
  if (wait_is_interrupted()) return explain(COMM_OPS_ENGINE_INTERRUPTED, "");
  const std::string earlier = take_recent_error();
  polled_at_ = monotonic_seconds();
  EngineWait* const outer = std::exchange(current_wait, this);
  const int32_t result = collective();
  current_wait = outer;
  const std::string reason = take_recent_error();
  if (!earlier.empty()) record_error(ACL_ERROR_FAILURE, earlier);
  if (result == 0) return std::nullopt;
  return known_fault_ ? known_fault_ : explain(result, reason.empty() ? "" : " (" + reason + ")");
}

Fault EngineWait::explain(int32_t result, const std::string& reason) const {
  if (result == COMM_OPS_ENGINE_INTERRUPTED) {
    if (transport_ != nullptr) return transport_->interruption(waiter_->describe_call());
    return {FaultKind::kInterrupt, 0, "",
            "this rank was interrupted while the communicator was being made"};
  }
  const std::string where = transport_ == nullptr
                                ? ", while the communicator was being made"
                                : formatted(", while rank %u waited in %s", transport_->rank,
                                            waiter_->describe_call().c_str());
  if (result == COMM_OPS_ENGINE_TIMEOUT) {
    return {FaultKind::kTimeout, 0, "",
            formatted("some rank did not arrive within %g s", limit_.seconds) + reason + where +
                limit_.origin()};
  }
  return {FaultKind::kLink, 0, "", "the connection between hosts failed" + reason + where};
}

}  // namespace comm_ops

int32_t commOpsEnginePoll(const char* notice) {
  return comm_ops::current_wait == nullptr ? 0 : comm_ops::current_wait->poll(notice);
}
