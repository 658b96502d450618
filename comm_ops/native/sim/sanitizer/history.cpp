#include "sanitizer/history.h"

namespace comm_ops::sim {

void WindowHistory::renumber(uint64_t new_job, const std::vector<int>& new_members) {
  if (new_job == job && new_members == members) return;
  std::map<int, int> first_agents;
  for (size_t i = 0; i < members.size(); ++i) {
    first_agents[members[i] * kAgentsPerRank] = new_members[i] * kAgentsPerRank;
  }
  // The old table is kept too, so that no new one can take its address.
  std::map<const std::vector<Ticks>*, std::pair<Horizon, Horizon>> translated;
  const auto translate = [&](Horizon& known) {
    const auto [entry, is_new] = translated.try_emplace(known.table(), known, Horizon());
    if (is_new && known.table()) {
      std::vector<Ticks> table;
      for (const auto& [from, to] : first_agents) {
        table.resize(std::max<size_t>(table.size(), to + kAgentsPerRank));
        for (int agent = 0; agent < kAgentsPerRank; ++agent) {
          table[to + agent] = known.of(from + agent);
        }
      }
      entry->second.second = Horizon(std::move(table));
    }
    known = entry->second.second;
  };
  translate(horizon);
  shadow.for_each_access([&](Access& access) {
    Moment& moment = access.moment;
    moment.agent = first_agents.at(access.rank() * kAgentsPerRank) + moment.agent % kAgentsPerRank;
    translate(moment.others);
  });
  job = new_job;
  members = new_members;
}

}  // namespace comm_ops::sim
