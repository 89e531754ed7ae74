// A handler and a client for tests/cluster/test_sdk_*.py. As a handler it does what tests/cluster/probe.py does.
#include <csignal>
#include <cstdio>
#include <dorami/dorami.hpp>
#include <iostream>
#include <ranges>

namespace {

using dorami::Json;
using namespace std::chrono_literals;

struct Order {
  std::string act;
  std::optional<std::string> text;
  std::optional<double> number;
};
BOOST_DESCRIBE_STRUCT(Order, (), (act, text, number))

/// Fails after each checkpoint but the last, so it gets there only by resuming.
Json count_in_steps(std::uint64_t last, dorami::Context& context) {
  std::vector<std::uint32_t> attempts = context.last_checkpoint<decltype(attempts)>().value_or(decltype(attempts){});
  attempts.push_back(context.attempt());
  context.checkpoint(attempts);
  if (attempts.size() < last) throw std::runtime_error("not there yet");
  return boost::json::value_from(attempts);
}

class Probe : public dorami::Task<Order, Json> {
  Json execute(Order order, dorami::Context& context) override {
    const std::string text = order.text.value_or("");
    const double number = order.number.value_or(0);
    if (order.act == "fail") throw std::invalid_argument(text);
    if (order.act == "crash") std::raise(SIGKILL);
    if (order.act == "count") return count_in_steps(static_cast<std::uint64_t>(number), context);
    if (order.act == "where") return {context.details().job, context.details().step, context.details().index};
    if (order.act == "gather") return Json(context.outputs_of(text));
    if (order.act == "later" && context.attempt() == 1) throw dorami::RetryAfter(number * 1s);
    if (order.act == "print") {
      std::cout << "out " << text << '\n';
      std::cerr << "err " << text << '\n';
      std::printf("unfinished %s", text.c_str());
    }
    if (order.act == "sleep") {
      context.progress(1, 3);
      context.sleep_for(std::chrono::milliseconds(static_cast<int>(number * 1000)));
    }
    if (order.act == "split" && number > 0) {
      for (const char* half : {"l", "r"}) context.spawn(Order{"split", text + half, number - 1});
    }
    return Json(text);
  }
};

class Narrate : public dorami::Middleware {
 public:
  explicit Narrate(std::string name) : name_(std::move(name)) {}

 private:
  void before(dorami::Context& context) override { context.log(name_ + " before"); }
  void after(dorami::Context& context, std::string_view output) override {
    context.log(name_ + " after " + std::string(output));
  }
  void on_error(dorami::Context& context, const std::exception& error) override {
    context.log(name_ + " error " + error.what());
  }

  std::string name_;
};

int serve(std::string_view mode) {
  dorami::ServeOptions options{.threads = mode == "several" ? 4U : 1U, .details = true};
  if (mode == "wrapped") options.middleware = {std::make_shared<Narrate>("outer"), std::make_shared<Narrate>("inner")};
  Probe probe;
  return dorami::serve(probe, options);
}

void print_outputs(dorami::Job job) {
  std::cout << std::unitbuf << job.id() << '\n';
  job.outputs([](const std::string& output) { std::cout << output << '\n'; });
}

/// `orders ACT NUMBER COUNT`, `command ARGUMENT…`, `file JOB_FILE` or `impatient`.
void use_client(const std::vector<std::string>& words) {
  dorami::Client client;
  const dorami::Work probe{.run = {std::filesystem::canonical("/proc/self/exe"), "serve", "plain"}, .handler = true};
  if (words[0] == "orders") {
    const auto order = [&](int n) { return Order{words.at(1), std::to_string(n), std::stod(words.at(2))}; };
    print_outputs(client.map(probe, std::views::iota(0, std::stoi(words.at(3))) | std::views::transform(order)));
  } else if (words[0] == "command") {
    const dorami::Work work{.run = {words.begin() + 1, words.end()}, .options = {{"name", "probe"}, {"timeout", "1m"}}};
    print_outputs(client.map(work, std::vector{"a b", "c"}));
  } else if (words[0] == "file") {
    dorami::Job job = client.submit_file(words.at(1));
    for (const auto order : {dorami::ResultOrder::of_inputs, dorami::ResultOrder::of_completion}) {
      job.results([](const dorami::Result& task) { std::cout << task.input << ' ' << task.get() << '\n'; }, order);
    }
  } else {
    dorami::Job job = client.submit({.run = {"sleep", "600"}});
    std::cout << job.wait(50ms).state << '\n';
    job.cancel();
    std::cout << job.wait().state << '\n';
    print_outputs(job);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.at(0) == "serve") {
    std::cout << "printed before serving\n";
    return serve(words.at(1));
  }
  use_client(words);
} catch (const dorami::ClientError& error) {
  std::cerr << error.status() << ' ' << error.what() << '\n';
  return 2;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
