#include "moe/layout.h"

namespace comm_ops::cpu::moe {

void Layout::check(int64_t shared_expert_num, int64_t expert_shard_type, bool masked) const {
  require(1 <= top_k && top_k <= experts, "top-k must be 1 to moe_expert_num = ", experts, ", not ",
          top_k);
  require(0 <= shared_ranks && shared_ranks < ranks,
          "shared_expert_rank_num must be less than the rank count ", ranks, ", not ",
          shared_ranks);
  require(experts % (ranks - shared_ranks) == 0, "moe_expert_num = ", experts,
          " must be a multiple of the ", ranks - shared_ranks, " ranks that hold experts");
  if (shared_ranks) {
    require(shared_expert_num >= 1 && shared_ranks % shared_expert_num == 0,
            "shared_expert_num = ", shared_expert_num,
            " must divide shared_expert_rank_num = ", shared_ranks);
  } else {
    require(shared_expert_num == 0 || shared_expert_num == 1,
            "shared_expert_num = ", shared_expert_num, " needs shared_expert_rank_num above 0");
  }
  require(expert_shard_type == 0, "expert_shard_type must be 0, not ", expert_shard_type);
  require(global_batch >= 0 && global_batch % ranks == 0, "global_bs must be 0, or ", ranks,
          " times the largest batch, not ", global_batch);
  require_of_rank(tokens <= largest_batch(), "global_bs must be 0, or ", ranks,
                  " times the largest batch, not ", global_batch, ": rank ", rank, " has ", tokens,
                  " tokens, so token ", largest_batch(), " has no room");
  require_of_rank(!masked || tokens == largest_batch(),
                  "x_active_mask cannot go with unequal batches");
  // The hand-over data numbers experts, tokens and rows in int32.
  require(experts <= INT32_MAX, "moe_expert_num must fit in an int32, not be ", experts);
  require_of_rank(largest_batch() <= INT32_MAX / ranks / top_k, "with batches of ", largest_batch(),
                  " tokens, the rows cannot be counted in an int32");
}

int64_t Layout::capacity() const {
  if (rank < shared_ranks) {
    return largest_batch() * ((ranks + shared_copies() - 1) / shared_copies());
  }
  return largest_batch() * ranks * std::min(experts_per_rank(), top_k);
}

std::string Layout::expert_name(int64_t local_expert) const {
  if (rank < shared_ranks) return sentence("shared expert ", rank / shared_copies());
  return sentence("expert ", (rank - shared_ranks) * experts_per_rank() + local_expert);
}

void Layout::require_room(const char* name, const Tensor& tensor, int64_t per_row) const {
  require_of_rank(tensor.shape[0] >= per_row * capacity(), name, " is too small on rank ", rank,
                  ": its first axis is ", tensor.shape[0], ", but must be at least ",
                  per_row * capacity(), ", since ", capacity(), " rows can arrive from batches of ",
                  largest_batch(), " tokens");
}

void Layout::require_counts(const char* name, const Tensor& tensor) const {
  require_of_rank(tensor.shape[0] >= ranks * local_experts(), name, " is too small on rank ", rank,
                  ": it has ", tensor.shape[0], " elements, but must have at least ",
                  ranks * local_experts(), ", one for each local expert and rank");
}

}  // namespace comm_ops::cpu::moe
