// A template kernel for both kinds of core, which leaves known numbers in every memory.
#pragma once

#include <utility>

#include "kernel_operator.h"

using namespace AscendC;

constexpr uint16_t kM = 32, kK = 48, kN = 64;

// Block i multiplies matrix i of `a`.
template <class T, class LongName = std::make_index_sequence<32>>
__aicore__ inline void Multiply(GlobalTensor<T> a, GlobalTensor<T> b, GlobalTensor<float> bias,
                                GlobalTensor<float> c) {
  LocalTensor<T> a1(TPosition::A1, 0, kM * kK), b1(TPosition::B1, 0x1000, kK * kN);
  LocalTensor<T> a2(TPosition::A2, 0x200, kM * kK), b2(TPosition::B2, 0x400, kK * kN);
  LocalTensor<float> bias1(TPosition::C1, 0x4000, kN), bias2(TPosition::C2, 0x40, kN);
  LocalTensor<float> sum(TPosition::CO1, 0x800, kM * kN);
  LocalTensor<uint64_t> scales(TPosition::C2PIPE2GM, 0x80, 16);
  DataCopy(a1, a[GetBlockIdx() * kM * kK], Nd2NzParams(1, kM, kK, 0, kK, kM, 1, 0));
  DataCopy(b1, b, Nd2NzParams(1, kK, kN, 0, kN, kK, 1, 0));
  DataCopy(bias1, bias, kN);
  PipeBarrier<PIPE_ALL>();
  for (int i = 0; i < kM / 16; ++i)
    LoadData(a2[i * 16 * kK], a1[i * 256], LoadData2DParams(0, kK / 16, kM / 16, 0, 0, false, 0));
  for (int i = 0; i < kK / 16; ++i)
    LoadData(b2[i * 16 * kN], b1[i * 256], LoadData2DParams(0, kN / 16, kK / 16, 0, 0, true, 0));
  DataCopy(bias2, bias1, DataCopyParams(1, kN / 16, 0, 0));
  DataCopy(scales, bias1.ReinterpretCast<uint64_t>(), DataCopyParams(1, 1, 0, 0));
  PipeBarrier<PIPE_ALL>();
  Mmad(sum, a2, b2, bias2, MmadParams(kM, kN, kK, 0, true, false));
  PipeBarrier<PIPE_ALL>();  // multiplied
  Fixpipe(c[GetBlockIdx() * kM * kN], sum, FixpipeParamsV220(kN, kM, kM, kN, false));
}

template <class T>
__global__ __mix__(1, 2) void product(__gm__ T* x1, __gm__ T* x2, __gm__ float* x3,
                                      __gm__ float* y) {
  GlobalTensor<T> a, b;
  GlobalTensor<float> bias, c;
  a.SetGlobalBuffer(x1);  // on both kinds of core
  b.SetGlobalBuffer(x2);
  bias.SetGlobalBuffer(x3);
  c.SetGlobalBuffer(y);
  if ASCEND_IS_AIC {
    Multiply(a, b, bias, c);
  } else {
    LocalTensor<T> row(TPosition::VECIN, 0x20, kK);
    LocalTensor<T> elsewhere(TPosition::A1, 0, kK);
    DataCopy(row, a[GetBlockIdx() * kK], kK);
    PipeBarrier<PIPE_ALL>();  // copied
  }
}
