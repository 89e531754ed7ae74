#include "common/version.hpp"

namespace dorami {

std::string_view version() { return DORAMI_VERSION; }

}  // namespace dorami
