#include "grouped/counts.h"

#include "sentence.h"

namespace comm_ops::cpu {
namespace {

std::string entry(const char* list, int64_t index, int64_t rank) {
  return sentence(list, "[", index, "] of rank ", rank);
}

}  // namespace

void Counts::check(const char* name, uint32_t rank, const char* tensor, int64_t rows) const {
  const int64_t length = static_cast<int64_t>(values_.size());
  if (length % ranks_ != 0 || length / ranks_ != experts_) {
    throw RankError(sentence(name, " of rank ", rank, " has ", length,
                             " counts, but must have one for each of ", ranks_, " ranks times ",
                             experts_, " experts"));
  }
  int64_t total = 0;
  bool overflowed = false;
  for (int64_t index = 0; index < length; ++index) {
    if (values_[index] < 0) {
      throw RankError(sentence(entry(name, index, rank), ", for rank ", index / experts_,
                               " and local expert ", index % experts_, ", is ", values_[index],
                               ", but no count may be negative"));
    }
    overflowed |= __builtin_add_overflow(total, values_[index], &total);
  }
  if (overflowed || total != rows) {
    throw RankError(sentence(name, " of rank ", rank, " add up to ",
                             overflowed ? "2^63 or more" : sentence(total),
                             ", but must add up to the ", rows, " rows of ", tensor));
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
      call.reject(sentence("rank ", peer, " sends ", rows, " rows of expert ",
                           holder * local + expert, " (local expert ", expert, " of rank ", holder,
                           ") to rank ", rank, ", which expects ", expected.of(peer, expert), ": ",
                           entry("send_counts", rank * local + expert, peer), " must equal ",
                           entry("recv_counts", peer * local + expert, rank)),
                  uint64_t{1} << peer | uint64_t{1} << rank);
    }
  }
}

}  // namespace comm_ops::cpu
