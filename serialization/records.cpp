#include "serialization/records.hpp"

#include "serialization/archive.hpp"

namespace dorami {

DORAMI_CODEC(stored::Counters)
DORAMI_CODEC(stored::Credentials)
DORAMI_CODEC(stored::Member)
DORAMI_CODEC(stored::Definition)
DORAMI_CODEC(stored::Summary)
DORAMI_CODEC(stored::StepRecord)
DORAMI_CODEC(stored::Receipt)
DORAMI_CODEC(stored::Draft)
DORAMI_CODEC(stored::Outcomes)
DORAMI_CODEC(stored::History)
DORAMI_CODEC(stored::Results)
DORAMI_CODEC(stored::FeedEntry)

}  // namespace dorami
