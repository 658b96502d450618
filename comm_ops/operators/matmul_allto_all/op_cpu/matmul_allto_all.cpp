#include "arguments.h"
#include "matmul/mailbox.h"
#include "matmul/product.h"

namespace comm_ops::cpu {
namespace {

// Joins `rows` pieces that lie `stride` apart.
void pack(const void* from, uint64_t stride, char* to, uint64_t piece_bytes, int64_t rows) {
  for (int64_t row = 0; row < rows; ++row) {
    memcpy(to + row * piece_bytes, static_cast<const char*>(from) + row * stride, piece_bytes);
  }
}

}  // namespace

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

  for (int64_t first = 0; first < args.M; first += step) {
    const int64_t rows = std::min(step, args.M - first);
    const char* x1 = bytes_of(args.x1) + first * product.in_row_bytes();
    char* message = mailbox.outbox(rows * row_bytes);
    product.multiply(x1, rows, in_place ? message : unpacked.bytes());
    for (int64_t rank = 0; !in_place && rank < args.R; ++rank) {
      pack(unpacked.bytes() + rank * piece, row_bytes, message + rank * rows * piece, piece, rows);
    }
    const Parts parts = in_place ? mailbox.all_gather(message, rows * row_bytes)
                                 : mailbox.all_to_all(message, rows * piece);
    for (int64_t rank = 0; rank < args.R; ++rank) {
      pack(static_cast<const char*>(parts[rank]) + skipped, stride,
           bytes_of(args.output) + (rank * args.M + first) * piece, piece, rows);
    }
  }
  call.finish();
}

}  // namespace comm_ops::cpu
