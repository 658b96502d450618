// The C library defines assert anew each time it is included. A kernel's may also take a message.
#pragma GCC system_header
#include_next <assert.h>

#if defined(COMM_OPS_DIRECT_LAUNCH)
#undef assert
#if !defined(COMM_OPS_HOST_PASS) && defined(ascendc_assert)
#define assert(...) ascendc_assert(__VA_ARGS__)
#elif defined(NDEBUG)
#define assert(...) static_cast<void>(0)
#else
#define assert(condition, ...)  \
  (static_cast<bool>(condition) \
       ? void()                 \
       : __assert_fail(#condition, __FILE__, __LINE__, __PRETTY_FUNCTION__))
#endif
#endif
