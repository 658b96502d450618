// Tensors that a kernel places in UB by their address, and the handles of buffers.
#include "bench.h"

namespace {

LocalTensor<int32_t> at(uint64_t address) {
  LocalTensor<int32_t> tensor;
  tensor.address_.logicPos = static_cast<uint8_t>(TPosition::VECIN);
  tensor.address_.bufferAddr = address;
  return tensor;
}

}  // namespace

// Loads through a tensor made as `variant` says, and stores through the buffer that lies there.
KERNEL(through_an_address) {
  TPipe pipe;
  LocalTensor<int32_t> first = local<int32_t>(pipe, 24), second = local<int32_t>(pipe, 24);
  LocalTensor<int32_t> placed;
  TBuffAddr address;
  address.bufferAddr = reinterpret_cast<uint64_t>((__ubuf__ int32_t*)96);
  if (variant == 0) placed = at(0)[24];
  if (variant == 1) placed = at(get_imm(96));
  if (variant == 2) placed = at(second.GetPhyAddr());
  if (variant == 3) placed.SetAddr(address);
  if (variant == 4) placed = LocalTensor<int32_t>(TPosition::VECCALC, first.GetPhyAddr(24), 24);
  if (variant == 5) placed = pipe.GetAbsAddr<TPosition::VECCALC, int32_t>(96, 24);
  if (variant == 6) placed.InitBuffer(96, 24);
  if (variant == 7) placed = first, placed.address_.bufferAddr += 96;
  if (variant == 8) placed.SetAddrWithOffset(second, 0);
  DataCopy(placed, global<int32_t>(x), 24);
  sync<HardEvent::MTE2_MTE3>();
  DataCopy(global<int32_t>(out), second, 24);
}

KERNEL(misplaced) {
  TPipe pipe;
  LocalTensor<int32_t> buffer = local<int32_t>(pipe, 8), none;
  const GlobalTensor<int32_t> source = global<int32_t>(x);
  DataCopy(buffer, source, 8);
  if (variant == 0) DataCopy(none[8], source, 8);                  // <no memory>
  if (variant == 1) DataCopy(at(TOTAL_UB_SIZE - 32), source, 16);  // <past UB>
  if (variant == 2) DataCopy(at(36), source, 8);                   // <odd address>
  if (variant == 3) DataCopy(global<int32_t>(out), at(0), 8);      // <races with the buffer>
  if (variant == 4) DataCopy(global<int32_t>(out), at(4096), 8);   // <never written>
}

// Passes a tensor through a queue by its handle, and notes its state after each step.
KERNEL(handles) {
  static constexpr TQueConfig kConfig = GetTQueConfig(0);
  TPipe pipe;
  TQue<TPosition::VECIN, 1, &kConfig> queue;
  local<int32_t>(pipe, 16);
  pipe.InitBuffer(queue, 1, 32);
  int count = 0;
  const auto note = [&](auto value) { global<int32_t>(out).SetValue(count++, int32_t(value)); };
  LocalTensor<int32_t> tensor = queue.AllocTensor<int32_t>(), again;
  note(queue.GetState(tensor));
  tensor.SetUserTag(77);
  DataCopy(tensor, global<int32_t>(x), 8);
  queue.EnQue(tensor.GetBufferHandle());
  note(queue.GetState(tensor));
  const TBufHandle handle = queue.DeQue();
  note(queue.GetState(tensor));
  again.SetAddr(queue.GetBufferAddr(handle));
  note(again.GetUserTag()), note(again.GetValue(5)), note(again.GetSize()),
      note(again.GetPhyAddr());
  queue.FreeBuffer(handle);
  note(queue.GetState(tensor));
}

// The next TPipe loads over what the first is still storing, unless that one waited.
KERNEL(destroys) {
  {
    TPipe pipe;
    LocalTensor<int32_t> row = local<int32_t>(pipe, 8);
    Duplicate(row, 1, 8);
    sync<HardEvent::V_MTE3>();
    DataCopy(global<int32_t>(out), row, 8);
    variant == 0 ? pipe.Destroy() : pipe.DestroyWithoutPipeAll();
  }
  TPipe pipe;
  Duplicate(local<int32_t>(pipe, 8), 2, 8);  // <destroys>
}

// Gives x & y, x | y, and then the bits of each comparison.
KERNEL(tensor_operators) {
  TPipe pipe;
  LocalTensor<int32_t> a = local<int32_t>(pipe, 64), b = local<int32_t>(pipe, 64);
  LocalTensor<int32_t> all = local<int32_t>(pipe, 176), both = all, either = all[64];
  DataCopy(a, global<int32_t>(x), 64);
  DataCopy(b, global<int32_t>(y), 64);
  Duplicate(all, 0, 176);
  PipeBarrier<PIPE_ALL>();
  both.SetSize(64), either.SetSize(64);
  both = a & b;
  either = a | b;
  const LocalTensor<float> p = a.ReinterpretCast<float>(), q = b.ReinterpretCast<float>();
  const auto bits = [&](int row) { return all[128 + 8 * row].ReinterpretCast<uint8_t>(); };
  bits(0) = p<q, bits(1) = p> q, bits(2) = p == q;
  bits(3) = p <= q, bits(4) = p >= q, bits(5) = p != q;
  sync<HardEvent::V_MTE3>();
  DataCopy(global<int32_t>(out), all, 176);
}
