// A vector core's asynchronous products of 32 x 32 x 32, in tiles of 16. Variant 0 of each kernel
// is correct, and the others lack a wait.
#include "bench.h"
#include "lib/matmul_intf.h"

constexpr int kSide = 32, kTile = 16, kSize = kSide * kSide, kTileSize = kTile * kTile;

template <LayoutMode kLayout = LayoutMode::NONE>
struct Product : Matmul<MatmulType<TPosition::GM, CubeFormat::ND, half, false, kLayout>,
                        MatmulType<TPosition::GM, CubeFormat::ND, half, false, kLayout>,
                        MatmulType<TPosition::GM, CubeFormat::ND, float, false, kLayout>> {
  Product(GM_ADDR a, GM_ADDR b) {
    TCubeTiling t;
    t.M = t.N = t.Ka = t.Kb = t.singleCoreM = t.singleCoreN = t.singleCoreK = kSide;
    t.baseM = t.baseN = t.baseK = kTile;
    this->Init(&t);
    this->SetTensorA(global<half>(a));
    this->SetTensorB(global<half>(b));
  }
};

template <class T>
void copy(const GlobalTensor<T>& to, const GlobalTensor<T>& from, uint32_t count = kSize) {
  TPipe pipe;
  const LocalTensor<T> passing = local<T>(pipe, count);
  DataCopy(passing, from, count);  // <reads>
  sync<HardEvent::MTE2_MTE3>();
  DataCopy(to, passing, count);  // <writes>
  PipeBarrier<PIPE_ALL>();
}

KERNEL(whole) {
  if ASCEND_IS_AIC
    return;
  Product<> mm(x, y);
  mm.IterateAll<false>(global<float>(workspace), 0, false, true);  // <starts whole>
  if (variant == 0) mm.WaitIterateAll();
  if (variant == 2) mm.End(), PipeBarrier<PIPE_ALL>(), SyncAll();
  if (variant == 3) global<float>(workspace).GetValue(0);  // <peeks>
  if (variant == 3) mm.WaitIterateAll();
  copy(global<float>(out), global<float>(workspace));
}

KERNEL(batch) {
  if ASCEND_IS_AIC
    return;
  Product<LayoutMode::NORMAL> mm(x, y);
  mm.IterateBatch<false, true>(global<float>(workspace), 1, 1, false);  // <starts batch>
  if (variant == 0) mm.WaitIterateBatch();
  copy(global<float>(out), global<float>(workspace));
}

// The server keeps the order of requests, also over several objects. But it starts to load for the
// next one while it still stores.
KERNEL(covered_by_a_later_one) {
  if ASCEND_IS_AIC
    return;
  Product<> first(x, y), second(variant == 0 ? x : workspace, y);
  first.IterateAll<false>(global<float>(workspace));  // <starts first>
  second.IterateAll(global<float>(out));              // <second>
  if (variant == 0) copy(global<float>(out), global<float>(workspace));
}

KERNEL(input_reused) {
  if ASCEND_IS_AIC
    return;
  copy(global<half>(workspace), global<half>(x));
  Product<> mm(workspace, y);
  mm.IterateAll<false>(global<float>(out), 0, false, true);  // <starts on a copy>
  if (variant == 0) mm.WaitIterateAll();
  copy(global<half>(workspace), global<half>(y));
  if (variant == 1) mm.WaitIterateAll();
}

// The second vector core takes the result.
KERNEL(handed_over) {
  if ASCEND_IS_AIC
    return;
  Product<> mm(x, y);
  const bool computes = GetBlockIdx() == 0;
  if (computes) mm.IterateAll<false>(global<float>(workspace), 0, false, true);  // <hands over>
  if (computes && variant == 0) mm.WaitIterateAll();
  SyncAll();
  if (!computes) copy(global<float>(out), global<float>(workspace));
  SyncAll();
  if (computes && variant == 1) mm.WaitIterateAll();
}

KERNEL(last_tile_stored_late) {
  if ASCEND_IS_AIC
    return;
  Product<> mm(x, y);
  for (int tile = 0; mm.Iterate(); ++tile) {
    if (tile == 3 && variant == 0) mm.GetTensorC(global<float>(workspace));
    if (tile < 3 || variant == 1) mm.GetTensorC<false>(global<float>(workspace));  // <stores>
  }
  copy(global<float>(out), global<float>(workspace));
}

// These leave the tiles in `out` one after another.
KERNEL(tiles_in_workspace) {
  if ASCEND_IS_AIC
    return;
  Product<> mm(x, y);
  mm.SetWorkspace(workspace, kSize * sizeof(float));
  mm.Iterate<false>();  // <starts tiles>
  for (int tile = 0; tile < 4; ++tile) {
    if (tile < 3 || variant == 0) mm.GetTensorC<false>();
    copy(global<float>(out)[tile * kTileSize], global<float>(workspace)[tile * kTileSize],
         kTileSize);
  }
}

// Variant 2 is correct too, since GetTensorC orders its copy before V itself.
KERNEL(tiles_to_ub) {
  if ASCEND_IS_AIC
    return;
  TPipe pipe;
  const LocalTensor<float> fetched = local<float>(pipe, kSize), sums = local<float>(pipe, kSize);
  Product<> mm(x, y);
  mm.SetWorkspace(workspace, kSize * sizeof(float));
  for (int at = 0; mm.Iterate<false>(); at += kTileSize) {
    if (variant == 2) mm.GetTensorC<false>(fetched[at]);
    if (variant != 2) mm.AsyncGetTensorC(fetched[at]);  // <starts copy>
    if (variant == 0) mm.WaitGetTensorC();
    Adds(sums[at], fetched[at], 0.0f, kTileSize);  // <adds>
  }
  sync<HardEvent::V_MTE3>();
  DataCopy(global<float>(out), sums, kSize);
}

KERNEL(signals) {
  if ASCEND_IS_AIC
    return;
  Product<> mm(x, y);
  mm.IterateAll<false>(global<float>(out), 0, false, variant == 1);  // <signals>
  if (variant == 2) mm.WaitIterateAll();                             // <waits in vain>
}

// The ranks meet while the product is on its way into the other one's window.
KERNEL(into_a_window) {
  if ASCEND_IS_AIC
    return;
  Connection hccl(2);
  const auto meet = [&] {
    hccl.Wait(hccl.AllReduce<true>(x, workspace, 8, HCCL_DATA_TYPE_FP16, HCCL_REDUCE_SUM));
  };
  Product<> mm(x, y);
  mm.IterateAll<false>(global<float>(hccl.GetWindowsInAddr(1 - hccl.GetRankId())), 0, false, true);
  meet();
  mm.WaitIterateAll();
  meet();
  copy(global<float>(out), global<float>(hccl.GetWindowsInAddr(hccl.GetRankId())));
  hccl.Finalize();
}
