// The calls from a kernel into the prebuilt simulator that every API family shares.
#pragma once

#include <cstddef>
#include <cstdint>

#include "comm_ops_chip/chips.h"

// In a kernel's unit, every load and store of UB or GM counts as one by the scalar unit. This is
// for a function that has announced its own.
#define COMM_OPS_SIM_ANNOUNCED __attribute__((no_sanitize_thread))

#pragma GCC visibility push(default)
namespace comm_ops::sim {

// Where the operator made a call. As a default argument, `Site site = Site()` is the caller's line.
struct Site {
  explicit constexpr Site(const char* file = __builtin_FILE(), int line = __builtin_LINE())
      : file(file), line(line) {}
  const char* file;
  int line;
};

struct Call {
  const char* api;
  Site site;
};

enum class Pipe : uint8_t { kS, kV, kM, kMte1, kMte2, kMte3, kAll, kFix = 10 };

enum class ElementType : uint8_t {
  kInt8,
  kUint8,
  kInt16,
  kUint16,
  kInt32,
  kUint32,
  kInt64,
  kUint64,
  kHalf,
  kBfloat16,
  kFloat,
  kOther,
};

enum class AccessKind : uint8_t { kRead, kWrite, kAtomic };

// `count` rows of `bytes` each, `pitch` bytes from one's start to the next's.
struct Rows {
  const void* data;
  size_t bytes;
  size_t count = 1;
  size_t pitch = 0;
};

// Announces that this core is about to touch GM or its own memory, for APIs that move the data
// themselves. False means out of bounds, which has been reported: leave the memory alone. Other
// cores may run before a read returns, but never during the announcement of a write.
bool announce_access(const Call& call, Pipe pipe, AccessKind kind, const Rows& rows);

// Whatever this core issues on `to` from now on follows what it has issued on `from`.
void order_pipes(Pipe from, Pipe to);

// Ends the launch with a message that names the rank, the core and the line.
[[noreturn]] void fail_core(const Call& call, const char* rule, const char* format, ...)
    __attribute__((format(printf, 3, 4)));

// Notes an error or a warning, if the sanitizer is on, for a mistake that a chip goes on after.
void report_on_core(const Call& call, bool is_error, const char* rule, const char* format, ...)
    __attribute__((format(printf, 4, 5)));

struct CoreIdentity {
  bool is_cube;
  int64_t block;        // GetBlockIdx()
  int64_t block_count;  // GetBlockNum()
  int64_t sub_block;
  int64_t sub_block_count;
  uint8_t* system_workspace;
  size_t system_workspace_bytes;
};

const CoreIdentity& this_core();

// Bulk conversions, rounding to nearest even. `type` is half, bfloat16 or float.
void widen(float* to, const void* from, ElementType type, size_t count);
void narrow(void* to, ElementType type, const float* from, size_t count);

}  // namespace comm_ops::sim
#pragma GCC visibility pop
