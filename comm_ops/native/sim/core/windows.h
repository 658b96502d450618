// A communicator's peer windows, which start zeroed and outlive launches.
//
// Each rank has addresses for all ranks' windows, and a copy of the parts that it holds
// (holders.h). Writes are sent when ranks meet. That makes them land late and repeatably, and works
// between hosts.
#pragma once

#include <memory>
#include <string_view>

#include "comm_ops/communicator.h"
#include "core/hccl_context.h"
#include "core/holders.h"
#include "core/packet.h"
#include "core/regions.h"
#include "core/territories.h"
#include "sanitizer/history.h"
#include "sim/copy.h"

namespace comm_ops::sim {

class Windows {
 public:
  // Only ascend910_93 tells kernels of the status window.
  enum Kind { kIn, kOut, kStatus };
  static constexpr Kind kKinds[] = {kIn, kOut, kStatus};

  static Windows& of(const std::shared_ptr<Communicator>& communicator, const Chip& chip);

  // Only the owner's copy of a symmetric heap is always up to date, since a rank may write its own
  // between meetings.
  Windows(const Communicator& communicator, size_t window_bytes, bool is_heap);
  Windows(const Windows&) = delete;

  bool is_heap() const { return is_heap_; }
  int rank() const { return rank_; }
  int rank_count() const { return rank_count_; }
  uint8_t* context() { return reinterpret_cast<uint8_t*>(context_.data()); }
  // Moves the context's table of ranks to this byte. False if there is no room for it there.
  bool place_rank_table(size_t offset) { return move_rank_table(context_, *this, offset); }
  uint8_t* window(int rank, Kind kind) const;
  // Whether the range lies within one window of this rank.
  bool belongs_to(int rank, uintptr_t address, size_t bytes) const;
  size_t window_bytes() const { return window_bytes_; }
  // These offsets mean the same on all ranks, however far apart each host keeps the windows.
  size_t offset_of(uintptr_t address) const;
  uintptr_t address_of(size_t offset) const { return reinterpret_cast<uintptr_t>(at(offset)); }
  void add_regions(Regions& regions, RankGroup& group, const std::string& name_suffix);

  void note_use() { in_use_ = true; }
  bool in_use() const { return in_use_ || is_heap_; }

  // The bytes are collected later, so call this just before or after storing them.
  // A write that is no news cannot end anyone's polling.
  void note_write(uintptr_t address, size_t bytes, bool is_news = true);
  // Call this before combining `operand` into the window.
  void note_atomic(uintptr_t address, const uint8_t* operand, size_t bytes, Combine combine,
                   ElementType type);

  bool has_news() const { return has_news_; }
  // Whether a write to another rank's window has yet to be sent.
  bool owes_peers() const { return owes_peers_; }
  // Whether a write by this rank to this range concerns any other.
  bool concerns_peers(uintptr_t address, size_t bytes) const;
  // For each rank, one field with the writes to what it holds.
  std::vector<PacketWriter> take_writes();
  // Applies that field from each rank, in rank order, so that all copies agree.
  void settle(const std::vector<std::string_view>& writes);
  // For a rank that starts to hold a chunk.
  void write_chunk(size_t chunk, PacketWriter& packet) const;
  void read_chunk(size_t chunk, PacketReader& packet);
  // After a failed launch, so that its flags do not spoil the next.
  void reset(bool keeps_own_data = false);

  WindowHistory history;
  Holders holders;

 private:
  uint8_t* at(size_t offset) const;
  void advise_all(int advice, const uint8_t* except = nullptr);
  bool is_own_heap(size_t offset) const { return is_heap_ && holders.owner(offset) == rank_; }
  void collect_bytes();
  void clear_chunk(size_t chunk);

  int rank_;
  int rank_count_;
  size_t window_bytes_;
  bool is_heap_;
  std::unique_ptr<Territories> territories_;
  std::vector<uint64_t> context_;
  bool in_use_ = false;
  bool has_news_ = false;
  bool owes_peers_ = false;
  std::vector<std::pair<size_t, size_t>> uncollected_;
  std::vector<std::pair<size_t, std::string>> before_atomics_;
  PacketWriter writes_;
};

}  // namespace comm_ops::sim
