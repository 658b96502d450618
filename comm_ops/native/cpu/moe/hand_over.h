// What dispatch leaves for combine, in assist_info_for_combine and ep_recv_counts.
//
// The first has a label for each row that arrived: its source rank, token and place. After the
// room for all labels comes a stamp, which is the same on all ranks of one dispatch. The second has
// Routing::totals(). The unfused dispatch writes the same, with a stamp of zeros.
#pragma once

#include "moe/routing.h"

namespace comm_ops::cpu::moe {

// The elements of assist_info_for_combine for each row that can arrive.
constexpr int64_t kAssistPerRow = 128;

class HandOver {
 public:
  // Stage one must have checked their sizes.
  HandOver(const Layout& layout, const Communicator& group, const Tensor& assist,
           const Tensor& counts);

  // Exchanges dispatch's routing, and writes all that follows from it. `data_hash` tells this
  // rank's tokens from those of another dispatch with the same routing.
  void exchange_and_write(Routing& routing, uint64_t data_hash) const;
  // Exchanges combine's routing, and rejects the call unless dispatch wrote this for just that
  // routing. Peers learn of it in their next exchange, so one must follow.
  void exchange_and_verify(Routing& routing, Call& call) const;

 private:
  struct Label {
    int32_t source, token, place;
  };
  struct Stamp {
    uint32_t group, routes, data, checksum;
  };

  Stamp stamp_for(const Routing& routing, uint32_t data) const;
  bool has_rows_of(const Routing& routing) const;
  std::string describe_rows(const Routing& routing) const;
  void verify_stamps(const Routing& routing, Call& call) const;

  const Layout& layout_;
  const Communicator& group_;
  Label* const labels_;
  Stamp* const stamp_;  // null if no rank can have tokens
  int32_t* const totals_;
};

}  // namespace comm_ops::cpu::moe
