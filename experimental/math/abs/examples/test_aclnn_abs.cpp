// bash build.sh --run_example abs eager cust
#include <cmath>

#include "aclnn_abs.h"
#include "example_ranks.h"

static void call_and_compare(example::Rank& rank) {
  const example::Shape shape = {240, 256};
  example::Values values = example::values(0, rank.id(), shape);
  const example::Tensor x = rank.input(shape, values);
  const example::Tensor y = rank.output(shape);

  uint64_t size = 0;
  aclOpExecutor* executor = nullptr;
  EXAMPLE_CHECK(aclnnAbsGetWorkspaceSize(x.handle, y.handle, &size, &executor));
  EXAMPLE_CHECK(aclnnAbs(rank.allocate(size), size, executor, rank.stream()));

  for (float& value : values) value = std::fabs(value);
  rank.expect("y", y, values);
}

int main() { return example::run("aclnnAbs", 1, call_and_compare); }
