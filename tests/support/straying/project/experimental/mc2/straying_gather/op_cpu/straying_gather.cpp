// A right gather, and the stray access that STRAY names. None changes a result or a guard.
#include <cstdlib>
#include <string>

#include "arguments.h"

namespace comm_ops::cpu {
namespace {

void touch(const void* data, uint64_t offset) {
  [[maybe_unused]] const char byte = static_cast<const volatile char*>(data)[offset];
}

}  // namespace

void run(const Arguments& args, Call& call) {
  const std::string stray = std::getenv("STRAY");
  const uint64_t bytes = args.x.bytes();
  const Scratch scratch(bytes);
  const Parts parts = call.exchange(args.x.data(), bytes);
  for (uint32_t rank = 0; rank < call.size(); ++rank) {
    memcpy(bytes_of(args.y) + rank * bytes, parts[rank], bytes);
  }
  const void* first = parts[0];
  if (stray == "past_a_part") touch(first, bytes);
  if (stray == "past_scratch") touch(scratch.bytes(), bytes);
  if (stray == "past_an_input") touch(args.x.data(), bytes);
  call.exchange(args.x.data(), bytes);
  if (stray == "an_old_part") touch(first, 0);
  const Piece mine{memcpy(call.stage(bytes), args.x.data(), bytes), bytes};
  if (stray == "past_staged") touch(mine.data, bytes);
  const Piece theirs = call.show_pieces(&mine)[(call.rank() + 1) % call.size()];
  if (stray == "past_a_piece") touch(theirs.data, bytes);
  call.finish();
}

}  // namespace comm_ops::cpu
