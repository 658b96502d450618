// A right sum, and then the stray access that STRAY names. One build serves them all.
#include <cmath>
#include <cstdlib>
#include <string>

#include "arguments.h"

namespace comm_ops::cpu {
namespace {

template <class T>
void add(const Arguments& args, const std::string& stray) {
  volatile T* a = static_cast<T*>(args.a.data());
  volatile T* b = static_cast<T*>(args.b.data());
  volatile T* c = static_cast<T*>(args.c.data());
  const int64_t n = args.c.bytes() / sizeof(T), padding = -args.c.bytes() % 32;
  for (int64_t i = 0; i < n; ++i) c[i] = a[i] + b[i];
  const T beyond = stray == "none" || stray == "puts_back" ? 0 : a[n];
  auto* const after = reinterpret_cast<volatile char*>(c + n);

  static int calls = 0;
  calls = stray == "in_one_call" ? calls + 1 : 0;
  if (stray == "adds_one_more" || calls == 2) c[n] = a[n] + b[n];
  if (stray == "copies_one_more") c[n] = beyond;
  if (stray == "copies_one_before") c[-1] = a[-1];
  if (stray == "accumulates") c[n] = c[n] + beyond;
  if (stray == "takes_abs") c[n] = std::abs(c[n]);
  if (stray == "takes_max") c[n] = std::fmax(c[n], beyond);
  if (stray == "stores_zero") c[n] = 0;
  if (stray == "accumulates_past_an_input") a[n] = a[n] + 1;
  if (stray == "copies_between_inputs") b[n] = a[n], b[n + 1] = a[n + 1], b[n + 2] = a[n + 2];
  if (stray == "skips_the_guard") after[100'000] = 1;
  if (stray == "stores_zero_far_before") c[-50'000] = 0;
  if (stray == "puts_back") c[n] = c[n];
  if (stray == "puts_back_before") c[-1] = c[-1];
  if (stray == "reads_one_more") c[n - 1] = beyond;
  if (stray == "skips_nan_past_an_input") c[n - 1] = std::fmax(c[n - 1], beyond);
  if (stray == "fills_the_padding") after[padding - 1] = 0;
  if (stray == "passes_the_padding") after[padding] = 0;
}

}  // namespace

void run(const Arguments& args) {
  (args.dtype == ACL_FLOAT ? add<float> : add<int8_t>)(args, std::getenv("STRAY"));
}

}  // namespace comm_ops::cpu
