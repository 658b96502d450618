// Barriers and flags between the cores of a rank.
#pragma once

#include <deque>
#include <map>
#include <tuple>

#include "core/core.h"

namespace comm_ops::sim {

// All of them work one way: when each of a channel's senders has signalled, each of its receivers
// gets a token, and a wait takes one.
class CrossCoreSync {
 public:
  // The blocks [first, first + count) of each kind.
  struct Party {
    int first_cube = 0;
    int cubes = 0;
    int first_vector = 0;
    int vectors = 0;

    auto key() const { return std::tie(first_cube, cubes, first_vector, vectors); }
  };

  // Ids below these are those of CrossCoreSetFlag.
  static constexpr int kBarrierId = 64;
  static constexpr int kFirstBlockFlagId = 128;

  explicit CrossCoreSync(Machine& machine) : machine_(machine) {}

  void signal(Core& core, const Call& call, Lane lane, int id, const Party& senders,
              const Party& receivers, int received_id);
  void wait(Core& core, int id, WaitKind kind);
  // The flags of IBSet, which any one block may take.
  void set_block_flag(Core& core, const Call& call, int id);
  void wait_block_flag(Core& core, int id);
  void check_consumed();

 private:
  using Block = std::pair<bool, int>;  // is_cube, index

  struct Signal {
    Core* core;
    Call call;
    Moment moment;
  };

  struct Token {
    Core* sender;
    Call call;
    Horizon horizon;
  };

  using Channel = std::map<Block, std::deque<Signal>>;

  void deliver(const Party& receivers, int id, const Token& token);
  void take(Core& core, std::deque<Token>& tokens, WaitKind kind);

  Machine& machine_;
  std::map<std::tuple<int, int, int, int, int, bool>, Channel> channels_;
  std::map<std::pair<Block, int>, std::deque<Token>> tokens_;
  std::map<const std::deque<Token>*, std::vector<Core*>> waiters_;
};

}  // namespace comm_ops::sim
