// The prebuilt part of the Matmul API: what one Matmul object does, with its types as values.
#pragma once

#include "kernel_tiling/kernel_tiling.h"
#include "sim/buffers.h"
#include "sim/matmul_config.h"

#pragma GCC visibility push(default)
namespace comm_ops::sim {

class Matrix;
class MatmulSums;
struct Factor;
struct MatmulDestination;
struct MatmulProduct;

// How C is stored. Aligned rows are padded to 32 bytes, and split channels are strips of 8.
enum class MatmulOutputFormat : uint8_t { kNd, kNdAligned, kNz, kNzSplitChannels };

struct MatmulInputTraits {
  bool transposable;
  bool is_nz;
  LayoutMode layout;
  MatmulCopyIn copy_in;
};

struct MatmulTraits {
  ElementType input;  // kInt8 for int4 too
  int input_bits;
  ElementType output;
  ElementType bias;
  MatmulInputTraits a;
  MatmulInputTraits b;
  MatmulOutputFormat c_format;
  LayoutMode c_layout;
  bool c_is_global;
  MatmulCopyOut copy_out;
  MatmulConfig config;
  bool l1_has_whole_shape;  // and not only the core's part
  bool is_client;           // a vector core drives it, and a cube core serves it
  bool on_a5;
};

enum class MatmulAtomic : uint8_t { kNone, kAdd, kMax, kMin };

// What a vector core's request asks of its server. On a cube core the pipes do the work anyway.
enum class MatmulReply : uint8_t { kAwaited, kSignalled, kNone };

constexpr MatmulReply matmul_reply(bool sync, bool signals) {
  return sync ? MatmulReply::kAwaited : signals ? MatmulReply::kSignalled : MatmulReply::kNone;
}

struct MatmulOutput {
  void* data;
  uint8_t atomic;   // a MatmulAtomic, unchecked
  bool sequential;  // the tile is written densely at `data`, not at its place in C
};

struct MatmulBlock {
  int64_t row, column, rows, columns;
};

struct MatmulBatch {
  int64_t count_a, count_b;
  int64_t stride_a, stride_b;  // 0 for the layout's own
  bool partial_sum;
};

class MatmulEngine {
 public:
  explicit MatmulEngine(const MatmulTraits& traits) : traits_(traits) {}
  ~MatmulEngine();
  MatmulEngine(const MatmulEngine&) = delete;
  MatmulEngine& operator=(const MatmulEngine&) = delete;

  void init(const Call& call, const TCubeTiling* tiling);
  void set_whole_shape(int m, int n, int ka, int kb, int c_columns);
  void set_part_shape(int m, int n, int k);  // -1 keeps a size
  void set_a(const Call& call, const View& matrix, bool transposed);
  void set_b(const Call& call, const View& matrix, bool transposed);
  void set_bias(const Call& call, const View& bias);  // with no data for none
  void set_quant_scalar(uint64_t word);
  void set_quant_vector(const View& words);
  void set_workspace(const void* data) { workspace_ = const_cast<void*>(data); }
  void set_hf32(const Call& call, bool enabled, int rounding);
  void reserve_staging(const Call& call, AscendC::TPipe* pipe);
  void set_callback_tiling(uint64_t word) { callback_tiling_ = word; }
  void set_callback_data(uint64_t word) { callback_data_ = word; }

  bool iterate(const Call& call, bool partial_sum, bool sync);
  bool iterate_into(const Call& call, bool partial_sum, const View& l0c);
  void iterate_all(const Call& call, MatmulOutput output, MatmulReply reply);
  void fetch_tile(const Call& call, const View& to, uint8_t atomic, bool sequential, bool sync);
  // Stores the tile that was fetched last a second time.
  void repeat_tile(const Call& call, const MatmulOutput& output);
  // Leaves the copy to UB running on MTE2.
  void start_fetching_tile(const Call& call, const View& to);
  void* tile_in_workspace(const Call& call);  // gives the next tile's address
  int64_t tile_room() const { return int64_t{tiling_.baseM} * tiling_.baseN; }

  void set_batch_counts(int64_t a, int64_t b) { batch_a_ = a, batch_b_ = b; }
  MatmulBatch own_batch(int64_t stride_a, int64_t stride_b, bool partial_sum) const {
    return {batch_a_, batch_b_, stride_a, stride_b, partial_sum};
  }
  void iterate_batch(const Call& call, const MatmulOutput& output, const MatmulBatch& batch,
                     MatmulReply reply);
  void iterate_batches(const Call& call, int64_t loops, MatmulOutput output,
                       const MatmulBatch& batch, MatmulReply reply);
  void* batch_in_workspace(const Call& call, int64_t count);
  void fetch_batch(const Call& call, const View& to, int64_t count);
  int64_t batch_room(int64_t count) const {
    return count * given_.singleCoreM * given_.singleCoreN;
  }

  void reply(const Call& call, MatmulReply reply);
  void wait(const Call& call);

 private:
  struct Operand {
    const uint8_t* data = nullptr;
    Space space = Space::kGm;
    bool transposed = false;
  };
  // Results that an asynchronous call leaves in the workspace, to be fetched one by one.
  struct Parked {
    enum Kind : uint8_t { kNothing, kTiles, kBatches } kind = kNothing;
    TCubeTiling tiling;
    uint8_t* data = nullptr;
    int64_t count = 0;
    int64_t fetched = 0;
  };
  struct BatchAxes;

  // engine.cpp
  void restart();
  bool is_idle() const;
  bool is_quantised() const;
  int64_t tile_count(const TCubeTiling& tiling) const;
  MatmulBlock tile_at(const TCubeTiling& tiling, int64_t index) const;
  MatmulProduct tile_product(int64_t index) const;
  MatmulProduct whole_product() const;
  Factor factor(const Operand& operand, bool is_a, int64_t rows, int64_t columns) const;
  Matrix matrix_c(const MatmulOutput& output, const MatmulBlock& tile) const;
  MatmulDestination destination(const MatmulOutput& output, const MatmulBlock& tile) const;
  MatmulOutput dense_tile(const MatmulOutput& first, int64_t index) const;
  void compute_next(const Call& call, bool partial_sum, const View* l0c = nullptr);
  void store_held(const Call& call, const MatmulOutput& output);
  void park_tiles(const Call& call);
  void signal_parked(const Call& call, int64_t index);
  int64_t await_parked(const Call& call, Parked::Kind kind);

  // engine_accesses.cpp
  Pipe reading_pipe(const Operand& operand) const;
  void begin_request() const;
  bool announce_factor(const Call& call, const Operand& operand, const Factor& factor, int64_t rows,
                       int64_t columns) const;
  bool announce_inputs(const Call& call, const MatmulProduct& product) const;
  bool announce_output(const Call& call, const MatmulDestination& to, int64_t rows,
                       int64_t columns) const;
  void issue(const Call& call, const MatmulProduct& product, const MatmulDestination& to) const;
  void issue_store(const MatmulSums& sums, const MatmulDestination& to) const;
  void copy_to_ub(const Call& call, const Matrix& from, const Matrix& to, int64_t rows,
                  int64_t columns) const;

  // engine_batches.cpp
  BatchAxes axes_of(const Operand* operand) const;  // null for C
  int64_t padded_size(const Operand& operand) const;
  bool goes_one_by_one() const;
  int64_t result_stride() const;
  Factor batch_factor(const Operand& operand, int64_t first, int64_t index, int64_t stride) const;
  int64_t summed_per_result() const;
  void issue_batch(const Call& call, const MatmulOutput& output, const MatmulBatch& batch,
                   int64_t loop);
  void check_batch(const Call& call, const MatmulOutput& output, const MatmulBatch& batch) const;

  // engine_callbacks.cpp
  bool has_callbacks() const;
  void add_through_callbacks(const Call& call, const MatmulProduct& product);
  void store_through_callback(const Call& call, const MatmulOutput& output);
  void store_in_l0c(const Call& call, const View& l0c) const;

  // engine_checks.cpp
  void check_set_up(const Call& call) const;
  void check_ready(const Call& call) const;
  void check_quant(const Call& call, const MatmulDestination& to, int64_t columns) const;

  const MatmulTraits& traits_;
  TCubeTiling given_;
  TCubeTiling tiling_;  // its shapes follow the setters
  bool initialised_ = false;
  int c_columns_ = 0;  // 0: as many as B has
  Operand a_, b_, bias_, quant_vector_;
  bool has_quant_scalar_ = false;
  uint64_t quant_scalar_ = 0;
  void* workspace_ = nullptr;
  // Where callbacks put a block of A and one of B, and find one of C.
  struct {
    AscendC::LocalTensor<int8_t> a, b, c;
  } staging_;
  int64_t batch_a_ = 0, batch_b_ = 0;
  uint64_t callback_tiling_ = 0, callback_data_ = 0;

  int64_t iterations_ = 0;
  int64_t computed_ = 0;
  bool computes_on_fetch_ = false;
  Parked parked_;
  MatmulBlock held_{};  // the tile in `sums_`; no rows if there is none
  MatmulSums* sums_ = nullptr;
};

}  // namespace comm_ops::sim
#pragma GCC visibility pop
