// The smallest handler: seq 1000 | dorami map --handler --file echo_handler -- ./echo_handler
#include <dorami/task.hpp>

class Echo : public dorami::Task<std::string, std::string> {
  std::string execute(std::string input, dorami::Context& /*context*/) override { return input; }
};

int main() {
  Echo echo;
  return dorami::serve(echo);
}
