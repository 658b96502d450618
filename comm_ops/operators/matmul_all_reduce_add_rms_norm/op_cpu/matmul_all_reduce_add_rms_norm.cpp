#include "arguments.h"
#include "matmul/reduction.h"

namespace comm_ops::cpu {

void run(const Arguments& args, Call& call) {
  const Product product(args.x2, args.bias);
  const Passes& passes = passes_for(args.dtype);
  FinishRow add_and_normalise = [&](int64_t row, Sum terms) {
    const Scratch unrounded(args.N * sizeof(float));
    const uint64_t offset = row * product.out_row_bytes();
    terms.residual = bytes_of(args.residual) + offset;
    terms.sum = bytes_of(args.y) + offset;
    terms.unrounded = unrounded.floats();
    passes.sum(terms);
    passes.rms_norm(unrounded.floats(), args.gamma.data(), args.epsilon,
                    bytes_of(args.norm_out) + offset, args.N);
  };
  add_and_normalise.output = args.y.data();
  Reduction(call, *args.communicator, product)
      .all_reduce(bytes_of(args.x1), args.M, Totals::kComputedWith, add_and_normalise);
  call.finish();
}

}  // namespace comm_ops::cpu
