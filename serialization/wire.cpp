#include "serialization/wire.hpp"

#include "serialization/archive.hpp"
#include "serialization/collected.hpp"

namespace dorami {

DORAMI_CODEC(wire::FromWorker)
DORAMI_CODEC(wire::ToWorker)
DORAMI_CODEC(CollectedFile)

}  // namespace dorami
