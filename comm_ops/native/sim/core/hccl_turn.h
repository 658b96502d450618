// One turn of an Hccl transfer: which bytes it touches, and how they move.
#pragma once

#include <string>
#include <vector>

#include "sim/hccl.h"

namespace comm_ops {
class Call;
}

namespace comm_ops::sim {

// What all ranks must agree on.
struct TurnShape {
  Collective collective;
  int data_type;
  int reduction;
  uint64_t count;

  bool operator==(const TurnShape& other) const;
  std::string text() const;
};

struct Piece {
  uint8_t* data;
  size_t bytes;

  uintptr_t begin() const { return reinterpret_cast<uintptr_t>(data); }
};

struct TurnPlan {
  TurnPlan(const Transfer& transfer, int repetition, int rank_count);

  // Collective. Returns on every rank what is wrong, if ranks expect other sizes than they get.
  std::string move_data(comm_ops::Call& peers) const;

  TurnShape shape;
  // Each has one piece, or one for each rank.
  std::vector<Piece> sent;
  std::vector<Piece> received;
};

}  // namespace comm_ops::sim
