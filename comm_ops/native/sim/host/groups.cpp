#include "host/groups.h"

#include <optional>

#include "comm_ops/call.h"

namespace comm_ops::host {
namespace {

// A disagreement leaves the communicator usable, so it is returned. Other errors are thrown.
std::optional<Error> Disagreement(Communicator& communicator, const Signature& signature) {
  try {
    Call call(communicator, signature);
    call.barrier();
    call.finish();
    return std::nullopt;
  } catch (const Error& error) {
    if (error.code() != ACLNN_ERR_PARAM_INVALID) throw;
    return error;
  }
}

}  // namespace

Groups::Groups(const std::vector<std::string>& attributes, const std::vector<std::string>& names)
    : attributes_(attributes) {
  if (!names.empty()) first_ = find_communicator(names[0].c_str());
  if (names.size() > 1 && !names[1].empty()) second_ = find_communicator(names[1].c_str());
}

void Groups::RequireAgreement(Signature signature) const {
  if (!first_) return;
  if (attributes_.size() > 1) {
    signature.integer("rank count of " + attributes_[1], second_ ? second_->size() : 0);
  }
  std::optional<Error> refusal = Disagreement(*first_, signature);
  if (second_ && second_->size() > 1) {
    // The ranks form a grid, and all of them take part in the launch. So a refusal in one row is
    // passed along the columns, and one in a column along the rows.
    const auto with_verdict_of = [&](const std::string& group) {
      return Signature(signature).text("call on " + group, refusal ? "a refusal" : "no refusal");
    };
    if (refusal) {
      try {
        Disagreement(*second_, with_verdict_of(attributes_[0]));
      } catch (const Error&) {
        // The first refusal is the cause, so it is the one to report.
      }
    } else {
      refusal = Disagreement(*second_, with_verdict_of(attributes_[0]));
      const std::optional<Error> in_row = Disagreement(*first_, with_verdict_of(attributes_[1]));
      if (!refusal) refusal = in_row;
    }
  }
  if (refusal) throw *refusal;
}

}  // namespace comm_ops::host
