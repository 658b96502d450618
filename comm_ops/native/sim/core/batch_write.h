// Hccl::BatchWrite: copies that a rank's server makes by itself, from a list of items in GM.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/hccl_turn.h"
#include "sanitizer/clock.h"

namespace comm_ops::sim {

struct Core;
struct Machine;
struct RankGroup;

class Batch {
 public:
  Batch(Machine& machine, RankGroup& group, Core& driver, const Call& call,
        const Transfer& transfer);

  // From the commit on, the server may read the items and their sources at any time. `start` is its
  // moment before the first item. Each item takes one tick.
  void announce_reads(const Moment& start);
  // Reads the items as they are now, and copies. Returns the bytes, or nothing after a finding.
  std::optional<size_t> run(const Moment& start);

  size_t size() const { return count_; }
  Piece items() const { return {items_, count_ * item_bytes_}; }
  // Of the valid items, as they are now.
  std::vector<Piece> sources() const;

 private:
  struct Item {
    Piece source;
    uint8_t* target;
    bool is_skipped;
    std::string objection;
  };

  Item read_item(size_t index) const;
  Item read_item_of_a2(const uint8_t* bytes) const;
  Item read_item_of_a3(const uint8_t* bytes) const;
  void announce(AccessKind kind, const Moment& start, size_t index, const Piece& piece);

  Machine& machine_;
  RankGroup& group_;
  Core& driver_;
  Call call_;
  uint8_t* items_;
  size_t count_;
  size_t item_bytes_;
};

}  // namespace comm_ops::sim
