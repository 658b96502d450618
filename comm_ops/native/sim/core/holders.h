// Which ranks have a copy of which bytes of a communicator's windows. All ranks keep the same
// table.
//
// A rank holds its own windows, and each chunk of a peer's that it has ever read. A write travels
// to the holders only, so memory follows the traffic and not the number of ranks.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <unordered_map>

namespace comm_ops::sim {

class Holders {
 public:
  // A multiple of every page size.
  static constexpr size_t kChunkBytes = 64 << 10;

  // Offsets count from the start of rank 0's windows.
  explicit Holders(size_t bytes_of_one_rank) : bytes_of_one_rank_(bytes_of_one_rank) {}

  int owner(size_t offset) const { return offset / bytes_of_one_rank_; }
  bool holds(int rank, size_t offset) const {
    return rank == owner(offset) || (readers(offset / kChunkBytes) >> rank & 1) != 0;
  }
  bool has_readers(size_t chunk) const { return readers(chunk) != 0; }
  void add_reader(int rank, size_t chunk) { readers_[chunk] |= uint64_t{1} << rank; }
  void forget_readers() { readers_.clear(); }

  // Calls visit(rank, begin, end) for each part of a range of one window that a rank holds.
  template <class Visit>
  void for_each(size_t begin, size_t end, Visit&& visit) const {
    visit(owner(begin), begin, end);
    if (readers_.empty()) return;
    for (size_t chunk = begin / kChunkBytes; chunk * kChunkBytes < end; ++chunk) {
      for (uint64_t ranks = readers(chunk); ranks != 0; ranks &= ranks - 1) {
        visit(__builtin_ctzll(ranks), std::max(begin, chunk * kChunkBytes),
              std::min(end, (chunk + 1) * kChunkBytes));
      }
    }
  }

 private:
  uint64_t readers(size_t chunk) const {
    const auto found = readers_.find(chunk);
    return found == readers_.end() ? 0 : found->second;
  }

  size_t bytes_of_one_rank_;
  std::unordered_map<size_t, uint64_t> readers_;  // a bit for each rank
};

}  // namespace comm_ops::sim
