#include <fmt/core.h>

#include <algorithm>

#include "coordinator/server/services.hpp"
#include "coordinator/server/web_files.hpp"
#include "serialization/json.hpp"

/// The web page, and signing in to it. The page keeps its token to itself and sends it as any client does. There is no
/// cookie, which a browser would also send for another site, or to another port of this host.
namespace dorami::server {
namespace {

constexpr std::string_view content_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

std::string media_type_of(std::string_view name) {
  if (name.ends_with(".svg")) return "image/svg+xml";
  return fmt::format("text/{}; charset=utf-8", name.ends_with(".js") ? "javascript" : name.substr(name.rfind('.') + 1));
}

void answer_with_secret(const Call& call, std::string json, unsigned status) {
  net::Response response = json_response(std::move(json), status);
  response.headers["cache-control"] = "no-store";
  call.respond(std::move(response));
}

}  // namespace

void get_web_file(Services&, const Call& call) {
  const std::string_view name = call.request().path.empty() ? "index.html" : std::string_view(call.segment(1));
  const auto file = std::ranges::find(web_files(), name, &WebFile::name);
  if (file == web_files().end()) throw Error(Fault::not_found, "the web page has no such file");
  call.respond({.headers = {{"content-type", media_type_of(name)},
                            {"content-security-policy", std::string(content_policy)},
                            {"cross-origin-opener-policy", "same-origin"},
                            {"cross-origin-resource-policy", "same-origin"},
                            {"referrer-policy", "no-referrer"},
                            {"x-content-type-options", "nosniff"},
                            {"cache-control", "no-cache"}},
                .body = std::string(file->text)});
}

void issue_ticket(Services& services, const Call& call) {
  // The token that was shown, and not the role's present one: a token that is being rotated out must not yield that.
  const std::string_view header = call.request().headers.at("authorization");
  const net::Token token = net::parse_token(header.substr(header.find(' ')), "the Authorization header");
  answer_with_secret(call, to_json(Ticket{services.tickets.issue(token, net::now())}), 201);
}

void redeem_ticket(Services& services, const Call& call) {
  const net::Token token = services.tickets.redeem(from_json<Ticket>(call.request().body).ticket, net::now());
  answer_with_secret(call, to_json(RotatedToken{std::string(name_of(token.role)), token.text()}), 200);
}

}  // namespace dorami::server
