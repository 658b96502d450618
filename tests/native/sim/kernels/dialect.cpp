// Faults in code that is rewritten before g++ compiles it.
#include "bench.h"

// clang-format off
template <class T>
struct Steps {
  template <int kStep>
  void run(GM_ADDR out);

  template <
  >
  inline [aicore]
  void run<0>(GM_ADDR out) {
    TPipe pipe;
    DataCopy(global<T>(out), local<T>(pipe, 8), 8);  // <call>
  }

  template <> inline [host,
                      aicore] void run<
      1>(GM_ADDR out) {
    reinterpret_cast<__gm__ T*>(out)[1000] = 1;  // <pointer>
  }
};
// clang-format on

KERNEL(faults) { variant ? Steps<float>().run<1>(out) : Steps<float>().run<0>(out); }
