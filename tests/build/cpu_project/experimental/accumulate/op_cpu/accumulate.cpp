#include "arguments.h"

void comm_ops::cpu::check(const Arguments& args) {
  for (int64_t place = 0; place < args.L; ++place) {
    if (args.xs[place].shape[0] != place + 1) {
      throw Error(ACLNN_ERR_PARAM_INVALID, "each of xs must have one row more than the last");
    }
  }
}

void comm_ops::cpu::run(const Arguments& args) {
  auto* total = static_cast<float*>(args.new_total.data());
  for (int64_t place = 0; place < args.L; ++place) {
    const auto* x = static_cast<const float*>(args.xs[place].data());
    auto* y = static_cast<float*>(args.ys[place].data());
    const int64_t weight = args.weights.empty() ? 1 : args.weights[place % args.weights.size()];
    for (int64_t index = 0; index < args.xs[place].elements(); ++index) {
      y[index] = x[index] * weight;
      if (index < args.N) total[index] += x[index];
    }
  }
}
