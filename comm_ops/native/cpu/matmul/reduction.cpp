#include "matmul/reduction.h"

namespace comm_ops::cpu {
namespace {

// A header is one line that says whether there is a bias, then the bias. A bias on only some
// ranks is common, as it is the way to add it once.
constexpr uint64_t kLine = 64;
// Below this much reading per rank, a second exchange costs more than it saves.
constexpr uint64_t kMostBytesInOneStep = 256 << 10;

uint64_t header_bytes(const Call& call, const Communicator& communicator, const Product& product) {
  const uint64_t row_bytes = product.out_row_bytes();
  const uint64_t bytes = kLine + (product.columns() * sizeof(float) + kLine - 1) / kLine * kLine;
  const bool fits = bytes + 2 * call.size() * row_bytes <= call.window_bytes();
  return communicator.shares_memory() && fits ? bytes : 0;
}

int64_t divide_up(int64_t count, int64_t parts) { return (count + parts - 1) / parts; }

}  // namespace

FinishRow store_rows_in(const Tensor& output) {
  const Element element = element_of(output.dtype);
  FinishRow store = [data = bytes_of(output), element, sum = passes_for(element).sum](int64_t row,
                                                                                      Sum terms) {
    terms.sum = data + row * terms.count * size_of(element);
    sum(terms);
  };
  store.output = output.data();
  return store;
}

Reduction::Reduction(Call& call, const Communicator& communicator, const Product& product)
    : call_(call),
      mailbox_(call),
      dtype_(product.dtype()),
      columns_(product.columns()),
      row_bytes_(product.out_row_bytes()),
      header_bytes_(header_bytes(call, communicator, product)),
      bias_(product.bias()),
      partial_(header_bytes_ ? product.without_bias() : product) {}

Reduction::Reduction(Call& call, aclDataType dtype, int64_t columns)
    : call_(call),
      mailbox_(call),
      dtype_(dtype),
      columns_(columns),
      row_bytes_(columns * aclDataTypeSize(dtype)) {}

// Calls one(variant, row) for `count` rows, each of which reads `read_bytes`. They start at
// `source`, and at row `first` of the output.
template <class OneRow>
void Reduction::run_rows(const char* name, const FinishRow& finish, int64_t first, int64_t count,
                         const void* source, uint64_t read_bytes, const OneRow& one) const {
  const uint64_t bytes = read_bytes + row_bytes_;
  const auto some = [&](Variant variant, uint64_t start, uint64_t rows) {
    for (uint64_t row = start; row < start + rows; ++row) one(variant, row);
    return rows * bytes;
  };
  if (!finish.output) return void(some(Variant::kCached, 0, count));
  const void* output = static_cast<const char*>(finish.output) + first * row_bytes_;
  const LargePass pass{name, kSumVariants, placement_of({output, source}, {row_bytes_, bytes}),
                       call_rows_ * bytes, reader_of(call_rows_ * bytes, call_.size())};
  run_pass(pass, count, bytes, some);
}

void Reduction::all_reduce(const char* x1, int64_t rows, Totals totals, const FinishRow& finish) {
  const Product& product = partial_.value();
  const auto multiply = [x1, &product](int64_t first, int64_t count, char* out) {
    product.multiply(x1 + first * product.in_row_bytes(), count, out);
  };
  all_reduce(multiply, rows, totals, finish);
}

void Reduction::all_reduce(const MakeRows& make, int64_t rows, Totals totals,
                           const FinishRow& finish) {
  if (rows == 0 || row_bytes_ == 0) return call_.barrier();
  call_rows_ = rows;
  const int64_t ranks = call_.size();
  // The reserve lets a turn be padded to a multiple of the rank count.
  const int64_t step = mailbox_.rows_per_turn(rows, row_bytes_, header_bytes_ + ranks * row_bytes_);
  for (int64_t first = 0; first < rows; first += step) {
    const int64_t count = std::min(step, rows - first);
    const bool in_two_steps =
        ranks > 2 && count > 2 && ranks * count * row_bytes_ > kMostBytesInOneStep;
    char* partial = start_turn(in_two_steps ? divide_up(count, ranks) * ranks : count);
    make(first, count, partial);
    if (in_two_steps) {
      reduce_then_gather(first, count, totals, finish);
    } else {
      finish_rows(exchange_all(count), first, count, finish);
    }
  }
}

void Reduction::reduce_scatter(const char* x1, int64_t rows, const FinishRow& finish) {
  if (rows == 0 || row_bytes_ == 0) return call_.barrier();
  const Product& product = partial_.value();
  const int64_t ranks = call_.size(), share = rows / ranks;
  call_rows_ = share;
  const int64_t step = mailbox_.rows_per_turn(share, ranks * row_bytes_, header_bytes_);
  for (int64_t first = 0; first < share; first += step) {
    const int64_t count = std::min(step, share - first);
    char* partial = start_turn(ranks * count);
    if (count == share) {
      product.multiply(x1, rows, partial);
    } else {
      for (int64_t rank = 0; rank < ranks; ++rank) {
        product.multiply(x1 + (rank * share + first) * product.in_row_bytes(), count,
                         partial + rank * count * row_bytes_);
      }
    }
    finish_rows(exchange_shares(count), first, count, finish);
  }
}

// Each rank sums a share of the rows, so it reads two messages' worth, not one from every rank.
void Reduction::reduce_then_gather(int64_t first, int64_t rows, Totals totals,
                                   const FinishRow& finish) {
  const int64_t share = divide_up(rows, call_.size());
  const auto rows_of = [&](int64_t rank) {
    return std::clamp<int64_t>(rows - rank * share, 0, share);
  };
  const bool rounded = totals == Totals::kStored;
  const uint64_t total_bytes = rounded ? row_bytes_ : columns_ * sizeof(float);

  const Sum shares = exchange_shares(share);
  char* mine = mailbox_.outbox(share * total_bytes);
  FinishRow keep_total = [&](int64_t row, Sum terms) {
    void* total = mine + row * total_bytes;
    terms.sum = rounded ? total : nullptr;
    terms.unrounded = rounded ? nullptr : static_cast<float*>(total);
    passes_for(dtype_).sum(terms);
  };
  keep_total.output = mine;
  finish_rows(shares, 0, rows_of(call_.rank()), keep_total);

  const Parts gathered = mailbox_.all_gather(mine, share * total_bytes);
  Span span(Activity::kCompute, "store", rows * total_bytes);
  const auto store = [&](Variant variant, int64_t row) {
    const void* total = static_cast<const char*>(gathered[row / share]) + row % share * total_bytes;
    Sum terms{columns_, &total, rounded ? 1u : 0u};
    terms.bias = rounded ? nullptr : static_cast<const float*>(total);
    terms.variant = variant;
    finish(first + row, terms);
  };
  run_rows("store totals", finish, first, rows, gathered[0], total_bytes, store);
}

// Where the GEMM is to write `rows` rows.
char* Reduction::start_turn(int64_t rows) {
  message_ = mailbox_.outbox(header_bytes_ + rows * row_bytes_);
  if (header_bytes_) {
    message_[0] = bias_ != nullptr;
    float* widened = reinterpret_cast<float*>(message_ + kLine);
    if (bias_) passes_for(bias_->dtype).widen(bias_->data(), widened, columns_);
  }
  return message_ + header_bytes_;
}

// The terms of the turn's first row.
Sum Reduction::exchange_all(int64_t rows) {
  const Parts parts = mailbox_.all_gather(message_, header_bytes_ + rows * row_bytes_);
  if (header_bytes_ && !bias_total_) sum_biases(parts);
  const size_t first = header_bytes_ / aclDataTypeSize(dtype_);
  const float* bias = bias_total_ ? bias_total_->floats() : nullptr;
  return {columns_, parts, call_.size(), first, bias};
}

// The terms of the first row of this rank's share.
Sum Reduction::exchange_shares(int64_t share) {
  if (!header_bytes_) {
    const Parts parts = mailbox_.all_to_all(message_, share * row_bytes_);
    return {columns_, parts, call_.size()};
  }
  Sum terms = exchange_all(share * call_.size());
  terms.first += call_.rank() * share * columns_;
  return terms;
}

void Reduction::sum_biases(Parts headers) {
  const void* biases[kMaxRanks];
  size_t count = 0;
  for (uint32_t rank = 0; rank < call_.size(); ++rank) {
    const char* header = static_cast<const char*>(headers[rank]);
    if (header[0]) biases[count++] = header + kLine;
  }
  if (count == 0) return;
  Sum terms{columns_, biases, count};
  terms.sum = bias_total_.emplace(columns_ * sizeof(float)).floats();
  passes_for(Element::kFloat32).sum(terms);
}

void Reduction::finish_rows(Sum terms, int64_t first, int64_t count,
                            const FinishRow& finish) const {
  Span span(Activity::kCompute, "reduce", count * row_bytes_ * terms.part_count);
  const void* source =
      static_cast<const char*>(terms.parts[0]) + terms.first * aclDataTypeSize(dtype_);
  const auto add_up = [&](Variant variant, int64_t row) {
    Sum own = terms;
    own.first += row * terms.count;
    own.variant = variant;
    finish(first + row, own);
  };
  run_rows("sum", finish, first, count, source, terms.part_count * row_bytes_, add_up);
}

}  // namespace comm_ops::cpu
