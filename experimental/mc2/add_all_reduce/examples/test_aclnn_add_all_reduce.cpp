// comm-ops build --run_example add_all_reduce eager cust
#include "aclnn_add_all_reduce.h"
#include "example_ranks.h"

constexpr int kRanks = 2;

static void call_and_compare(example::Rank& rank) {
  const example::Shape shape = {240, 256};
  const example::Tensor a = rank.input(shape, example::values(0, rank.id(), shape));
  const example::Tensor b = rank.input(shape, example::values(1, rank.id(), shape));
  const example::Tensor c = rank.output(shape);

  uint64_t size = 0;
  aclOpExecutor* executor = nullptr;
  EXAMPLE_CHECK(aclnnAddAllReduceGetWorkspaceSize(a.handle, b.handle, rank.group(), c.handle, &size,
                                                  &executor));
  EXAMPLE_CHECK(aclnnAddAllReduce(rank.allocate(size), size, executor, rank.stream()));

  example::Values expected(example::size_of(shape), 0);
  for (int peer = 0; peer < kRanks; ++peer) {
    const example::Values peer_a = example::values(0, peer, shape);
    const example::Values peer_b = example::values(1, peer, shape);
    for (size_t i = 0; i < expected.size(); ++i) expected[i] += peer_a[i] + peer_b[i];
  }
  rank.expect("c", c, expected);
}

int main() { return example::run("aclnnAddAllReduce", kRanks, call_and_compare); }
