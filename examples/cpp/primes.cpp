// `primes LIMIT` counts the primes below LIMIT on the cluster. It ships itself, and workers run `primes --serve`.
#include <dorami/dorami.hpp>
#include <iostream>

struct Span {
  std::uint64_t from = 0;
  std::uint64_t below = 0;
};
BOOST_DESCRIBE_STRUCT(Span, (), (from, below))

struct Tally {
  std::uint64_t next = 0;
  std::uint64_t primes = 0;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(next, primes);
  }
};

bool is_prime(std::uint64_t number) {
  for (std::uint64_t divisor = 2; divisor * divisor <= number; ++divisor) {
    if (number % divisor == 0) return false;
  }
  return number >= 2;
}

class CountPrimes : public dorami::Task<Span, std::uint64_t> {
  std::uint64_t execute(Span span, dorami::Context& context) override {
    Tally tally = context.last_checkpoint<Tally>().value_or(Tally{.next = span.from});
    while (tally.next < span.below) {
      context.throw_if_cancelled();
      tally.primes += is_prime(tally.next++) ? 1 : 0;
      if (tally.next % 50'000 != 0) continue;
      context.checkpoint(tally);
      context.progress(tally.next - span.from, span.below - span.from);
    }
    return tally.primes;
  }
};

class LogCounts : public dorami::Middleware {
  void after(dorami::Context& context, std::string_view output) override {
    std::cout << "span " << context.details().index << " has " << output << " primes\n";
  }
};

std::uint64_t count_on_cluster(std::uint64_t limit) {
  constexpr std::uint64_t width = 200'000;
  std::vector<Span> spans;
  for (std::uint64_t from = 0; from < limit; from += width) spans.push_back({from, std::min(from + width, limit)});

  const auto self = std::filesystem::canonical("/proc/self/exe");
  const dorami::Work work{.run = {"./" + self.filename().string(), "--serve"},
                          .handler = true,
                          .files = {self},
                          .options = {{"name", "primes"}, {"retries", 2}}};
  std::uint64_t primes = 0;
  dorami::Client().map(work, spans).outputs<std::uint64_t>([&](std::uint64_t count) { primes += count; });
  return primes;
}

int main(int argc, char** argv) try {
  const std::string argument = argc == 2 ? argv[1] : "1000000";
  if (argument == "--serve") {
    CountPrimes task;
    return dorami::serve(task, {.middleware = {std::make_shared<LogCounts>()}});
  }
  std::cout << count_on_cluster(std::stoull(argument)) << '\n';
} catch (const std::exception& error) {
  std::cerr << "primes: " << error.what() << '\n';
  return 1;
}
