// Allocation in a core's memories, and the queues that pass tensors from one pipe to the next.
#include "core/machine.h"

namespace comm_ops::sim {
namespace {

constexpr size_t kMostBuffers = 64;
// Each tensor in flight holds one of its position's event ids.
constexpr int kMostTensorsPerPosition = 8;

// Beyond this, a size is a negative number or the like.
constexpr uint64_t kLargestReservation = 1 << 30;

// Also on a vector core, since kernels declare the Cube's buffers on both kinds of core.
uint64_t size_of(const Core& core, Space space) {
  // CANN hands out the sum of the fixpipe's tables, of which addresses reach only the first.
  if (space == Space::kFixpipe) return (core.machine->is_a5() ? 16 : 7) << 10;
  return core.machine->launch.chip.facts->bytes_of(space);
}

uint64_t end_of(const Core& core, const Arena& arena, Space space) {
  return arena.end != 0 ? arena.end : size_of(core, space);
}

// CANN checks the room only in debug builds, so a chip goes on. An access there is an error.
uint32_t take(Core& core, const Call& call, Arena& arena, Space space, uint64_t bytes) {
  if (arena.pool_space != Space::kGm && arena.pool_space != space) {
    core.fail("queue-misuse", call,
              format("%s asks for %s from a TBufPool that lies in %s", call.api, name_of(space),
                     name_of(arena.pool_space)));
  }
  const uint64_t end = end_of(core, arena, space);
  const uint32_t next = arena.next(space);
  if (next + bytes > end) {
    const std::string message =
        format("%s overflow: %s needs %lu bytes, but %s has %lu and %u are taken", name_of(space),
               call.api, bytes, arena.end != 0 ? "its pool" : name_of(space), end - arena.start,
               next - arena.start);
    if (next + bytes > kLargestReservation) core.fail("ub-overflow", call, message);
    core.report(Severity::kWarning, "ub-overflow", call,
                message + "; nothing touched the excess this time");
  }
  arena.taken[static_cast<int>(space)] += bytes;
  return next;
}

std::string subject_of(const Queue* queue) {
  return format("<queue %s>", queue ? line_of(queue->buffers.front()->declared).c_str() : "");
}

// For a mistake that leaves this queue without a tensor, or comes of that.
void report_on_queue(Core& core, Severity severity, const char* rule, const Call& call,
                     const Queue* queue, std::string message, std::vector<Place> places = {}) {
  places.insert(places.begin(), core.place(call));
  core.report({rule, severity, std::move(message), std::move(places), {subject_of(queue)}});
}

LocalBuffer& add_buffer(Core& core, const Call& call, const Arena& arena, Space space,
                        uint32_t offset, uint32_t bytes, Queue* queue) {
  const size_t live = std::count_if(core.buffers.begin(), core.buffers.end(), [&](auto& buffer) {
    return buffer.arena == &arena && buffer.state != LocalBuffer::kReclaimed;
  });
  if (live == kMostBuffers) {
    core.report(Severity::kError, "queue-misuse", call, "a TPipe holds at most 64 buffers");
  }
  const uint64_t end =
      std::min({uint64_t{offset} + bytes, end_of(core, arena, space), size_of(core, space)});
  const uint32_t room = end > offset ? end - offset : 0;
  // Only UB can be reached without an instruction, which poisons what it is about to touch.
  if (space == Space::kUb) core.memories[space].poison_fresh(end);
  const auto state = queue ? LocalBuffer::kIdle : LocalBuffer::kPlain;
  return core.buffers.emplace_back(LocalBuffer{core.memories[space].data + offset, space, offset,
                                               bytes, room, state, &arena, queue, call.site});
}

Core& enter_with(const Call& call, const Queue* queue) {
  Core& core = enter(call);
  if (queue == nullptr || queue->buffers.front()->state == LocalBuffer::kReclaimed) {
    core.fail("queue-misuse", call,
              format("%s is called on a queue that has no InitBuffer%s", call.api,
                     queue ? " since the last Reset" : ""));
  }
  return core;
}

// Whether the caller holds this tensor of this queue, as EnQue and FreeTensor need.
bool holds(Core& core, const Call& call, const Queue* queue, const LocalBuffer* buffer) {
  if (buffer == nullptr || buffer->queue != queue) {
    report_on_queue(core, Severity::kError, "queue-misuse", call, buffer ? buffer->queue : queue,
                    format("%s gets a tensor that did not come from this queue", call.api));
  } else if (buffer->state == LocalBuffer::kIdle) {
    report_on_queue(core, Severity::kError, "queue-misuse", call, queue,
                    format("%s gets a tensor that is already freed", call.api),
                    {core.place(buffer->freed)});
  } else if (buffer->state == LocalBuffer::kQueued) {
    report_on_queue(
        core, Severity::kError, "queue-misuse", call, queue,
        format("%s gets a tensor that is still in the queue; DeQue it first", call.api));
  } else {
    return true;
  }
  return false;
}

bool in_use(const LocalBuffer& buffer) {
  return buffer.state == LocalBuffer::kHeld || buffer.state == LocalBuffer::kQueued;
}

void check_tensor_count(Core& core, const Call& call, const QueueShape& shape) {
  const int count = std::count_if(core.buffers.begin(), core.buffers.end(), [&](auto& buffer) {
    return in_use(buffer) && buffer.space == shape.space &&
           buffer.queue->shape.producer == shape.producer &&
           buffer.queue->shape.consumer == shape.consumer;
  });
  if (count <= kMostTensorsPerPosition) return;
  core.report(Severity::kError, "queue-misuse", call,
              "more than 8 tensors of one position are allocated at once");
}

}  // namespace

void open_pipe(const Call& call, AscendC::TPipe* pipe) {
  Core& core = enter(call);
  if (core.pipe != nullptr && core.pipe != pipe) {
    core.report(Severity::kError, "queue-misuse", call,
                "a core may have only one TPipe at a time, since each hands out UB from the start",
                {core.place({"TPipe", core.pipe_site})});
  }
  if (core.pipe == nullptr) set_flags_of_pipe(core);
  core.pipe = pipe;
  core.pipe_site = call.site;
}

void close_pipe(AscendC::TPipe* pipe) {
  Core& core = *running_core;
  if (core.pipe != pipe) return;
  wait_for_flags_of_pipe(core);
  core.pipe = nullptr;
}

AscendC::TPipe* current_pipe() { return running_core->pipe; }

void check_leaks(Core& core, const Arena* arena) {
  for (const LocalBuffer& buffer : core.buffers) {
    if (!in_use(buffer) || (arena != nullptr && buffer.arena != arena)) continue;
    // One in a queue leaves its flag set for the next kernel. CANN just forgets one that is held.
    const bool is_held = buffer.state == LocalBuffer::kHeld;
    report_on_queue(
        core, is_held ? Severity::kWarning : Severity::kError, "leak", buffer.allocated,
        buffer.queue,
        is_held ? "this tensor is never given to FreeTensor" : "this tensor is left in its queue");
  }
}

void reset_arena(const Call& call, Arena& arena, bool drains) {
  Core& core = enter(call);
  if (drains) core.drain();
  check_leaks(core, &arena);
  for (LocalBuffer& buffer : core.buffers) {
    if (buffer.arena != &arena || buffer.state == LocalBuffer::kReclaimed) continue;
    if (buffer.state == LocalBuffer::kIdle) {
      core.wait_for(buffer.queue->shape.producer, buffer.handed_over);
    }
    // Kernels pass data through plain buffers that they declare again at the same address.
    buffer.arena = nullptr;
    if (buffer.queue != nullptr) buffer.state = LocalBuffer::kReclaimed;
    buffer.freed = call;
  }
  std::fill(std::begin(arena.taken), std::end(arena.taken), 0);
}

Arena carve_arena(const Call& call, Arena& parent, Space space, uint32_t bytes) {
  const uint64_t rounded = round_up(bytes, kBlockBytes);
  const uint32_t start = take(enter(call), call, parent, space, rounded);
  return {start, static_cast<uint32_t>(start + rounded), space};
}

Slot carve_buffer(const Call& call, Arena& arena, Space space, uint32_t bytes) {
  Core& core = enter(call);
  const uint64_t rounded = round_up(bytes, kBlockBytes);
  const uint32_t start = take(core, call, arena, space, rounded);
  return add_buffer(core, call, arena, space, start, rounded, nullptr).slot();
}

Queue* carve_queue(const Call& call, Arena& arena, const QueueShape& shape, int count,
                   uint32_t bytes) {
  Core& core = enter(call);
  if (count == 0) core.fail("queue-misuse", call, "InitBuffer gives a queue no buffers");
  const uint64_t rounded = round_up(bytes, kBlockBytes);
  const uint32_t start = take(core, call, arena, shape.space, rounded * count);
  Queue& queue = core.queues.emplace_back(Queue{shape});
  for (int i = 0; i < count; ++i) {
    queue.buffers.push_back(
        &add_buffer(core, call, arena, shape.space, start + i * rounded, rounded, &queue));
  }
  return &queue;
}

void check_part_of_buffer(const Call& call, const Slot& slot, uint64_t offset, uint64_t bytes) {
  Core& core = enter(call);
  if (slot.buffer == nullptr) {
    core.fail("queue-misuse", call, "Get is called on a TBuf that has no InitBuffer");
  }
  if (offset + bytes <= slot.bytes) return;
  // CANN checks this only in debug builds. An access past the buffer is an error of its own.
  core.report(Severity::kWarning, "out-of-bounds", call,
              format("Get asks for bytes %lu..%lu of a TBuf that has %u", offset, offset + bytes,
                     slot.bytes),
              {core.place({"InitBuffer", slot.buffer->declared})});
}

Slot allocate_tensor(const Call& call, Queue* queue) {
  Core& core = enter_with(call, queue);
  const size_t count = queue->buffers.size();
  for (size_t tried = 0; tried < count; ++tried) {
    LocalBuffer& buffer = *queue->buffers[queue->next++ % count];
    if (buffer.state != LocalBuffer::kIdle) continue;
    buffer.state = LocalBuffer::kHeld;
    buffer.was_dequeued = false;
    buffer.allocated = call;
    core.wait_for(queue->shape.producer, buffer.handed_over);
    if (core.memories[buffer.space].bytes != 0) core.discard(buffer.data, buffer.room);
    if (core.machine->sanitizer) check_tensor_count(core, call, queue->shape);
    return buffer.slot();
  }
  report_on_queue(
      core, Severity::kFatal, "leak", call, queue,
      format("deadlock: all %zu buffers of the queue are in use; a FreeTensor is missing, or "
             "InitBuffer gave it too few",
             count),
      {core.place({"InitBuffer", queue->buffers.front()->declared})});
  __builtin_unreachable();
}

void free_tensor(const Call& call, Queue* queue, LocalBuffer* buffer) {
  Core& core = enter_with(call, queue);
  if (!holds(core, call, queue, buffer)) return;
  buffer->state = LocalBuffer::kIdle;
  buffer->freed = call;
  buffer->handed_over = core.clock.after(lane_of(queue->shape.consumer));
}

bool enqueue(const Call& call, Queue* queue, LocalBuffer* buffer, Pipe producer) {
  Core& core = enter_with(call, queue);
  if (!holds(core, call, queue, buffer)) return false;
  const size_t depth = queue->shape.depth;
  if (depth > 0 && queue->queued.size() >= depth) {
    report_on_queue(core, Severity::kError, "queue-misuse", call, queue,
                    format("EnQue fails on a full queue, whose depth is %zu", depth));
    return false;
  }
  buffer->state = LocalBuffer::kQueued;
  buffer->handed_over = core.clock.after(lane_of(producer));
  queue->queued.push_back(buffer);
  return true;
}

Slot dequeue(const Call& call, Queue* queue, LocalBuffer* wanted, Pipe consumer) {
  Core& core = enter_with(call, queue);
  auto& queued = queue->queued;
  const auto found = wanted ? std::find(queued.begin(), queued.end(), wanted) : queued.begin();
  if (found == queued.end()) {
    report_on_queue(core, Severity::kFatal, "queue-misuse", call, queue,
                    "DeQue finds no tensor in the queue; an EnQue is missing");
  }
  LocalBuffer& buffer = **found;
  queued.erase(found);
  buffer.state = LocalBuffer::kHeld;
  buffer.was_dequeued = true;
  core.wait_for(consumer, buffer.handed_over);
  return buffer.slot();
}

Slot slot_of(const Call& call, AscendC::TBufHandle buffer) {
  if (buffer == nullptr) fail_core(call, "invalid-argument", "%s gets a null handle", call.api);
  return reinterpret_cast<LocalBuffer*>(buffer)->slot();
}

AscendC::TBufState state_of(const LocalBuffer* buffer) {
  using AscendC::TBufState;
  if (buffer == nullptr || !in_use(*buffer)) return TBufState::FREE;
  if (buffer->state == LocalBuffer::kQueued) return TBufState::ENQUE;
  return buffer->was_dequeued ? TBufState::DEQUE : TBufState::OCCUPIED;
}

int32_t& user_tag(const Call& call, LocalBuffer* buffer) {
  if (buffer == nullptr) {
    fail_core(call, "invalid-argument", "%s needs a tensor from a queue or a TBuf", call.api);
  }
  return buffer->user_tag;
}

QueueCounts count_tensors(const Call& call, Queue* queue) {
  enter_with(call, queue);
  const int idle = std::count_if(queue->buffers.begin(), queue->buffers.end(),
                                 [](auto* buffer) { return buffer->state == LocalBuffer::kIdle; });
  return {static_cast<int>(queue->queued.size()), idle};
}

}  // namespace comm_ops::sim
