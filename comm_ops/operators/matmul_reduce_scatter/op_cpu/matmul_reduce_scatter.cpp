#include "arguments.h"
#include "matmul/reduction.h"

namespace comm_ops::cpu {

void run(const Arguments& args, Call& call) {
  const Product product(args.x2, args.bias);
  Reduction(call, *args.communicator, product)
      .reduce_scatter(bytes_of(args.x1), args.M, store_rows_in(args.output));
  call.finish();
}

}  // namespace comm_ops::cpu
