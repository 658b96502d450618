// One pass: each rank's a is read once, where it lies, and goes to both outputs.
#include "arguments.h"

namespace comm_ops::cpu {

void run(const Arguments& args, Call& call) {
  const Passes& passes = passes_for(args.dtype);
  const uint64_t shard_bytes = args.a.bytes(), element_bytes = aclDataTypeSize(args.dtype);
  const bool bypass_cache = exceeds_cache(shard_bytes + 3 * args.b.bytes(), call.size());
  call.gather_in_turns(args.a.data(), shard_bytes, element_bytes, [&](const Turn& turn) {
    for (uint32_t step = 0; step < call.size(); ++step) {
      const uint32_t rank = (call.rank() + step) % call.size();
      const uint64_t offset = rank * shard_bytes + turn.offset;
      passes.copy_add({turn.parts[rank], bytes_of(args.b) + offset,
                       bytes_of(args.gather_out) + offset, bytes_of(args.c) + offset,
                       turn.bytes / element_bytes, bypass_cache, shard_bytes / element_bytes,
                       /*from_peer=*/rank != call.rank()});
    }
  });
  call.finish();
}

}  // namespace comm_ops::cpu
