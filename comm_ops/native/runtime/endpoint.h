// The communicator behind an HcclComm: numbers the calls, and settles what the ranks disagree on.
#pragma once

#include <atomic>
#include <mutex>

#include "comm_ops/communicator.h"
#include "comm_ops/signature.h"
#include "context.h"
#include "disagreement.h"
#include "forks.h"
#include "refusals.h"
#include "transport.h"

namespace comm_ops {

class Endpoint final : public Communicator,
                       public Waiter,
                       public std::enable_shared_from_this<Endpoint> {
 public:
  Endpoint(std::unique_ptr<Transport> transport, int32_t device);

  uint32_t rank() const override { return transport_->rank; }
  uint32_t size() const override { return transport_->size; }
  const std::string& name() const override { return transport_->name; }
  bool shares_memory() const override { return transport_->shares_memory(); }
  uint64_t window_bytes() const override { return transport_->window_bytes(); }
  uint64_t configured_bytes() const override { return transport_->configured_bytes(); }
  void abort(const std::string& reason) override;

  Transport& transport() { return *transport_; }
  int32_t device() const { return device_; }
  uint64_t caller() const { return caller_; }
  const void** parts() { return parts_; }
  Piece* pieces(uint64_t count) {
    pieces_.resize(count);
    return pieces_.data();
  }

  bool inherited() const { return origin_.inherited(); }
  RefusalCount& refusals() { return refusals_; }
  CommOpsCallNotes* share_notes();
  void set_timeout(const Timeout& timeout);
  Timeout timeout() const override;

  // Whether the calls that the runtime turns down count as refused.
  std::atomic<bool> counts_refusals{true};

  void begin_call(const Signature& signature);
  void end_call();
  // For a call that ends unfinished. Peers are told why, once the stream has the exception.
  void abandon_call();
  // Breaks the communicators of the calls that this thread's stream work has abandoned.
  static void explain_abandoned_calls(const std::string& reason);
  void interrupt();

  // These are fixed when a call begins.
  uint64_t refusals_before_call() const override { return refusals_before_call_; }
  uint64_t place() const { return place_; }
  uint64_t named_thread() const { return named_thread_; }
  uint64_t call_number() const { return call_number_.load(std::memory_order_relaxed); }
  void set_next_call_number(uint64_t number);
  // Collective, after an exchange that was not agreed. Throws the explanation.
  [[noreturn]] void refuse(Account mine);
  // As commOpsCommReject. Gives the message that all ranks have got.
  std::string reject(const std::string& operator_name, const std::string& reason);
  void close();

  std::string describe_call() const override;
  std::string status_json() const;

 private:
  void still_waiting_for(const std::vector<Caller>& callers) override;
  void give_up(const std::string& where, const std::string& reason);
  [[noreturn]] void refuse_second_caller(const std::string& reason);
  void wait_for_queued_work();
  std::vector<Account> settle(const Account& mine);
  void dissent(const std::string& intended_group, bool waits_there);

  const std::unique_ptr<Transport> transport_;
  const int32_t device_;
  const Origin origin_;
  const void* parts_[kMaxRanks] = {};
  std::vector<Piece> pieces_;
  RefusalCount refusals_;
  std::atomic<CommOpsCallNotes*> notes_{nullptr};

  std::atomic<uint32_t> depth_{0};  // of Calls inside each other
  std::atomic<const ThreadContext*> owner_{nullptr};
  std::atomic<uint64_t> caller_;
  std::atomic<uint64_t> call_number_{0};
  std::atomic<bool> closed_{false};
  uint64_t noted_signature_ = 0;  // spares a run of like calls the lock below
  uint64_t latest_ticket_ = 0;
  uint64_t refusals_before_call_ = 0;
  uint64_t place_ = 0;
  uint64_t named_thread_ = 0;

  mutable std::mutex status_mutex_;
  std::string operator_name_;
  std::optional<Fault> disagreement_;
  std::optional<Timeout> timeout_;
};

}  // namespace comm_ops
