#include "disagreement.h"

#include <algorithm>
#include <cinttypes>
#include <cstring>

namespace comm_ops {
namespace {

struct Camp {
  std::string value;
  RankSet ranks;
};

std::string value_of(const Account::Fields& fields, const std::string& name) {
  const auto found = std::find_if(fields.begin(), fields.end(),
                                  [&](const auto& field) { return field.first == name; });
  return found == fields.end() ? "none" : found->second;
}

// The largest comes last.
std::vector<Camp> camps_on(const std::string& name, const std::vector<Account::Fields>& by_rank) {
  std::vector<Camp> camps;
  for (uint32_t rank = 0; rank < by_rank.size(); ++rank) {
    const std::string value = value_of(by_rank[rank], name);
    auto camp = std::find_if(camps.begin(), camps.end(),
                             [&](const Camp& known) { return known.value == value; });
    if (camp == camps.end()) camp = camps.insert(camp, {value, 0});
    camp->ranks |= only(rank);
  }
  std::stable_sort(camps.begin(), camps.end(), [](const Camp& left, const Camp& right) {
    return __builtin_popcountll(left.ranks) < __builtin_popcountll(right.ranks);
  });
  return camps;
}

Fault fault_of(const std::string& field, const std::vector<Camp>& camps,
               const std::vector<Account>& accounts) {
  const RankSet largest = camps.back().ranks;
  const bool leads =
      __builtin_popcountll(largest) > __builtin_popcountll(camps[camps.size() - 2].ranks);
  const RankSet everyone = all_ranks(static_cast<uint32_t>(accounts.size()));

  std::string message = "ranks disagree about the " + field;
  if (field != "group" && field != "operator" && field != "call number") {
    const Account& any = accounts.front();
    message += formatted(" in call %" PRIu64 " (%s)", any.call_number,
                         value_of(any.fields(), "operator").c_str());
  }
  const char* separator = ": ";
  for (const Camp& camp : camps) {
    const char* const verb = __builtin_popcountll(camp.ranks) == 1 ? " has " : " have ";
    message += std::exchange(separator, "; ") + ranks_text(camp.ranks) + verb + camp.value;
  }
  if (field == kPlaceField) message += ". They make their calls in different orders";
  return {FaultKind::kDisagreement, leads ? everyone & ~largest : everyone, field, message};
}

std::string call_of(const Account& account) {
  return formatted("call %" PRIu64 " (%s)", account.call_number,
                   value_of(account.fields(), "operator").c_str());
}

RankSet rejecters_in(const std::vector<Account>& accounts) {
  RankSet ranks = 0;
  for (uint32_t rank = 0; rank < accounts.size(); ++rank)
    ranks |= accounts[rank].rejects_for != 0 ? only(rank) : 0;
  return ranks;
}

// Ranks with the same reason are named together.
Fault explain_rejection(const std::vector<Account>& accounts) {
  constexpr size_t kMostReasons = 3;
  RankSet culprits = 0;
  for (const Account& account : accounts) culprits |= account.rejects_for;
  RankSet rest = rejecters_in(accounts);
  std::string message;
  for (size_t told = 0; rest != 0 && told < kMostReasons; ++told) {
    const Account& first = accounts[lowest(rest)];
    RankSet alike = 0;
    for (uint32_t rank = 0; rank < accounts.size(); ++rank) {
      if (std::strcmp(accounts[rank].rejection_reason, first.rejection_reason) == 0)
        alike |= rest & only(rank);
    }
    message += (told == 0 ? "" : "; ") + ranks_text(alike) + " rejected " +
               (told == 0 ? call_of(first) : "it too") + ": " + first.rejection_reason;
    rest &= ~alike;
  }
  if (rest != 0) message += "; " + ranks_text(rest) + " rejected it too";
  return {FaultKind::kRejection, culprits, "", message};
}

}  // namespace

Account::Account(const std::string& group_name, uint64_t call_number, uint64_t exchange_index,
                 const Fields& fields)
    : call_number(call_number), exchange_index(exchange_index) {
  group_name.copy(group, sizeof group - 1);
  std::string packed;
  for (const auto& [name, value] : fields) {
    const std::string entry = std::string(name.c_str()) + '\0' + value.c_str() + '\0';
    if (!name.empty() && packed.size() + entry.size() < sizeof packed_fields) packed += entry;
  }
  packed.copy(packed_fields, packed.size());
}

Account::Fields Account::fields() const {
  Fields fields{{"group", group}};
  for (const char* next = packed_fields; *next != '\0';) {
    const char* const value = next + std::strlen(next) + 1;
    fields.emplace_back(next, value);
    next = value + std::strlen(value) + 1;
  }
  return fields;
}

std::optional<Fault> explain_lost_step(const std::vector<Account>& accounts) {
  const RankSet everyone = all_ranks(static_cast<uint32_t>(accounts.size()));
  const Account& fewest = *std::min_element(
      accounts.begin(), accounts.end(),
      [](const Account& left, const Account& right) { return left.refusals < right.refusals; });
  RankSet refusers = 0;
  ThreadMatch threads;
  bool threads_match = true;
  for (uint32_t rank = 0; rank < accounts.size(); ++rank) {
    // A rank that called another group has not come this far in this one.
    if (std::strcmp(accounts[rank].group, fewest.group) != 0) return std::nullopt;
    if (accounts[rank].refusals > fewest.refusals) refusers |= only(rank);
    threads_match = threads.add(accounts[rank].thread) && threads_match;
  }
  if (refusers != 0) {
    return refusal_fault(refusers, everyone & ~refusers, call_of(fewest),
                         accounts[lowest(refusers)].refusal_reason);
  }
  if (threads_match) return std::nullopt;
  return Fault{FaultKind::kDisagreement, everyone, "calling thread",
               "ranks disagree about the calling thread in " + call_of(fewest) +
                   ": several threads use this group, and their calls pair up wrongly; give each "
                   "thread a group of its own"};
}

bool can_go_on(const std::vector<Account>& accounts) {
  const uint64_t index = rejecters_in(accounts) != 0 ? accounts.front().exchange_index : 0;
  return std::all_of(accounts.begin(), accounts.end(),
                     [&](const Account& account) { return account.exchange_index == index; });
}

Fault explain_failed_call(const std::vector<Account>& accounts) {
  if (rejecters_in(accounts) != 0) return explain_rejection(accounts);
  std::vector<Account::Fields> by_rank;
  for (const Account& account : accounts) by_rank.push_back(account.fields());
  for (const Account::Fields& fields : by_rank) {
    for (const auto& field : fields) {
      const std::vector<Camp> camps = camps_on(field.first, by_rank);
      if (camps.size() > 1) return fault_of(field.first, camps, accounts);
    }
  }
  return {FaultKind::kDisagreement, all_ranks(static_cast<uint32_t>(accounts.size())), "arguments",
          "ranks disagree about the arguments"};
}

}  // namespace comm_ops
