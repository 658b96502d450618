// The prebuilt part of the Matmul API: what one Matmul object does, with its types as values.
#pragma once

#include "kernel_tiling/kernel_tiling.h"
#include "sim/hooks.h"

#pragma GCC visibility push(default)
namespace comm_ops::sim {

class Matrix;
struct Factor;

// How C is stored. Aligned rows are padded to 32 bytes, and split channels are strips of 8.
enum class MatmulOutputFormat : uint8_t { kNd, kNdAligned, kNz, kNzSplitChannels };

struct MatmulInputTraits {
  bool transposable;
  bool is_nz;
};

struct MatmulTraits {
  ElementType input;
  ElementType output;
  ElementType bias;
  MatmulInputTraits a;
  MatmulInputTraits b;
  MatmulOutputFormat c_format;
  bool is_client;  // a vector core drives it, and a cube core serves it
  bool long_rows;  // intrinsicsCheck
  bool relu;
  bool on_a5;
};

enum class MatmulAtomic : uint8_t { kNone, kAdd, kMax, kMin };

struct MatmulOutput {
  void* data;
  uint8_t atomic;   // a MatmulAtomic, unchecked
  bool sequential;  // the tile is written densely at `data`, not at its place in C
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
  void set_a(const Call& call, const void* data, bool transposed);
  void set_b(const Call& call, const void* data, bool transposed);
  void set_bias(const Call& call, const void* data);  // null for none
  void set_quant_scalar(uint64_t word);
  void set_quant_vector(const uint64_t* words);
  void set_workspace(const void* data) { workspace_ = const_cast<void*>(data); }
  void set_hf32(bool enabled) { hf32_ = enabled; }

  // With `deferred`, tiles are computed as they are fetched.
  bool iterate(const Call& call, bool partial_sum, bool deferred);
  void store_tile(const Call& call, const MatmulOutput& output, bool fetch_next);
  void* store_in_workspace(const Call& call);  // gives the next tile's address
  int64_t tile_room() const { return int64_t{tiling_.baseM} * tiling_.baseN; }
  void iterate_all(const Call& call, MatmulOutput output);

 private:
  struct Operand {
    const void* data = nullptr;
    bool transposed = false;
  };
  struct Tile {
    int64_t row, column, rows, columns;
  };

  void restart();
  void check_ready(const Call& call) const;
  bool is_idle() const;
  int64_t tile_count() const;
  Tile tile_at(int64_t index) const;
  bool is_quantised() const;
  void check_quant(const Call& call, const Tile& tile) const;
  bool announce(const Call& call, Pipe pipe, AccessKind kind, const Matrix& matrix,
                const Tile& block) const;
  bool announce_inputs(const Call& call, const Tile& tile) const;
  bool announce_output(const Call& call, const MatmulOutput& output, const Tile& tile) const;
  void compute_next(const Call& call, bool partial_sum);
  void accumulate(const Tile& tile, bool partial_sum, void* sums) const;
  void write(const MatmulOutput& output, const Tile& tile, void* sums) const;
  Matrix input_matrix(const Operand& operand, bool is_nz, int64_t rows, int64_t columns) const;
  MatmulOutput dense_tile(const MatmulOutput& first, int64_t index) const;
  Factor factor_a(const Tile& tile) const;
  Factor factor_b(const Tile& tile) const;
  Matrix matrix_c(const MatmulOutput& output, const Tile& tile) const;

  MatmulTraits traits_;
  TCubeTiling tiling_;  // its shapes follow the setters
  bool initialised_ = false;
  int c_columns_ = 0;  // 0: as many as B has
  Operand a_, b_;
  const void* bias_ = nullptr;
  bool has_quant_scalar_ = false;
  uint64_t quant_scalar_ = 0;
  const uint64_t* quant_vector_ = nullptr;
  bool hf32_ = false;
  void* workspace_ = nullptr;

  int64_t iterations_ = 0;
  int64_t computed_ = 0;
  bool deferred_ = false;
  Tile held_{};           // the tile in `sums_`; no rows if there is none
  void* sums_ = nullptr;  // stands for L0C: int32 for int8 inputs, and otherwise float
};

}  // namespace comm_ops::sim
#pragma GCC visibility pop
