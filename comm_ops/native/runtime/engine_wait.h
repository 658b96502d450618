// One collective of an engine, and what can end it early: a deadline, Ctrl-C, or a peer's notice.
//
// Between hosts a rank cannot look at its peers. So one that fails, or refuses a call, posts a
// notice, which the engines of those that wait pass to commOpsEnginePoll.
#pragma once

#include "transport.h"

namespace comm_ops {

std::string notice_of(const Fault& fault);
// `exchanges` are those that the rank had entered by then.
std::string notice_of_refusals(uint32_t rank, uint64_t exchanges, uint64_t count,
                               const std::string& latest_reason);

class EngineWait {
 public:
  // While a communicator is being made.
  explicit EngineWait(Timeout limit) : limit_(std::move(limit)) {}
  EngineWait(const Transport& transport, const Waiter& waiter)
      : transport_(&transport), waiter_(&waiter), limit_(waiter.timeout()) {}

  // Empty if it went well.
  std::optional<Fault> run(const std::function<int32_t()>& collective);
  std::optional<Fault> run(const Engine::Collective& collective, const void* send, void* receive,
                           uint64_t bytes) {
    return run([&] { return collective(send, receive, bytes, limit_.seconds); });
  }
  // As commOpsEnginePoll.
  int32_t poll(const char* notice);

 private:
  std::optional<Fault> read(const char* notice) const;
  Fault explain(int32_t result, const std::string& reason) const;

  const Transport* const transport_ = nullptr;
  const Waiter* const waiter_ = nullptr;
  const Timeout limit_;
  double polled_at_ = 0;
  double waited_seconds_ = 0;
  std::optional<Fault> known_fault_;
};

}  // namespace comm_ops
