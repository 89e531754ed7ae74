#pragma once
#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace dorami::cli {

/// `dorami worker` as a child process. It dies with the thread that made it, however that ends.
class LocalWorker {
 public:
  /// It inherits no DORAMI_ variable, so `flags` are all of its settings.
  /// `withheld` names a further variable that it must not inherit, or is empty.
  LocalWorker(std::vector<std::string> flags, std::string_view withheld);
  LocalWorker(const LocalWorker&) = delete;
  ~LocalWorker();

  [[nodiscard]] bool running() const { return pid_ > 0; }
  void signal(int signal) const;
  /// Its exit code, as a shell reports it, the first time that it is found to have ended.
  std::optional<int> reap();

 private:
  pid_t pid_ = 0;
};

}  // namespace dorami::cli
