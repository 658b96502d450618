#include "arguments.h"

void comm_ops::cpu::check(const Arguments& args) {
  if (args.Parts != std::max<int64_t>(args.TP, 1)) {
    throw Error(ACLNN_ERR_PARAM_INVALID, "y must have a row for each rank of the second group");
  }
}

void comm_ops::cpu::run(const Arguments& args, Call& call, Call* call_tp) {
  Scratch sum(args.x.bytes());
  call.all_reduce(args.x.data(), call_tp ? sum.bytes() : args.y.data(), args.N, HCCL_DATA_TYPE_FP32,
                  HCCL_REDUCE_SUM);
  if (call_tp) call_tp->all_gather(sum.bytes(), args.y.data(), args.x.bytes(), args.x.bytes());
}
