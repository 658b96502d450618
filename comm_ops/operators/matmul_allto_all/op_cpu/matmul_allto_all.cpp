#include "arguments.h"
#include "matmul/mailbox.h"
#include "matmul/product.h"

namespace comm_ops::cpu {

void run(const Arguments& args, Call& call) {
  if (args.output.elements() == 0) {
    call.barrier();
    return call.finish();
  }
  const Product product(args.x2, args.bias);
  const uint64_t row_bytes = product.out_row_bytes(), piece = row_bytes / args.R;
  // Peers that share memory pick their columns out of the GEMM's output; others are sent them.
  const bool in_place = args.communicator->shares_memory() && row_bytes <= call.window_bytes();
  const uint64_t skipped = in_place ? call.rank() * piece : 0,
                 stride = in_place ? row_bytes : piece;
  Mailbox mailbox(call);
  const int64_t step = mailbox.rows_per_turn(args.M, row_bytes);
  const Scratch unpacked(in_place ? 0 : step * row_bytes);
  const Copier packer("pack columns", step * row_bytes, call.size(), Reader::kPeer);
  const Copier picker("pick columns", args.output.bytes(), call.size());

  for (int64_t first = 0; first < args.M; first += step) {
    const int64_t rows = std::min(step, args.M - first);
    const char* x1 = bytes_of(args.x1) + first * product.in_row_bytes();
    char* message = mailbox.outbox(rows * row_bytes);
    product.multiply(x1, rows, in_place ? message : unpacked.bytes());
    for (int64_t rank = 0; !in_place && rank < args.R; ++rank) {
      packer.copy_rows(message + rank * rows * piece, piece, unpacked.bytes() + rank * piece,
                       row_bytes, piece, rows);
    }
    const Parts parts = in_place ? mailbox.all_gather(message, rows * row_bytes)
                                 : mailbox.all_to_all(message, rows * piece);
    for (int64_t rank = 0; rank < args.R; ++rank) {
      picker.copy_rows(bytes_of(args.output) + (rank * args.M + first) * piece, piece,
                       static_cast<const char*>(parts[rank]) + skipped, stride, piece, rows,
                       rank == call.rank());
    }
  }
  call.finish();
}

}  // namespace comm_ops::cpu
