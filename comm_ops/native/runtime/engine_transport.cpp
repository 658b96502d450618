// Exchanges between hosts, through the collectives of gloo or MPI.
#include <algorithm>
#include <cstring>

#include "comm_ops/profile.h"
#include "engine_wait.h"
#include "parcels.h"
#include "rendezvous.h"
#include "settings.h"

namespace comm_ops {
namespace {

// Large, since every turn costs two round trips.
constexpr uint64_t kTurnBytes = 4 * kMebibyte;

// MPI counts bytes in an int.
constexpr uint64_t kMostUnevenBytes = 1024 * kMebibyte;

// What a rank tells each other one before data moves. It is the same for every kind of exchange,
// since the ranks may turn out to disagree about that.
struct Header {
  uint64_t agreement;
  uint64_t thread;
  uint64_t parcel_bytes;
  uint64_t longest_parcel : 63;  // of those that the sender has for any rank
  uint64_t needs_padding : 1;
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
        buffers_(make_memory_file("comm-ops buffers", (2 + 2 * size) * window_bytes_), 0,
                 (2 + 2 * size) * window_bytes_, Mapping::Access::kReadWrite),
        packed_(buffers_.start() + 2 * window_bytes_),
        received_(packed_ + size * window_bytes_),
        told_(size),
        heard_(size) {}

  bool shares_memory() const override { return false; }
  uint64_t window_bytes() const override { return window_bytes_; }
  uint64_t configured_bytes() const override { return configured_bytes_; }
  uint64_t turn_bytes(uint64_t) const override { return kTurnBytes; }
  void* window() override { return buffers_.start() + (entered_ + 1) % 2 * window_bytes_; }
  uint64_t exchanges_entered() const override { return entered_; }

  Outcome exchange(const Offer& offer, const void** parts, Waiter& waiter) override {
    std::fill(told_.begin(), told_.end(), Header{offer.agreement, offer.thread, 0, 0, 0});
    if (!compare_headers(waiter)) return {false, false, false};
    if (offer.bytes > 0) {
      const bool must_pack =
          is_in_the_way(offer.data) || (offer.stride != 0 && offer.stride != offer.bytes);
      if (must_pack) pack_blocks(offer, packed_, offer.bytes, offer.stride == 0 ? 1 : size, size);
      move(offer.stride == 0 ? engine_.all_gather : engine_.all_to_all,
           must_pack ? packed_ : offer.data, received_, offer.bytes, waiter);
    }
    for (uint32_t sender = 0; sender < size; ++sender)
      parts[sender] = received_ + sender * offer.bytes;
    return {true, false, false};
  }

  Outcome exchange(const UnevenOffer& offer, Piece* received, Waiter& waiter) override {
    Header mine{offer.agreement, offer.thread, 0, 0, uneven_all_to_all_ == nullptr};
    uint64_t bytes[kMaxRanks];
    for (uint32_t peer = 0; peer < size; ++peer)
      bytes[peer] = peer == rank ? 0 : parcel_bytes(offer.pieces_for(peer), offer.count);
    mine.longest_parcel = *std::max_element(bytes, bytes + size);
    for (uint32_t peer = 0; peer < size; ++peer) (told_[peer] = mine).parcel_bytes = bytes[peer];
    if (!compare_headers(waiter)) return {false, false, false};

    std::copy_n(offer.pieces_for(rank), offer.count, received + uint64_t{rank} * offer.count);
    char* parcels[kMaxRanks];
    move_parcels(offer, parcels, waiter);
    for (uint32_t peer = 0; peer < size; ++peer) {
      if (peer == rank) continue;
      unpack_parcel(parcels[peer], heard_[peer].parcel_bytes,
                    received + uint64_t{peer} * offer.count, offer.count);
    }
    return {true, false, false};
  }

  void set_uneven_all_to_all(CommOpsEngineUnevenCollective collective) override {
    uneven_all_to_all_ = collective;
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

  // An engine given unequal sizes aborts or corrupts, so the ranks compare first.
  bool compare_headers(const Waiter& waiter) {
    throw_if_broken();
    ++entered_;
    const Span span(Activity::kWait, "wait for peers");
    move(engine_.all_to_all, told_.data(), heard_.data(), sizeof(Header), waiter);
    ThreadMatch threads;
    return std::all_of(heard_.begin(), heard_.end(), [&](const Header& header) {
      return header.agreement == told_[rank].agreement && threads.add(header.thread);
    });
  }

  // The engine cannot send from the buffer that it receives into, as when Parts are passed on.
  bool is_in_the_way(const void* data) const {
    return reinterpret_cast<uintptr_t>(data) - reinterpret_cast<uintptr_t>(received_) <
           size * window_bytes_;
  }

  // The headers have told all ranks the longest parcel, so they make the same turns. A turn carries
  // the same stretch of every parcel that reaches so far.
  void move_parcels(const UnevenOffer& offer, char** parcels, const Waiter& waiter) {
    uint64_t longest = 0;
    bool padded = false;
    for (const Header& header : heard_) {
      longest = std::max(longest, round_up(header.longest_parcel, kParcelAlignment));
      padded |= header.needs_padding;
    }
    const uint64_t turn = std::min(window_bytes_, kMostUnevenBytes / size / 4096 * 4096);
    const bool single_turn = longest <= turn;
    for (uint32_t peer = 0; peer < size; ++peer) {
      const uint64_t bytes = round_up(heard_[peer].parcel_bytes, kParcelAlignment);
      parcels[peer] = single_turn || bytes == 0 ? received_ : staging.take_outside_window(bytes);
    }

    for (uint64_t offset = 0; offset < longest; offset += turn) {
      const auto stretch = [&](uint64_t bytes) {
        return std::clamp(round_up(bytes, kParcelAlignment), offset, offset + turn) - offset;
      };
      const uint64_t pitch = stretch(longest);
      uint64_t sent[kMaxRanks], arriving[kMaxRanks];
      char* block = packed_;
      for (uint32_t peer = 0; peer < size; block += padded ? pitch : sent[peer], ++peer) {
        sent[peer] = stretch(told_[peer].parcel_bytes);
        arriving[peer] = stretch(heard_[peer].parcel_bytes);
        pack_parcel(offer.pieces_for(peer), offer.count, offset, sent[peer], block);
      }
      if (padded) {
        move(engine_.all_to_all, packed_, received_, pitch, waiter);
      } else {
        move_unevenly(sent, arriving, waiter);
      }
      block = received_;
      for (uint32_t peer = 0; peer < size; block += padded ? pitch : arriving[peer], ++peer) {
        if (single_turn) {
          parcels[peer] = block;
        } else if (arriving[peer] > 0) {
          std::memcpy(parcels[peer] + offset, block, arriving[peer]);
        }
      }
    }
  }

  void move_unevenly(const uint64_t* sent, const uint64_t* arriving, const Waiter& waiter) {
    const auto fault = EngineWait(*this, waiter).run([&] {
      int32_t result = COMM_OPS_ENGINE_INTERRUPTED;
      uneven_all_to_all_(packed_, sent, received_, arriving, &result);
      return result;
    });
    if (fault) break_with(*fault);
  }

  void move(const Engine::Collective& collective, const void* send, void* receive, uint64_t bytes,
            const Waiter& waiter) {
    if (const auto fault = EngineWait(*this, waiter).run(collective, send, receive, bytes))
      break_with(*fault);
  }

  const Engine engine_;
  const uint64_t configured_bytes_;
  const uint64_t window_bytes_;
  CommOpsEngineUnevenCollective uneven_all_to_all_ = nullptr;
  // Two windows, one per rank for packing, and one per rank to receive into.
  const Mapping buffers_;
  char* const packed_;
  char* const received_;
  std::vector<Header> told_, heard_;  // by rank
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
