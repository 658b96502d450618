// All the ranks that take part in a launch.
//
// A rank has only its own communicators, such as one expert-parallel and one tensor-parallel group.
// Its peers in one have other peers in the other, so what all must know is relayed over both.
#pragma once

#include <cstring>
#include <deque>
#include <optional>

#include "comm_ops/call.h"
#include "core/launch.h"
#include "sanitizer/clock.h"

namespace comm_ops::sim {

class SymmetricHeap;

class Job {
 public:
  // One of this rank's communicators.
  struct Link {
    Link(std::shared_ptr<Communicator> communicator, const Signature& signature)
        : communicator(std::move(communicator)), signature(signature) {}

    comm_ops::Call& peers() { return call ? *call : call.emplace(*communicator, signature); }

    const std::shared_ptr<Communicator> communicator;
    const Signature& signature;
    std::optional<comm_ops::Call> call;
    std::vector<int> members;  // their numbers in the job
  };

  // Collective. Throws unless the groups lead every rank to the same set of ranks.
  explicit Job(const Launch& launch);
  // The ranks of a symmetric heap, which are apart until they `meet`.
  Job(const Launch& launch, SymmetricHeap& heap);
  void finish();

  SymmetricHeap* heap() const { return heap_; }
  // The kernel has used shmem, so its launch must meet the other ranks.
  void require_peers() { requires_peers_ = true; }
  bool requires_peers() const { return requires_peers_; }
  void meet() { is_apart_ = false, has_met_ = true; }
  // Collective. The next meeting is a new call, to which a rank may come with another launch.
  void part();
  // After the communicator has failed.
  void give_up();
  bool is_apart() const { return is_apart_; }
  bool has_met() const { return has_met_; }

  int rank() const { return rank_; }
  int size() const { return roster_.size(); }
  // The same in two launches whose ranks have the same numbers.
  uint64_t identity() const { return identity_; }

  std::deque<Link>& links() { return links_; }
  // Which link GetHcclContext<index> means; none for an empty group.
  std::optional<int> link_of(size_t group_index) const {
    return group_index < link_of_group_.size() ? link_of_group_[group_index] : std::nullopt;
  }
  // Two ranks share a communicator for this link if they get the same number here.
  uint64_t communicator_of(int rank, int link) const { return roster_[rank].communicator[link]; }

  // Collective. What every rank passed, side by side in the order of their numbers. While the ranks
  // are apart, the others seem to pass zeros.
  std::string gather(const void* mine, size_t bytes);
  template <class T>
  std::vector<T> gather(const T& mine) {
    std::vector<T> all(size());
    std::memcpy(all.data(), gather(&mine, sizeof mine).data(), all.size() * sizeof mine);
    return all;
  }

 private:
  struct Member {
    uint64_t communicator[kMostGroups];
    int32_t rank[kMostGroups];
    int64_t device;
  };

  std::string relay(const void* mine, size_t bytes);
  std::vector<Member> find_members(const Member& me);
  void number_members(const std::vector<Member>& found);
  int number_of(const Member& member) const;

  Signature signature_;
  std::deque<Link> links_;
  std::vector<std::optional<int>> link_of_group_;
  std::vector<Member> roster_;
  std::vector<Link*> route_;   // the links that a relay goes over
  std::vector<int> arrivals_;  // whose each part of a relay is
  int rank_ = 0;
  uint64_t identity_ = 0;
  SymmetricHeap* heap_ = nullptr;
  bool requires_peers_ = false;
  bool is_apart_ = false;
  bool has_met_ = true;
};

}  // namespace comm_ops::sim
