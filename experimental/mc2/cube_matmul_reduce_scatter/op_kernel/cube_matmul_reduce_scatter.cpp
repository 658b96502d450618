// output = this rank's block of rows of the sum over ranks of x1 @ x2 + bias.
//
// The product is written on the Cube's own instructions. A tile of it passes four pipes:
//
//   GM --DataCopy--> L1 --LoadData--> L0A, L0B --Mmad--> L0C --Fixpipe--> GM
//        MTE2            MTE1                    M           FIX
//
// The pipes run side by side, and only flags order them. Each memory has two slots, so that one is
// filled while the other is read. A slot has two flags: `full` tells the reader that the data has
// come, and `free` tells the writer that it has been read.
//
// The tiles go to the workspace a turn at a time, and the server reduces each turn while the cores
// multiply the next.
#include "cube_matmul_reduce_scatter_tiling.h"
#include "fused_kernel.h"
#include "kernel_operator.h"

using namespace AscendC;

// The Cube keeps a matrix as fractals: squares of 16 x 16 elements, each in one piece of memory.
constexpr uint32_t kSide = 16;
constexpr uint32_t kFractal = kSide * kSide;
constexpr uint32_t kTileElements = kCubeTile * kCubeTile;
constexpr uint32_t kSlots = 2;

__aicore__ inline uint16_t Fractals(uint32_t elements) { return (elements + kSide - 1) / kSide; }

// The length of the tile that begins at `start`. The last one before `end` may be shorter.
__aicore__ inline uint16_t TileLength(uint64_t start, uint64_t end) {
  return end - start < kCubeTile ? end - start : kCubeTile;
}

// A part of the product, and the part of K that one Mmad adds to it.
struct Step {
  uint64_t row, column, inner;  // where they start
  uint16_t m, n, k;
};

// c = a @ b + bias, a tile at a time.
template <typename T, typename Bias>
class CubeProduct {
 public:
  __aicore__ inline CubeProduct(GM_ADDR a, GM_ADDR b, GM_ADDR bias, GM_ADDR c,
                                const CubeMatmulTilingData& tiling, TPipe& pipe)
      : tiling_(tiling) {
    a_.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(a));
    b_.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(b));
    bias_.SetGlobalBuffer(reinterpret_cast<__gm__ Bias*>(bias));
    c_.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(c));
    for (uint32_t slot = 0; slot < kSlots; ++slot) {
      pipe.InitBuffer(l1_[slot].a, kTileElements * sizeof(T));
      pipe.InitBuffer(l1_[slot].b, kTileElements * sizeof(T));
      pipe.InitBuffer(l1_[slot].bias, kCubeTile * sizeof(Bias));
      pipe.InitBuffer(l0_[slot].a, kTileElements * sizeof(T));
      pipe.InitBuffer(l0_[slot].b, kTileElements * sizeof(T));
      pipe.InitBuffer(l0_[slot].bias, kCubeTile * sizeof(float));
      pipe.InitBuffer(l0c_[slot].sum, kTileElements * sizeof(float));
      // TPipe keeps some ids for itself, so a kernel that has one must ask for its own.
      l1_[slot].full = pipe.AllocEventID<HardEvent::MTE2_MTE1>();
      l1_[slot].free = pipe.AllocEventID<HardEvent::MTE1_MTE2>();
      l0_[slot].full = pipe.AllocEventID<HardEvent::MTE1_M>();
      l0_[slot].free = pipe.AllocEventID<HardEvent::M_MTE1>();
      l0c_[slot].full = pipe.AllocEventID<HardEvent::M_FIX>();
      l0c_[slot].free = pipe.AllocEventID<HardEvent::FIX_M>();
      // Every slot starts free.
      SetFlag<HardEvent::MTE1_MTE2>(l1_[slot].free);
      SetFlag<HardEvent::M_MTE1>(l0_[slot].free);
      SetFlag<HardEvent::FIX_M>(l0c_[slot].free);
    }
  }

  __aicore__ inline void MultiplyTile(uint64_t row, uint16_t rows, uint64_t column) {
    Step step = {row, column, 0, rows, TileLength(column, tiling_.n), 0};
    L0cSlot& l0c = l0c_[tiles_++ % kSlots];
    WaitFlag<HardEvent::FIX_M>(l0c.free);
    for (; step.inner < tiling_.k; step.inner += kCubeTile) {
      step.k = TileLength(step.inner, tiling_.k);
      L1Slot& l1 = l1_[steps_ % kSlots];
      L0Slot& l0 = l0_[steps_ % kSlots];
      ++steps_;

      WaitFlag<HardEvent::MTE1_MTE2>(l1.free);
      CopyToL1(l1, step);
      SetFlag<HardEvent::MTE2_MTE1>(l1.full);

      WaitFlag<HardEvent::MTE2_MTE1>(l1.full);
      WaitFlag<HardEvent::M_MTE1>(l0.free);
      LoadToL0(l0, l1, step);
      SetFlag<HardEvent::MTE1_MTE2>(l1.free);
      SetFlag<HardEvent::MTE1_M>(l0.full);

      WaitFlag<HardEvent::MTE1_M>(l0.full);
      Accumulate(l0c, l0, step);
      SetFlag<HardEvent::M_MTE1>(l0.free);
    }
    SetFlag<HardEvent::M_FIX>(l0c.full);

    WaitFlag<HardEvent::M_FIX>(l0c.full);
    Store(l0c, step);
    SetFlag<HardEvent::FIX_M>(l0c.free);
  }

  // A flag that is left set would let the next kernel on this core through too early.
  __aicore__ inline void End() {
    for (uint32_t slot = 0; slot < kSlots; ++slot) {
      WaitFlag<HardEvent::MTE1_MTE2>(l1_[slot].free);
      WaitFlag<HardEvent::M_MTE1>(l0_[slot].free);
      WaitFlag<HardEvent::FIX_M>(l0c_[slot].free);
    }
  }

 private:
  struct L1Slot {
    TBuf<TPosition::A1> a;
    TBuf<TPosition::B1> b;
    TBuf<TPosition::C1> bias;
    TEventID full, free;
  };
  struct L0Slot {
    TBuf<TPosition::A2> a;
    TBuf<TPosition::B2> b;
    TBuf<TPosition::C2> bias;  // in the bias table
    TEventID full, free;
  };
  struct L0cSlot {
    TBuf<TPosition::CO1> sum;
    TEventID full, free;
  };

  __aicore__ inline bool AddsBias(const Step& step) const {
    return tiling_.hasBias && step.inner == 0;
  }

  // Rows of GM become NZ: strips of 32 bytes a row, each `stripRows` high, one after another.
  // The end of a short row is filled with zeros, and the rows below the last stay as they were.
  __aicore__ static inline Nd2NzParams ToNz(uint16_t rows, uint16_t columns, uint16_t rowLength,
                                            uint16_t stripRows) {
    return {1, rows, columns, 0, rowLength, stripRows, 1, 0};
  }

  __aicore__ inline void CopyToL1(L1Slot& l1, const Step& step) {
    const Nd2NzParams ofA = ToNz(step.m, step.k, tiling_.k, Fractals(step.m) * kSide);
    const Nd2NzParams ofB = ToNz(step.k, step.n, tiling_.n, Fractals(step.k) * kSide);
    DataCopy(l1.a.template Get<T>(), a_[step.row * tiling_.k + step.inner], ofA);
    DataCopy(l1.b.template Get<T>(), b_[step.inner * tiling_.n + step.column], ofB);
    if (AddsBias(step)) {
      // As a matrix of one row, since a plain copy moves only whole blocks of 32 bytes.
      DataCopy(l1.bias.template Get<Bias>(), bias_[step.column], ToNz(1, step.n, step.n, 1));
    }
  }

  // L0A and L0B want their fractals by rows, and L1 has them by columns. So each LoadData picks one
  // fractal from every strip. L0B also wants each fractal transposed.
  __aicore__ inline void LoadToL0(L0Slot& l0, L1Slot& l1, const Step& step) {
    const LocalTensor<T> a1 = l1.a.template Get<T>(), a2 = l0.a.template Get<T>();
    const LocalTensor<T> b1 = l1.b.template Get<T>(), b2 = l0.b.template Get<T>();
    const uint16_t m = Fractals(step.m), n = Fractals(step.n), k = Fractals(step.k);
    LoadData2DParams ofA, ofB;
    ofA.repeatTimes = k;
    ofA.srcStride = m;
    ofB.repeatTimes = n;
    ofB.srcStride = k;
    ofB.ifTranspose = true;
    for (uint32_t i = 0; i < m; ++i) LoadData(a2[i * k * kFractal], a1[i * kFractal], ofA);
    for (uint32_t i = 0; i < k; ++i) LoadData(b2[i * n * kFractal], b1[i * kFractal], ofB);
    if (AddsBias(step)) {
      const uint16_t blocks = (step.n * sizeof(Bias) + 63) / 64;
      const DataCopyParams ofBias = {1, blocks, 0, 0};
      DataCopy(l0.bias.template Get<float>(), l1.bias.template Get<Bias>(), ofBias);
    }
  }

  // Mmad ignores what lies in the last fractals beyond m, n and k.
  __aicore__ inline void Accumulate(L0cSlot& l0c, L0Slot& l0, const Step& step) {
    const LocalTensor<T> a = l0.a.template Get<T>(), b = l0.b.template Get<T>();
    const LocalTensor<float> sum = l0c.sum.template Get<float>();
    MmadParams product;
    product.m = step.m == 1 ? kSide : step.m;  // with m of 1, it would read L0A as one plain row
    product.n = step.n;
    product.k = step.k;
    // The first step starts from the bias or from zero, and the others add to what is there.
    product.cmatrixInitVal = step.inner == 0 && !tiling_.hasBias;
    if (AddsBias(step)) {
      Mmad(sum, a, b, l0.bias.template Get<float>(), product);
    } else {
      Mmad(sum, a, b, product);
    }
    // After a small Mmad, the next one could read the sum before it is written.
    if ((product.m / kSide) * (product.n / kSide) < 10) PipeBarrier<PIPE_M>();
  }

  // Fixpipe turns the fractals back into rows, and rounds them on the way.
  __aicore__ inline void Store(L0cSlot& l0c, const Step& step) {
    FixpipeParamsV220 tile;
    tile.mSize = step.m;
    tile.nSize = step.n;
    tile.srcStride = Fractals(step.m) * kSide;
    tile.dstStride = tiling_.n;
    tile.quantPre = IsSameType<T, half>::value ? QuantMode_t::F322F16 : QuantMode_t::F322BF16;
    Fixpipe(c_[step.row * tiling_.n + step.column], l0c.sum.template Get<float>(), tile);
  }

  const CubeMatmulTilingData& tiling_;
  GlobalTensor<T> a_, b_, c_;
  GlobalTensor<Bias> bias_;
  L1Slot l1_[kSlots];
  L0Slot l0_[kSlots];
  L0cSlot l0c_[kSlots];
  uint64_t steps_ = 0, tiles_ = 0;
};

// Returns once every cube core has got here and its Fixpipes have stored their tiles.
__aicore__ inline void AwaitAllCores() {
  constexpr uint16_t kFlag = 8;
  CrossCoreSetFlag<0, PIPE_FIX>(kFlag);
  CrossCoreWaitFlag(kFlag);
}

extern "C" __global__ __aicore__ void cube_matmul_reduce_scatter(GM_ADDR x1, GM_ADDR x2,
                                                                 GM_ADDR bias, GM_ADDR output,
                                                                 GM_ADDR workspace,
                                                                 GM_ADDR tilingGm) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_0);
  REGISTER_TILING_DEFAULT(CubeMatmulTilingData);
  GET_TILING_DATA(tiling, tilingGm);
  using T = DTYPE_X1;
  GM_ADDR partial = GetUserWorkspace(workspace);
  const uint64_t blockRows = tiling.m / tiling.ranks;

  fused::Hccl hccl;
  fused::StartHccl(hccl, tiling);
  // With more ranks than rank_size says, Hccl would read past the end of the workspace.
  if (hccl.GetRankDim() != tiling.ranks) Trap();

  TPipe pipe;
  CubeProduct<T, DTYPE_BIAS> product(x1, x2, bias, partial, tiling, pipe);
  HcclHandle handles[kCubeMaxTurns];
  uint32_t turns = 0;
  int64_t tiles = 0;
  for (uint64_t start = 0; start < blockRows; start += tiling.turnRows) {
    const uint64_t rows = fused::Piece({0, blockRows}, tiling.turnRows, turns).length;
    // Every core walks all the tiles of the turn, and they take them in turn.
    for (uint64_t first = start; first < tiling.m; first += blockRows) {
      for (uint64_t row = first; row < first + rows; row += kCubeTile) {
        for (uint64_t column = 0; column < tiling.n; column += kCubeTile) {
          if (tiles++ % GetBlockNum() != GetBlockIdx()) continue;
          product.MultiplyTile(row, TileLength(row, first + rows), column);
        }
      }
    }
    AwaitAllCores();  // the turn is whole only then
    const uint64_t offset = start * tiling.n * sizeof(T);
    handles[turns++] =
        hccl.ReduceScatter<true>(partial + offset, output + offset, rows * tiling.n,
                                 fused::kHcclType<T>, HCCL_REDUCE_SUM, blockRows * tiling.n);
  }
  product.End();

  for (uint32_t turn = 0; turn < turns; ++turn) hccl.Wait(handles[turn]);
  AwaitAllCores();  // Finalize clears the counters that a slower core may still be waiting on
  hccl.Finalize();
}
