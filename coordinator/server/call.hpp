#pragma once
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "common/ids.hpp"
#include "common/net/http_server.hpp"
#include "common/text.hpp"
#include "coordinator/server/background.hpp"

namespace dorami::server {

net::Response problem_response(unsigned status, std::string_view detail, std::string_view field = {});
net::Response problem_for(const Error& error);
net::Response json_response(std::string json, unsigned status = 200);
/// Bytes that no browser takes for a page.
net::Response bytes_response(std::string bytes);

/// One request to the API. Copies share it. Whatever reads a part of it throws an Error that names that part.
class Call {
 public:
  explicit Call(std::shared_ptr<net::Exchange> exchange) : exchange_(std::move(exchange)) {}

  [[nodiscard]] net::Exchange& exchange() const { return *exchange_; }
  [[nodiscard]] net::Request& request() const { return exchange_->request(); }
  [[nodiscard]] const std::string& segment(std::size_t index) const { return request().path.at(index); }
  /// The id in /v1/jobs/{id} or /v1/uploads/{id}.
  [[nodiscard]] JobId id() const;

  /// Empty if it is not given.
  [[nodiscard]] std::string text(std::string_view parameter) const;
  [[nodiscard]] bool flag(std::string_view parameter) const;
  [[nodiscard]] std::optional<std::uint64_t> number(std::string_view parameter) const;
  [[nodiscard]] std::optional<Duration> duration(std::string_view parameter) const;
  /// The `limit` of a list.
  [[nodiscard]] std::uint64_t page_size() const;
  /// A comma-separated list of an enum's names.
  template <DescribedEnum E>
  [[nodiscard]] std::optional<std::set<E>> choices(std::string_view parameter) const {
    const std::string list = text(parameter);
    if (list.empty()) return std::nullopt;
    std::set<E> chosen;
    for (const std::string_view name : split(list, ',')) {
      E value{};
      if (!boost::describe::enum_from_string(std::string(name).c_str(), value))
        refuse(parameter, "a list of known names");
      chosen.insert(value);
    }
    return chosen;
  }

  void respond(net::Response response) const { exchange_->respond(std::move(response)); }
  /// Runs `work`, and answers with the Error that it throws. Returns false if it did.
  bool guard(const std::function<void()>& work) const;
  /// An outcome that answers with its error, or else goes on with `next` under `guard`.
  [[nodiscard]] Outcome then(std::function<void(const Call&)> next) const;

 private:
  [[noreturn]] void refuse(std::string_view parameter, std::string_view expected) const;

  std::shared_ptr<net::Exchange> exchange_;
};

}  // namespace dorami::server
