#include "core/hccl_turn.h"

#include <algorithm>
#include <tuple>

#include "comm_ops/call.h"
#include "core/findings.h"

namespace comm_ops::sim {
namespace {

const char* name_of(Collective collective) {
  switch (collective) {
    case Collective::kAllReduce:
      return "AllReduce";
    case Collective::kAllGather:
      return "AllGather";
    case Collective::kReduceScatter:
      return "ReduceScatter";
    case Collective::kAlltoAllV:
      return "AlltoAllV";
    default:
      return "AlltoAll";
  }
}

// Sets `longest` to the longest piece that any rank sends.
std::string compare_uneven_sizes(comm_ops::Call& peers, const TurnPlan& plan, size_t& longest) {
  const size_t ranks = peers.size();
  std::vector<size_t> mine, all(2 * ranks * ranks);
  for (const Piece& piece : plan.sent) mine.push_back(piece.bytes);
  for (const Piece& piece : plan.received) mine.push_back(piece.bytes);
  const size_t row_bytes = mine.size() * sizeof(size_t);
  peers.all_gather(mine.data(), all.data(), row_bytes, row_bytes);
  longest = *std::max_element(all.begin(), all.end());
  for (size_t from = 0; from < ranks; ++from) {
    for (size_t to = 0; to < ranks; ++to) {
      const size_t sent = all[2 * ranks * from + to];
      const size_t expected = all[2 * ranks * to + ranks + from];
      if (sent == expected) continue;
      return format("rank %zu sends %zu bytes to rank %zu, which expects %zu", from, sent, to,
                    expected);
    }
  }
  return {};
}

}  // namespace

bool TurnShape::operator==(const TurnShape& other) const {
  return std::tie(collective, data_type, reduction, count) ==
         std::tie(other.collective, other.data_type, other.reduction, other.count);
}

std::string TurnShape::text() const {
  return format("%s of %lu elements (HcclDataType %d, HcclReduceOp %d)", name_of(collective), count,
                data_type, reduction);
}

TurnPlan::TurnPlan(const Transfer& transfer, int repetition, int rank_count)
    : shape{transfer.collective, transfer.data_type, transfer.reduction, transfer.count} {
  if (transfer.collective == Collective::kBatchWrite) return;  // its items say what it touches
  const size_t size = element_bytes(static_cast<::HcclDataType>(transfer.data_type));
  const size_t stride = transfer.stride != 0 ? transfer.stride : transfer.count;
  const auto cut = [&](uint8_t* buffer, bool per_rank, const UnevenBlocks& uneven) {
    std::vector<Piece> pieces;
    for (int rank = 0; rank < (per_rank ? rank_count : 1); ++rank) {
      const size_t count = uneven.counts ? uneven.counts[rank] : transfer.count;
      const size_t first = uneven.counts ? uneven.offsets[rank] : rank * stride;
      pieces.push_back({buffer + (first + repetition * count) * size, count * size});
    }
    return pieces;
  };
  const Collective collective = transfer.collective;
  const bool reduces =
      collective == Collective::kAllReduce || collective == Collective::kReduceScatter;
  const bool sends_whole =
      collective == Collective::kAllReduce || collective == Collective::kAllGather;
  sent = cut(transfer.send, !sends_whole, transfer.uneven_send);
  received = cut(transfer.receive, !reduces, transfer.uneven_receive);
}

std::string TurnPlan::move_data(comm_ops::Call& peers) const {
  size_t pitch = sent.front().bytes;
  if (shape.collective == Collective::kAlltoAllV) {
    if (std::string problem = compare_uneven_sizes(peers, *this, pitch); !problem.empty())
      return problem;
  }
  // Staged, because a kernel may send from where it receives while peers read in place.
  std::vector<uint8_t> outgoing(sent.size() * pitch), incoming(received.size() * pitch);
  for (size_t i = 0; i < sent.size(); ++i) {
    std::copy_n(sent[i].data, sent[i].bytes, outgoing.begin() + i * pitch);
  }
  const auto type = static_cast<::HcclDataType>(shape.data_type);
  const auto reduction = static_cast<::HcclReduceOp>(shape.reduction);
  if (shape.collective == Collective::kAllGather) {
    peers.all_gather(outgoing.data(), incoming.data(), pitch, pitch);
  } else if (shape.collective == Collective::kAllReduce) {
    peers.all_reduce(outgoing.data(), incoming.data(), shape.count, type, reduction);
  } else if (shape.collective == Collective::kReduceScatter) {
    peers.reduce_scatter(outgoing.data(), incoming.data(), shape.count, type, reduction, pitch);
  } else {
    peers.all_to_all(outgoing.data(), incoming.data(), pitch, pitch);
  }
  for (size_t i = 0; i < received.size(); ++i) {
    std::copy_n(incoming.begin() + i * pitch, received[i].bytes, received[i].data);
  }
  return {};
}

}  // namespace comm_ops::sim
