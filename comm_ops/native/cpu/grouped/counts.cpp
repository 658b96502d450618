#include "grouped/counts.h"

#include <string>

namespace comm_ops::cpu {
namespace {

using std::to_string;

std::string entry(const char* list, int64_t index, int64_t rank) {
  return list + ("[" + to_string(index) + "] of rank " + to_string(rank));
}

}  // namespace

void Counts::check(const char* name, uint32_t rank, const char* tensor, int64_t rows) const {
  const auto list = [&] { return name + (" of rank " + to_string(rank)); };
  const int64_t length = static_cast<int64_t>(values_.size());
  if (length % ranks_ != 0 || length / ranks_ != experts_) {
    throw RankError(list() + " has " + to_string(length) +
                    " counts, but must have one for each of " + to_string(ranks_) +
                    " ranks times " + to_string(experts_) + " experts");
  }
  int64_t total = 0;
  bool overflowed = false;
  for (int64_t index = 0; index < length; ++index) {
    if (values_[index] < 0) {
      throw RankError(entry(name, index, rank) + ", for rank " + to_string(index / experts_) +
                      " and local expert " + to_string(index % experts_) + ", is " +
                      to_string(values_[index]) + ", but no count may be negative");
    }
    overflowed |= __builtin_add_overflow(total, values_[index], &total);
  }
  if (overflowed || total != rows) {
    throw RankError(list() + " add up to " + (overflowed ? "2^63 or more" : to_string(total)) +
                    ", but must add up to the " + to_string(rows) + " rows of " + tensor);
  }
}

int64_t Counts::of_peer(int64_t peer) const {
  int64_t rows = 0;
  for (int64_t expert = 0; expert < experts_; ++expert) rows += of(peer, expert);
  return rows;
}

int64_t Counts::of_expert(int64_t expert) const {
  int64_t rows = 0;
  for (int64_t peer = 0; peer < ranks_; ++peer) rows += of(peer, expert);
  return rows;
}

Piece Counts::list_for(int64_t peer) const {
  return {values_.data() + peer * experts_, experts_ * sizeof(int64_t)};
}

void compare_counts(Call& call, const Counts& sent, const Counts& expected, ExpertsOn experts) {
  const int64_t rank = call.rank(), local = sent.experts();
  std::vector<Piece> lists;
  for (int64_t peer = 0; peer < sent.ranks(); ++peer) lists.push_back(sent.list_for(peer));
  const Piece* announced = call.exchange_pieces(lists.data());
  for (int64_t peer = 0; peer < sent.ranks(); ++peer) {
    for (int64_t expert = 0; expert < local; ++expert) {
      const int64_t rows = static_cast<const int64_t*>(announced[peer].data)[expert];
      if (rows == expected.of(peer, expert)) continue;
      const int64_t holder = experts == ExpertsOn::kReceiver ? rank : peer;
      call.reject("rank " + to_string(peer) + " sends " + to_string(rows) + " rows of expert " +
                      to_string(holder * local + expert) + " (local expert " + to_string(expert) +
                      " of rank " + to_string(holder) + ") to rank " + to_string(rank) +
                      ", which expects " + to_string(expected.of(peer, expert)) + ": " +
                      entry("send_counts", rank * local + expert, peer) + " must equal " +
                      entry("recv_counts", peer * local + expert, rank),
                  uint64_t{1} << peer | uint64_t{1} << rank);
    }
  }
}

}  // namespace comm_ops::cpu
