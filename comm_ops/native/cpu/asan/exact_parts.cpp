// Only in builds with AddressSanitizer. Peers' parts lie in windows and tensors that go on after
// them, where a read past a part goes unseen. So the linker's --wrap sends a kernel's exchanges
// here, and it gets copies of exactly their size.
#include <algorithm>
#include <cstdlib>
#include <memory>
#include <unordered_map>
#include <utility>
#include <vector>

#include "kernel.h"

namespace comm_ops::cpu {
namespace {

constexpr uint64_t kKeptAlignment = 64;

struct Copies {
  Copies() = default;
  Copies(Parts from, uint32_t ranks, uint64_t skipped, uint64_t bytes) {
    for (uint32_t rank = 0; rank < ranks; ++rank) {
      parts.push_back(add(static_cast<const char*>(from[rank]) + skipped, bytes));
    }
  }

  char* allocate(uint64_t bytes) {
    void* block = nullptr;
    if (posix_memalign(&block, kKeptAlignment, bytes)) throw std::bad_alloc();
    return static_cast<char*>(blocks.emplace_back(block, free).get());
  }

  const void* add(const void* data, uint64_t bytes) {
    const uint64_t misalignment = reinterpret_cast<uintptr_t>(data) % kKeptAlignment;
    char* const copy = allocate(misalignment + bytes) + misalignment;
    return bytes == 0 ? copy : memcpy(copy, data, bytes);
  }

  std::vector<std::unique_ptr<void, void (*)(void*)>> blocks;
  std::vector<const void*> parts;
};

struct State {
  Copies handed_out, whole_turn;
  Turn turn{};
  Copies staged, staged_before;
  std::vector<Piece> pieces;
};

thread_local std::unordered_map<const Call*, State> states;

// It frees the copies that were handed out before, so their later use is seen too.
Parts hand_out(const Call* call, Parts parts, uint64_t bytes, uint64_t skipped = 0) {
  if (bytes == 0) return parts;
  return (states[call].handed_out = Copies(parts, call->size(), skipped, bytes)).parts.data();
}

void expect_pieces(const Piece* pieces, uint64_t count) {
  for (; count > 0; --count, ++pieces) expect_addressable(pieces->data, pieces->bytes);
}

// A rank's own pieces stay where they are.
const Piece* hand_out(const Call* call, const Piece* pieces, uint32_t count) {
  State& state = states[call];
  state.staged_before = std::exchange(state.staged, {});
  state.handed_out = {};
  state.pieces = std::vector(pieces, pieces + call->size() * count);
  for (size_t index = 0; index < state.pieces.size(); ++index) {
    Piece& piece = state.pieces[index];
    if (index / count != call->rank()) piece.data = state.handed_out.add(piece.data, piece.bytes);
  }
  return state.pieces.data();
}

}  // namespace

// The first fields of Call's private Message. Released kernels have its layout compiled in.
struct Message {
  const void* data;
  uint64_t bytes, stride, granule;
};

// cpu_operator.py lists these symbols.
#define COMM_OPS_WRAPPED(result, name, symbol, ...)              \
  result real_##name(Call*, __VA_ARGS__) asm("__real_" #symbol); \
  result name(Call*, __VA_ARGS__) asm("__wrap_" #symbol)

COMM_OPS_WRAPPED(Parts, exchange, _ZN8comm_ops4Call8exchangeEPKvm, const void*, uint64_t);
COMM_OPS_WRAPPED(Parts, exchange_blocks, _ZN8comm_ops4Call15exchange_blocksEPKvmm, const void*,
                 uint64_t, uint64_t);
COMM_OPS_WRAPPED(Turn, next_turn, _ZN8comm_ops4Call9next_turnERKNS0_7MessageEm, const Message&,
                 uint64_t);

COMM_OPS_WRAPPED(const Piece*, exchange_pieces, _ZN8comm_ops4Call15exchange_piecesEPKNS_5PieceEj,
                 const Piece*, uint32_t);
COMM_OPS_WRAPPED(const Piece*, show_pieces, _ZN8comm_ops4Call11show_piecesEPKNS_5PieceEj,
                 const Piece*, uint32_t);
COMM_OPS_WRAPPED(void*, stage, _ZN8comm_ops4Call5stageEm, uint64_t);

const Piece* exchange_pieces(Call* call, const Piece* mine, uint32_t count) {
  expect_pieces(mine, call->size() * count);
  return hand_out(call, real_exchange_pieces(call, mine, count), count);
}

const Piece* show_pieces(Call* call, const Piece* mine, uint32_t count) {
  expect_pieces(mine, count);
  return hand_out(call, real_show_pieces(call, mine, count), count);
}

// Ordinary memory, which the exchange copies.
void* stage(Call* call, uint64_t bytes) { return states[call].staged.allocate(bytes); }

Parts exchange(Call* call, const void* mine, uint64_t bytes) {
  expect_addressable(mine, bytes);
  return hand_out(call, real_exchange(call, mine, bytes), bytes);
}

Parts exchange_blocks(Call* call, const void* mine, uint64_t block_bytes, uint64_t stride) {
  for (uint32_t rank = 0; rank < call->size(); ++rank) {
    expect_addressable(static_cast<const char*>(mine) + rank * stride, block_bytes);
  }
  return hand_out(call, real_exchange_blocks(call, mine, block_bytes, stride), block_bytes);
}

// Each turn is handed out in thirds, so that a small message has turns that end inside a row.
Turn next_turn(Call* call, const Message& message, uint64_t offset) {
  State& state = states[call];
  Turn& turn = state.turn;
  if (offset <= turn.offset || offset >= turn.offset + turn.bytes) {
    turn = real_next_turn(call, message, offset);
    if (turn.bytes == 0) return turn;
    state.whole_turn = Copies(turn.parts, call->size(), 0, turn.bytes);
  }
  const uint64_t granule = std::max<uint64_t>(message.granule, 1), done = offset - turn.offset;
  const uint64_t bytes = std::min((turn.bytes / 3 / granule + 1) * granule, turn.bytes - done);
  return {offset, bytes, hand_out(call, state.whole_turn.parts.data(), bytes, done)};
}

}  // namespace comm_ops::cpu
