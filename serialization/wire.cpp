#include "serialization/wire.hpp"

#include "serialization/archive.hpp"

namespace dorami {

DORAMI_CODEC(wire::FromWorker)
DORAMI_CODEC(wire::ToWorker)

}  // namespace dorami
