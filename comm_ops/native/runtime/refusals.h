// Counting the calls that this rank was to make and did not. See comm_ops/refusal.h.
#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "context.h"
#include "transport.h"

namespace comm_ops {

class Endpoint;
using Endpoints = std::vector<std::shared_ptr<Endpoint>>;

// One communicator's count. A refusal comes after the calls that were queued before it, however
// far each rank's stream has got, so it waits here with a ticket until its turn.
class RefusalCount {
 public:
  explicit RefusalCount(Transport& transport) : transport_(transport) {}

  void add(uint64_t ticket, const std::string& reason);
  // Counts those with a ticket up to this one, and shows the count to peers.
  uint64_t through(uint64_t ticket) {
    if (any_waiting_.load(std::memory_order_acquire)) count_waiting(ticket);
    return count_.load(std::memory_order_relaxed);
  }
  std::string latest_reason() const;

 private:
  void count_waiting(uint64_t ticket);

  Transport& transport_;
  std::atomic<uint64_t> count_{0};
  std::atomic<bool> any_waiting_{false};
  mutable std::mutex mutex_;
  std::deque<std::pair<uint64_t, std::string>> waiting_;
  std::string latest_reason_;
};

// The application's own word, behind the work that it has queued.
void refuse_call(const std::shared_ptr<Endpoint>& group, const std::string& reason);
// The same for a call that the runtime turned down; some groups do not count those.
void note_refusal(const Endpoints& groups, const std::string& reason);
// For stream work that failed or was dropped. Its turn has come.
void note_failure(const Endpoints& groups, const std::string& reason);

}  // namespace comm_ops
