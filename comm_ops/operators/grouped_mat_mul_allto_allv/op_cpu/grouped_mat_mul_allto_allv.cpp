#include "arguments.h"
#include "grouped/experts.h"
#include "matmul/product.h"

namespace comm_ops::cpu {

void check(const Arguments& args) {
  const uint32_t rank = args.communicator->rank();
  Counts(args.send_counts, args.R, args.L).check("send_counts", rank, "gmm_x", args.S);
  Counts(args.recv_counts, args.R, args.L).check("recv_counts", rank, "y", args.A);
  LocalProduct{args.mm_x, args.mm_weight, args.mm_y}.check();
}

void run(const Arguments& args, Call& call) {
  const Counts sent(args.send_counts, args.R, args.L), expected(args.recv_counts, args.R, args.L);
  compare_counts(call, sent, expected, ExpertsOn::kSender);

  // One product for each expert, whoever its rows are for, written where the peers read it.
  const uint64_t row_bytes = args.y.bytes_of(args.N);
  char* products = static_cast<char*>(call.stage(args.S * row_bytes));
  multiply_by_expert(bytes_of(args.gmm_x), args.gmm_weight, sent, products);
  std::vector<Piece> pieces(args.R * args.L);
  for (int64_t expert = 0; expert < args.L; ++expert) {
    for (int64_t peer = 0; peer < args.R; ++peer) {
      const uint64_t bytes = sent.of(peer, expert) * row_bytes;
      pieces[peer * args.L + expert] = {products, bytes};
      products += bytes;
    }
  }
  const Piece* arrived = call.exchange_pieces(pieces.data(), args.L);
  {
    Span span(Activity::kCompute, "join", args.y.bytes());
    const Copier copier("join", args.y.bytes(), call.size());
    char* next = bytes_of(args.y);
    for (size_t index = 0; index < pieces.size(); ++index) {
      copier.copy(next, arrived[index].data, arrived[index].bytes, index / args.L == call.rank());
      next += arrived[index].bytes;
    }
  }
  call.finish();
  LocalProduct{args.mm_x, args.mm_weight, args.mm_y}.run();
}

}  // namespace comm_ops::cpu
