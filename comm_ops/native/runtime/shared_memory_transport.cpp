// Exchanges between ranks of one host. Each rank fills its mailbox and waits for all the others'.
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstring>
#include <mutex>

#include "comm_ops/large_pass.h"
#include "comm_ops/profile.h"
#include "interrupts.h"
#include "pass_threads.h"
#include "segment.h"

namespace comm_ops {
namespace {

// Every communicator passes 2^32 early in its life, so a 32-bit slip could not stay hidden.
constexpr uint64_t kFirstStep = (uint64_t{1} << 32) - 64;
// Measured from 16 to 512 KiB on 2 ranks: smaller turns are slower, and larger ones no quicker.
constexpr uint64_t kLongestTurnBytes = 256 * 1024;
constexpr uint64_t kShortestTurnBytes = 32 * 1024;
constexpr uint64_t kCacheLineBytes = 64;
// Copying a piece this short is quicker than the closing barrier that lending it would cost.
constexpr uint64_t kLongestCopiedPiece = 2048;

// Waking a sleeper costs some tens of microseconds, so spinning pays for several times that.
// While waits outlast the longest spin, as on a busy machine, it shrinks to the shortest.
constexpr double kLongestSpinSeconds = 500e-6;
constexpr double kShortestSpinSeconds = 4e-6;
constexpr int kSpinsPerLook = 32;
constexpr int kYieldsBeforeSleep = 4;
constexpr double kWatchSeconds = 0.05;
constexpr double kLongWaitSeconds = 1;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

// Where a peer finds a piece. An uneven exchange is an even one of these.
struct Place {
  uint64_t offset;  // as in a Mailbox
  uint64_t bytes : 63;
  uint64_t lent : 1;
};

class SharedMemoryTransport final : public Transport {
 public:
  explicit SharedMemoryTransport(Membership membership)
      : Transport(membership.name, membership.rank, static_cast<uint32_t>(membership.heaps.size())),
        segment_(std::move(membership.segment)),
        control_(segment_->control()),
        mine_(control_.slots[rank]),
        heap_(Heap::instance()),
        heaps_(std::move(membership.heaps)),
        views_(size),
        peers_(all_ranks(size) & ~only(rank)),
        spin_seconds_(size <= sysconf(_SC_NPROCESSORS_ONLN) ? kLongestSpinSeconds : 0) {
    mine_.cores = allowed_cores();
  }

  bool shares_memory() const override { return true; }
  uint64_t window_bytes() const override { return control_.window_bytes; }
  uint64_t configured_bytes() const override { return control_.window_bytes; }

  uint64_t turn_bytes(uint64_t blocks) const override {
    return std::clamp(2 * kLongestTurnBytes / blocks, kShortestTurnBytes, kLongestTurnBytes);
  }

  void* window() override {
    // After a fault, a slow peer may still be reading either window.
    check_fault();
    return segment_->start() + segment_->window_offset(rank, step() + 1);
  }

  Outcome exchange(const Offer& offer, const void** parts, Waiter& waiter) override {
    check_fault();
    const void* const own_part = post(offer);
    if (const RankSet missing = still_missing(peers_)) wait_for(missing, waiter);
    ring_bell();
    // A rank that gave up on this exchange may have reused memory that we were reading. A later
    // fault takes nothing from it.
    if (const uint32_t first = control_.first_fault;
        first != 0 && control_.slots[first - 1].fault_after_step < step())
      throw_if_broken();
    if (step() == kFirstStep + 1) meet_neighbours();
    const Outcome outcome = collect(offer, parts);
    parts[rank] = own_part;
    return outcome;
  }

  Outcome exchange(const UnevenOffer& offer, Piece* received, Waiter& waiter) override {
    const uint64_t list_bytes = peers_ == 0 ? 0 : offer.count * sizeof(Place);
    Offer lists{offer.agreement, nullptr,     list_bytes, offer.stride * sizeof(Place),
                list_bytes,      offer.thread};
    if (list_bytes > 0) lists.data = place_pieces(offer, lists.lends_more);
    const void* parts[kMaxRanks];
    const Outcome outcome = exchange(lists, parts, waiter);
    if (!outcome.agreed) return outcome;
    for (RankSet rest = peers_; rest != 0; rest &= rest - 1) {
      const uint32_t peer = lowest(rest);
      const Place* const places = static_cast<const Place*>(parts[peer]);
      for (uint32_t index = 0; index < offer.count; ++index) {
        const Place place = places[index];
        const char* const start =
            place.lent ? heap_of(peer, place.offset + place.bytes) : segment_->start();
        received[uint64_t{peer} * offer.count + index] = {start + place.offset, place.bytes};
      }
    }
    std::copy_n(offer.pieces_for(rank), offer.count, received + uint64_t{rank} * offer.count);
    return outcome;
  }

  bool is_read_in_place(const void* data) const override {
    return peers_ == 0 || heap_.contains(data) || offset_in_window(data) < window_bytes();
  }

  void raise(const Fault& fault) override {
    const std::lock_guard lock(fault_mutex_);
    if (in_forked_child() || control_.first_fault != 0) return;
    const uint64_t entered = step();
    mine_.fault_after_step = missing_from(entered, all_ranks(size)) == 0 ? entered : entered - 1;
    mine_.fault_kind = fault.kind;
    mine_.fault_culprits = fault.culprits;
    std::snprintf(mine_.fault_field, sizeof mine_.fault_field, "%s", fault.field.c_str());
    std::snprintf(mine_.fault_message, sizeof mine_.fault_message, "%s", fault.message.c_str());
    uint32_t none = 0;
    control_.first_fault.compare_exchange_strong(none, rank + 1);
    ring_bell();
  }

  std::optional<Fault> fault() const override {
    const uint32_t first = control_.first_fault;
    if (first == 0) return std::nullopt;
    const RankSlot& slot = control_.slots[first - 1];
    return Fault{slot.fault_kind, slot.fault_culprits, slot.fault_field, slot.fault_message};
  }

  uint64_t exchanges_entered() const override { return step() - kFirstStep; }
  RankSet waiting_for() const override { return step() == kFirstStep ? 0 : still_missing(peers_); }

  void show_refusals(uint64_t count, const std::string& latest_reason) override {
    const size_t length = std::min(latest_reason.size(), kReasonBytes - 1);
    for (size_t index = 0; index <= length; ++index) {
      mine_.refusal_reason[index].store(index < length ? latest_reason[index] : '\0',
                                        std::memory_order_relaxed);
    }
    mine_.refusals = count;
    ring_bell();
  }

  void check_peers() override {
    const RankSet dead = ranks_where(peers_, [&](uint32_t peer) {
      return !heaps_[peer]->alive() && !control_.slots[peer].has_left;
    });
    if (dead != 0) raise({FaultKind::kDeath, dead, "", ranks_text(dead) + " died"});
  }

  void leave() override {
    if (in_forked_child()) return;
    mine_.has_left = 1;
    ring_bell();
  }

  void set_calling_thread(uint64_t thread) override {
    mine_.thread.store(thread, std::memory_order_relaxed);
  }

  bool keeps_waiting(const Caller& caller) const override {
    const uint64_t next = step() + 1;
    return 0 != ranks_where(peers_, [&](uint32_t peer) {
             return mailbox(peer, next).step == next && heaps_[peer]->id() == caller.process &&
                    control_.slots[peer].thread == caller.thread;
           });
  }

 private:
  uint64_t step() const { return step_.load(std::memory_order_relaxed); }
  Mailbox& mailbox(uint32_t owner, uint64_t step) const {
    return control_.slots[owner].mailboxes[step % 2];
  }
  bool in_forked_child() const { return Heap::existing() != &heap_; }

  void check_fault() const {
    if (control_.first_fault != 0) throw_if_broken();
  }

  template <class Test>
  static RankSet ranks_where(RankSet candidates, Test&& test) {
    RankSet found = 0;
    for (; candidates != 0; candidates &= candidates - 1) {
      if (test(lowest(candidates))) found |= only(lowest(candidates));
    }
    return found;
  }

  RankSet missing_from(uint64_t step, RankSet candidates) const {
    return ranks_where(candidates,
                       [&](uint32_t member) { return mailbox(member, step).step < step; });
  }
  RankSet still_missing(RankSet candidates) const { return missing_from(step(), candidates); }

  // Once all ranks have shown their cores.
  void meet_neighbours() const {
    const RankSet sharers = ranks_where(all_ranks(size), [&](uint32_t member) {
      cpu_set_t common;
      CPU_AND(&common, &mine_.cores, &control_.slots[member].cores);
      return CPU_COUNT(&common) > 0;
    });
    note_neighbours(size, __builtin_popcountll(sharers), CPU_COUNT(&mine_.cores));
  }

  // At least window_bytes() for memory outside the next exchange's window.
  uint64_t offset_in_window(const void* data) const {
    const char* const window = segment_->start() + segment_->window_offset(rank, step() + 1);
    return reinterpret_cast<uintptr_t>(data) - reinterpret_cast<uintptr_t>(window);
  }

  const char* heap_of(uint32_t peer, uint64_t bytes) {
    if (views_[peer].bytes < bytes) views_[peer] = heaps_[peer]->view(bytes);
    return views_[peer].start;
  }

  Place place_of(const Piece& piece) {
    if (piece.bytes == 0) return {};
    const char* data = static_cast<const char*>(piece.data);
    if (offset_in_window(data) >= window_bytes() &&
        (piece.bytes <= kLongestCopiedPiece || !heap_.contains(data))) {
      char* const staged = stage(piece.bytes);
      staging_copier(piece.bytes, size).copy(staged, data, piece.bytes);
      data = staged;
    }
    const bool lent = heap_.contains(data);
    return {static_cast<uint64_t>(data - (lent ? heap_.start() : segment_->start())), piece.bytes,
            lent};
  }

  // Puts all pieces where peers can read them, and lists them in the offer's order.
  const Place* place_pieces(const UnevenOffer& offer, bool& any_lent) {
    const uint64_t total = uint64_t{offer.stride} * (size - 1) + offer.count;
    // The kernel may have filled window() without stage().
    for (const Piece* piece = offer.pieces; piece < offer.pieces + total; ++piece) {
      if (const uint64_t offset = offset_in_window(piece->data); offset < window_bytes())
        staging.reserve(offset + piece->bytes);
    }
    Place* const places = reinterpret_cast<Place*>(stage(total * sizeof(Place)));
    const RankSet readers = offer.stride == 0 ? only(0) : peers_;
    for (uint32_t index = 0; index < offer.count; ++index) {
      Piece last{};
      Place place{};
      for (RankSet rest = readers; rest != 0; rest &= rest - 1) {
        const uint64_t at = uint64_t{lowest(rest)} * offer.stride + index;
        const Piece& piece = offer.pieces[at];
        if (piece.bytes > 0 && (piece.data != last.data || piece.bytes != last.bytes))
          place = place_of(last = piece);
        places[at] = piece.bytes > 0 ? place : Place{};
        any_lent |= place.lent;
      }
    }
    return places;
  }

  // Returns where this rank reads its own part.
  const void* post(const Offer& offer) {
    const uint64_t next = step() + 1;
    const char* const data = static_cast<const char*>(offer.data);
    const char* own_part = data + rank * offer.stride;
    uint64_t offset = segment_->window_offset(rank, next);
    char* const window = segment_->start() + offset;
    uint64_t stride = offer.stride;
    uint64_t lent_end = 0;

    if (offer.bytes == 0 || (size == 1 && offer.lendable_bytes > 0)) {
      // Nothing for a peer to read.
    } else if (data >= window && data < window + window_bytes()) {
      offset += data - window;
    } else if (offer.lendable_bytes > 0 && heap_.contains(data)) {
      offset = data - heap_.start();
      lent_end = offset + (size - 1) * stride + offer.lendable_bytes;
    } else {
      const bool own_part_stays = offer.lendable_bytes > 0;
      if (stride == 0) {
        staging_copier(offer.bytes, size).copy(window, data, offer.bytes);
      } else {
        const uint64_t aligned = round_up(offer.bytes, kCacheLineBytes);
        stride = aligned * size <= window_bytes() ? aligned : offer.bytes;
        pack_blocks(offer, window, stride, size, own_part_stays ? rank : size);
      }
      if (!own_part_stays) own_part = window + rank * stride;
    }

    if (const int32_t cpu = sched_getcpu() + 1; cpu != cpu_) {
      cpu_ = cpu;
      mine_.cpu.store(cpu, std::memory_order_relaxed);
    }
    step_.store(next, std::memory_order_relaxed);
    Mailbox& box = mailbox(rank, next);
    box.agreement = offer.agreement;
    box.thread = offer.thread;
    box.offset = offset;
    box.stride = stride;
    box.lent_end = lent_end;
    box.lends_more = offer.lends_more;
    lent_ = lent_end != 0;
    // Sequentially consistent, so the last rank to arrive sees all the others and rings the bell.
    box.step = next;
    return own_part;
  }

  Outcome collect(const Offer& offer, const void** parts) {
    // A rank alone reads its own memory, so it needs no turns.
    const bool alone = peers_ == 0 && offer.lendable_bytes > 0;
    Outcome outcome{true, lent_ || offer.lends_more, lent_ || alone};
    ThreadMatch threads;
    threads.add(offer.thread);
    for (RankSet rest = peers_; rest != 0; rest &= rest - 1) {
      const uint32_t peer = lowest(rest);
      const Mailbox& box = mailbox(peer, step());
      if (box.agreement != offer.agreement || !threads.add(box.thread))
        return {false, false, false};
      const char* const start = box.lent_end != 0 ? heap_of(peer, box.lent_end) : segment_->start();
      outcome.any_lent |= box.lent_end != 0 || box.lends_more;
      outcome.all_lent &= box.lent_end != 0;
      parts[peer] = start + box.offset + rank * box.stride;
    }
    return outcome;
  }

  void wait_for(RankSet missing, Waiter& waiter) {
    const Span span(Activity::kWait, "wait for peers");
    missing = spin(missing);
    // With more ranks than cores, handing the core over is quicker than sleeping and being woken.
    for (int turn = 0; missing != 0 && spin_seconds_ == 0 && turn < kYieldsBeforeSleep; ++turn) {
      sched_yield();
      missing = still_missing(missing);
    }
    if (missing == 0) return;
    const double began = monotonic_seconds();
    sleep_until_all_arrive(missing, began, waiter);
    if (spin_seconds_ == 0) return;
    const bool near_miss = monotonic_seconds() - began < kLongestSpinSeconds;
    spin_seconds_ = std::clamp(spin_seconds_ * (near_miss ? 2 : 0.25), kShortestSpinSeconds,
                               kLongestSpinSeconds);
  }

  RankSet spin(RankSet missing) const {
    double until = 0;
    // Spinning on the core that the awaited rank needs would only delay it.
    while (spin_seconds_ > 0 &&
           control_.slots[lowest(missing)].cpu.load(std::memory_order_relaxed) != cpu_) {
      for (int look = 0; look < kSpinsPerLook; ++look) {
        relax();
        missing = still_missing(missing);
        if (missing == 0) return 0;
      }
      const double now = monotonic_seconds();
      if (until == 0) until = now + spin_seconds_;
      if (now > until) break;
    }
    return missing;
  }

  void sleep_until_all_arrive(RankSet missing, double began, Waiter& waiter) {
    double watched = began;
    double silent_seconds = 0;
    uint64_t last_sign_of_progress = 0;
    while (true) {
      const uint32_t bell = control_.bell.fetch_or(1) | 1;
      const RankSet left = ranks_where(missing | only(rank), [&](uint32_t member) {
        return control_.slots[member].has_left != 0;
      });
      const RankSet refusers = ranks_where(missing, [&](uint32_t peer) {
        return control_.slots[peer].refusals > waiter.refusals_before_call();
      });
      const bool broken = control_.first_fault != 0;
      // Last, since a peer may have arrived, and only then left or refused its next call.
      missing = still_missing(missing);
      if (missing == 0) return;
      if (broken) throw_if_broken();
      blame_refusal(refusers & missing, waiter);
      blame(FaultKind::kDeath, left & (missing | only(rank)), "destroyed the communicator", waiter);

      const timespec nap{0, static_cast<long>(kWatchSeconds * 1e9)};
      syscall(SYS_futex, &control_.bell, FUTEX_WAIT, bell, &nap, nullptr, 0);
      const double now = monotonic_seconds();
      if (now - watched < kWatchSeconds) continue;

      const RankSet dead =
          ranks_where(missing, [&](uint32_t peer) { return !heaps_[peer]->alive(); });
      missing = still_missing(missing);
      if (missing == 0) return;
      // The application's own signal comes first: Ctrl-C may have killed the peer as well.
      if (wait_is_interrupted()) break_with(interruption(waiter.describe_call()));
      blame(FaultKind::kDeath, dead & missing, "died", waiter);

      // Time that the whole job spent suspended (Ctrl-Z) is nobody's fault.
      silent_seconds += std::min(now - watched, kLongWaitSeconds);
      watched = now;
      const uint64_t sign = sign_of_progress(missing);
      if (std::exchange(last_sign_of_progress, sign) != sign) silent_seconds = 0;
      if (const Timeout limit = waiter.timeout();
          limit.seconds > 0 && silent_seconds >= limit.seconds) {
        blame(FaultKind::kTimeout, still_missing(missing),
              formatted("did not arrive within %g s", limit.seconds), waiter, limit.origin());
      }
      if (now - began >= kLongWaitSeconds) waiter.still_waiting_for(callers_of(missing));
    }
  }

  // Changes when an awaited rank arrives or notes progress.
  uint64_t sign_of_progress(RankSet missing) const {
    uint64_t sign = missing * 0x9e3779b97f4a7c15;
    for (; missing != 0; missing &= missing - 1) sign += heaps_[lowest(missing)]->heartbeat();
    return sign;
  }

  std::vector<Caller> callers_of(RankSet ranks) const {
    std::vector<Caller> callers;
    for (; ranks != 0; ranks &= ranks - 1) {
      callers.push_back({heaps_[lowest(ranks)]->id(), control_.slots[lowest(ranks)].thread});
    }
    return callers;
  }

  void blame(FaultKind kind, RankSet culprits, const std::string& deed, const Waiter& waiter,
             const std::string& ending = "") {
    if (culprits == 0) return;
    const RankSet waiting = all_ranks(size) & ~still_missing(peers_);
    break_with(
        {kind, culprits, "",
         formatted("%s %s, while %s waited in %s", ranks_text(culprits).c_str(), deed.c_str(),
                   ranks_text(waiting).c_str(), waiter.describe_call().c_str()) +
             ending});
  }

  void blame_refusal(RankSet refusers, const Waiter& waiter) {
    if (refusers == 0) return;
    std::string reason;
    for (const std::atomic<char>& letter : control_.slots[lowest(refusers)].refusal_reason)
      reason += letter.load(std::memory_order_relaxed);
    const RankSet callers = all_ranks(size) & ~still_missing(peers_) & ~refusers;
    break_with(refusal_fault(refusers, callers, waiter.describe_call(), reason.c_str()));
  }

  void ring_bell() {
    uint32_t bell = control_.bell;
    if (bell % 2 == 1 && control_.bell.compare_exchange_strong(bell, bell + 1)) {
      syscall(SYS_futex, &control_.bell, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
    }
  }

  const std::shared_ptr<Segment> segment_;
  ControlBlock& control_;
  RankSlot& mine_;
  Heap& heap_;
  const std::vector<std::shared_ptr<PeerHeap>> heaps_;
  std::vector<PeerHeap::View> views_;
  const RankSet peers_;
  double spin_seconds_;  // 0 if ranks outnumber cores
  std::atomic<uint64_t> step_{kFirstStep};
  int32_t cpu_ = 0;  // counted from 1, so that a fresh slot matches no core
  bool lent_ = false;
  std::mutex fault_mutex_;
};

}  // namespace

std::unique_ptr<Transport> make_shared_memory_transport(Membership membership) {
  return std::make_unique<SharedMemoryTransport>(std::move(membership));
}

}  // namespace comm_ops
