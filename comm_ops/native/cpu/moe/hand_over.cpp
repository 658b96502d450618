#include "moe/hand_over.h"

#include <set>
#include <tuple>

namespace comm_ops::cpu::moe {
namespace {

constexpr const char* kRule =
    ". Combine needs the hand-over data (assist_info_for_combine and ep_send_counts) of one "
    "dispatch on all ranks, with the group, expert_ids, x_active_mask and global_bs of that "
    "dispatch";

}  // namespace

HandOver::HandOver(const Layout& layout, const Communicator& group, const Tensor& assist,
                   const Tensor& counts)
    : layout_(layout),
      group_(group),
      labels_(static_cast<Label*>(assist.data())),
      stamp_(layout.capacity() ? reinterpret_cast<Stamp*>(labels_ + layout.capacity()) : nullptr),
      totals_(static_cast<int32_t*>(counts.data())) {}

HandOver::Stamp HandOver::stamp_for(const Routing& routing, uint32_t data) const {
  uint64_t name = 0;
  for (const char letter : group_.name()) name = mixed(name, letter);
  const uint32_t group = name, routes = routing.hash();
  return {group, routes, data, static_cast<uint32_t>(mixed(mixed(group, routes), data)) | 1};
}

void HandOver::exchange_and_write(Routing& routing, uint64_t data_hash) const {
  routing.exchange(data_hash, 0);
  uint64_t data = 0;
  for (int32_t source = 0; source < layout_.ranks; ++source) {
    data = mixed(data, routing.announcement(source).note[0]);
    for (const Route& route : routing.arrivals(source)) {
      labels_[route.row] = {source, route.token, route.place};
    }
  }
  if (stamp_) *stamp_ = stamp_for(routing, data);
  std::copy(routing.totals().begin(), routing.totals().end(), totals_);
}

void HandOver::exchange_and_verify(Routing& routing, Call& call) const {
  uint64_t words[2] = {};
  static_assert(sizeof words == sizeof(Stamp));
  if (stamp_) memcpy(words, stamp_, sizeof words);
  routing.exchange(words[0], words[1]);
  if (!has_rows_of(routing)) call.reject(describe_rows(routing) + kRule);
  verify_stamps(routing, call);
}

bool HandOver::has_rows_of(const Routing& routing) const {
  for (int32_t source = 0; source < layout_.ranks; ++source) {
    for (const Route& route : routing.arrivals(source)) {
      const Label& label = labels_[route.row];
      if (label.source != source || label.token != route.token || label.place != route.place) {
        return false;
      }
    }
  }
  return std::equal(routing.totals().begin(), routing.totals().end(), totals_);
}

// One route more or less moves all later rows, so the first row that differs may be innocent.
std::string HandOver::describe_rows(const Routing& routing) const {
  const std::vector<int32_t>& expected = routing.totals();
  const int64_t ranks = layout_.ranks, blocks = expected.size();
  const std::string here = sentence("the hand-over data on rank ", layout_.rank);
  const bool can_be_read = std::is_sorted(totals_, totals_ + blocks) && totals_[0] >= 0 &&
                           totals_[blocks - 1] <= layout_.capacity();
  const int32_t* totals = can_be_read ? totals_ : expected.data();

  // By source, token, place and local expert.
  std::set<std::tuple<int32_t, int32_t, int32_t, int64_t>> held;
  for (int64_t block = 0, row = 0; block < blocks; ++block) {
    for (; row < totals[block]; ++row) {
      held.emplace(labels_[row].source, labels_[row].token, labels_[row].place, block / ranks);
    }
  }
  for (int32_t source = 0; source < ranks; ++source) {
    for (const Route& route : routing.arrivals(source)) {
      if (held.erase({source, route.token, route.place, route.expert})) continue;
      return sentence("token ", route.token, " of rank ", source, " goes to ",
                      layout_.expert_name(route.expert), " at place ", route.place, ", but ", here,
                      " has no such row");
    }
  }
  if (!held.empty()) {
    const auto [source, token, place, expert] = *held.begin();
    return sentence(here, " has a row for token ", token, " of rank ", source, " at place ", place,
                    ", but no such token goes to ", layout_.expert_name(expert));
  }
  const int64_t block = std::mismatch(totals_, totals_ + blocks, expected.begin()).first - totals_;
  if (block == blocks) return sentence(here, " has its tokens in another order than dispatch's");
  return sentence("counts disagree: ", here, " has ", totals_[block],
                  " rows up to the tokens of rank ", block % ranks, " for ",
                  layout_.expert_name(block / ranks), ", but the ranks' expert_ids give ",
                  expected[block]);
}

// All ranks see all stamps, so they come to the same verdict.
void HandOver::verify_stamps(const Routing& routing, Call& call) const {
  const auto stamp_of = [&](int64_t rank) {
    Stamp stamp;
    memcpy(&stamp, routing.announcement(rank).note, sizeof stamp);
    return stamp;
  };
  const auto same = [](const Stamp& left, const Stamp& right) {
    return memcmp(&left, &right, sizeof left) == 0;
  };
  const auto reject = [&](int64_t rank, const std::string& fault) {
    // A rank whose rows are wrong can name a token. This lets it speak first.
    call.barrier();
    routing.blame(rank, sentence("the hand-over data on rank ", rank, fault, kRule));
  };
  for (int64_t rank = 0; rank < layout_.ranks; ++rank) {
    const Stamp found = stamp_of(rank), right = stamp_for(routing, found.data);
    if (same(found, right) || same(found, {})) continue;
    const bool one_differs = (found.group != right.group) != (found.routes != right.routes);
    reject(rank, !one_differs ? " is damaged, or from another dispatch"
                 : found.group != right.group
                     ? " is from a dispatch on another group"
                     : " is from another dispatch, whose tokens went elsewhere");
  }
  const auto odd_one = routing.find_odd_one(
      [&](int64_t one, int64_t other) { return same(stamp_of(one), stamp_of(other)); });
  if (!odd_one) return;
  reject(odd_one->rank, sentence(" is from another dispatch than that on rank ", odd_one->usual,
                                 ", with other tokens"));
}

}  // namespace comm_ops::cpu::moe
