// Exchanges between hosts, through the collectives of gloo or MPI.
#include <algorithm>
#include <cstring>

#include "comm_ops/profile.h"
#include "rendezvous.h"
#include "settings.h"

namespace comm_ops {
namespace {

// Large, since every turn costs two round trips.
constexpr uint64_t kTurnBytes = 4 * kMebibyte;

// Empty if it went well.
std::optional<Fault> run(CommOpsCollective collective, const void* send, void* receive,
                         uint64_t bytes, double seconds) {
  const std::string earlier = take_recent_error();
  const int32_t status = collective(send, receive, bytes, seconds);
  std::string reason = take_recent_error();
  if (!earlier.empty()) record_error(ACL_ERROR_FAILURE, earlier);
  if (status == 0) return std::nullopt;
  if (!reason.empty()) reason = " (" + reason + ")";
  if (status == COMM_OPS_ENGINE_TIMEOUT) {
    return Fault{FaultKind::kTimeout, 0, "",
                 formatted("some rank did not arrive within %g s%s", seconds, reason.c_str())};
  }
  return Fault{FaultKind::kLink, 0, "", "the connection between hosts failed" + reason};
}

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
        agreements_(size) {}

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
      move(engine_.all_gather, &offer.agreement, agreements_.data(), sizeof offer.agreement,
           waiter);
    }
    if (std::count(agreements_.begin(), agreements_.end(), offer.agreement) != size)
      return {false, false, false};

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
    const std::lock_guard lock(mutex_);
    if (!fault_) fault_ = fault;
  }

  std::optional<Fault> fault() const override {
    const std::lock_guard lock(mutex_);
    return fault_;
  }

 private:
  void move(CommOpsCollective collective, const void* send, void* receive, uint64_t bytes,
            const Waiter& waiter) {
    if (auto fault = run(collective, send, receive, bytes, timeout_seconds())) {
      fault->message +=
          formatted(", while rank %u waited in %s", rank, waiter.describe_call().c_str());
      break_with(*fault);
    }
  }

  const Engine engine_;
  const uint64_t configured_bytes_;
  const uint64_t window_bytes_;
  // Two windows, one for packing, and one per rank to receive into.
  const Mapping buffers_;
  std::vector<uint64_t> agreements_;
  std::atomic<uint64_t> entered_{0};
  mutable std::mutex mutex_;
  std::optional<Fault> fault_;
};

template <class Record>
std::vector<Record> gather(const Engine& engine, const Record& mine, uint32_t size) {
  std::vector<Record> all(size);
  const double seconds =
      timeout_seconds() == 0 ? 0 : std::max(timeout_seconds(), connect_timeout_seconds());
  if (const auto fault = run(engine.all_gather, &mine, all.data(), sizeof mine, seconds))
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
