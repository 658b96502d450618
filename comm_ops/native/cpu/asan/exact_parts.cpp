// Only in builds with AddressSanitizer. Peers' parts lie in windows and tensors that go on after
// them, where a read past a part goes unseen. So the linker's --wrap sends a kernel's exchanges
// here, and it gets copies of exactly their size.
#include <cstdlib>
#include <memory>
#include <unordered_map>
#include <vector>

#include "kernel.h"

namespace comm_ops::cpu {
namespace {

constexpr uint64_t kKeptAlignment = 64;

struct Copies {
  std::vector<std::unique_ptr<void, void (*)(void*)>> blocks;
  std::vector<const void*> parts;
};

// An exchange frees the copies of the one before, so their later use is seen too.
Parts copies_of(const Call* call, Parts parts, uint64_t bytes) {
  thread_local std::unordered_map<const Call*, Copies> latest;
  if (bytes == 0) return parts;
  Copies copies;
  for (uint32_t rank = 0; rank < call->size(); ++rank) {
    const uint64_t misalignment = reinterpret_cast<uintptr_t>(parts[rank]) % kKeptAlignment;
    void* block = nullptr;
    if (posix_memalign(&block, kKeptAlignment, misalignment + bytes) != 0) throw std::bad_alloc();
    copies.blocks.emplace_back(block, free);
    copies.parts.push_back(memcpy(static_cast<char*>(block) + misalignment, parts[rank], bytes));
  }
  return (latest[call] = std::move(copies)).parts.data();
}

}  // namespace

// cpu_operator.py lists these symbols.
#define COMM_OPS_WRAPPED(result, name, symbol, ...)              \
  result real_##name(Call*, __VA_ARGS__) asm("__real_" #symbol); \
  result name(Call*, __VA_ARGS__) asm("__wrap_" #symbol)

COMM_OPS_WRAPPED(Parts, exchange, _ZN8comm_ops4Call8exchangeEPKvm, const void*, uint64_t);
COMM_OPS_WRAPPED(Parts, exchange_blocks, _ZN8comm_ops4Call15exchange_blocksEPKvmm, const void*,
                 uint64_t, uint64_t);
COMM_OPS_WRAPPED(Turn, next_turn, _ZN8comm_ops4Call9next_turnERKNS0_7MessageEm, const void*,
                 uint64_t);

Parts exchange(Call* call, const void* mine, uint64_t bytes) {
  expect_addressable(mine, bytes);
  return copies_of(call, real_exchange(call, mine, bytes), bytes);
}

Parts exchange_blocks(Call* call, const void* mine, uint64_t block_bytes, uint64_t stride) {
  for (uint32_t rank = 0; rank < call->size(); ++rank) {
    expect_addressable(static_cast<const char*>(mine) + rank * stride, block_bytes);
  }
  return copies_of(call, real_exchange_blocks(call, mine, block_bytes, stride), block_bytes);
}

Turn next_turn(Call* call, const void* message, uint64_t offset) {
  Turn turn = real_next_turn(call, message, offset);
  turn.parts = copies_of(call, turn.parts, turn.bytes);
  return turn;
}

}  // namespace comm_ops::cpu
