// TPipe and what it carves out of a core's memories: queues, plain buffers and pools.
#pragma once

#include "sim/narrow.h"
#include "sim/sync.h"

namespace AscendC {
class TPipe;
enum class TBufState : uint8_t { FREE, OCCUPIED, ENQUE, DEQUE };

// A queue's fourth template argument may point to this. It only lets CANN make faster code.
struct TQueConfig {
  bool nd2nz = false;
  bool nz2nd = false;
  bool scmBlockGroup = false;
  uint32_t bufferLen = 0;
  uint32_t bufferNumber = 0;
  uint32_t consumerSize = 0;
  TPosition consumer[8] = {};
  bool enableStaticEvtId = false;
  bool enableLoopQueue = false;
};

constexpr TQueConfig GetTQueConfig(const TQueConfig* config) { return *config; }
constexpr TQueConfig GetTQueConfig(int32_t mask) {
  return {(mask & 1) != 0, (mask & 2) != 0, (mask & 4) != 0};
}
constexpr TQueConfig GetTQueConfig(bool nd2nz, bool nz2nd, bool scmBlockGroup, uint32_t bufferLen,
                                   uint32_t bufferNumber, uint32_t consumerSize,
                                   const TPosition* consumers, bool enableStaticEvtId,
                                   bool enableLoopQueue) {
  TQueConfig config = {nd2nz,        nz2nd, scmBlockGroup,     bufferLen,      bufferNumber,
                       consumerSize, {},    enableStaticEvtId, enableLoopQueue};
  for (uint32_t i = 0; i < consumerSize; ++i) config.consumer[i] = consumers[i];
  return config;
}
}  // namespace AscendC

#pragma GCC visibility push(default)
namespace comm_ops::sim {

struct Queue;

// What a TPipe hands out, from the bottom of each memory upwards. A pool has only a stretch of one.
struct Arena {
  uint32_t start = 0;
  uint32_t end = 0;  // 0 for the end of the memory
  Space pool_space = Space::kGm;
  uint32_t taken[kSpaceCount] = {};

  constexpr uint32_t next(Space space) const { return start + taken[static_cast<int>(space)]; }
};

struct QueueShape {
  Pipe producer;
  Pipe consumer;
  int depth;
  Space space;
};

struct Slot {
  uint32_t address = 0;
  uint32_t bytes = 0;
  LocalBuffer* buffer = nullptr;
};

struct QueueCounts {
  int queued;
  int idle;
};

void open_pipe(const Call& call, AscendC::TPipe* pipe);
void close_pipe(AscendC::TPipe* pipe);
AscendC::TPipe* current_pipe();
// Takes back everything that came from the arena. Unless it `drains` all pipes first, it waits only
// as the next AllocTensor of each buffer would have.
void reset_arena(const Call& call, Arena& arena, bool drains);

Arena carve_arena(const Call& call, Arena& parent, Space space, uint32_t bytes);
Slot carve_buffer(const Call& call, Arena& arena, Space space, uint32_t bytes);
Queue* carve_queue(const Call& call, Arena& arena, const QueueShape& shape, int count,
                   uint32_t bytes);
void check_part_of_buffer(const Call& call, const Slot& slot, uint64_t offset, uint64_t bytes);

Slot allocate_tensor(const Call& call, Queue* queue);
void free_tensor(const Call& call, Queue* queue, LocalBuffer* buffer);
bool enqueue(const Call& call, Queue* queue, LocalBuffer* buffer, Pipe producer);
Slot dequeue(const Call& call, Queue* queue, LocalBuffer* wanted, Pipe consumer);
QueueCounts count_tensors(const Call& call, Queue* queue);
Slot slot_of(const Call& call, AscendC::TBufHandle buffer);
AscendC::TBufState state_of(const LocalBuffer* buffer);

using AscendC::TPosition;

// The pipes on the two sides of a queue whose tensors go from one memory to another.
constexpr QueueShape queue_between(Space from, Space to, int depth = 0) {
  const Space space = to == Space::kGm ? from : to;
  if (from == Space::kL0c) return {Pipe::kM, Pipe::kFix, depth, space};
  if (to == Space::kFixpipe) return {Pipe::kMte1, Pipe::kFix, depth, space};
  const Pipe loader = from == Space::kGm ? Pipe::kMte2 : Pipe::kMte1;
  if (to == Space::kL1)
    return {from == Space::kUb ? Pipe::kMte3 : loader, Pipe::kMte1, depth, space};
  if (space != Space::kUb) return {loader, Pipe::kM, depth, space};
  if (from == Space::kL1) return {Pipe::kMte1, Pipe::kV, depth, space};
  return {to == Space::kGm ? Pipe::kV : Pipe::kMte2, from == Space::kGm ? Pipe::kV : Pipe::kMte3,
          depth, space};
}

// The two ends of a TQue at this position.
constexpr TPosition queue_source(TPosition position) {
  switch (position) {
    case TPosition::VECIN:
    case TPosition::A1:
    case TPosition::B1:
    case TPosition::C1:
      return TPosition::GM;
    case TPosition::A2:
      return TPosition::A1;
    case TPosition::B2:
    case TPosition::C2PIPE2GM:
      return TPosition::B1;
    case TPosition::C2:
      return TPosition::C1;
    default:
      return position;
  }
}
constexpr TPosition queue_target(TPosition position) {
  if (position == TPosition::CO1) return TPosition::CO2;
  return position == TPosition::VECOUT ? TPosition::GM : position;
}

constexpr TPosition default_position(AscendC::Hardware memory) {
  constexpr TPosition kPositions[] = {TPosition::GM, TPosition::VECCALC,   TPosition::A1,
                                      TPosition::A2, TPosition::B2,        TPosition::CO1,
                                      TPosition::C2, TPosition::C2PIPE2GM, TPosition::MAX};
  return kPositions[static_cast<int>(memory)];
}

template <class T>
AscendC::LocalTensor<T> tensor_in(const Slot& slot, TPosition position) {
  const auto size = static_cast<uint32_t>(elements_in<T>(slot.bytes));
  return {reinterpret_cast<T*>(uintptr_t{slot.address}), size, slot.buffer, position};
}

}  // namespace comm_ops::sim
#pragma GCC visibility pop

namespace AscendC {

constexpr Hardware GetPhyType(TPosition position) {
  return static_cast<Hardware>(sim::space_of(position));
}

template <TPosition kFrom, TPosition kTo, int32_t kDepth, auto kConfig = 0>
class TQueBind {
  static_assert(sim::space_of(kFrom) != sim::Space::kGm || sim::space_of(kTo) != sim::Space::kGm,
                "a queue cannot lie in GM, which is where CO2 is on this SoC");

 public:
  template <class T>
  LocalTensor<T> AllocTensor(sim::Site site = sim::Site()) {
    return sim::tensor_in<T>(sim::allocate_tensor({"AllocTensor", site}, queue_), kPosition);
  }
  template <class T>
  void AllocTensor(LocalTensor<T>& tensor, sim::Site site = sim::Site()) {
    tensor = AllocTensor<T>(site);
  }
  template <class T>
  void FreeTensor(COMM_OPS_LAX_CONST LocalTensor<T>& tensor, sim::Site site = sim::Site()) {
    sim::free_tensor({"FreeTensor", site}, queue_, tensor.buffer());
  }

  template <class T>
  bool EnQue(const LocalTensor<T>& tensor, sim::Site site = sim::Site()) {
    return EnQue<kFrom, kTo>(tensor, site);
  }
  template <TPosition kUserFrom, TPosition kUserTo, class T>
  bool EnQue(const LocalTensor<T>& tensor, sim::Site site = sim::Site()) {
    return sim::enqueue({"EnQue", site}, queue_, tensor.buffer(),
                        kBetween<kUserFrom, kUserTo>.producer);
  }

  template <class T>
  LocalTensor<T> DeQue(sim::Site site = sim::Site()) {
    return DeQue<kFrom, kTo, T>(site);
  }
  template <TPosition kUserFrom, TPosition kUserTo, class T>
  LocalTensor<T> DeQue(sim::Site site = sim::Site()) {
    return sim::tensor_in<T>(
        sim::dequeue({"DeQue", site}, queue_, nullptr, kBetween<kUserFrom, kUserTo>.consumer),
        kPosition);
  }
  // With depth 0, tensors do not line up: the caller names the one it means.
  template <class T>
  void DeQue(LocalTensor<T>& tensor, sim::Site site = sim::Site()) {
    sim::LocalBuffer* wanted = kDepth == 0 ? tensor.buffer() : nullptr;
    tensor = sim::tensor_in<T>(sim::dequeue({"DeQue", site}, queue_, wanted, kShape.consumer),
                               kPosition);
  }

  TBufHandle DeQue(sim::Site site = sim::Site()) { return DeQue<uint8_t>(site).GetBufferHandle(); }
  bool EnQue(TBufHandle buffer, sim::Site site = sim::Site()) {
    return sim::enqueue({"EnQue", site}, queue_, reinterpret_cast<sim::LocalBuffer*>(buffer),
                        kShape.producer);
  }
  void FreeBuffer(TBufHandle buffer, sim::Site site = sim::Site()) {
    sim::free_tensor({"FreeBuffer", site}, queue_, reinterpret_cast<sim::LocalBuffer*>(buffer));
  }
  TBuffAddr GetBufferAddr(TBufHandle buffer, sim::Site site = sim::Site()) {
    return sim::tensor_in<uint8_t>(sim::slot_of({"GetBufferAddr", site}, buffer), kPosition)
        .address_;
  }
  template <class T>
  TBufState GetState(const LocalTensor<T>& tensor) const {
    return sim::state_of(tensor.buffer());
  }

  int32_t GetTensorCountInQue(sim::Site site = sim::Site()) {
    return sim::count_tensors({"GetTensorCountInQue", site}, queue_).queued;
  }
  bool HasTensorInQue(sim::Site site = sim::Site()) { return GetTensorCountInQue(site) > 0; }
  bool VacantInQue(sim::Site site = sim::Site()) { return GetTensorCountInQue(site) < kDepth; }
  bool HasIdleBuffer(sim::Site site = sim::Site()) {
    return sim::count_tensors({"HasIdleBuffer", site}, queue_).idle > 0;
  }
  void FreeAllEvent() { sim::order_pipes(kShape.consumer, kShape.producer); }

  template <TPosition kUserFrom, TPosition kUserTo>
  static constexpr sim::QueueShape kBetween =
      sim::queue_between(sim::space_of(kUserFrom), sim::space_of(kUserTo), kDepth);
  static constexpr sim::QueueShape kShape = kBetween<kFrom, kTo>;
  sim::Queue* queue_ = nullptr;

 private:
  static constexpr TPosition kPosition = sim::space_of(kTo) == sim::Space::kGm ? kFrom : kTo;
};

template <TPosition kPosition, int32_t kDepth, auto kConfig = 0>
class TQue
    : public TQueBind<sim::queue_source(kPosition), sim::queue_target(kPosition), kDepth, kConfig> {
};

template <TPosition kFrom, int32_t kDepth = 1, auto kConfig = 0>
using TSCM = TQueBind<kFrom, TPosition::TSCM, kDepth, kConfig>;

template <TPosition kPosition = TPosition::LCM>
class TBuf {
  static_assert(sim::space_of(kPosition) != sim::Space::kGm,
                "a TBuf cannot lie in GM, which is where CO2 is on this SoC");

 public:
  template <class T>
  LocalTensor<T> Get(sim::Site site = sim::Site()) {
    return GetWithOffset<T>(sim::elements_in<T>(slot_.bytes), 0, site);
  }
  template <class T>
  LocalTensor<T> Get(uint32_t size, sim::Site site = sim::Site()) {
    return GetWithOffset<T>(size, 0, site);
  }
  template <class T>
  LocalTensor<T> GetWithOffset(uint32_t size, uint32_t offsetBytes, sim::Site site = sim::Site()) {
    sim::check_part_of_buffer({"TBuf::Get", site}, slot_, offsetBytes, sim::bytes_of<T>(size));
    return {reinterpret_cast<T*>(uintptr_t{slot_.address + offsetBytes}), size, slot_.buffer,
            kPosition};
  }

  // A TBuf accepts a queue's calls, and they synchronise nothing.
  template <class T>
  LocalTensor<T> AllocTensor(sim::Site site = sim::Site()) {
    return Get<T>(site);
  }
  template <class T>
  LocalTensor<T> DeQue(sim::Site site = sim::Site()) {
    return Get<T>(site);
  }
  template <class T>
  void EnQue(const LocalTensor<T>&) {}
  template <class T>
  void FreeTensor(COMM_OPS_LAX_CONST LocalTensor<T>&) {}
  TBufHandle DeQue(sim::Site site = sim::Site()) { return Get<uint8_t>(site).GetBufferHandle(); }
  bool EnQue(TBufHandle) { return true; }
  void FreeBuffer(TBufHandle) {}
  TBuffAddr GetBufferAddr(TBufHandle buffer, sim::Site site = sim::Site()) {
    return sim::tensor_in<uint8_t>(sim::slot_of({"GetBufferAddr", site}, buffer), kPosition)
        .address_;
  }

  sim::Slot slot_;
};

}  // namespace AscendC

namespace comm_ops::sim {

// What TPipe and TBufPool have in common.
class BufferSource {
 public:
  template <class AnyQueue>
  bool InitBuffer(AnyQueue& queue, Narrow8 count, uint32_t bytes, Site site = Site()) {
    const Call call = {"InitBuffer", site};
    queue.queue_ = carve_queue(call, arena_, AnyQueue::kShape,
                               checked(call, "its number of buffers", count), bytes);
    return true;
  }
  template <TPosition kPosition>
  bool InitBuffer(AscendC::TBuf<kPosition>& buffer, uint32_t bytes, Site site = Site()) {
    buffer.slot_ = carve_buffer({"InitBuffer", site}, arena_, space_of(kPosition), bytes);
    return true;
  }
  template <class Pool>
  bool InitBufPool(Pool& pool, uint32_t bytes, Site site = Site()) {
    pool.arena_ = carve_arena({"InitBufPool", site}, arena_, space_of(Pool::poolPos), bytes);
    return true;
  }
  template <class Pool>
  bool InitBufPool(Pool& pool, uint32_t bytes, const BufferSource& shared, Site site = Site()) {
    Arena whole{shared.arena_.start, shared.arena_.end, shared.arena_.pool_space};
    pool.arena_ = carve_arena({"InitBufPool", site}, whole, space_of(Pool::poolPos), bytes);
    return true;
  }
  void Reset(Site site = Site()) { reset_arena({"Reset", site}, arena_, false); }

 protected:
  Arena arena_;
};

}  // namespace comm_ops::sim

namespace AscendC {

template <TPosition kPosition, uint32_t kBufferIds = 4>
class TBufPool : public sim::BufferSource {
 public:
  static constexpr TPosition poolPos = kPosition;
};

class TPipe : public sim::BufferSource {
 public:
  TPipe(sim::Site site = sim::Site()) {
    sim::reset_modes();
    Init(site);
  }
  // Templates pass a structure that holds a destroyed TPipe by value.
  TPipe(const TPipe& other, sim::Site site = sim::Site()) {
    if (!other.is_open_) return;
    sim::fail_core({"TPipe", site}, "queue-misuse",
                   "a TPipe is copied while it is in use, so the copy's end would destroy its "
                   "queues; pass a pointer or a reference");
  }
  ~TPipe() {
    if (is_open_) sim::order_pipes(sim::Pipe::kAll, sim::Pipe::kAll);
    sim::close_pipe(this);
  }

  void Init(sim::Site site = sim::Site()) {
    sim::open_pipe({"TPipe", site}, this);
    is_open_ = true;
  }
  void Reset(sim::Site site = sim::Site()) {
    BufferSource::Reset(site);
    sim::reset_modes();
  }
  void Destroy(sim::Site site = sim::Site()) { close({"Destroy", site}, true); }
  void DestroyWithoutPipeAll(sim::Site site = sim::Site()) {
    close({"DestroyWithoutPipeAll", site}, false);
  }

  template <TPosition kPosition, class T>
  LocalTensor<T> GetAbsAddr(int32_t offset, int32_t size, sim::Site site = sim::Site()) const {
    return LocalTensor<T>(kPosition, offset, size, site);
  }
  template <TPosition kPosition>
  TBuffAddr GetAbsAddr(int32_t offset, int32_t bytes, sim::Site site = sim::Site()) const {
    return GetAbsAddr<kPosition, uint8_t>(offset, bytes, site).address_;
  }

  template <HardEvent kEvent>
  TEventID AllocEventID(sim::Site site = sim::Site()) {
    return sim::next_event_id({"AllocEventID", site}, sim::source_of(kEvent),
                              sim::target_of(kEvent), true);
  }
  template <HardEvent kEvent>
  void ReleaseEventID(TEventID id, sim::Site site = sim::Site()) {
    sim::release_event_id({"ReleaseEventID", site}, sim::source_of(kEvent), sim::target_of(kEvent),
                          id);
  }
  TEventID FetchEventID(HardEvent event, sim::Site site = sim::Site()) {
    return sim::next_event_id({"FetchEventID", site}, sim::source_of(event), sim::target_of(event),
                              false);
  }
  template <HardEvent kEvent>
  TEventID FetchEventID(sim::Site site = sim::Site()) {
    return FetchEventID(kEvent, site);
  }

 private:
  void close(const sim::Call& call, bool drains) {
    sim::reset_arena(call, arena_, drains);
    sim::close_pipe(this);
    is_open_ = false;
  }

  bool is_open_ = false;
};

template <Hardware kMemory = Hardware::UB>
class LocalMemAllocator {
  static_assert(kMemory != Hardware::GM && kMemory != Hardware::MAX,
                "LocalMemAllocator serves only a core's own memories");
  static constexpr auto kSpace = static_cast<sim::Space>(kMemory);
  static constexpr TPosition kDefaultPosition = sim::default_position(kMemory);

 public:
  template <TPosition kPosition, class T>
  LocalTensor<T> Alloc(uint32_t size, sim::Site site = sim::Site()) {
    static_assert(sim::space_of(kPosition) == kSpace,
                  "Alloc is given a position outside its LocalMemAllocator's memory");
    return sim::tensor_in<T>(
        sim::carve_buffer({"Alloc", site}, arena_, kSpace, sim::bytes_of<T>(size)), kPosition);
  }
  template <TPosition kPosition, class T, uint32_t kSize>
  LocalTensor<T> Alloc(sim::Site site = sim::Site()) {
    return Alloc<kPosition, T>(kSize, site);
  }
  template <class T>
  LocalTensor<T> Alloc(uint32_t size, sim::Site site = sim::Site()) {
    return Alloc<kDefaultPosition, T>(size, site);
  }
  template <class T, uint32_t kSize>
  LocalTensor<T> Alloc(sim::Site site = sim::Site()) {
    return Alloc<kDefaultPosition, T>(kSize, site);
  }
  uint32_t GetCurAddr() const { return arena_.next(kSpace); }

 private:
  sim::Arena arena_;
};

}  // namespace AscendC

inline AscendC::TPipe* GetTPipePtr() { return comm_ops::sim::current_pipe(); }
#ifndef COMM_OPS_AS_CANN
namespace AscendC {
using ::GetTPipePtr;
}
#endif
