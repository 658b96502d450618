// Products on a cube core, each with one mistake that `variant` chooses. 0 makes none.
#include "bench.h"

constexpr uint16_t kSide = 16;
constexpr uint32_t kTile = kSide * kSide;

template <HardEvent kEvent>
void sync_unless(bool left_out) {
  if (!left_out) sync<kEvent>();
}

void load_rows(const LocalTensor<half>& l1, const GlobalTensor<half>& gm, uint16_t rows = kSide,
               sim::Site site = sim::Site()) {
  DataCopy(l1, gm, Nd2NzParams(1, rows, kSide, 0, kSide, kSide, 1, 0), site);
}

LoadData2DParams one_fractal(bool transposes) { return {0, 1, 1, 0, 0, transposes, 0}; }

MmadParams whole_tile() { return {kSide, kSide, kSide, 0, false, true}; }

FixpipeParamsV220 rows_of_tile(uint16_t rows = kSide, uint16_t columns = kSide) {
  return {columns, rows, kSide, kSide, false};
}

struct Tiles {
  LocalTensor<half> a1{TPosition::A1, 0, kTile}, b1{TPosition::B1, 512, kTile};
  LocalTensor<half> a2{TPosition::A2, 0, kTile}, b2{TPosition::B2, 0, kTile};
  LocalTensor<float> c{TPosition::CO1, 0, kTile};

  void multiply(GM_ADDR x, GM_ADDR y) {
    load_rows(a1, global<half>(x));
    load_rows(b1, global<half>(y));
    sync<HardEvent::MTE2_MTE1>();
    LoadData(a2, a1, one_fractal(false));
    LoadData(b2, b1, one_fractal(true));
    sync<HardEvent::MTE1_M>();
    Mmad(c, a2, b2, whole_tile());
    sync<HardEvent::M_FIX>();
  }
};

// Two rounds through the same memory. Each flag of the second is the only one on its path.
KERNEL(flags) {
  Tiles tiles;
  const auto& [a1, b1, a2, b2, c] = tiles;
  load_rows(b1, global<half>(y));
  sync<HardEvent::MTE2_MTE1>();
  LoadData(b2, b1, one_fractal(true));
  for (int round = 0; round < 2; ++round) {
    sync_unless<HardEvent::MTE1_MTE2>(variant == 1);
    load_rows(a1, global<half>(x)[round * kTile]);  // <MTE1_MTE2>
    sync_unless<HardEvent::MTE2_MTE1>(variant == 2);
    sync_unless<HardEvent::M_MTE1>(variant == 3);
    LoadData(a2, a1, one_fractal(false));  // <MTE2_MTE1> // <M_MTE1>
    sync_unless<HardEvent::MTE1_M>(variant == 4);
    sync_unless<HardEvent::FIX_M>(variant == 5);
    Mmad(c, a2, b2, whole_tile());  // <MTE1_M> // <FIX_M>
    sync_unless<HardEvent::M_FIX>(variant == 6);
    Fixpipe(global<float>(out)[round * kTile], c, rows_of_tile());  // <M_FIX>
  }
}

// The paths that a plain product does not take.
KERNEL(other_paths) {
  Tiles tiles;
  const LocalTensor<uint64_t> scales(TPosition::C1, 1024, 16), table(TPosition::C2PIPE2GM, 0, 16);
  DataCopy(scales, global<uint64_t>(x), 16);
  sync_unless<HardEvent::MTE2_FIX>(variant == 1);
  DataCopy(table, scales, 16);  // <MTE2_FIX>
  sync_unless<HardEvent::MTE2_MTE3>(variant == 2);
  DataCopy(global<uint64_t>(workspace), scales, 16);  // <MTE2_MTE3>
  sync_unless<HardEvent::FIX_MTE2>(variant == 3);
  sync_unless<HardEvent::MTE3_MTE2>(variant == 4);
  Fill(scales.ReinterpretCast<uint32_t>(), {1, 4, 0, 0});  // <FIX_MTE2> // <MTE3_MTE2>
  if (variant != 5) PipeBarrier<PIPE_MTE2>();
  DataCopy(scales, global<uint64_t>(y), 4);  // <PIPE_MTE2>

  LoadData(tiles.a2, global<half>(x), one_fractal(false));
  LoadData(tiles.b2, global<half>(y), one_fractal(false));
  sync_unless<HardEvent::MTE2_M>(variant == 6);
  Mmad(tiles.c, tiles.a2, tiles.b2, whole_tile());  // <MTE2_M>
  sync<HardEvent::M_FIX>();
  Fixpipe(global<float>(out), tiles.c, rows_of_tile());
  sync_unless<HardEvent::FIX_S>(variant == 7);
  global<float>(out).GetValue(0);  // <FIX_S>
}

KERNEL(to_vector_cores) {
  if ASCEND_IS_AIC {
    Tiles tiles;
    tiles.multiply(x, y);
    Fixpipe(global<float>(workspace), tiles.c, rows_of_tile());
    variant == 0 ? CrossCoreSetFlag<2, PIPE_FIX>(1) : CrossCoreSetFlag<2, PIPE_M>(1);
    return;
  }
  const LocalTensor<float> sums(TPosition::VECCALC, 0, kTile);
  CrossCoreWaitFlag(1);
  DataCopy(sums, global<float>(workspace), kTile);  // <PIPE_FIX>
  sync<HardEvent::MTE2_MTE3>();
  DataCopy(global<float>(out)[GetSubBlockIdx() * kTile], sums, kTile);
}

template <class T, class Queue>
LocalTensor<T> through(Queue& queue, const LocalTensor<T>& tensor, bool skips) {
  if (skips) return tensor;
  queue.EnQue(tensor);
  return queue.template DeQue<T>();
}

KERNEL(queues) {
  TPipe pipe;
  TQue<TPosition::A1, 1> a1_queue;
  TQue<TPosition::C1, 1> bias1_queue;
  TQue<TPosition::A2, 1> a2_queue;
  TQueBind<TPosition::GM, TPosition::B2, 1> b2_queue;
  TQue<TPosition::C2, 1> bias2_queue;
  TQue<TPosition::CO1, 1> c_queue;
  TBufPool<TPosition::A1> pool;
  pipe.InitBufPool(pool, 1024);
  pool.InitBuffer(a1_queue, 1, 512);
  pipe.InitBuffer(bias1_queue, 1, 64);
  pipe.InitBuffer(a2_queue, 1, variant == 4 ? 256 : 512);
  pipe.InitBuffer(b2_queue, 2, 512);
  pipe.InitBuffer(bias2_queue, 1, 128);
  pipe.InitBuffer(c_queue, 1, 1024);
  for (int round = 0; round < 2; ++round) {
    auto a1 = a1_queue.AllocTensor<half>(), a2 = a2_queue.AllocTensor<half>();
    auto bias1 = bias1_queue.AllocTensor<half>(), b2 = b2_queue.AllocTensor<half>();
    auto bias2 = bias2_queue.AllocTensor<float>(), c = c_queue.AllocTensor<float>();
    DataCopy(bias1, global<half>(y), kSide);
    bias1 = through(bias1_queue, bias1, false);
    DataCopy(bias2, bias1, {1, 1, 0, 0});
    bias2 = through(bias2_queue, bias2, false);
    LoadData(b2, global<half>(y), one_fractal(false));
    b2 = through(b2_queue, b2, false);
    load_rows(a1, global<half>(x)[round * kTile]);
    LoadData(a2, through(a1_queue, a1, variant == 1), one_fractal(false));  // <A1> // <small>
    a2 = through(a2_queue, a2, variant == 2);
    Mmad(c, a2, b2, bias2, {kSide, kSide, kSide, 0, true, false});  // <A2>
    c = through(c_queue, c, variant == 3);
    Fixpipe(global<float>(out)[round * kTile], c, rows_of_tile());  // <CO1>
    a1_queue.FreeTensor(a1), a2_queue.FreeTensor(a2), b2_queue.FreeTensor(b2);
    bias1_queue.FreeTensor(bias1), bias2_queue.FreeTensor(bias2), c_queue.FreeTensor(c);
  }
}

// A has 5 rows, and B is stored transposed with 7 columns. The rest of both is never written.
KERNEL(tails) {
  LocalMemAllocator<Hardware::L1> l1;
  LocalMemAllocator<Hardware::L0A> l0a;
  LocalMemAllocator<Hardware::L0B> l0b;
  LocalMemAllocator<Hardware::L0C> l0c;
  const auto a1 = l1.Alloc<half>(kTile), b1 = l1.Alloc<TPosition::B1, half, kTile>();
  const auto a2 = l0a.Alloc<half>(kTile), b2 = l0b.Alloc<half>(kTile);
  const auto c = l0c.Alloc<float>(kTile);
  load_rows(a1, global<half>(x), 5);
  if (variant != 4) load_rows(b1, global<half>(y), 7);
  sync<HardEvent::MTE2_MTE1>();
  LoadData(a2, a1, one_fractal(false));         // <rows>
  LoadData(b2, b1, one_fractal(variant == 3));  // <columns>
  sync<HardEvent::MTE1_M>();
  Mmad(c, a2, b2, whole_tile());
  sync<HardEvent::M_FIX>();
  Fixpipe(global<float>(out), c, rows_of_tile(5 + (variant == 1), 7 + (variant == 2)));
}

KERNEL(flags_of_the_pipe) {
  TPipe pipe;  // <pipe>
  global<int32_t>(out).SetValue(0, pipe.FetchEventID(HardEvent::M_MTE1));
  if (variant == 3) pipe.Destroy();
  if (variant >= 2) SetFlag<HardEvent::M_MTE1>(EVENT_ID1);  // <set again>
  WaitFlag<HardEvent::M_MTE1>(EVENT_ID1);
  if (variant == 0) SetFlag<HardEvent::M_MTE1>(EVENT_ID1);
  DataCacheCleanAndInvalid<int32_t, CacheLine::ENTIRE_DATA_CACHE>(global<int32_t>(out));
}

KERNEL(too_much) {
  TPipe pipe;
  TBuf<TPosition::A2> first, second;
  pipe.InitBuffer(first, 63 << 10);
  pipe.InitBuffer(second, 2 << 10);  // <too much>
  Fill(second.Get<half>(), {1, uint16_t(2 + variant), 0, half(0)});
}
