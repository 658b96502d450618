#include "core/job.h"

#include <set>
#include <tuple>

#include "core/findings.h"
#include "core/symmetric_heap.h"

namespace comm_ops::sim {
namespace {

uint64_t hash_of(const void* data, size_t bytes) {
  return std::hash<std::string_view>()({static_cast<const char*>(data), bytes});
}

void require_same(comm_ops::Call& peers, uint64_t mine) {
  std::vector<uint64_t> all(peers.size());
  peers.all_gather(&mine, all.data(), sizeof mine, sizeof mine);
  if (std::all_of(all.begin(), all.end(), [&](uint64_t each) { return each == mine; })) return;
  throw Error(ACLNN_ERR_PARAM_INVALID,
              "the two groups do not form a grid: all first groups must have the same size, and "
              "each second group must have a rank in every one of them");
}

}  // namespace

Job::Job(const Launch& launch) : signature_(launch.kernel_name) {
  if (launch.groups.size() > kMostGroups) {
    throw Error(ACLNN_ERR_PARAM_INVALID,
                format("kernel %s has %zu groups, but the simulator supports at most %d",
                       launch.kernel_name.c_str(), launch.groups.size(), kMostGroups));
  }
  std::vector<std::shared_ptr<Communicator>> communicators;
  for (const std::string& name : launch.groups) {
    std::optional<int>& link = link_of_group_.emplace_back();
    if (name.empty()) continue;
    const std::shared_ptr<Communicator> communicator = find_communicator(name.c_str());
    link =
        std::find(communicators.begin(), communicators.end(), communicator) - communicators.begin();
    if (*link == static_cast<int>(communicators.size())) communicators.push_back(communicator);
  }
  signature_.integer("number of communicators", communicators.size());

  Member me = {{}, {}, launch.device};
  for (const auto& communicator : communicators) {
    const std::string& name = communicator->name();
    me.communicator[links_.size()] = hash_of(name.data(), name.size());
    me.rank[links_.size()] = communicator->rank();
    route_.push_back(&links_.emplace_back(communicator, signature_));
    links_.back().peers();
  }
  const std::vector<Member> found = find_members(me);
  number_members(found);
  rank_ = number_of(me);
  identity_ = hash_of(roster_.data(), roster_.size() * sizeof(Member));
  if (links_.size() > 1) require_same(links_.front().peers(), identity_);

  for (size_t index = 0; index < links_.size(); ++index) {
    Link& link = links_[index];
    link.members.resize(link.peers().size());
    for (int rank = 0; rank < size(); ++rank) {
      if (communicator_of(rank, index) != me.communicator[index]) continue;
      link.members[roster_[rank].rank[index]] = rank;
    }
    if (link.members.size() != roster_.size() || !arrivals_.empty()) continue;
    route_ = {&link};
    arrivals_ = link.members;
  }
  if (!arrivals_.empty()) return;
  for (const Member& member : found) arrivals_.push_back(number_of(member));
}

// One signature serves all, since the launches that meet may be of different kernels.
Job::Job(const Launch& launch, SymmetricHeap& heap)
    : signature_("shmem"),
      rank_(heap.rank()),
      heap_(&heap),
      requires_peers_(heap.is_in_step && !SymmetricHeap::is_for_host(launch)),
      is_apart_(true),
      has_met_(false) {
  route_.push_back(&links_.emplace_back(heap.communicator, signature_));
  for (int rank = 0; rank < heap.size(); ++rank) {
    roster_.push_back({{}, {rank}, rank});
    arrivals_.push_back(rank);
  }
  links_.front().members = arrivals_;
}

void Job::finish() {
  for (Link& link : links_) {
    if (link.call) link.call->finish();
  }
}

void Job::part() {
  finish();
  give_up();
}

void Job::give_up() {
  for (Link& link : links_) link.call.reset();
  is_apart_ = true;
}

std::string Job::relay(const void* mine, size_t bytes) {
  std::string known(static_cast<const char*>(mine), bytes);
  for (Link* link : route_) {
    std::string all(known.size() * link->peers().size(), '\0');
    link->peers().all_gather(known.data(), all.data(), known.size(), known.size());
    known = std::move(all);
  }
  return known;
}

std::string Job::gather(const void* mine, size_t bytes) {
  std::string all(size() * bytes, '\0');
  if (is_apart_) return all.replace(rank_ * bytes, bytes, static_cast<const char*>(mine), bytes);
  const std::string arrived = relay(mine, bytes);
  for (size_t part = 0; part < arrivals_.size(); ++part) {
    arrived.copy(all.data() + arrivals_[part] * bytes, bytes, part * bytes);
  }
  return all;
}

std::vector<Job::Member> Job::find_members(const Member& me) {
  if (links_.size() > 1) {
    // This compares signatures, so that no rank waits for a peer that has no second group.
    links_.front().peers().barrier();
    require_same(links_.back().peers(), links_.front().peers().size());
  }
  const std::string bytes = relay(&me, sizeof me);
  std::vector<Member> found(bytes.size() / sizeof me);
  std::memcpy(found.data(), bytes.data(), bytes.size());
  return found;
}

// Users know a rank by its number in a group that has all ranks, or else by its device.
void Job::number_members(const std::vector<Member>& found) {
  std::set<int64_t> devices;
  for (const Member& member : found) {
    if (number_of(member) == size()) roster_.push_back(member);
    devices.insert(member.device);
  }
  const auto key = [&, count = roster_.size()](const Member& member) {
    int64_t known_as = devices.size() == count ? member.device : 0;
    for (int index = links_.size() - 1; index >= 0; --index) {
      if (links_[index].peers().size() == count) known_as = member.rank[index];
    }
    return std::tuple(known_as, member.rank[0], member.rank[1], member.communicator[0]);
  };
  std::sort(roster_.begin(), roster_.end(),
            [&](const Member& a, const Member& b) { return key(a) < key(b); });
}

int Job::number_of(const Member& member) const {
  const auto same = [&](const Member& other) {
    return other.communicator[0] == member.communicator[0] && other.rank[0] == member.rank[0];
  };
  return std::find_if(roster_.begin(), roster_.end(), same) - roster_.begin();
}

}  // namespace comm_ops::sim
