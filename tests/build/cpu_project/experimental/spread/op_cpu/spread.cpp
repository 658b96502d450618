#include "arguments.h"

void comm_ops::cpu::check(const Arguments& args) {
  if (args.M > args.C || args.Rows < args.R * args.C || args.factors.empty()) {
    throw Error(ACLNN_ERR_PARAM_INVALID, "the rows do not fit, or there is no factor");
  }
}

void comm_ops::cpu::run(const Arguments& args, Call& call) {
  const auto* x = static_cast<const float*>(args.x.data());
  const auto* mask = args.mask ? static_cast<const bool*>(args.mask->data()) : nullptr;
  std::vector<double> mine(args.C * args.N), all(args.R * mine.size());
  for (int64_t index = 0; index < args.M * args.N; ++index) {
    if (mask && !mask[args.mask->shape.size() == 2 ? index : index / args.N]) continue;
    mine[index] = double{x[index]} * args.factors[index % args.N % args.factors.size()];
  }
  const uint64_t bytes = mine.size() * sizeof(double);
  call.all_gather(mine.data(), all.data(), bytes, bytes);
  call.finish();
  if (args.y.dtype == ACL_DOUBLE) {
    std::copy(all.begin(), all.end(), static_cast<double*>(args.y.data()));
  } else {
    std::copy(all.begin(), all.end(), static_cast<float*>(args.y.data()));
  }
}
