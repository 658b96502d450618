// The one macro that operators from an ops-transformer checkout take from this header of theirs.
#pragma once

#define OP_API_CHECK(failed, action) \
  do {                               \
    if (failed) {                    \
      action;                        \
    }                                \
  } while (false)
