#include "core/trace.h"

#include "core/core.h"

namespace comm_ops::sim {

Trace::~Trace() {
  for (const Span& span : spans_) {
    record_span(span.activity, span.name.c_str(), span.start, span.end, span.bytes,
                span.track.c_str());
  }
}

// Scalar accesses are too many and too short to show.
void Trace::issued(Issued& instruction) {
  if (instruction.pipe != Pipe::kS) starts_[&instruction] = profile_clock();
}

void Trace::retired(Issued& instruction) {
  if (instruction.pipe == Pipe::kS) return;
  const Issued::Work& work = instruction.work;
  spans_.push_back({work.crosses_ranks ? Activity::kCommunication : Activity::kCompute,
                    instruction.call.api, starts_.extract(&instruction).mapped(), profile_clock(),
                    work.written_bytes, instruction.core.name() + ' ' + name_of(instruction.pipe)});
}

void Trace::turn_issued(const IssuedTurn& turn) {
  turn_starts_[{turn.group, turn.number}] = profile_clock();
}

void Trace::turn_retired(const IssuedTurn& turn, uint64_t bytes) {
  spans_.push_back({Activity::kCommunication, format("%s turn %d", turn.call.api, turn.number),
                    turn_starts_.at({turn.group, turn.number}), profile_clock(), bytes,
                    turn.group == 0 ? "hccl server" : "second hccl server"});
}

void Trace::paused(Core& core) { starts_[&core] = profile_clock(); }

void Trace::resumed(Core& core) {
  spans_.push_back(
      {Activity::kWait, core.last_call, starts_.at(&core), profile_clock(), 0, core.name() + " S"});
}

}  // namespace comm_ops::sim
