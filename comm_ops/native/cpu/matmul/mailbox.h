// Exchanges of whole rows: in the window where they fit, and through scratch memory where not.
#pragma once

#include <vector>

#include "kernel.h"

namespace comm_ops::cpu {

class Mailbox {
 public:
  explicit Mailbox(Call& call) : call_(call) {}

  // How many of `rows` to send in one turn, when each takes `row_bytes` of the window and
  // `reserved` bytes are spoken for. At least one.
  int64_t rows_per_turn(int64_t rows, uint64_t row_bytes, uint64_t reserved = 0) const;

  // Where to make the next message. What the last exchange returned stays readable meanwhile.
  char* outbox(uint64_t bytes);

  // Each rank's message.
  Parts all_gather(const char* message, uint64_t bytes);
  // This rank's block of each rank's message.
  Parts all_to_all(const char* message, uint64_t block_bytes);

 private:
  char* inbox(uint64_t bytes_per_rank);

  Call& call_;
  std::optional<Scratch> outbox_, inbox_;
  std::vector<const void*> parts_;
};

}  // namespace comm_ops::cpu
