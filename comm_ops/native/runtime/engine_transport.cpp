// Exchanges between hosts, through the collectives of gloo or MPI.
#include <algorithm>
#include <cstring>

#include "comm_ops/profile.h"
#include "engine_wait.h"
#include "rendezvous.h"
#include "settings.h"

namespace comm_ops {
namespace {

// Large, since every turn costs two round trips.
constexpr uint64_t kTurnBytes = 4 * kMebibyte;

// What ranks compare before data moves.
struct Header {
  uint64_t agreement;
  uint64_t thread;
};

class EngineTransport final : public Transport {
 public:
  // One exchange must fit HCCL_BUFFSIZE on arrival, whatever the rank count.
  EngineTransport(const Engine& engine, std::string name, uint32_t rank, uint32_t size,
                  uint64_t buffer_bytes)
      : Transport(std::move(name), rank, size),
        engine_(engine),
        configured_bytes_(buffer_bytes),
        window_bytes_(buffer_bytes / size / 4096 * 4096),
        buffers_(make_memory_file("comm-ops buffers", (3 + size) * window_bytes_), 0,
                 (3 + size) * window_bytes_, Mapping::Access::kReadWrite),
        headers_(size) {}

  bool shares_memory() const override { return false; }
  uint64_t window_bytes() const override { return window_bytes_; }
  uint64_t configured_bytes() const override { return configured_bytes_; }
  uint64_t turn_bytes(uint64_t) const override { return kTurnBytes; }
  void* window() override { return buffers_.start() + (entered_ + 1) % 2 * window_bytes_; }
  uint64_t exchanges_entered() const override { return entered_; }

  Outcome exchange(const Offer& offer, const void** parts, Waiter& waiter) override {
    throw_if_broken();
    ++entered_;
    {
      // An engine given unequal sizes aborts or corrupts, so the ranks compare first.
      const Span span(Activity::kWait, "wait for peers");
      const Header mine{offer.agreement, offer.thread};
      move(engine_.all_gather, &mine, headers_.data(), sizeof mine, waiter);
    }
    ThreadMatch threads;
    for (const Header& header : headers_) {
      if (header.agreement != offer.agreement || !threads.add(header.thread))
        return {false, false, false};
    }

    // The engine cannot send from the buffer that it receives into, as when Parts are passed on.
    char* const packed = buffers_.start() + 2 * window_bytes_;
    char* const received = packed + window_bytes_;
    const char* const data = static_cast<const char*>(offer.data);
    const bool in_the_way = data >= received && data < received + size * window_bytes_;
    if (offer.bytes > 0) {
      const bool must_pack = in_the_way || (offer.stride != 0 && offer.stride != offer.bytes);
      if (must_pack) pack_blocks(offer, packed, offer.bytes, offer.stride == 0 ? 1 : size, size);
      move(offer.stride == 0 ? engine_.all_gather : engine_.all_to_all, must_pack ? packed : data,
           received, offer.bytes, waiter);
    }
    for (uint32_t sender = 0; sender < size; ++sender)
      parts[sender] = received + sender * offer.bytes;
    return {true, false, false};
  }

  void raise(const Fault& fault) override {
    if (keep_if_first(fault) && engine_.post_notice != nullptr)
      engine_.post_notice(notice_of(fault).c_str());
  }

  void show_refusals(uint64_t count, const std::string& latest_reason) override {
    // It would replace the notice of the fault.
    if (engine_.post_notice == nullptr || fault()) return;
    engine_.post_notice(notice_of_refusals(rank, entered_, count, latest_reason).c_str());
  }

  std::optional<Fault> fault() const override {
    const std::lock_guard lock(mutex_);
    return fault_;
  }

 private:
  bool keep_if_first(const Fault& fault) {
    const std::lock_guard lock(mutex_);
    if (fault_) return false;
    fault_ = fault;
    return true;
  }

  void move(const Engine::Collective& collective, const void* send, void* receive, uint64_t bytes,
            const Waiter& waiter) {
    if (const auto fault = EngineWait(*this, waiter).run(collective, send, receive, bytes))
      break_with(*fault);
  }

  const Engine engine_;
  const uint64_t configured_bytes_;
  const uint64_t window_bytes_;
  // Two windows, one for packing, and one per rank to receive into.
  const Mapping buffers_;
  std::vector<Header> headers_;
  std::atomic<uint64_t> entered_{0};
  mutable std::mutex mutex_;
  std::optional<Fault> fault_;
};

template <class Record>
std::vector<Record> gather(const Engine& engine, const Record& mine, uint32_t size) {
  std::vector<Record> all(size);
  Timeout limit = timeout_in_force(engine.timeout);
  if (!engine.timeout && limit.seconds != 0 && limit.seconds < connect_timeout_seconds())
    limit = {connect_timeout_seconds(), "HCCL_CONNECT_TIMEOUT"};
  if (const auto fault = EngineWait(limit).run(engine.all_gather, &mine, all.data(), sizeof mine))
    throw Error(fault->code(), fault->message);
  return all;
}

struct Proposal {
  Invitation invitation;  // rank 0's counts
  uint64_t window_bytes;
  uint32_t rank;
  uint32_t wants_shared_memory;
};

// Ranks share memory only if each of them can really reach rank 0's socket.
std::unique_ptr<Transport> try_shared_memory(const Engine& engine, const Invitation& invitation,
                                             Descriptor socket, uint32_t rank, uint32_t size) {
  if (rank != 0) socket = connect_to_rank_zero(invitation);
  const auto connected = gather<uint8_t>(engine, static_cast<bool>(socket), size);
  if (std::count(connected.begin(), connected.end(), 0) > 0) return nullptr;
  return make_shared_memory_transport(complete_rendezvous(invitation, socket, rank, size));
}

}  // namespace

std::unique_ptr<Transport> connect_through_engine(const Engine& engine, uint32_t rank,
                                                  uint32_t size, bool allow_shared_memory) {
  const Proposal mine{Invitation::make(), configured_window_bytes(), rank, allow_shared_memory};
  Descriptor listener =
      rank == 0 && allow_shared_memory ? listen_for_ranks(mine.invitation) : Descriptor();
  const std::vector<Proposal> all = gather(engine, mine, size);

  bool one_host = true;
  for (uint32_t member = 0; member < size; ++member) {
    if (all[member].invitation.magic != mine.invitation.magic) {
      fail(ACLNN_ERR_PARAM_INVALID, "ranks %u and %u run different versions of comm-ops", rank,
           member);
    }
    if (all[member].rank != member) {
      fail(ACLNN_ERR_PARAM_INVALID, "the engine's rank %u claims to be rank %u", member,
           all[member].rank);
    }
    one_host = one_host && all[member].wants_shared_memory &&
               all[member].invitation.host == mine.invitation.host;
  }
  const Invitation& invitation = all[0].invitation;
  if (one_host) {
    if (auto transport = try_shared_memory(engine, invitation, std::move(listener), rank, size))
      return transport;
  }
  return std::make_unique<EngineTransport>(engine, invitation.name(), rank, size,
                                           all[0].window_bytes);
}

}  // namespace comm_ops
