#pragma once
#include "coordinator/server/call.hpp"
#include "serialization/json.hpp"
#include "serialization/packed.hpp"

namespace dorami::server {

/// Whether a call wants its page of results, or of a feed, packed or as plain JSON.
class PageForm {
 public:
  explicit PageForm(const Call& call) : packed_(call.flag("packed")), has_streams_(!call.text("streams").empty()) {}

  /// Whoever follows a stream needs the whole result to finish it.
  [[nodiscard]] Successes successes() const { return packed_ && !has_streams_ ? Successes::folded : Successes::whole; }

  /// `as_plain` makes the view that JSON shows.
  template <class Page>
  [[nodiscard]] net::Response response(PackedPage page, Page (*as_plain)(PackedPage)) const {
    return packed_ ? bytes_response(pack(page)) : json_response(to_json(as_plain(std::move(page))));
  }

 private:
  bool packed_;
  bool has_streams_;
};

}  // namespace dorami::server
