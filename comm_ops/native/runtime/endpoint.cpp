#include "endpoint.h"

#include <cinttypes>
#include <deque>
#include <future>
#include <map>

#include "comm_ops/call.h"
#include "groups.h"
#include "hash.h"
#include "interrupts.h"
#include "stream.h"

namespace comm_ops {
namespace {

struct AbandonedCall {
  std::shared_ptr<Endpoint> endpoint;
  std::string call;
};
thread_local std::vector<AbandonedCall> abandoned_calls;

}  // namespace

Endpoint::Endpoint(std::unique_ptr<Transport> transport, int32_t device)
    : transport_(std::move(transport)),
      device_(device),
      refusals_(*transport_),
      caller_(thread_context().caller) {
  transport_->set_calling_thread(caller_);
}

void Endpoint::begin_call(const Signature& signature) {
  if (closed_)
    fail(ACLNN_ERR_PARAM_INVALID, "the communicator %s has been destroyed", name().c_str());
  if (inherited())
    fail(ACL_ERROR_RT_INVALID_HANDLE, "a forked process cannot use its parent's communicator");
  const ThreadContext& thread = thread_context();
  if (thread.abandoned_call) explain_abandoned_calls("its kernel failed");
  if (depth_.fetch_add(1) > 0) {
    if (thread.in_interrupt_check) refuse_second_caller("a signal handler made a call meanwhile");
    // A kernel's own helper threads are outside stream work, and may make calls inside its call.
    if (!thread.in_stream_work || owner_ == &thread) return;
    refuse_second_caller("another thread or stream made a call meanwhile");
  }
  owner_.store(&thread, std::memory_order_relaxed);
  if (thread.ticket != kRunsAtOnce && thread.ticket < std::exchange(latest_ticket_, thread.ticket))
    refuse_second_caller("that call overtook an earlier one on another stream");
  call_number_.store(call_number() + 1, std::memory_order_relaxed);
  refusals_before_call_ = refusals_.through(thread.ticket);
  if (CommOpsCallNotes* const notes = notes_.load(std::memory_order_acquire)) {
    notes->callNumber = call_number();
    place_ = notes->place;
    named_thread_ = notes->thread;
  }
  if (caller_ != thread.caller) {
    caller_ = thread.caller;
    transport_->set_calling_thread(thread.caller);
  }
  if (std::exchange(noted_signature_, signature.hash()) != signature.hash()) {
    const std::lock_guard lock(status_mutex_);
    operator_name_ = signature.operator_name();
    disagreement_.reset();
  }
}

// Which of the two came first may differ between ranks, so the one that is running must fail too.
void Endpoint::refuse_second_caller(const std::string& reason) {
  const std::string advice =
      "; a communicator takes one call at a time, so give each thread or stream its own";
  abort(reason + advice);
  --depth_;
  fail(ACLNN_ERR_PARAM_INVALID, "%s. The communicator is broken; make a new one",
       (formatted("rank %u gave up in %s: ", rank(), describe_call().c_str()) + reason + advice)
           .c_str());
}

void Endpoint::end_call() {
  // Or this thread's next call could take itself for one inside another thread's.
  if (depth_.load(std::memory_order_relaxed) == 1) owner_.store(nullptr, std::memory_order_relaxed);
  --depth_;
}

void Endpoint::abandon_call() {
  ThreadContext& thread = thread_context();
  if (std::uncaught_exceptions() == 0) return abort("its kernel did not finish the call");
  if (!thread.in_stream_work) return abort("its kernel failed");
  abandoned_calls.push_back({shared_from_this(), describe_call()});
  thread.abandoned_call = true;
}

void Endpoint::explain_abandoned_calls(const std::string& reason) {
  thread_context().abandoned_call = false;
  for (const auto& [endpoint, call] : std::exchange(abandoned_calls, {}))
    endpoint->give_up(" in " + call, reason);
}

CommOpsCallNotes* Endpoint::share_notes() {
  // Never freed, since the caller writes to them with no check that we are still there.
  static auto& all_notes = *new std::deque<CommOpsCallNotes>;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (notes_ == nullptr) notes_ = &all_notes.emplace_back(CommOpsCallNotes{call_number(), 0, 0});
  return notes_;
}

void Endpoint::set_timeout(const Timeout& timeout) {
  const std::lock_guard lock(status_mutex_);
  timeout_ = timeout;
}

Timeout Endpoint::timeout() const {
  const std::lock_guard lock(status_mutex_);
  return timeout_in_force(timeout_);
}

void Endpoint::set_next_call_number(uint64_t number) {
  if (depth_ > 0) fail(ACLNN_ERR_PARAM_INVALID, "%s is still running", describe_call().c_str());
  call_number_ = number - 1;
}

// Swaps accounts, keeps the explanation, and leaves the ranks ready for another call if it can.
std::vector<Account> Endpoint::settle(const Account& mine) {
  if (!transport_->exchange({0, &mine, sizeof mine, 0, 0}, parts_, *this).agreed) {
    transport_->break_with(
        {FaultKind::kDisagreement, all_ranks(size()), "protocol", "the ranks are out of step"});
  }
  std::vector<Account> accounts(size(), mine);
  for (uint32_t member = 0; member < size(); ++member) {
    std::memcpy(&accounts[member], parts_[member], sizeof mine);
    call_number_ = std::max(call_number(), accounts[member].call_number);
  }
  if (const auto lost = explain_lost_step(accounts)) transport_->break_with(*lost);
  const Fault fault = explain_failed_call(accounts);
  if (!can_go_on(accounts)) transport_->break_with(fault);
  transport_->staging.release();
  noted_signature_ = 0;
  const std::lock_guard lock(status_mutex_);
  disagreement_ = fault;
  return accounts;
}

void Endpoint::refuse(Account mine) {
  mine.refusals = refusals_before_call_;
  mine.thread = named_thread_;
  refusals_.latest_reason().copy(mine.refusal_reason, sizeof mine.refusal_reason - 1);
  const std::vector<Account> accounts = settle(mine);
  thread_context().disagreed = true;
  // Ranks that named another group are still waiting there for this one.
  std::map<std::string, std::shared_ptr<Endpoint>> others;
  for (const Account& account : accounts) {
    for (const auto& other : groups_of_caller(caller_)) {
      if (account.waits_in_group && other->name() == account.group) others[other->name()] = other;
    }
  }
  for (const auto& other : others) other.second->dissent(name(), /*waits_there=*/false);
  const Fault fault = explain_failed_call(accounts);
  throw Error(fault.code(), fault.message);
}

std::string Endpoint::reject(const std::string& operator_name, const std::string& reason) {
  if (!inherited()) wait_for_queued_work();
  const Signature signature(operator_name);
  std::string message;
  // As stream work, so that a call of another thread meanwhile is noticed.
  Stream(device_, /*asynchronous=*/false).submit([&] {
    thread_context().disagreed = false;
    try {
      Call call(*this, signature);
      named_thread_ = 0;
      call.reject(reason);
    } catch (const Error& error) {
      if (!thread_context().disagreed) throw;
      message = error.what();
    }
  });
  return message;
}

// It leaves the streams' errors for the application's own synchronisation.
void Endpoint::wait_for_queued_work() {
  if (thread_context().in_stream_work) return;
  const auto ended = std::make_shared<std::promise<void>>();
  const std::future<void> end = ended->get_future();
  after_queued_work(device_, [ended] { ended->set_value(); });
  while (end.wait_for(std::chrono::milliseconds(kInterruptMilliseconds)) !=
         std::future_status::ready) {
    if (wait_is_interrupted()) transport_->break_with(transport_->interruption(describe_call()));
  }
}

// Joins the call that peers are waiting in, only to say that this rank's call is on another group.
void Endpoint::dissent(const std::string& intended_group, bool waits_there) {
  uint32_t idle = 0;
  if (!depth_.compare_exchange_strong(idle, 1)) return;
  refusals_before_call_ = refusals_.through(thread_context().ticket);
  try {
    const uint64_t agreement = mix_bytes(rank(), intended_group.data(), intended_group.size());
    transport_->exchange({agreement, nullptr, 0, 0, 0}, parts_, *this);
    Account mine(intended_group, call_number(), 0, {});
    mine.waits_in_group = waits_there;
    settle(mine);
  } catch (const Error&) {
    // This group's fault is kept for its own next call; the caller is in another one.
  }
  end_call();
}

// If the thread that we wait for is itself waiting for us in another group, neither will ever move.
// Only the side in the later-named group acts, so that the two do not cross again.
void Endpoint::still_waiting_for(const std::vector<Caller>& callers) {
  for (const auto& other : groups_of_caller(caller_)) {
    if (other->name() >= name() || other->depth_ > 0 || other->transport_->fault()) continue;
    for (const Caller& caller : callers) {
      if (other->transport_->keeps_waiting(caller))
        return other->dissent(name(), /*waits_there=*/true);
    }
  }
}

void Endpoint::abort(const std::string& reason) {
  give_up(depth_ > 0 ? " in " + describe_call() : "", reason);
}

void Endpoint::interrupt() { transport_->raise(transport_->interruption(describe_call())); }

void Endpoint::give_up(const std::string& where, const std::string& reason) {
  if (inherited()) return;
  transport_->raise({FaultKind::kAbort, only(rank()), "",
                     formatted("rank %u gave up%s: %s", rank(), where.c_str(), reason.c_str())});
}

void Endpoint::close() {
  closed_ = true;
  transport_->leave();
}

std::string Endpoint::describe_call() const {
  const std::lock_guard lock(status_mutex_);
  return formatted("call %" PRIu64 " (%s)", call_number(), operator_name_.c_str());
}

std::string Endpoint::status_json() const {
  std::optional<Fault> fault = transport_->fault();
  const bool in_call = depth_ > 0;
  const std::lock_guard lock(status_mutex_);
  if (!fault) fault = disagreement_;
  const std::string fault_json =
      !fault ? "null"
             : formatted(R"({"kind": "%s", "culprits": %s, "field": %s, "message": %s})",
                         fault->kind_name(), json_ranks(fault->culprits).c_str(),
                         json_string(fault->field).c_str(), json_string(fault->message).c_str());
  return formatted(R"({"name": "%s", "rank": %u, "size": %u, "shares_memory": %s, "call": %)" PRIu64
                   R"(, "operator": %s, "in_call": %s, "exchanges": %)" PRIu64
                   R"(, "waiting_for": %s, "fault": %s})",
                   name().c_str(), rank(), size(), shares_memory() ? "true" : "false",
                   call_number(), json_string(operator_name_).c_str(), in_call ? "true" : "false",
                   transport_->exchanges_entered(),
                   json_ranks(in_call ? transport_->waiting_for() : 0).c_str(), fault_json.c_str());
}

}  // namespace comm_ops
