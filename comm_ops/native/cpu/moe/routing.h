// Which token goes to which expert. Dispatch and combine both work it out afresh from expert_ids,
// so no address ever comes from hand-over data.
#pragma once

#include <array>
#include <vector>

#include "moe/layout.h"

namespace comm_ops::cpu::moe {

// One token's visit to one expert.
struct Route {
  int32_t token;
  int32_t place;   // among the token's top-k; the shared experts follow
  int32_t rank;    // that holds the expert
  int32_t expert;  // among that rank's
  float weight;
  int32_t row;  // of that rank's expand_x. Only that rank knows it.
};

// Adjacent routes, by token and then place.
class Routes {
 public:
  Routes() = default;
  Routes(const Route* first, const Route* last) : first_(first), last_(last) {}

  const Route* begin() const { return first_; }
  const Route* end() const { return last_; }
  size_t size() const { return last_ - first_; }
  bool empty() const { return first_ == last_; }

  // These remove routes from the front, and return them.
  Routes take_before(int64_t token) {
    const Route* first = first_;
    while (first_ != last_ && first_->token < token) ++first_;
    return {first, first_};
  }
  Routes take_token() { return take_before(first_->token + int64_t{1}); }

 private:
  const Route* first_ = nullptr;
  const Route* last_ = nullptr;
};

template <class Item>
using ByRank = std::array<Item, kMaxRanks>;

// What each rank tells all others, beside the routes.
struct Announcement {
  int64_t tokens;
  uint64_t routes_hash;
  uint64_t note[2];
};

class Routing {
 public:
  // Reads this rank's routes, and rejects the call if an id breaks a rule. `weights` may be null.
  Routing(Call& call, const Layout& layout, const Tensor& expert_ids,
          const std::optional<Tensor>& mask, const float* weights);

  // Tells every rank the routes that end there, and `note`. It rejects batches that break a rule.
  void exchange(uint64_t first_note, uint64_t second_note);

  Routes departures() const {
    return {departures_.data(), departures_.data() + departures_.size()};
  }

  // The rest is known after the exchange.
  // Rows go by local expert, then source rank, then token.
  Routes arrivals(int64_t source) const {
    return {arrivals_.data() + starts_[source], arrivals_.data() + starts_[source + 1]};
  }
  int64_t rows() const { return arrivals_.size(); }
  // The running total of rows, by local expert and then source rank.
  const std::vector<int32_t>& totals() const { return totals_; }
  const Announcement& announcement(int64_t rank) const { return announcements_[rank]; }
  int64_t most_tokens() const { return most_tokens_; }
  // Of all ranks' routes.
  uint64_t hash() const { return hash_; }

  // How many of each rank's tokens make one turn, if a token makes a rank send so many bytes.
  int64_t tokens_per_turn(uint64_t bytes_per_token) const;

  struct OddOne {
    int64_t rank, usual;
  };
  // Unless all ranks are alike: one of the largest party, and one that differs from it.
  template <class Alike>
  std::optional<OddOne> find_odd_one(Alike&& alike) const {
    int64_t usual = 0, largest_party = 0;
    for (int64_t one = 0; one < layout_.ranks; ++one) {
      int64_t party = 0;
      for (int64_t other = 0; other < layout_.ranks; ++other) party += alike(one, other);
      if (party == layout_.ranks) return std::nullopt;
      if (party > largest_party) usual = one, largest_party = party;
    }
    int64_t rank = 0;
    while (alike(rank, usual)) ++rank;
    return OddOne{rank, usual};
  }
  // Rejects the call for a fault of `rank` that all ranks have seen.
  [[noreturn]] void blame(int64_t rank, const std::string& reason) const;

 private:
  void check_batches();
  void assign_rows();

  Call& call_;
  const Layout& layout_;
  std::vector<Route> departures_, arrivals_;
  std::array<size_t, kMaxRanks + 1> starts_;
  std::vector<int32_t> totals_;
  ByRank<Announcement> announcements_;
  int64_t most_tokens_ = 0;
  uint64_t own_hash_ = 0, hash_ = 0;
};

// call.stage() for parcels that are made from rows at `source`.
//
// The outbox starts at the source's offset in a page. Every turn then has the same placement, so
// what was learnt about one serves them all.
char* stage_outbox(Call& call, uint64_t bytes, const void* source);

// Against mistakes rather than adversaries.
inline uint64_t mixed(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0xff51afd7ed558ccd + 1;
  return hash ^ hash >> 32;
}

}  // namespace comm_ops::cpu::moe
