// Kernels with two communicators. The first groups are the rows of a grid, the second its columns.
#include "bench.h"

constexpr auto kType = HCCL_DATA_TYPE_INT32;

enum Mistake { kNone, kCrossedOrder, kOddCount, kOneTraps };

// Sums 8 integers along the row, and gathers the sums along the column.
KERNEL(sum_then_gather) {
  Connection row(2, 0), column(6, 1);
  const bool is_first = row.GetRankId() + column.GetRankId() == 0;
  const auto gather = [&](GM_ADDR from) {
    const uint64_t count = variant == kOddCount && is_first ? 4 : 8;
    column.Wait(column.AllGather<true>(from, out, count, kType, 8));
  };
  if (variant == kOneTraps && is_first) Trap();
  if (variant == kCrossedOrder && row.GetRankId() != column.GetRankId()) gather(x);
  row.Wait(row.AllReduce<true>(x, workspace, 8, kType, HCCL_REDUCE_SUM));
  gather(workspace);
  SyncAll();
  row.Finalize();
  column.Finalize();
}

// As variant 1, the column's server sends what the row's may still be receiving.
KERNEL(servers_in_turn) {
  Connection row(2, 0), column(6, 1);
  const HcclHandle sum = row.AllReduce<true>(x, workspace, 8, kType, HCCL_REDUCE_SUM);
  if (variant == 0) row.Wait(sum);
  column.Wait(column.AllGather<true>(workspace, out, 8, kType, 8));
  if (variant == 1) row.Wait(sum);
  row.Finalize();
  column.Finalize();
}

// No core waits between the two transfers. Variant 1 lacks the call that orders them, variant 2
// gives it a wrong handle, and variant 3 never commits the first.
KERNEL(servers_linked) {
  Connection row(2, 0), column(6, 1);
  const HcclHandle sum = row.AllReduce(x, workspace, 4, kType, HCCL_REDUCE_SUM, 2);
  if (variant != 1) column.InterHcclGroupSync(HCCL_GROUP_ID_0, sum + (variant == 2));
  const HcclHandle gather = column.AllGather<true>(workspace, out, 8, kType, 8);
  for (int turn = 0; turn < 2 && variant != 3; ++turn) row.Commit(sum);
  column.Wait(gather);
  for (int turn = 0; turn < 2; ++turn) row.Wait(sum);
  row.Finalize();
  column.Finalize();
}

int32_t* flag_of(Connection& group, uint32_t rank) {
  return reinterpret_cast<int32_t*>(group.GetWindowsInAddr(rank));
}

void wait_for_flag(Connection& group) {
  while (ReadGmByPassDCache(flag_of(group, group.GetRankId())) == 0) continue;
}

void send_letter(Connection& group, uint32_t rank, float value) {
  InitGlobalMemory(global<float>(group.GetWindowsOutAddr(rank)), 2048, value);  // <sends letter>
}

void read_letter(Connection& group, GM_ADDR out) {
  TPipe pipe;
  LocalTensor<float> letter = local<float>(pipe, 2048);
  GlobalTensor<float> box = global<float>(group.GetWindowsOutAddr(group.GetRankId()));
  DataCopy(letter, box, 2048);  // <reads letter>
  sync<HardEvent::MTE2_MTE3>();
  DataCopy(global<float>(out), letter, 8);
}

// On a grid of 2 x 2, the first rank leaves its neighbour in the row a letter. The word of it goes
// the other way round: down, across and up. As variant 1, the second messenger does not wait.
KERNEL(word_goes_round) {
  Connection row(0, 0), column(0, 1);
  const uint32_t across = row.GetRankId(), down = column.GetRankId();
  if (across == 0 && down == 0) {
    send_letter(row, 1, 7);
    WriteGmByPassDCache(flag_of(column, 1), 1);
  } else if (across == 0) {
    wait_for_flag(column);
    WriteGmByPassDCache(flag_of(row, 1), 1);
  } else if (down == 1) {
    if (variant == 0) wait_for_flag(row);
    WriteGmByPassDCache(flag_of(column, 0), 1);
  } else {
    wait_for_flag(column);
    read_letter(row, out);
  }
}

// A turn of the column is all that orders the accesses to the row's windows. On a grid whose rows
// and columns are the same two ranks, that is enough. Variant 1 reads before the Wait.
KERNEL(turn_orders_other_windows) {
  Connection row(0, 0), column(2, 1);
  send_letter(row, 1 - row.GetRankId(), row.GetRankId() + 1);
  const HcclHandle turn = column.AllReduce<true>(x, workspace, 1, kType, HCCL_REDUCE_SUM);
  if (variant == 1) read_letter(row, out);
  column.Wait(turn);
  if (variant == 0) read_letter(row, out);
  column.Finalize();
}

// Counts the launches in this rank's window of the first group, and shows the count.
KERNEL(count_launches) {
  Connection group;
  int32_t* count = flag_of(group, group.GetRankId());
  WriteGmByPassDCache(count, ReadGmByPassDCache(count) + 1);
  global<int32_t>(out).SetValue(variant, ReadGmByPassDCache(count));
}

enum Step { kSend, kSendAndSay, kRead };

// One step of passing a letter from rank 0 of the first group to its rank 1.
KERNEL(letter_across_launches) {
  Connection group;
  if (group.GetRankId() == 0) {
    if (variant <= kSendAndSay) send_letter(group, 1, 7);
    if (variant == kSendAndSay) WriteGmByPassDCache(flag_of(group, 1), 1);
  } else {
    if (variant == kSendAndSay) wait_for_flag(group);
    if (variant == kRead) read_letter(group, out);
  }
}

// Fetches the second context. Variant 1 reads through it, and variant 2 connects to it.
KERNEL(second_context) {
  GM_ADDR context = GetHcclContext<1>();  // <fetches>
  if (variant == 1) global<uint32_t>(out).SetValue(0, reinterpret_cast<uint32_t*>(context)[5]);
  if (variant == 2) Connection column(0, 1);
}
