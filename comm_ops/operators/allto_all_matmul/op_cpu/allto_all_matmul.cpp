#include "arguments.h"
#include "matmul/product.h"

namespace comm_ops::cpu {

void run(const Arguments& args, Call& call) {
  const uint64_t element_bytes = aclDataTypeSize(args.dtype), piece = args.K * element_bytes;
  const int64_t rows = args.M / args.R;
  const Scratch unwanted(args.alltoall_out ? 0 : args.x1.bytes());
  char* joined = args.alltoall_out ? bytes_of(*args.alltoall_out) : unwanted.bytes();

  const Copier copier("join columns", args.x1.bytes(), call.size());
  const auto join_by_columns = [&](const Turn& turn) {
    // A turn may start and end inside a row.
    for (uint64_t done = 0; done < turn.bytes;) {
      const uint64_t row = (turn.offset + done) / piece, within = (turn.offset + done) % piece;
      const uint64_t bytes = std::min(piece - within, turn.bytes - done);
      const uint64_t count = bytes == piece ? (turn.bytes - done) / piece : 1;
      for (int64_t rank = 0; rank < args.R; ++rank) {
        copier.copy_rows(joined + (row * args.R + rank) * piece + within, args.R * piece,
                         static_cast<const char*>(turn.parts[rank]) + done, piece, bytes, count,
                         rank == call.rank());
      }
      done += count * bytes;
    }
  };
  call.scatter_in_turns(args.x1.data(), rows * piece, rows * piece, element_bytes, join_by_columns);
  call.finish();
  Product(args.x2, args.bias).multiply(joined, rows, bytes_of(args.output));
}

}  // namespace comm_ops::cpu
