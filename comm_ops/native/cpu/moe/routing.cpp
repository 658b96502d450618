#include "moe/routing.h"

#include <utility>

namespace comm_ops::cpu::moe {
namespace {

// Over shared memory, a turn should still be cached when the peers read it. Between hosts, every
// turn costs round trips.
constexpr uint64_t kCachedTurnBytes = 512 << 10;
constexpr uint64_t kSentTurnBytes = 4 << 20;

}  // namespace

Routing::Routing(Call& call, const Layout& layout, const Tensor& expert_ids,
                 const std::optional<Tensor>& mask, const float* weights)
    : call_(call), layout_(layout) {
  const int32_t* ids = static_cast<const int32_t*>(expert_ids.data());
  const uint8_t* active = mask ? static_cast<const uint8_t*>(mask->data()) : nullptr;
  const bool masks_places = mask && mask->shape.size() == 2;
  const int32_t top_k = layout.top_k, per_rank = layout.experts_per_rank();
  const int32_t shared_ranks = layout.shared_ranks;
  std::vector<int32_t> last_visitor(layout.experts, -1);
  departures_.reserve(layout.tokens * layout.places());

  for (int32_t token = 0; token < layout.tokens; ++token) {
    const size_t before = departures_.size();
    for (int32_t place = 0; place < top_k; ++place) {
      const int32_t index = token * top_k + place, expert = ids[index];
      if (active && !active[masks_places ? index : token]) continue;
      if (expert < 0 || expert >= layout.experts) {
        call.reject(sentence("token ", token, " of rank ", layout.rank, " has expert id ", expert,
                             ", which is out of range: expert_ids must be 0 to ",
                             layout.experts - 1, ", below moe_expert_num"));
      }
      if (std::exchange(last_visitor[expert], token) == token) {
        call.reject(sentence("token ", token, " of rank ", layout.rank, " has expert id ", expert,
                             " twice: an id must not be repeated in a row of expert_ids"));
      }
      departures_.push_back({token, place, shared_ranks + expert / per_rank, expert % per_rank,
                             weights ? weights[index] : 1, 0});
      own_hash_ = mixed(own_hash_, uint64_t(index) << 32 | expert);
    }
    if (departures_.size() == before) continue;
    for (int32_t shared = 0; shared < layout.shared_experts; ++shared) {
      const int32_t copies = layout.shared_copies(), rank = shared * copies + layout.rank % copies;
      departures_.push_back({token, top_k + shared, rank, 0, 1, 0});
    }
  }
}

void Routing::exchange(uint64_t first_note, uint64_t second_note) {
  const int64_t ranks = layout_.ranks;
  const Announcement mine{layout_.tokens, own_hash_, {first_note, second_note}};
  ByRank<size_t> counts{};
  for (const Route& route : departures_) ++counts[route.rank];

  // One message for each rank: the announcement, then its routes.
  ByRank<Piece> messages{};
  ByRank<Route*> next;
  for (int64_t rank = 0; rank < ranks; ++rank) {
    const uint64_t bytes = sizeof mine + counts[rank] * sizeof(Route);
    char* message = static_cast<char*>(call_.stage(bytes));
    memcpy(message, &mine, sizeof mine);
    next[rank] = reinterpret_cast<Route*>(message + sizeof mine);
    messages[rank] = {message, bytes};
  }
  for (const Route& route : departures_) *next[route.rank]++ = route;
  const Piece* received = call_.exchange_pieces(messages.data());

  starts_[0] = 0;
  for (int64_t source = 0; source < ranks; ++source) {
    starts_[source + 1] = starts_[source] + (received[source].bytes - sizeof mine) / sizeof(Route);
  }
  arrivals_.reserve(starts_[ranks]);
  for (int64_t source = 0; source < ranks; ++source) {
    const char* message = static_cast<const char*>(received[source].data);
    const Route* routes = reinterpret_cast<const Route*>(message + sizeof mine);
    arrivals_.insert(arrivals_.end(), routes, routes + (starts_[source + 1] - starts_[source]));
    Announcement& theirs = announcements_[source];
    memcpy(&theirs, message, sizeof theirs);
    most_tokens_ = std::max(most_tokens_, theirs.tokens);
    hash_ = mixed(mixed(hash_, theirs.tokens), theirs.routes_hash);
  }
  check_batches();
  assign_rows();
}

// With this, and ids that are not repeated, no more rows arrive than the capacity.
void Routing::check_batches() {
  if (layout_.global_batch) return;
  const auto tokens = [&](int64_t rank) { return announcements_[rank].tokens; };
  const auto odd_one =
      find_odd_one([&](int64_t one, int64_t other) { return tokens(one) == tokens(other); });
  if (!odd_one) return;
  const auto [rank, usual] = *odd_one;
  blame(rank, sentence("token counts disagree: rank ", rank, " has ", tokens(rank),
                       " tokens and rank ", usual, " has ", tokens(usual),
                       ". With unequal batches, global_bs must be ", layout_.ranks,
                       " times the largest, here ", layout_.ranks * most_tokens_, ", not 0"));
}

void Routing::blame(int64_t rank, const std::string& reason) const {
  if (rank != layout_.rank) call_.barrier();
  call_.reject(reason);
}

void Routing::assign_rows() {
  const int64_t ranks = layout_.ranks;
  const auto for_each_arrival = [&](auto&& visit) {
    for (int64_t source = 0; source < ranks; ++source) {
      for (size_t index = starts_[source]; index < starts_[source + 1]; ++index) {
        visit(arrivals_[index], totals_[arrivals_[index].expert * ranks + source]);
      }
    }
  };
  totals_.assign(layout_.local_experts() * ranks, 0);
  for_each_arrival([](Route&, int32_t& count) { ++count; });
  int32_t rows = 0;
  for (int32_t& count : totals_) rows += std::exchange(count, rows);
  for_each_arrival([](Route& route, int32_t& next_row) { route.row = next_row++; });
}

int64_t Routing::tokens_per_turn(uint64_t bytes_per_token) const {
  // Under AddressSanitizer, small calls take several turns.
  if (kChecksAddresses) return most_tokens_ / 3 + 1;
  const uint64_t bytes =
      call_.shares_memory() ? std::min(kCachedTurnBytes, call_.window_bytes() / 2) : kSentTurnBytes;
  const int64_t most = std::max<uint64_t>(bytes / std::max<uint64_t>(bytes_per_token, 1), 1);
  // Equal turns, so that the last is not a sliver.
  const int64_t turns = most_tokens_ / most + 1;
  return most_tokens_ / turns + 1;
}

char* stage_outbox(Call& call, uint64_t bytes, const void* source) {
  constexpr uintptr_t kPage = 4096, kLine = 64;
  if (bytes < kPage || !call.shares_memory()) return static_cast<char*>(call.stage(bytes));
  char* room = static_cast<char*>(call.stage(bytes + kPage));
  const uintptr_t distance =
      reinterpret_cast<uintptr_t>(source) - reinterpret_cast<uintptr_t>(room);
  return room + distance % kPage / kLine * kLine;
}

}  // namespace comm_ops::cpu::moe
