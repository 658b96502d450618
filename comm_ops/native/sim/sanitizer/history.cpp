#include "sanitizer/history.h"

namespace comm_ops::sim {

void WindowHistory::renumber(uint64_t new_job, const std::vector<int>& new_members) {
  if (new_job == job && new_members == members) return;
  std::map<size_t, size_t> new_ranks;
  for (size_t i = 0; i < members.size(); ++i) new_ranks[members[i]] = new_members[i];
  // The old horizon is kept too, so that no new one can take its address.
  std::map<const void*, std::pair<Horizon, Horizon>> translated;
  const auto translate = [&](Horizon& known) {
    const auto [entry, is_new] = translated.try_emplace(known.identity(), known, Horizon());
    if (is_new && known.identity()) {
      Horizon::Rows rows;
      for (const auto& [from, to] : new_ranks) {
        rows.resize(std::max(rows.size(), to + 1));
        if (from < known.rows().size()) rows[to] = known.rows()[from];
      }
      entry->second.second = Horizon(std::move(rows));
    }
    known = entry->second.second;
  };
  translate(horizon);
  shadow.for_each_access([&](Access& access) {
    Moment& moment = access.moment;
    moment.agent = new_ranks.at(access.rank()) * kAgentsPerRank + moment.agent % kAgentsPerRank;
    translate(moment.others);
  });
  job = new_job;
  members = new_members;
}

}  // namespace comm_ops::sim
