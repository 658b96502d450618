// What a product reads and writes, on which pipes, and when.
#include <cstring>

#include "core/matmul_server.h"
#include "matmul/product.h"
#include "matmul/tiling_rules.h"
#include "sim/matmul_engine.h"

namespace comm_ops::sim {
namespace {

void follow_vector_work(Pipe follower) {
  for (Pipe pipe : {Pipe::kV, Pipe::kMte2, Pipe::kMte3}) order_pipes(pipe, follower);
}

// Only the elements that count are announced, since the padding of a strip may hold anything.
bool announce_block(const Call& call, Pipe pipe, AccessKind kind, const Matrix& matrix,
                    const MatmulBlock& block) {
  bool in_bounds = true;
  matrix.for_each_strip(block.row, block.column, block.rows, block.columns,
                        [&](const Rows& rows, int64_t, int64_t) {
                          in_bounds = in_bounds && announce_access(call, pipe, kind, rows);
                        });
  return in_bounds;
}

void note_late_store(const MatmulDestination& to, int64_t rows, int64_t columns) {
  to.matrix.for_each_strip(to.row, to.column, rows, columns,
                           [](const Rows& strip, int64_t, int64_t) { note_matmul_store(strip); });
}

}  // namespace

// A vector core hands over a copy of what lies in UB, so only GM is read by its server.
Pipe MatmulEngine::reading_pipe(const Operand& operand) const {
  if (!traits_.is_client) return operand.space == Space::kL1 ? Pipe::kMte1 : Pipe::kMte2;
  if (operand.space == Space::kGm) return Pipe::kM;
  follow_vector_work(Pipe::kS);
  return Pipe::kS;
}

// A request reaches the server after the vector core's earlier work.
void MatmulEngine::begin_request() const {
  if (traits_.is_client) follow_vector_work(Pipe::kM);
}

bool MatmulEngine::announce_factor(const Call& call, const Operand& operand, const Factor& from,
                                   int64_t rows, int64_t columns) const {
  const MatmulBlock block = from.transposed ? MatmulBlock{from.column, from.row, columns, rows}
                                            : MatmulBlock{from.row, from.column, rows, columns};
  const Pipe pipe = reading_pipe(operand);
  const bool in_bounds = announce_block(call, pipe, AccessKind::kRead, from.matrix, block);
  if (traits_.is_client) return in_bounds;
  if (pipe == Pipe::kMte2) order_pipes(Pipe::kMte2, Pipe::kMte1);
  order_pipes(Pipe::kMte1, Pipe::kM);
  return in_bounds;
}

bool MatmulEngine::announce_inputs(const Call& call, const MatmulProduct& product) const {
  begin_request();
  const auto read_a = [&] {
    return traits_.a.copy_in || announce_factor(call, a_, product.a, product.rows, product.depth);
  };
  const auto read_b = [&] {
    return traits_.b.copy_in ||
           announce_factor(call, b_, product.b, product.depth, product.columns);
  };
  const Factor bias{Matrix::nd(product.bias, traits_.bias, product.columns), false, 0, 0};
  // What comes from GM is waited for, and with it all that MTE2 was given before.
  return (a_.space == Space::kL1 ? read_b() && read_a() : read_a() && read_b()) &&
         (product.bias == nullptr || announce_factor(call, bias_, bias, 1, product.columns));
}

bool MatmulEngine::announce_output(const Call& call, const MatmulDestination& to, int64_t rows,
                                   int64_t columns) const {
  if (to.atomic > MatmulAtomic::kMin) {
    fail_core(call, kUseRule, "enAtomic must be 0, 1, 2 or 3, not %d", static_cast<int>(to.atomic));
  }
  if (to.quant_vector != nullptr) {
    const int64_t bytes = columns * sizeof(uint64_t);
    const Factor words{Matrix::nd(to.quant_vector, ElementType::kUint8, bytes), false, 0, 0};
    if (!announce_factor(call, quant_vector_, words, 1, bytes)) return false;
  }
  if (to.is_scaled) check_quant(call, to, columns);
  order_pipes(Pipe::kM, Pipe::kFix);
  order_pipes(Pipe::kFix, Pipe::kFix);  // the API keeps its own stores in order
  const AccessKind kind =
      to.atomic == MatmulAtomic::kNone ? AccessKind::kWrite : AccessKind::kAtomic;
  return announce_block(call, Pipe::kFix, kind, to.matrix, {to.row, to.column, rows, columns});
}

void MatmulEngine::issue(const Call& call, const MatmulProduct& product,
                         const MatmulDestination& to) const {
  if (!announce_inputs(call, product) || !announce_output(call, to, product.rows, product.columns))
    return;
  if (!traits_.is_client) return multiply_into(product, to);
  if (a_.space == Space::kUb || b_.space == Space::kUb || bias_.space == Space::kUb) {
    MatmulSums sums;
    sums.start(product);
    sums.add(product);
    return issue_store(sums, to);
  }
  post_matmul_work([product, to] {
    multiply_into(product, to);
    note_late_store(to, product.rows, product.columns);
  });
}

void MatmulEngine::issue_store(const MatmulSums& sums, const MatmulDestination& to) const {
  if (!traits_.is_client) return sums.store(to);
  post_matmul_work([sums, to] {
    sums.store(to);
    note_late_store(to, sums.rows(), sums.columns());
  });
}

// Both matrices have strips of one width.
void MatmulEngine::copy_to_ub(const Call& call, const Matrix& from, const Matrix& to, int64_t rows,
                              int64_t columns) const {
  follow_vector_work(Pipe::kMte2);
  const MatmulBlock block{0, 0, rows, columns};
  if (!announce_block(call, Pipe::kMte2, AccessKind::kRead, from, block) ||
      !announce_block(call, Pipe::kMte2, AccessKind::kWrite, to, block)) {
    return;
  }
  from.for_each_strip(0, 0, rows, columns, [&](const Rows& source, int64_t offset, int64_t count) {
    to.for_each_strip(0, offset, rows, count, [&](const Rows& target, int64_t, int64_t) {
      for (int64_t row = 0; row < rows; ++row)
        std::memcpy(row_of(target, row), row_of(source, row), source.bytes);
    });
  });
}

}  // namespace comm_ops::sim
