// Marks where these headers take more than CANN's. Sources that rely on it still build.
// `comm-ops check` compiles them once more with COMM_OPS_AS_CANN, such as 805 for 8.5, and warns.
#pragma once

#ifdef COMM_OPS_AS_CANN
#define COMM_OPS_LAX(...)
#define COMM_OPS_STRICT(...) __VA_ARGS__
#else
#define COMM_OPS_LAX(...) __VA_ARGS__
#define COMM_OPS_STRICT(...)
#endif

// Where CANN takes a plain reference, it refuses a constant, and a temporary such as `tensor[8]`.
#define COMM_OPS_LAX_CONST COMM_OPS_LAX(const)
#define COMM_OPS_CANN_REQUIRES(...) COMM_OPS_STRICT(static_assert(__VA_ARGS__))
