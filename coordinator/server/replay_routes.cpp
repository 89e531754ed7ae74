#include <algorithm>

#include "coordinator/server/services.hpp"
#include "coordinator/store/recovery.hpp"
#include "coordinator/store/schedules.hpp"

namespace dorami::server {

void get_task_setup(Services& services, const Call& call) {
  call.respond(bytes_response(encode(services.history.setup(call.id(), call.text("task")))));
}

void get_bundle(Services& services, const Call& call) {
  Reader& reader = services.store.reader();
  std::ignore = read_summary(reader, call.id());
  const std::uint64_t size = read_definition(reader, call.id()).spec.bundle_size();
  net::Response response = bytes_response({});
  response.more = [&reader, sequence = keys::bundle(bundle_owner(reader, call.id())), size,
                   offset = std::min(call.number("offset").value_or(0), size)]() mutable {
    std::string bytes = read_bytes(reader, sequence, {offset, std::min(size - offset, 4 * limits::piece)});
    offset += bytes.size();
    return bytes;
  };
  call.respond(std::move(response));
}

}  // namespace dorami::server
