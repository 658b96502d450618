// bash build.sh --run_example all_gather_add eager cust
#include "aclnn_all_gather_add.h"
#include "example_ranks.h"

constexpr int kRanks = 2;

static void call_and_compare(example::Rank& rank) {
  const example::Shape own = {240, 256};
  const example::Shape gathered = {kRanks * own[0], own[1]};
  const example::Values b_values = example::values(1, rank.id(), gathered);
  const example::Tensor a = rank.input(own, example::values(0, rank.id(), own));
  const example::Tensor b = rank.input(gathered, b_values);
  const example::Tensor c = rank.output(gathered);
  const example::Tensor gather_out = rank.output(gathered);

  uint64_t size = 0;
  aclOpExecutor* executor = nullptr;
  EXAMPLE_CHECK(aclnnAllGatherAddGetWorkspaceSize(a.handle, b.handle, rank.group(), kRanks,
                                                  c.handle, gather_out.handle, &size, &executor));
  EXAMPLE_CHECK(aclnnAllGatherAdd(rank.allocate(size), size, executor, rank.stream()));

  example::Values expected;
  for (int peer = 0; peer < kRanks; ++peer) {
    const example::Values block = example::values(0, peer, own);
    expected.insert(expected.end(), block.begin(), block.end());
  }
  rank.expect("gather_out", gather_out, expected);
  for (size_t i = 0; i < expected.size(); ++i) expected[i] += b_values[i];
  rank.expect("c", c, expected);
}

int main() { return example::run("aclnnAllGatherAdd", kRanks, call_and_compare); }
