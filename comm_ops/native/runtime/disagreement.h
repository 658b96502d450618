// Ranks whose hashes differ swap full accounts of their call, to name the field and the odd rank.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "transport.h"

namespace comm_ops {

struct Account {
  using Fields = std::vector<std::pair<std::string, std::string>>;

  // `fields` are compared in order; what does not fit is left out.
  Account(const std::string& group, uint64_t call_number, uint64_t exchange_index,
          const Fields& fields);
  Fields fields() const;

  char group[COMM_NAME_MAX_LENGTH] = {};  // the one that the caller named
  bool waits_in_group = false;            // if that is another one
  uint64_t call_number;
  uint64_t exchange_index;  // within the call
  uint64_t refusals = 0;    // of earlier calls
  uint64_t thread = 0;      // as in CommOpsCallNotes
  char refusal_reason[kReasonBytes] = {};
  RankSet rejects_for = 0;  // whom the rank blames, if it rejects this call
  char rejection_reason[kReasonBytes] = {};
  char packed_fields[3072] = {};
};

// The name of the field that holds CommOpsCallNotes::place.
constexpr const char* kPlaceField = "place in program order";

// Why the ranks cannot be brought back into step, if that is so: some have refused a call that the
// others made, or their threads have crossed.
std::optional<Fault> explain_lost_step(const std::vector<Account>& accounts);
// A rejection, or else a disagreement, whose culprits are those outside the majority, or all ranks
// if there is none.
Fault explain_failed_call(const std::vector<Account>& accounts);
// Whether the ranks are in step after it: no data has moved, or all were stopped at one point by a
// rejection.
bool can_go_on(const std::vector<Account>& accounts);

}  // namespace comm_ops
