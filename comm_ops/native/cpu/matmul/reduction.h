// The sum over ranks of x1 @ x2 + bias. Each rank's GEMM writes where its peers read, and the
// operator then makes each output row in one pass: in float32, in rank order, rounded once.
#pragma once

#include <functional>

#include "matmul/mailbox.h"
#include "matmul/product.h"

namespace comm_ops::cpu {

// `terms` holds all that adds up to the row. The operator says where the sum goes, adds what else
// it needs, and runs Passes::sum.
struct FinishRow : std::function<void(int64_t row, Sum terms)> {
  using function::function;

  // Where row 0's sum goes. Setting it lets several threads finish rows at once, and lets
  // `terms.variant` be other than plain stores.
  const void* output = nullptr;
};

// Writes `count` rows of this rank's addend, from row `first` on, to `out`.
using MakeRows = std::function<void(int64_t first, int64_t count, char* out)>;

FinishRow store_rows_in(const Tensor& output);

// Whether the operator only stores the sum. If so, it can travel between ranks rounded.
enum class Totals { kStored, kComputedWith };

class Reduction {
 public:
  Reduction(Call& call, const Communicator& communicator, const Product& product);
  // For addends that are no plain product. It has only the all_reduce that takes a MakeRows.
  Reduction(Call& call, aclDataType dtype, int64_t columns);

  // x1 has `rows` rows. Finishes them all.
  void all_reduce(const char* x1, int64_t rows, Totals totals, const FinishRow& finish);
  void all_reduce(const MakeRows& make, int64_t rows, Totals totals, const FinishRow& finish);
  // Finishes this rank's share of them, counted from the share's start.
  void reduce_scatter(const char* x1, int64_t rows, const FinishRow& finish);

 private:
  char* start_turn(int64_t rows);
  Sum exchange_all(int64_t rows);
  Sum exchange_shares(int64_t share);
  void sum_biases(Parts headers);
  void finish_rows(Sum terms, int64_t first, int64_t count, const FinishRow& finish) const;
  template <class OneRow>
  void run_rows(const char* name, const FinishRow& finish, int64_t first, int64_t count,
                const void* source, uint64_t read_bytes, const OneRow& one) const;
  void reduce_then_gather(int64_t first, int64_t rows, Totals totals, const FinishRow& finish);

  Call& call_;
  Mailbox mailbox_;
  const aclDataType dtype_;
  const size_t columns_;
  const uint64_t row_bytes_;
  // Where peers read the window in place, each message starts with the rank's bias, at no cost.
  // Elsewhere this is 0, and the GEMM adds the bias.
  const uint64_t header_bytes_ = 0;
  const Tensor* const bias_ = nullptr;
  const std::optional<Product> partial_;
  int64_t call_rows_ = 0;  // that this rank finishes
  char* message_ = nullptr;
  std::optional<Scratch> bias_total_;
};

}  // namespace comm_ops::cpu
