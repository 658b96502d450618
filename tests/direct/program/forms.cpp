// The ways to declare and launch a kernel. Most kernels store one number that tells which ran.
#include "common.h"

extern "C" __global__ __vector__ void defined_elsewhere(__gm__ int* out, int value);
template <int kValue>
__global__ __vector__ void instantiated_elsewhere(__gm__ int* out);

namespace outer::inner {
__global__ __vector__ void nested(__gm__ int* out) { *out = 1; }
}  // namespace outer::inner

namespace {
__global__ __aicore__ void unnamed(__gm__ int* out, int, const unsigned long, int last = 2) {
  *out = last;
}
}  // namespace

static __global__ __vector__ void overloaded(__gm__ int* out, int) { *out = 3; }
static __global__ __vector__ void overloaded(__gm__ int* out, float) { *out = 4; }

template <class T, int kAdded = 0>
__global__ __vector__ void deduced(T* __restrict out, T value) {
  *out = value + kAdded;
}

template <>
__global__ __vector__ void deduced<int, 100>(int* __restrict out, int) {
  *out = 7;
}

template <class... Values>
__global__ __vector__ void summed(int* out, Values... values) {
  *out = (values + ...);
}

template <class Operator>
__global__ __aicore__ void adapter(typename Operator::Params params) {
  Operator()(params);
}

template <class T>
struct Wrapped {
  T value;
};

struct Multiply {
  struct Params {
    char tag;
    int* out;
    Wrapped<Wrapped<const int*>> in;
    int factor;
  };
  __aicore__ void operator()(const Params& params) {
    *params.out = *params.in.value.value * params.factor;
  }
};

__global__ __vector__ void converted(int* out, int8_t narrow, float real, half small) {
  *out = narrow + static_cast<int>(2 * real) + static_cast<int>(small);
}

#define LAUNCH(kernel, ...) kernel<<<1, nullptr, stream>>>(__VA_ARGS__)

template <class Operator>
void launch_from_template(const typename Operator::Params& params) {
  ::adapter<Operator><<<1, 0, stream>>>(params);
}

SCENARIO(forms) {
  constexpr int kStep = 16;
  int* const all = on_device(std::vector<int>(20 * kStep));
  int used = 0;
  const auto next = [&] { return all + kStep * used++; };

  outer::inner::nested<<<1, nullptr, stream>>>(next());
  unnamed<<<1, NULL, stream>>>(next(), 0, 0);
  if (used > 0)
    overloaded<<<(used < 9 ? 1 : 2), nullptr, stream>>>(next(), 0);
  else
    ::overloaded<<<1, nullptr, stream>>>(next(), 0.0f);
  LAUNCH(overloaded, next(), 0.0f);
  deduced<<<1, nullptr, stream>>>(next(), 5);
  used > 0 ? deduced<int, 2><<<1, nullptr, stream>>>(next(), 4) : void();
  [&] { deduced<int, 100><<<1, nullptr, stream>>>(next(), 0); }();
  summed<<<static_cast<Wrapped<Wrapped<Wrapped<int>>>>(Wrapped<Wrapped<Wrapped<int>>>{1})
               .value.value.value,
           nullptr, stream>>>(next(), 1, 3u, int64_t{4});
  launch_from_template<Multiply>({'m', next(), {on_device<int>({3})}, 3});
  converted<<<1, nullptr, stream>>>(next(), 257, 2.5, 4);
  defined_elsewhere<<<1, nullptr, stream>>>(next(), 11);
  instantiated_elsewhere<12><<<1, nullptr, stream>>>(next());
  void (*const table[])(int*, int) = {defined_elsewhere};
  table[0]<<<1, nullptr, stream>>>(next(), 13);
  (*table[0])<<<1, nullptr, stream>>>(next(), 14);
  struct Local {
    using Params = int*;
    __aicore__ void operator()(int* out) { *out = 15; }
  };
  adapter<Local><<<1, nullptr, stream>>>(next());
  show("stored", all, used, kStep);
}

SCENARIO(copied_at_the_launch) {
  int* const out = on_device(std::vector<int>(4 * 16));
  Multiply::Params params = {'m', out, {on_device<int>({2})}, 1};
  for (; params.factor <= 4; ++params.factor, params.out += 16) {
    adapter<Multiply><<<1, nullptr, stream>>>(params);
  }
  show("stored", out, 4, 16);
}

SCENARIO(null_stream) {
  int* const out = on_device<int>({0});
  defined_elsewhere<<<1>>>(out, 21);
  aclrtSynchronizeDevice();
  show("stored", out);
  defined_elsewhere<<<1, nullptr, nullptr>>>(out, 22);
  aclrtSynchronizeStream(nullptr);
  show("stored", out);
}

// The passes for the cores have these too, but must not run them.
static int initialisations = std::puts("initialised");
SCENARIO(initialisers) { std::printf("%d\n", initialisations > 0); }

#ifdef __NPU_ARCH__
inline int which_pass() { return __NPU_ARCH__; }
#else
inline int which_pass() { return -1; }
__simd_vf__ inline void for_ascend950() { AscendC::Reg::MaskReg mask; }
#endif
__global__ __vector__ void ask_pass(int* out) { *out = which_pass(); }

SCENARIO(inline_functions) {
  int* const out = on_device<int>({0});
  ask_pass<<<1, nullptr, stream>>>(out);
  show("device", out);
  std::printf("host: %d\n", which_pass());
}
