// Puts and gets, as the copies and flags that the real library issues for them.
#include "core/addresses.h"
#include "core/scratch_space.h"
#include "shmem/calls.h"

namespace comm_ops::sim::shmem {
namespace {

constexpr int64_t kMostRowsOfACopy = 4095;

// The compiler's address spaces are gone here, so the value tells.
View located(View view) {
  const auto address = reinterpret_cast<uintptr_t>(view.data);
  const Core& core = *running_core;
  if (view.is_global() && (address < core.ub_bytes || points_near_ub(core, address))) {
    view.space = Space::kUb;
    resolve_in_ub(view);
  }
  return view;
}

// With the address that the other rank has, and checked.
Transfer resolved(const Call& call, Transfer transfer) {
  View& remote = transfer.direction == kPut ? transfer.target : transfer.source;
  remote = on_rank(call, remote, transfer.pe);
  const Extent& extent = transfer.extent;
  if (extent.rows > 1 && std::min(extent.source_pitch, extent.target_pitch) < extent.length) {
    fail_core(call, "invalid-argument",
              "%s has strides of %ld and %ld elements; both must be at least a row's length, %ld",
              call.api, extent.source_pitch, extent.target_pitch, extent.length);
  }
  return transfer;
}

View advanced_by(View view, int64_t elements) {
  view.data += elements * view.element_bytes;
  return view;
}

// In UB each row starts a block, and the gaps are whole blocks.
uint64_t gap_after_row(const View& view, int64_t pitch, int64_t length) {
  const uint64_t bytes = std::max<int64_t>(pitch - length, 0) * view.element_bytes;
  return view.is_global() ? bytes : bytes / kBlockBytes * kBlockBytes;
}

void copy_rows(const Call& call, const View& target, const View& source, const Extent& extent) {
  copy_padded(call, target, source,
              {uint64_t(extent.rows), uint64_t(extent.length) * source.element_bytes,
               gap_after_row(source, extent.source_pitch, extent.length),
               gap_after_row(target, extent.target_pitch, extent.length)},
              {});
}

void pass_flag(const Call& call, Pipe from, Pipe to, uint32_t event) {
  set_flag(call, from, to, event);
  wait_flag(call, from, to, event);
}

// Nothing waits for the last store, nor before the first load for earlier users of the buffer.
// Returns how much of the buffer it used.
size_t pass_through_ub(const Call& call, const Transfer& transfer, const Staging& staging) {
  const Extent& whole = transfer.extent;
  if (whole.rows * whole.length == 0 || running_core->is_cube) return 0;
  View buffer = staging.buffer;
  buffer.type = transfer.source.type;
  buffer.element_bytes = transfer.source.element_bytes;
  const bool is_contiguous = whole.form == Extent::kContiguous;
  const size_t unit = is_contiguous ? buffer.element_bytes
                                    : round_up(whole.length * buffer.element_bytes, kBlockBytes);
  const int64_t units = is_contiguous ? whole.length : whole.rows;
  int64_t step = staging.bytes / unit;
  if (whole.form == Extent::kSingleElements) step = std::min(step, kMostRowsOfACopy);
  // Rows go in one piece, whatever size the call gives its buffer.
  if (whole.form == Extent::kRows) step = units;
  if (step == 0) {
    report_too_small(*running_core, call, buffer, unit, staging.bytes);
    return 0;
  }

  for (int64_t done = 0; done < units; done += step) {
    Extent load = whole;
    (is_contiguous ? load.length : load.rows) = std::min(step, units - done);
    Extent store = load;
    load.target_pitch = store.source_pitch = 0;
    const int64_t from = is_contiguous ? done : done * whole.source_pitch;
    const int64_t to = is_contiguous ? done : done * whole.target_pitch;
    copy_rows(call, buffer, advanced_by(transfer.source, from), load);
    pass_flag(call, Pipe::kMte2, Pipe::kMte3, staging.event);
    copy_rows(call, advanced_by(transfer.target, to), buffer, store);
    if (done + step < units || whole.form == Extent::kSingleElements)
      pass_flag(call, Pipe::kMte3, Pipe::kMte2, staging.event);
  }
  return round_up(std::min(step, units) * unit, kBlockBytes);
}

// The core rings the adapter's doorbell with a store from UB, and waits for that store.
void ring_doorbell(const Call& call, const View& scratch, uint32_t event) {
  Core& core = *running_core;
  if (!enter_shmem(call).has_roce) {
    core.fail("shmem-usage", call,
              format("%s needs RoCE: give aclshmemx_init_attr a data_op_engine_type with "
                     "ACLSHMEM_DATA_OP_ROCE",
                     call.api));
  }
  {
    Instruction instruction(core, call, Pipe::kS);
    spoil_if_it_fits(instruction, located(scratch), sizeof(uint64_t));
  }
  pass_flag(call, Pipe::kS, Pipe::kMte3, event);
  pass_flag(call, Pipe::kMte3, Pipe::kS, event);
}

}  // namespace

void start_transfer(const Call& call, const Transfer& transfer, const Staging& staging) {
  pass_through_ub(call, resolved(call, transfer), staging);
}

void start_transfer(const Call& call, const Transfer& given) {
  if (running_core == nullptr) return complete_transfer(call, given);
  Transfer transfer = resolved(call, given);
  View& local = transfer.direction == kPut ? transfer.source : transfer.target;
  local = located(local);
  if (!local.is_global()) return copy_rows(call, transfer.target, transfer.source, transfer.extent);

  const SymmetricHeap::Scratch scratch = enter_shmem(call).mte_scratch;
  const View buffer = {local_data(Space::kUb, scratch.offset)};
  const size_t used = pass_through_ub(call, transfer, {buffer, scratch.bytes, scratch.event});
  // The kernel may not know that shmem uses this part of its UB.
  if (used != 0) running_core->discard(buffer.data, used);
}

void complete_transfer(const Call& call, const Transfer& transfer) {
  if (running_core == nullptr) {
    const View& local = transfer.direction == kPut ? transfer.source : transfer.target;
    return run_from_host(call, [&] { start_transfer(call, transfer); }, local.data);
  }
  start_transfer(call, transfer);
  quiet(call);
}

// The adapter has no lane of its own, so it works on MTE3.
void post_to_network(const Call& call, const Transfer& given, const View& scratch, uint32_t event) {
  const Transfer transfer = resolved(call, given);
  if (running_core->is_cube) return;
  ring_doorbell(call, scratch, event);
  const size_t bytes = transfer.extent.length * transfer.source.element_bytes;
  Instruction instruction(*running_core, call, Pipe::kMte3);
  const size_t readable = instruction.read(transfer.source, 0, bytes);
  std::memmove(transfer.target.data, transfer.source.data,
               instruction.write(transfer.target, 0, readable, transfer.source.data));
}

void wait_for_network(const Call& call, int, const View& scratch, uint32_t event) {
  if (!running_core->is_cube) ring_doorbell(call, scratch, event);
}

void* own_address_of(void* pointer) {
  const SymmetricHeap* heap = running_core->machine->job.heap();
  const int owner = heap ? heap->owner_of(pointer) : -1;
  if (owner < 0) return pointer;
  return heap->base(heap->rank()) + (static_cast<uint8_t*>(pointer) - heap->base(owner));
}

}  // namespace comm_ops::sim::shmem
