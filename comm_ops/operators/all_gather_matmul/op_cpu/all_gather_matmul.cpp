#include "arguments.h"
#include "matmul/product.h"

namespace comm_ops::cpu {

void run(const Arguments& args, Call& call) {
  const uint64_t shard_bytes = args.x1.bytes();
  const Scratch unwanted(args.gather_out ? 0 : args.R * shard_bytes);
  char* gathered = args.gather_out ? bytes_of(*args.gather_out) : unwanted.bytes();
  call.all_gather(args.x1.data(), gathered, shard_bytes, shard_bytes);
  call.finish();
  // One GEMM for all shards: each call of it has to pack x2 again.
  Product(args.x2, args.bias).multiply(gathered, args.R * args.M, bytes_of(args.output));
}

}  // namespace comm_ops::cpu
