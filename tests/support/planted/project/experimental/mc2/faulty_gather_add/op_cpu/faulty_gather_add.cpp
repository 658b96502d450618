// all_gather_add with the fault that PLANTED_FAULT names. One build serves them all.
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#include "arguments.h"

namespace comm_ops::cpu {
namespace {

// Holds the race open until the peer has used its memory again, so that no luck is needed.
void wait_for_change(const void* memory) {
  const auto* word = static_cast<const volatile uint64_t*>(memory);
  const uint64_t before = *word;
  const bool already_poisoned = (before >> 32) == (before & 0xFFFFFFFF);
  for (int tries = 0; tries < 300 && !already_poisoned && *word == before; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace

void run(const Arguments& args, Call& call) {
  const std::string fault = std::getenv("PLANTED_FAULT");
  const uint64_t bytes = args.a.bytes(), count = bytes / aclDataTypeSize(args.dtype);
  const auto add_shard = [&](uint32_t rank, const void* shard) {
    const uint64_t at = rank * bytes;
    passes_for(args.dtype)
        .copy_add({shard, bytes_of(args.b) + at, bytes_of(args.gather_out) + at,
                   bytes_of(args.c) + at, count, false});
  };

  static std::vector<const void*> shards;
  static std::string last_fault;
  const bool trusts_old_flag = fault == "trusts_the_flag_of_the_last_call" && last_fault == fault;
  last_fault = fault;
  if (trusts_old_flag) {
    for (uint32_t rank = 0; rank < call.size(); ++rank) add_shard(rank, shards[rank]);
  }
  const Parts parts = call.exchange(args.a.data(), bytes);
  shards.assign(parts, parts + call.size());
  for (uint32_t rank = 0; rank < call.size() && !trusts_old_flag; ++rank) {
    add_shard(rank, shards[rank]);
  }
  call.finish();

  if (fault == "lets_a_peer_go_before_reading_its_input" && call.rank() == 1) {
    wait_for_change(shards[0]);
    add_shard(0, shards[0]);
  } else if (fault == "rounds_its_last_store_up_to_32_bytes") {
    std::memset(bytes_of(args.c) + args.c.bytes(), 0, -args.c.bytes() % 32);
  } else if (fault == "writes_a_flag_before_its_output") {
    std::memset(bytes_of(args.gather_out) - 4, 0, 4);
  } else if (fault == "uses_its_input_as_scratch") {
    std::memset(bytes_of(args.a) + 64, 0, 64);
  }
}

}  // namespace comm_ops::cpu
