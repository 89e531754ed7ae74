#pragma once
#include <string_view>

namespace dorami {

std::string_view version();

}  // namespace dorami
