// What the test kernels share. Each takes two inputs, an output, a workspace and a variant number.
#pragma once

#include "kernel_operator.h"

using namespace AscendC;

#define KERNEL(name)                                                                     \
  extern "C" void name([[maybe_unused]] GM_ADDR x, [[maybe_unused]] GM_ADDR y,           \
                       [[maybe_unused]] GM_ADDR out, [[maybe_unused]] GM_ADDR workspace, \
                       [[maybe_unused]] int variant)

template <class T>
GlobalTensor<T> global(GM_ADDR address) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(address));
  return tensor;
}

template <class T>
LocalTensor<T> local(TPipe& pipe, uint32_t count) {
  TBuf<> buffer;
  pipe.InitBuffer(buffer, count * sizeof(T));
  return buffer.Get<T>();
}

template <HardEvent kEvent>
void sync() {
  SetFlag<kEvent>(EVENT_ID0);
  WaitFlag<kEvent>(EVENT_ID0);
}

// An Hccl object that is ready for one kind of collective, given as its HcclCMDType.
struct Connection : Hccl<> {
  explicit Connection(uint32_t collective = 0, int group = 0) {
    tiling.init.mc2HcommCnt = 1;
    tiling.collective.opType = collective;
    InitV2(group == 0 ? GetHcclContext<HCCL_GROUP_ID_0>() : GetHcclContext<1>(), &tiling);
    SetCcTilingV2(sizeof tiling.init);
  }

  struct {
    Mc2InitTiling init;
    Mc2CcTiling collective;
  } tiling = {};
};
