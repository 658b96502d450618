// One instruction that moves data into a memory of the Cube: it fetches pieces of its source, may
// rearrange them, and stores pieces of the result. Pieces that touch are announced as one range.
//
// Kernels load whole fractals, of which a tail fills only a part. So unwritten bytes are never a
// finding here. They go along as garbage, to be reported if they reach a result.
#pragma once

#include <vector>

#include "core/instruction.h"

namespace comm_ops::sim {

class CubeLoad {
 public:
  static constexpr size_t kFractalBytes = 512;
  static constexpr size_t kFractalRows = 16;

  // Stops the kernel unless the source is one of `sources` and the target one of `targets`.
  static Pipe pipe_between(Core& core, const Call& call, const View& target, const View& source,
                           std::initializer_list<Space> targets,
                           std::initializer_list<Space> sources);

  CubeLoad(Core& core, const Call& call, Pipe pipe, const View& target, const View& source);

  // Stops the kernel if the target's memory ends before this, so that nothing huge is held first.
  void require_room(size_t bytes);

  // These three add to the end of what is held.
  void fetch(size_t offset, size_t bytes) {
    if (!to_fetch_.extend(offset, bytes)) fetch_pending(), to_fetch_ = {offset, bytes};
  }
  void add_pattern(uint32_t pattern, size_t bytes);
  void add_garbage(size_t bytes);

  // `move(to, from)` makes `bytes` out of what is held. It may only move whole elements and write
  // zeros, since it is also run on the marks of garbage.
  template <class Move>
  void rearrange(size_t bytes, const Move& move) {
    fetch_pending();
    move(spare(bytes), held_.data.data());
    held_.data.swap(held_.spare);
    if (!held_.origins.empty()) {
      held_.marks.resize(size_);
      move(spare(bytes), held_.marks.data());
      held_.marks.swap(held_.spare);
    }
    size_ = bytes;
  }
  void widen_halves();

  // Takes the next bytes of what is held.
  void store(size_t offset, size_t bytes) {
    if (!to_store_.extend(offset, bytes)) store_pending(), to_store_ = {offset, bytes};
  }
  void finish();

 private:
  struct Piece {
    size_t offset = 0;
    size_t bytes = 0;

    bool extend(size_t next_offset, size_t more) {
      if (next_offset != offset + bytes) return false;
      bytes += more;
      return true;
    }
  };

  // Each core's thread keeps these, so that a load allocates nothing.
  struct Storage {
    std::vector<uint8_t> data;
    std::vector<uint8_t> spare;
    // For each byte, 0 or in both halves one more than the index of its garbage's origin. They
    // may end early.
    std::vector<uint8_t> marks;
    std::vector<Call> origins;
    std::vector<Piece> stored;
  };

  uint8_t* grow(size_t bytes);
  uint8_t* spare(size_t bytes);
  void mark(size_t begin, size_t end, const Call& origin);
  void fetch_pending();
  void store_pending();
  void pass_on_marks(size_t bytes);
  void check_overlap();

  static thread_local Storage storage_;

  Instruction instruction_;
  const View target_;
  const View source_;
  Storage& held_ = storage_;
  size_t size_ = 0;
  size_t taken_ = 0;
  Piece to_fetch_;
  Piece to_store_;
};

}  // namespace comm_ops::sim
