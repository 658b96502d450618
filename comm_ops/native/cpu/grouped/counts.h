// The lists of counts that steer the grouped operators' exchange, and the rules that they obey.
#pragma once

#include <vector>

#include "kernel.h"

namespace comm_ops::cpu {

// Rows by peer, and then by local expert of the rank that holds it. The list must outlive this.
class Counts {
 public:
  Counts(const std::vector<int64_t>& values, int64_t ranks, int64_t experts)
      : values_(values), ranks_(ranks), experts_(experts) {}

  // For stage one: throws unless the list is whole, has no negative count, and adds up to `rows`,
  // those of `tensor`. The other members need a list that has passed.
  void check(const char* name, uint32_t rank, const char* tensor, int64_t rows) const;

  int64_t ranks() const { return ranks_; }
  int64_t experts() const { return experts_; }
  int64_t of(int64_t peer, int64_t expert) const { return values_[peer * experts_ + expert]; }
  int64_t of_peer(int64_t peer) const;
  int64_t of_expert(int64_t expert) const;
  Piece list_for(int64_t peer) const;

 private:
  const std::vector<int64_t>& values_;
  int64_t ranks_, experts_;
};

enum class ExpertsOn { kReceiver, kSender };

// A call's first exchange. If a rank would not be sent what it expects, the call fails on all ranks
// by their next exchange, so write no output before that one.
void compare_counts(Call& call, const Counts& sent, const Counts& expected, ExpertsOn experts);

}  // namespace comm_ops::cpu
