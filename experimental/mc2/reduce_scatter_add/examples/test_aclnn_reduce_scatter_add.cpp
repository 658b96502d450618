// comm-ops build --run_example reduce_scatter_add eager cust
#include "aclnn_reduce_scatter_add.h"
#include "example_ranks.h"

constexpr int kRanks = 2;

static void call_and_compare(example::Rank& rank) {
  const example::Shape whole = {240, 256};
  const example::Shape shape = {whole[0] / kRanks, whole[1]};
  const example::Tensor a = rank.input(whole, example::values(0, rank.id(), whole));
  const example::Tensor b = rank.input(shape, example::values(1, rank.id(), shape));
  const example::Tensor c = rank.output(shape);

  uint64_t size = 0;
  aclOpExecutor* executor = nullptr;
  EXAMPLE_CHECK(aclnnReduceScatterAddGetWorkspaceSize(a.handle, b.handle, rank.group(), kRanks,
                                                      c.handle, &size, &executor));
  EXAMPLE_CHECK(aclnnReduceScatterAdd(rank.allocate(size), size, executor, rank.stream()));

  example::Values expected = example::values(1, rank.id(), shape);
  for (int peer = 0; peer < kRanks; ++peer) {
    const example::Values term = example::values(0, peer, whole);
    for (size_t i = 0; i < expected.size(); ++i)
      expected[i] += term[rank.id() * expected.size() + i];
  }
  rank.expect("c", c, expected);
}

int main() { return example::run("aclnnReduceScatterAdd", kRanks, call_and_compare); }
