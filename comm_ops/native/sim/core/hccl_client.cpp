// A core's Hccl object. As in CANN, every core counts its own calls, and one talks to the server.
#include "core/machine.h"

namespace comm_ops::sim {
namespace {

constexpr size_t kMostHandles = 63;
constexpr uint64_t kMostItemsOnA3 = 2047;
constexpr int kFailed = -1;

Core& enter_with(const Call& call, const HcclClient* client) {
  Core& core = enter(call);
  if (client == nullptr)
    core.fail("hccl-usage", call, format("Hccl::%s comes before InitV2", call.api));
  return core;
}

int refuse(Core& core, const Call& call, const char* rule, const std::string& message,
           std::vector<Place> related = {}) {
  core.report(Severity::kError, rule, call, message, std::move(related));
  return kFailed;
}

HcclClient::Handle* find_handle(HcclClient& client, const Call& call, int handle) {
  if (handle >= 0 && static_cast<size_t>(handle) < client.handles.size())
    return &client.handles[handle];
  refuse(*client.core, call, "hccl-usage",
         format("%s got handle %d, which no Prepare call on this core returned", call.api, handle));
  return nullptr;
}

// Empty if the server accepts the transfer.
std::string objection(const HcclClient& client, const Transfer& transfer, const Machine& machine) {
  const int type = transfer.data_type;
  const Collective collective = transfer.collective;
  const auto& tiled = client.tiled_collectives;
  if (collective == Collective::kAlltoAllV && !machine.launch.chip.is_a3() && !machine.is_a5()) {
    return "ascend910b does not have it";
  }
  if (collective == Collective::kBatchWrite && machine.is_a5()) return "ascend950 does not have it";
  if (client.finalize) return "it comes after Finalize";
  if (client.handles.size() + client.group_syncs >= kMostHandles) {
    return "a kernel may prepare at most 63 transfers, less its calls of InterHcclGroupSync";
  }
  if (client.checks_tiling && std::count(tiled.begin(), tiled.end(), uint32_t(collective)) == 0) {
    return format("no SetCcTilingV2 gave a Mc2CcTiling with opType %d",
                  static_cast<int>(collective));
  }
  if (transfer.send == nullptr || transfer.receive == nullptr) return "a buffer is null";
  if (collective == Collective::kBatchWrite) {
    const bool too_many = machine.launch.chip.is_a3() && transfer.count > kMostItemsOnA3;
    return too_many ? "it takes at most 2047 items on ascend910_93" : "";
  }
  if (type == HCCL_DATA_TYPE_INT128 ||
      (type >= HCCL_DATA_TYPE_HIF8 && type <= HCCL_DATA_TYPE_FP8E8M0)) {
    return "the simulator does not support int128 and the 8-bit floats; move them as int8";
  }
  if (type < 0 || type > HCCL_DATA_TYPE_BFP16) return format("%d is no HcclDataType", type);
  if (collective == Collective::kAllReduce || collective == Collective::kReduceScatter) {
    if (type > HCCL_DATA_TYPE_FP32 && type != HCCL_DATA_TYPE_BFP16) {
      return "reductions take only fp32, fp16, bf16, int8, int16 and int32";
    }
    if (transfer.reduction == HCCL_REDUCE_PROD || transfer.reduction > HCCL_REDUCE_MIN) {
      return "the only reductions are SUM, MAX and MIN";
    }
  }
  const uint64_t stride = transfer.stride != 0 ? transfer.stride : transfer.count;
  if (collective != Collective::kAllReduce && client.group->size() > 1 &&
      stride < transfer.count * transfer.repeat) {
    return format("ranks' blocks overlap: strideCount is %lu, below count %lu times repeat %d",
                  transfer.stride, transfer.count, transfer.repeat);
  }
  return {};
}

void note_wait(HcclClient& client, const Call& call) {
  client.last_wait = call;
  client.last_wait_tick = client.core->clock.issue(kScalarLane, false);
}

RankGroup* find_group(Machine& machine, uint32_t group_index) {
  const std::optional<int> link = machine.job.link_of(group_index);
  return link ? &machine.groups[*link] : nullptr;
}

RankGroup& group_with_context(Core& core, const Call& call, const uint8_t* context) {
  for (RankGroup& group : core.machine->groups) {
    if (group.windows.context() == context) return group;
  }
  if (context == nullptr && core.null_context) {
    core.fail("hccl-usage", call,
              format("%s gets the context of a group that is empty in this call", call.api),
              {core.place(*core.null_context)});
  }
  core.fail("hccl-usage", call,
            format("%s gets a context that GetHcclContext did not give", call.api));
}

}  // namespace

uint8_t* hccl_context(const Call& call, uint32_t group_index) {
  Core& core = enter(call);
  if (core.machine->launch.groups.empty()) {
    core.fail("hccl-usage", call,
              "the operator has no communicator: name its group attribute in "
              "the OpDef with MC2().HcclGroup");
  }
  if (RankGroup* group = find_group(*core.machine, group_index)) return group->windows.context();
  // Kernels fetch a second context that only certain tilings use, so only its use is a mistake.
  core.null_context = call;
  return nullptr;
}

void hccl_expect_rank_table(const Call& call, uint32_t group_index, size_t offset) {
  Core& core = enter(call);
  RankGroup* group = find_group(*core.machine, group_index);
  if (group == nullptr || !core.machine->launch.chip.is_a3()) return;
  if (offset == kHiddenRankTable) {
    if (group->size() <= kMostRanksWithBothTables) return;
    core.fail("unsupported", call,
              format("above %d ranks the simulator must know where the kernel's HcclOpResParam has "
                     "remoteRes: make that structure visible outside its namespace",
                     kMostRanksWithBothTables));
  }
  if (group->windows.place_rank_table(offset)) return;
  core.fail("unsupported", call,
            format("the kernel's HcclOpResParam has remoteRes at byte %zu, which the simulator "
                   "does not support",
                   offset));
}

HcclClient* hccl_init(const Call& call, const uint8_t* context, const Mc2InitTiling* tiling,
                      bool drives) {
  Core& core = enter(call);
  RankGroup& group = group_with_context(core, call, context);
  if (tiling != nullptr && (tiling->mc2HcommCnt < 1 || tiling->mc2HcommCnt > 8)) {
    core.fail(
        "hccl-usage", call,
        "the tiling data does not start with a Mc2InitTiling that Mc2CcTilingConfig::GetTiling "
        "has filled in");
  }
  return &group.server.connect({&core, &group, call, drives, tiling != nullptr});
}

int hccl_set_tiling(const Call& call, HcclClient* client, const Mc2CcTiling* tiling) {
  enter_with(call, client);
  client->tiled_collectives.push_back(tiling->opType);
  return 0;
}

int hccl_prepare(const Call& call, HcclClient* client, const Transfer& transfer, bool commit) {
  Core& core = enter_with(call, client);
  if (transfer.repeat == 0 ||
      (transfer.count == 0 && transfer.collective != Collective::kAlltoAllV)) {
    core.report(Severity::kWarning, "hccl-usage", call,
                format("%s with a count or repeat of 0 is invalid, and does nothing", call.api));
    return kFailed;
  }
  const std::string reason = objection(*client, transfer, *core.machine);
  if (!reason.empty())
    core.fail("hccl-usage", call, format("%s is invalid: %s", call.api, reason.c_str()));

  const int handle = client->handles.size();
  client->group->server.prepare(*client, call, transfer);
  for (int turn = 0; commit && turn < transfer.repeat; ++turn) hccl_commit(call, client, handle);
  return handle;
}

void hccl_follow_group(const Call& call, HcclClient* client, int group_index, int handle) {
  Core& core = enter_with(call, client);
  if (core.machine->is_a5()) {
    core.fail("hccl-usage", call, "InterHcclGroupSync does nothing on ascend950: Wait instead");
  }
  const RankGroup* group = find_group(*core.machine, group_index);
  const HcclClient* source = group != nullptr ? group->server.client_on(core) : nullptr;
  if (source == nullptr || handle < 0 || static_cast<size_t>(handle) >= source->handles.size()) {
    core.fail("hccl-usage", call,
              format("InterHcclGroupSync gets handle %d of group %d, which no Prepare call of that "
                     "group on this core returned",
                     handle, group_index));
  }
  ++client->group_syncs;
  if (client->drives) client->group->server.follow(group->server, source->first_task + handle);
}

void hccl_commit(const Call& call, HcclClient* client, int handle) {
  Core& core = enter_with(call, client);
  HcclClient::Handle* state = find_handle(*client, call, handle);
  if (state == nullptr) return;
  if (state->commits == state->repeat) {
    refuse(core, call, "hccl-count",
           format("one Commit too many for a transfer with repeat %d", state->repeat),
           {core.place(state->call)});
    return;
  }
  ++state->commits;
  if (client->drives) client->group->server.commit(core, client->first_task + handle);
}

int hccl_wait(const Call& call, HcclClient* client, int handle) {
  Core& core = enter_with(call, client);
  if (client->handles.empty()) {
    // CANN only logs this. If such a core goes on to read, that is a race.
    core.report(Severity::kWarning, "hccl-usage", call,
                "Wait returns at once, because this core has prepared no transfer");
    return kFailed;
  }
  HcclClient::Handle* state = find_handle(*client, call, handle);
  if (state == nullptr) return kFailed;
  if (state->waits >= state->commits) {
    // The vendor's samples do this on idle cores. If such a core goes on to read, that is a race.
    core.report(client->drives ? Severity::kError : Severity::kWarning, "hccl-count", call,
                format("Wait number %d returns at once, because this core has committed only %d "
                       "turns of the transfer",
                       state->waits + 1, state->commits),
                {core.place(state->call)});
    return kFailed;
  }
  for (size_t later = handle + 1; later < client->handles.size(); ++later) {
    if (client->handles[later].waits == 0) continue;
    refuse(core, call, "hccl-usage", "Waits must come in the order of the Prepare calls",
           {core.place(client->handles[later].call)});
  }
  client->group->server.wait(core, client->first_task + handle, ++state->waits);
  note_wait(*client, call);
  return 0;
}

int hccl_query(const Call& call, HcclClient* client, int handle) {
  Core& core = enter_with(call, client);
  HcclServer& server = client->group->server;
  HcclClient::Handle* state = find_handle(*client, call, handle);
  if (state == nullptr) return kFailed;
  const int task = client->first_task + handle;
  // Turns land late: only for a core that asks again after an answer.
  if (state->last_answer == server.finished_turns(task) && state->last_answer < state->repeat) {
    server.poll(core);
  }
  state->last_answer = server.finished_turns(task);
  server.observe(core, task, state->last_answer);
  note_wait(*client, call);
  return state->last_answer;
}

void hccl_finalize(const Call& call, HcclClient* client, bool waits) {
  Core& core = enter_with(call, client);
  client->finalize = call;
  if (!waits || !client->drives || client->handles.empty()) return;
  for (const HcclClient::Handle& state : client->handles) {
    if (state.commits == state.repeat) continue;
    core.fail("hccl-count", call,
              format("Finalize would wait for ever: %s has repeat %d but was committed %d times",
                     state.call.api, state.repeat, state.commits),
              {core.place(state.call)});
  }
  client->cleared_counters = core.clock.release(kScalarLane);
  client->group->server.wait(core, client->first_task + client->handles.size() - 1,
                             client->handles.back().repeat);
}

RankInGroup hccl_rank(const Call& call, HcclClient* client) {
  enter_with(call, client);
  const RankGroup& group = *client->group;
  return {static_cast<uint32_t>(group.rank()), static_cast<uint32_t>(group.size())};
}

uint8_t* hccl_window(const Call& call, HcclClient* client, uint32_t rank, bool outbound) {
  Core& core = enter_with(call, client);
  if (core.machine->is_a5()) {
    core.report(Severity::kWarning, "hccl-usage", call,
                format("CANN has no %s for ascend950's CCU server: use a collective", call.api));
  }
  if (rank >= static_cast<uint32_t>(client->group->size())) return nullptr;
  return client->group->windows.window(rank, outbound ? Windows::kOut : Windows::kIn);
}

}  // namespace comm_ops::sim
