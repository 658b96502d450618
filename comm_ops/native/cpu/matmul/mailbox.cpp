#include "matmul/mailbox.h"

namespace comm_ops::cpu {
namespace {

// A turn should still be cached when the peers read it, yet be tall enough for the GEMM.
constexpr uint64_t kCachedTurnBytes = 4 << 20;
constexpr uint64_t kLeastRowsPerTurn = 1024;

}  // namespace

int64_t Mailbox::rows_per_turn(int64_t rows, uint64_t row_bytes, uint64_t reserved) const {
  const uint64_t room = call_.window_bytes() - std::min(reserved, call_.window_bytes());
  const uint64_t wanted = std::max(kLeastRowsPerTurn, kCachedTurnBytes / row_bytes);
  const int64_t most = std::max<uint64_t>(std::min(wanted, room / row_bytes), 1);
  // Equal turns, so that the last is not a sliver.
  const int64_t turns = (rows + most - 1) / most;
  return (rows + turns - 1) / turns;
}

char* Mailbox::outbox(uint64_t bytes) {
  if (!kChecksAddresses && bytes <= call_.window_bytes()) return static_cast<char*>(call_.window());
  return outbox_.emplace(bytes).bytes();
}

char* Mailbox::inbox(uint64_t bytes_per_rank) {
  char* space = inbox_.emplace(bytes_per_rank * call_.size()).bytes();
  parts_.resize(call_.size());
  for (uint32_t rank = 0; rank < call_.size(); ++rank) parts_[rank] = space + rank * bytes_per_rank;
  return space;
}

Parts Mailbox::all_gather(const char* message, uint64_t bytes) {
  if (bytes <= call_.window_bytes()) return call_.exchange(message, bytes);
  call_.all_gather(message, inbox(bytes), bytes, bytes);
  return parts_.data();
}

Parts Mailbox::all_to_all(const char* message, uint64_t block_bytes) {
  if (block_bytes * call_.size() <= call_.window_bytes()) {
    return call_.exchange_blocks(message, block_bytes, block_bytes);
  }
  call_.all_to_all(message, inbox(block_bytes), block_bytes, block_bytes);
  return parts_.data();
}

}  // namespace comm_ops::cpu
