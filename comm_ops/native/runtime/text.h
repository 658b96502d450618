// Wording shared by the runtime's messages, and the checks that use it.
#pragma once

#include <string>
#include <string_view>

#include "comm_ops/error.h"

namespace comm_ops {

// Bit r stands for rank r.
using RankSet = uint64_t;
constexpr RankSet only(uint32_t rank) { return RankSet{1} << rank; }
constexpr RankSet all_ranks(uint32_t count) { return ~RankSet{0} >> (64 - count); }
inline uint32_t lowest(RankSet ranks) { return __builtin_ctzll(ranks); }

// "rank 3" or "ranks 0-2, 5".
std::string ranks_text(RankSet ranks);
std::string json_string(std::string_view text);
std::string json_ranks(RankSet ranks);

[[gnu::format(printf, 1, 2)]] std::string formatted(const char* format, ...);
[[noreturn, gnu::format(printf, 2, 3)]] void fail(int32_t code, const char* format, ...);
// Adds errno's meaning.
[[noreturn]] void fail_system_call(const char* what);

// The message that aclGetRecentErrMsg would give, which is then cleared.
std::string take_recent_error();
// How many this thread has recorded, and the last of them, read or not.
uint64_t recorded_error_count();
const std::string& latest_recorded_error();

template <class Pointer>
void require(Pointer pointer, const char* argument, int32_t code = ACL_ERROR_INVALID_PARAM) {
  if (pointer == nullptr) fail(code, "%s is NULL", argument);
}

// guarded(), for the runtime's own entry points: the message starts with the function's name.
template <class Body>
int32_t entry_point(const char* function, Body&& body) {
  return guarded([&] {
    try {
      body();
    } catch (const Error& error) {
      fail(error.code(), "%s: %s", function, error.what());
    }
  });
}

}  // namespace comm_ops
