// What a launch tells its observers. There are two kinds of event: a pipe is given an instruction
// (Issued), and a pipe must wait for earlier instructions (Ordered). Together they are the graph of
// the launch, whatever the order in which the scheduler ran the cores.
#pragma once

#include "core/regions.h"
#include "sanitizer/clock.h"
#include "sanitizer/dataflow.h"
#include "sim/tensors.h"

namespace comm_ops::sim {

struct Core;
struct Machine;

struct Range {
  Range(const View& view, size_t offset, size_t bytes, const Region* region)
      : begin(reinterpret_cast<uintptr_t>(view.data) + offset),
        end(begin + bytes),
        element_bytes(view.element_bytes),
        space(view.space),
        region(region) {}
  Range(uintptr_t begin, uintptr_t end, const Region* region)
      : begin(begin), end(end), space(Space::kGm), region(region) {}
  Range(uintptr_t begin, uintptr_t end, Space space) : begin(begin), end(end), space(space) {}

  uintptr_t begin;
  uintptr_t end;
  size_t element_bytes = 1;
  Space space;
  const Region* region = nullptr;  // in GM only
};

struct Issued {
  // What it has done so far.
  struct Work {
    uint64_t read_bytes = 0;
    uint64_t written_bytes = 0;
    uint64_t written_elements = 0;
    uint64_t ranges = 0;
    uint64_t multiply_adds = 0;  // of an Mmad, without the padding of its fractals
    bool crosses_ranks = false;
  };

  Core& core;
  const Call call;  // its `api` is the opcode
  const Pipe pipe;
  const Tick tick;                         // its number on that pipe
  ElementType type = ElementType::kOther;  // of its first operand
  Work work = {};
  Dataflow flow = {};
};

// One range of an Issued, told before the data moves.
struct Touch {
  Range range;
  AccessKind kind;
  int operand;              // which source a read is of
  const uint8_t* incoming;  // what a write will store, if that is known
};

struct Ordered {
  // For each pipe, the last instruction that must be complete.
  struct From {
    Ticks same_core;
    const Horizon* other_agents;  // null if there are none
  };

  From from;
  Core& core;
  Pipe to;  // all that it is given from now on waits
};

// What an Hccl server is given: one repetition of a transfer.
struct IssuedTurn {
  Call call;
  int group;
  int number;
};

// Only one thread of a launch runs at a time, so an observer needs no lock.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual void launch_started(Machine&) {}
  virtual void launch_ended(Machine&) {}
  virtual void block_started(Core&) {}
  virtual void issued(Issued&) {}
  virtual void touched(Issued&, const Touch&) {}
  virtual void retired(Issued&) {}
  virtual void turn_issued(const IssuedTurn&) {}
  virtual void turn_retired(const IssuedTurn&, uint64_t /*bytes*/) {}
  virtual void ordered(const Ordered&) {}
  // The core lets others run until what it waits for has happened.
  virtual void paused(Core&) {}
  virtual void resumed(Core&) {}
  // The chip no longer promises anything about the contents of this range of the core's memory.
  virtual void discarded(Core&, const Range&) {}
};

}  // namespace comm_ops::sim
