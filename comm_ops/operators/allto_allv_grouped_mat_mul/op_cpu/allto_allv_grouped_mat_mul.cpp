#include "arguments.h"
#include "grouped/experts.h"
#include "matmul/product.h"

namespace comm_ops::cpu {
namespace {

// Each peer's rows are adjacent in gmm_x, and arrive sorted by expert.
void exchange_rows(const Arguments& args, Call& call, const Counts& sent, const Counts& expected,
                   char* permuted) {
  const uint64_t row_bytes = args.gmm_x.bytes_of(args.K);
  std::vector<Piece> pieces;
  const char* next = bytes_of(args.gmm_x);
  for (int64_t peer = 0; peer < args.R; ++peer) {
    pieces.push_back({next, sent.of_peer(peer) * row_bytes});
    next += pieces.back().bytes;
  }
  const Piece* arrived = call.exchange_pieces(pieces.data());

  Span span(Activity::kCompute, "permute", args.A * row_bytes);
  const Copier copier("permute", args.A * row_bytes, call.size());
  std::vector<uint64_t> taken(args.R);
  for (int64_t expert = 0; expert < args.L; ++expert) {
    for (int64_t peer = 0; peer < args.R; ++peer) {
      const uint64_t bytes = expected.of(peer, expert) * row_bytes;
      copier.copy(permuted, static_cast<const char*>(arrived[peer].data) + taken[peer], bytes,
                  peer == call.rank());
      permuted += bytes;
      taken[peer] += bytes;
    }
  }
}

}  // namespace

void check(const Arguments& args) {
  const uint32_t rank = args.communicator->rank();
  Counts(args.send_counts, args.R, args.L).check("send_counts", rank, "gmm_x", args.S);
  Counts(args.recv_counts, args.R, args.L).check("recv_counts", rank, "gmm_y", args.A);
  LocalProduct{args.mm_x, args.mm_weight, args.mm_y}.check();
  if (args.permute_out && !args.permute_out_flag) {
    throw RankError("permute_out must be NULL unless permute_out_flag is true");
  }
  if (!args.permute_out && args.permute_out_flag && args.A > 0 && args.K > 0) {
    throw RankError("permute_out_flag is true, but permute_out is NULL or empty");
  }
}

void run(const Arguments& args, Call& call) {
  const Counts sent(args.send_counts, args.R, args.L), expected(args.recv_counts, args.R, args.L);
  compare_counts(call, sent, expected, ExpertsOn::kReceiver);
  const Scratch unwanted(args.permute_out ? 0 : args.gmm_x.bytes_of(args.A * args.K));
  char* permuted = args.permute_out ? bytes_of(*args.permute_out) : unwanted.bytes();
  exchange_rows(args, call, sent, expected, permuted);
  // Before the products, so that a rank with few rows does not wait for one with many.
  call.finish();
  multiply_by_expert(permuted, args.gmm_weight, expected, bytes_of(args.gmm_y));
  LocalProduct{args.mm_x, args.mm_weight, args.mm_y}.run();
}

}  // namespace comm_ops::cpu
