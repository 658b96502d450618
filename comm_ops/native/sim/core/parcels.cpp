#include "core/parcels.h"

#include <algorithm>
#include <cstring>

namespace comm_ops::sim {
namespace {

// Parcels travel in slices, so that one long parcel does not make all ranks' buffers long.
constexpr size_t kBytesOfOneExchange = 2 << 20;

struct Label {
  size_t bytes;
  size_t longest_from_sender;
};

}  // namespace

std::vector<std::string> exchange_parcels(comm_ops::Call& peers, std::vector<std::string> parcels) {
  const size_t ranks = peers.size();
  std::vector<std::string> received(ranks);
  received[peers.rank()].swap(parcels[peers.rank()]);

  size_t longest = 0;
  for (const std::string& parcel : parcels) longest = std::max(longest, parcel.size());
  std::vector<Label> sent, labels(ranks);
  for (const std::string& parcel : parcels) sent.push_back({parcel.size(), longest});
  peers.all_to_all(sent.data(), labels.data(), sizeof(Label), sizeof(Label));
  for (size_t rank = 0; rank < ranks; ++rank) {
    longest = std::max(longest, labels[rank].longest_from_sender);
    received[rank].reserve(labels[rank].bytes);
  }

  const size_t most = std::min<size_t>(kBytesOfOneExchange, peers.window_bytes()) / ranks;
  for (size_t offset = 0; offset < longest; offset += most) {
    const size_t slice = std::min(most, longest - offset);
    char* window = static_cast<char*>(peers.window());
    for (size_t rank = 0; rank < ranks; ++rank) {
      if (offset < parcels[rank].size()) parcels[rank].copy(window + rank * slice, slice, offset);
    }
    const Parts parts = peers.exchange_blocks(window, slice, slice);
    for (size_t rank = 0; rank < ranks; ++rank) {
      if (offset >= labels[rank].bytes) continue;
      received[rank].append(static_cast<const char*>(parts[rank]),
                            std::min(slice, labels[rank].bytes - offset));
    }
  }
  return received;
}

}  // namespace comm_ops::sim
