// Where the experts are, and the rules of moe_family.py that follow from it.
#pragma once

#include <string>

#include "kernel.h"
#include "sentence.h"

namespace comm_ops::cpu::moe {

template <class... Words>
void require(bool holds, const Words&... rule) {
  if (!holds) throw Error(ACLNN_ERR_PARAM_INVALID, sentence(rule...));
}

// For a rule that one rank can break alone.
template <class... Words>
void require_of_rank(bool holds, const Words&... rule) {
  if (!holds) throw RankError(sentence(rule...));
}

// Ranks 0 to shared_ranks - 1 hold the shared experts. The others hold equally many routed ones.
class Layout {
 public:
  // From the Arguments of dispatch or of combine. It throws if they break a rule that both have.
  template <class Arguments>
  explicit Layout(const Arguments& args)
      : ranks(args.R),
        rank(args.communicator->rank()),
        tokens(args.Bs),
        top_k(args.K),
        experts(args.moe_expert_num),
        shared_ranks(args.shared_expert_rank_num),
        shared_experts(shared_ranks ? args.shared_expert_num : 0),
        global_batch(args.global_bs) {
    require(args.TP <= 1, "group_tp must be empty, not have ", args.TP, " ranks");
    check(args.shared_expert_num, args.expert_shard_type, args.x_active_mask.has_value());
  }

  const int64_t ranks, rank, tokens, top_k, experts, shared_ranks, shared_experts, global_batch;

  // The experts that a token can go to: its top-k, then the shared ones.
  int64_t places() const { return top_k + shared_experts; }
  int64_t experts_per_rank() const { return experts / (ranks - shared_ranks); }
  int64_t local_experts() const { return rank < shared_ranks ? 1 : experts_per_rank(); }
  // How many ranks hold each shared expert. They divide the senders among them.
  int64_t shared_copies() const { return shared_ranks / shared_experts; }
  int64_t largest_batch() const { return global_batch ? global_batch / ranks : tokens; }
  // The most rows that this rank can receive.
  int64_t capacity() const;
  // "expert 5" or "shared expert 0", for one of this rank's.
  std::string expert_name(int64_t local_expert) const;

  // The first axis must have `per_row` elements for each row that can arrive.
  void require_room(const char* name, const Tensor& tensor, int64_t per_row = 1) const;
  // It must have an element for each local expert and rank.
  void require_counts(const char* name, const Tensor& tensor) const;

 private:
  void check(int64_t shared_expert_num, int64_t expert_shard_type, bool masked) const;
};

}  // namespace comm_ops::cpu::moe
