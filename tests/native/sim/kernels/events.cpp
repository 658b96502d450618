// Kernels for the memory spaces, the lanes and the events, and an observer that writes those down.
#include "core/events.h"

#include <stdexcept>

#include "bench.h"
#include "core/core.h"

using sim::AccessKind;
using sim::Pipe;

namespace {

struct Diary : sim::Observer {
  void retired(sim::Issued& instruction) override {
    const sim::Issued::Work& work = instruction.work;
    text += sim::format("%s on %s: reads %lu, writes %lu in %lu elements\n", instruction.call.api,
                        sim::name_of(instruction.pipe), work.read_bytes, work.written_bytes,
                        work.written_elements);
    if (work.multiply_adds != 0) text += sim::format("%lu multiply-adds\n", work.multiply_adds);
    last[sim::lane_of(instruction.pipe)] = {instruction.tick, instruction.call.api};
  }
  void ordered(const sim::Ordered& order) override {
    if (throws) throw std::runtime_error("planted");
    for (const auto& [lane, instruction] : last) {
      if (order.from.same_core[lane] != instruction.first) continue;
      text += sim::format("%s follows %s\n", sim::name_of(order.to), instruction.second);
    }
  }

  std::string text;
  std::map<int, std::pair<sim::Tick, const char*>> last;
  bool throws = false;
} diary;

// Stands for any instruction of that pipe.
void use(Pipe pipe, AccessKind kind, const LocalTensor<half>& tensor,
         sim::Site site = sim::Site()) {
  sim::announce_access({"Use", site}, pipe, kind, {tensor.view().data, tensor.GetLength()});
}

}  // namespace

extern "C" sim::Observer* start_diary(bool throws) {
  diary = {};
  diary.throws = throws;
  return &diary;
}
extern "C" const char* read_diary() { return diary.text.c_str(); }

KERNEL(three_pipes) {
  const LocalTensor<half> tile(TPosition::VECIN, 0, 128);
  DataCopy(tile, global<half>(x), 128);
  sync<HardEvent::MTE2_V>();
  Abs(tile, tile, 64);
  sync<HardEvent::V_MTE3>();
  DataCopy(global<half>(out), tile, 64);
}

// Each variant but 0 leaves out one flag.
KERNEL(cube_pipes) {
  const LocalTensor<half> l1(TPosition::A1, 0, 256), l0a(TPosition::A2, 0, 256);
  const LocalTensor<half> l0c(TPosition::CO1, 0, 256);
  DataCopy(l1, global<half>(x), 256);
  if (variant != 1) sync<HardEvent::MTE2_MTE1>();
  use(Pipe::kMte1, AccessKind::kRead, l1);  // <load from L1>
  use(Pipe::kMte1, AccessKind::kWrite, l0a);
  if (variant != 2) sync<HardEvent::MTE1_M>();
  use(Pipe::kM, AccessKind::kRead, l0a);  // <multiply>
  use(Pipe::kM, AccessKind::kWrite, l0c);
  if (variant != 3) sync<HardEvent::M_FIX>();
  use(Pipe::kFix, AccessKind::kRead, l0c);  // <store from L0C>
  sim::announce_access({"Use", sim::Site()}, Pipe::kFix, AccessKind::kWrite, {out, 512});
  sync<HardEvent::MTE2_MTE3>();
  if (variant != 4) PipeBarrier<PIPE_ALL>();
  DataCopy(global<half>(out), l1, 256);  // <store from L1>
}

KERNEL(product) {
  const LocalTensor<half> a(TPosition::A2, 0, 512), b(TPosition::B2, 0, 256);
  const LocalTensor<float> c(TPosition::CO1, 0, 512);
  use(Pipe::kMte1, AccessKind::kWrite, a);
  use(Pipe::kMte1, AccessKind::kWrite, b);
  sync<HardEvent::MTE1_M>();
  Mmad(c, a, b, {20, 10, 5, 3, false, true});
  Fixpipe(global<half>(out), c, {10, 20, 32, 10, false, F322F16, 0, 1, 0, 0, 3});
}

KERNEL(spaces) {
  const LocalTensor<half> l0a(TPosition::A2, 0, 256), l0b(TPosition::B2, 0, 256);
  use(Pipe::kMte1, AccessKind::kWrite, l0a);
  PipeBarrier<PIPE_ALL>();
  if (variant == 0) use(Pipe::kM, AccessKind::kRead, l0b);
  if (variant == 1) LocalTensor<half>(TPosition::B2, 65536 - 32, 32);
  if (variant == 2) DataCopy(l0b, l0a, 256);
}

KERNEL(l1_on_a_vector_core) { Duplicate(LocalTensor<half>(TPosition::A1, 0, 256), half(1), 16); }

KERNEL(faults_in_the_simulator) {
  float value;
  PipeBarrier<PIPE_ALL>();  // <last call>
  sim::widen(&value, nullptr, sim::ElementType::kHalf, 1);
}

// A stopped kernel must not go on to make these calls.
KERNEL(stops_with_a_destructor) {
  struct Waits {
    ~Waits() { WaitFlag<HardEvent::V_S>(EVENT_ID3); }
  } waits;
  Trap();
}
