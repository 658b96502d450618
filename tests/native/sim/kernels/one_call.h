// Kernels of one call each, on tensors of 512 elements: `d` starts as the output's contents.
#pragma once

#include "bench.h"

constexpr int kSize = 512;

template <class To, class From, class Body>
void on_vector_pipe(GM_ADDR x, GM_ADDR y, GM_ADDR out, Body body) {
  TPipe pipe;
  LocalTensor<From> a = local<From>(pipe, kSize), b = local<From>(pipe, kSize);
  LocalTensor<To> d = local<To>(pipe, kSize);
  LocalTensor<uint8_t> bits = local<uint8_t>(pipe, kSize);
  DataCopy(a, global<From>(x), kSize);
  DataCopy(b, global<From>(y), kSize);
  DataCopy(d, global<To>(out), kSize);
  sync<HardEvent::MTE2_V>();
  body(d, a, b, bits);
  PipeBarrier<PIPE_ALL>();
  DataCopy(global<To>(out), d, kSize);
}

#define CONVERTING(name, To, From, ...)                                                          \
  KERNEL(name) {                                                                                 \
    on_vector_pipe<To, From>(x, y, out,                                                          \
                             [&](LocalTensor<To>& d, [[maybe_unused]] LocalTensor<From>& a,      \
                                 [[maybe_unused]] LocalTensor<From>& b,                          \
                                 [[maybe_unused]] LocalTensor<uint8_t>& bits) { __VA_ARGS__; }); \
  }
#define CALL(name, T, ...) CONVERTING(name, T, T, __VA_ARGS__)
