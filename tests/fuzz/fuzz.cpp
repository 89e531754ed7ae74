#include "fuzz.hpp"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <map>

namespace dorami::fuzz {
namespace {

std::map<std::string_view, Target>& targets() {
  static std::map<std::string_view, Target> all;
  return all;
}

/// The one that DORAMI_FUZZ names. With no such target, it lists them and exits.
Target chosen_target() {
  const char* name = std::getenv("DORAMI_FUZZ");
  if (name != nullptr && targets().contains(name)) return targets().at(name);
  for (const auto& target : targets()) fmt::print("{}\n", target.first);
  std::exit(name == nullptr ? 0 : 2);
}

Target current = nullptr;

}  // namespace

bool add(std::string_view name, Target target) noexcept { return targets().emplace(name, target).second; }

std::string_view take_until(std::string_view& bytes, char separator) {
  const std::string_view front = bytes.substr(0, bytes.find(separator));
  bytes.remove_prefix(std::min(front.size() + 1, bytes.size()));
  return front;
}

unsigned take_byte(std::string_view& bytes) {
  if (bytes.empty()) return 0;
  const auto byte = static_cast<unsigned char>(bytes.front());
  bytes.remove_prefix(1);
  return byte;
}

Path as_file(std::string_view bytes) {
  static const Fd file(memfd_create("input", MFD_CLOEXEC));
  invariant(ftruncate(file.get(), 0) == 0 && lseek(file.get(), 0, SEEK_SET) == 0, "the input file can be emptied");
  write_all(file.get(), bytes, "the input file");
  return fmt::format("/proc/self/fd/{}", file.get());
}

extern "C" int LLVMFuzzerInitialize(int*, char***) {
  current = chosen_target();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  try {
    current({data, size});
  } catch (const Error& refusal) {
    invariant(refusal.fault() != Fault::internal && *refusal.what() != '\0', "a refusal names its cause");
  }
  return 0;
}

}  // namespace dorami::fuzz
