#include "worker/tasks/messages.hpp"

#include "serialization/archive.hpp"

namespace dorami {

DORAMI_CODEC(tasks::ToKeeper)
DORAMI_CODEC(tasks::FromKeeper)
DORAMI_CODEC(tasks::Call)
DORAMI_CODEC(tasks::Reply)

}  // namespace dorami
