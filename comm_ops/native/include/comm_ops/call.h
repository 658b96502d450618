// One collective call, over shared memory or between hosts alike.
//
//   Call call(*communicator, signature);
//   call.gather_in_turns(a, bytes, element_bytes, [&](const Turn& turn) {
//     for (uint32_t rank = 0; rank < call.size(); ++rank) use(turn.parts[rank], turn.bytes);
//   });
//   call.finish();
//
// A call is a series of exchanges that all ranks make in the same order, and with the same sizes
// unless they exchange pieces. The first one also compares signatures, at no extra cost, and throws
// ACLNN_ERR_PARAM_INVALID on every rank if they differ. So write no output before it. For bad data
// there is reject(). Any other exception that leaves a Call unfinished breaks the communicator for
// all ranks.
#pragma once

#include "comm_ops/communicator.h"
#include "comm_ops/profile.h"
#include "comm_ops/signature.h"
#include "hccl/hccl_types.h"

namespace comm_ops {

class Endpoint;

// One pointer per rank, this rank included. Read-only, and valid until this rank's next exchange
// or finish().
using Parts = const void* const*;

// The bytes [offset, offset + bytes) of every rank's message; parts[r] points at the first of them.
struct Turn {
  uint64_t offset;
  uint64_t bytes;
  Parts parts;
};

// Some bytes of an uneven exchange.
struct Piece {
  const void* data;
  uint64_t bytes;
};

class COMM_OPS_API Call {
 public:
  // Both must outlive the Call. A Call made inside another on the same communicator is allowed;
  // it may run on another thread, but never at the same time as the outer one.
  Call(Communicator& communicator, const Signature& signature);
  ~Call();
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  uint32_t rank() const { return rank_; }
  uint32_t size() const { return size_; }
  uint64_t window_bytes() const { return window_bytes_; }

  // Where to produce the data of the next exchange so that it needs no copy: window_bytes() long
  // and page-aligned. Two windows alternate, so one can be filled while the last Parts are read.
  void* window();

  // Shows `bytes` (at most window_bytes()) to all ranks and waits for theirs. window() and
  // aclrtMalloc memory are read in place, and must not change while the Parts are valid; other
  // memory is copied to the window.
  Parts exchange(const void* mine, uint64_t bytes);
  // The same, but rank r gets only the block at mine + r * stride. size() * block_bytes must fit
  // the window.
  Parts exchange_blocks(const void* mine, uint64_t block_bytes, uint64_t stride);
  // An exchange of nothing. As the first, it only compares signatures.
  void barrier() { exchange(nullptr, 0); }

  // exchange() and exchange_blocks() for any size. Turns are multiples of `granule` bytes, sized
  // to stay in the cache; if all ranks are read in place there is a single turn.
  template <class Consume>
  void gather_in_turns(const void* mine, uint64_t bytes, uint64_t granule, Consume&& consume) {
    in_turns({mine, bytes, 0, granule}, consume);
  }
  template <class Consume>
  void scatter_in_turns(const void* mine, uint64_t block_bytes, uint64_t stride, uint64_t granule,
                        Consume&& consume) {
    in_turns({mine, block_bytes, stride, granule}, consume);
  }

  // The uneven exchange. mine[r * count + i] is the i-th piece for rank r, and the result's
  // [s * count + i] is the i-th from rank s. Ranks agree on `count` only: a piece has any size, 0
  // too, and arrives whole. The result is valid until this rank's next exchange begins, so it
  // cannot be passed on. `mine`'s data must not change before that one, or finish(), has returned.
  //
  // With shared memory it takes one wait. stage() and aclrtMalloc memory are read in place. Other
  // memory is copied, but only once if it is the i-th piece for several ranks in a row. Between
  // hosts, each peer is sent its own pieces and no more. A rank's pieces for itself stay where they
  // are; the others arrive aligned to 8 bytes, or as they were if that is less.
  const Piece* exchange_pieces(const Piece* mine, uint32_t count = 1);
  // The same, but every rank gets mine[0 .. count).
  const Piece* show_pieces(const Piece* mine, uint32_t count = 1);
  // Where to produce pieces of the next exchange so that they need no copy: any size, as often as
  // needed, and aligned to 64 bytes. It is part of window() while that has room.
  void* stage(uint64_t bytes);
  // If not, every byte for a peer crosses the network, so send each only what it needs.
  bool shares_memory() const;
  // Whether peers can read this memory where it is, so that showing all of it costs nothing.
  bool is_read_in_place(const void* data) const;

  // Fails the call on all ranks with ACLNN_ERR_PARAM_INVALID and `reason`, and leaves the
  // communicator usable. It takes the place of this rank's next exchange, where the others get the
  // error. So a kernel that may reject after its last exchange ends with barrier(), unless all
  // ranks are sure to reject. Bit r of `culprits` blames rank r; 0 blames this one.
  [[noreturn]] void reject(const std::string& reason, uint64_t culprits = 0);

  // Plain collectives of any size. A stride is the distance in bytes between ranks' blocks.
  // Reductions go in rank order, in float for 16-bit floats, and give all ranks the same bits.
  void all_gather(const void* send, void* receive, uint64_t bytes, uint64_t receive_stride);
  void all_to_all(const void* send, void* receive, uint64_t block_bytes, uint64_t stride);
  void all_reduce(const void* send, void* receive, uint64_t count, HcclDataType type,
                  HcclReduceOp operation);
  void reduce_scatter(const void* send, void* receive, uint64_t count, HcclDataType type,
                      HcclReduceOp operation, uint64_t send_stride);

  // Every call ends with this. Afterwards no peer reads this rank's tensors any more.
  void finish();

 private:
  struct Message {
    const void* data;
    uint64_t bytes;
    uint64_t stride;  // 0 if all ranks get the same bytes
    uint64_t granule;
    bool may_lend = true;  // false if `data` changes during the call, so must be copied
  };

  template <class Consume>
  void in_turns(const Message& message, Consume&& consume) {
    uint64_t offset = 0;
    do {
      const Turn turn = next_turn(message, offset);
      Span span(Activity::kCompute, "turn", turn.bytes * size_);
      if (turn.bytes > 0) consume(turn);
      offset += turn.bytes;
    } while (offset < message.bytes);
  }
  Turn next_turn(const Message& message, uint64_t offset);
  Turn step(const Message& message, uint64_t offset, uint64_t bytes);
  const Piece* step(const Piece* mine, uint32_t count, uint32_t stride);
  uint64_t position() const;
  [[noreturn]] void settle(const std::string& bytes, uint64_t culprits, const std::string& reason);

  // Installed packages have this layout compiled in.
  Endpoint& endpoint_;
  const Signature& signature_;
  uint32_t rank_;
  uint32_t size_;
  uint64_t window_bytes_;
  uint64_t exchanges_ = 0;
  bool read_in_place_ = false;  // the last exchange lent some rank's own memory
  bool over_ = false;
};

// 0 for a value that names no type.
COMM_OPS_API uint64_t element_bytes(HcclDataType type);
// Throws unless all_reduce and reduce_scatter take this pair.
COMM_OPS_API void check_reduction(HcclDataType type, HcclReduceOp operation);

}  // namespace comm_ops
