#include "serialization/task_setup.hpp"

#include "serialization/archive.hpp"

namespace dorami {

DORAMI_CODEC(TaskSetup)

}  // namespace dorami
