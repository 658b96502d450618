// The communicator behind an HcclComm: numbers the calls, and settles what the ranks disagree on.
#pragma once

#include <atomic>
#include <mutex>

#include "comm_ops/communicator.h"
#include "comm_ops/signature.h"
#include "context.h"
#include "disagreement.h"
#include "transport.h"

namespace comm_ops {

class Endpoint final : public Communicator, public Waiter {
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

  void begin_call(const Signature& signature);
  void end_call();
  uint64_t call_number() const { return call_number_.load(std::memory_order_relaxed); }
  void set_next_call_number(uint64_t number);
  // Collective, after an exchange that was not agreed. Throws the explanation.
  [[noreturn]] void refuse(const Account& mine);
  void close();

  std::string describe_call() const override;
  std::string status_json() const;

 private:
  void still_waiting_for(const std::vector<Caller>& callers) override;
  std::vector<Account> settle(const Account& mine);
  void dissent(const std::string& intended_group, bool waits_there);

  const std::unique_ptr<Transport> transport_;
  const int32_t device_;
  const void* parts_[kMaxRanks] = {};

  std::atomic<uint32_t> depth_{0};  // of Calls inside each other
  std::atomic<const ThreadContext*> owner_{nullptr};
  std::atomic<uint64_t> caller_;
  std::atomic<uint64_t> call_number_{0};
  std::atomic<bool> closed_{false};
  uint64_t noted_signature_ = 0;  // spares a run of like calls the lock below

  mutable std::mutex status_mutex_;
  std::string operator_name_;
  std::optional<Fault> disagreement_;
};

}  // namespace comm_ops
