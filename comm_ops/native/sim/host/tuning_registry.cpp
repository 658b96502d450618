// The registry of CANN's tuning tool, which tiling code enters its classes in when it is loaded.
// Repositories carry their own copy of its header. No tuned tilings are kept here.
#include <map>
#include <memory>

#include "graph/types.h"

#pragma GCC visibility push(default)
namespace tuningtiling {

class TuningTilingDef;
using TuningTilingDefConstructor = std::shared_ptr<TuningTilingDef> (*)();

class TuningTilingClassFactory {
 public:
  static std::map<ge::AscendString, TuningTilingDefConstructor>& RegisterInfo();
  static void RegisterTilingData(const ge::AscendString& op_type, TuningTilingDefConstructor make);
  static std::shared_ptr<TuningTilingDef> CreateTilingDataInstance(const ge::AscendString& op_type);
};

std::map<ge::AscendString, TuningTilingDefConstructor>& TuningTilingClassFactory::RegisterInfo() {
  static std::map<ge::AscendString, TuningTilingDefConstructor> constructors;
  return constructors;
}

void TuningTilingClassFactory::RegisterTilingData(const ge::AscendString& op_type,
                                                  TuningTilingDefConstructor make) {
  RegisterInfo()[op_type] = make;
}

std::shared_ptr<TuningTilingDef> TuningTilingClassFactory::CreateTilingDataInstance(
    const ge::AscendString& op_type) {
  const auto found = RegisterInfo().find(op_type);
  return found == RegisterInfo().end() ? nullptr : found->second();
}

}  // namespace tuningtiling
#pragma GCC visibility pop
