// The cube core that serves a vector core's Matmul objects. It takes their requests in order, and
// stores a result as late as it may: when the vector core waits for it or for a later one, or ends.
//
// A vector core has no pipes M and FIX, so those two lanes of its clock stand for the server's
// loads and stores. A request is announced on them when it is made.
#pragma once

#include <functional>

#include "sim/hooks.h"

namespace comm_ops::sim {

struct Core;
struct MatmulServer;

void post_matmul_work(std::function<void()> work);
// Such work calls this for each range that it has changed.
void note_matmul_store(const Rows& rows);
// The server will signal to `object` once it has done all that was posted so far.
void post_matmul_signal(const Call& call, const void* object);
// Takes the oldest signal for `object`. As on a chip, that need not be the one that the caller
// means.
void await_matmul_signal(const Call& call, const void* object);
void finish_matmul_work(Core& core);

}  // namespace comm_ops::sim
