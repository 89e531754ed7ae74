// A TCP proxy that makes a peer seem far away, for the demo, the tests and the benchmarks.
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <deque>
#include <map>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace {

using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;
using namespace std::chrono_literals;

constexpr const char* usage = R"(usage: delay_proxy --listen HOST:PORT --to HOST:PORT --rtt MS

Delays bytes by half of the round trip in each direction. Its first line of output is the port that it listens on.
It answers "ok" to each of these on standard input:
  rtt MS           change the round trip
  reset            reset all connections
  cut [up|down]    hold back bytes and closes: both ways, towards --to, or from it
  heal             let them through again
)";

/// For each direction of a connection. It allows 160 MB/s at a round trip of 200 ms.
constexpr std::size_t most_held = std::size_t{16} << 20U;
/// What a piece costs beside its bytes, so that tiny ones are bounded too.
constexpr std::size_t piece_overhead = 64;
constexpr Time never = Time::max();

enum Direction : std::uint8_t { up, down };
Direction opposite(Direction direction) { return direction == up ? down : up; }

int checked(int result, const std::string& what) {
  if (result < 0) throw std::runtime_error(what + ": " + std::strerror(errno));
  return result;
}

void say(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

Clock::duration parse_rtt(std::string_view text) {
  double ms = -1;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), ms);
  if (error != std::errc{} || end != text.data() + text.size() || !(ms >= 0 && ms <= 3'600'000)) {
    throw std::runtime_error("the round trip must be a number of milliseconds");
  }
  return std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double, std::milli>(ms));
}

struct HostPort {
  explicit HostPort(const std::string& text) {
    const auto colon = text.rfind(':');
    if (colon == std::string::npos) throw std::runtime_error("'" + text + "' must be HOST:PORT");
    host = colon == 0 ? "127.0.0.1" : text.substr(0, colon);
    port = text.substr(colon + 1);
    if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  }

  /// The first IPv4 address if there is one, since that is where servers listen by default.
  [[nodiscard]] std::pair<sockaddr_storage, socklen_t> resolve() const {
    const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    addrinfo* list = nullptr;
    if (const int code = getaddrinfo(host.c_str(), port.c_str(), &hints, &list)) {
      throw std::runtime_error("can't resolve " + host + ":" + port + ": " + gai_strerror(code));
    }
    const addrinfo* chosen = list;
    while (chosen->ai_family != AF_INET && chosen->ai_next != nullptr) chosen = chosen->ai_next;
    sockaddr_storage address{};
    const socklen_t size = chosen->ai_addrlen;
    std::memcpy(&address, chosen->ai_addr, size);
    freeaddrinfo(list);
    return {address, size};
  }

  std::string host;
  std::string port;
};

int open_socket(int family) {
  const int fd = checked(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "can't make a socket");
  const int on = 1;
  setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  return fd;
}

struct Piece {
  enum Kind : std::uint8_t { data, end, reset };
  Kind kind = data;
  Time due;
  std::string bytes;
};

/// One direction of a connection.
struct Flow {
  int source = -1;
  std::deque<Piece> pieces;
  std::size_t held = 0;
  /// Of the first piece.
  std::size_t sent = 0;
  bool source_readable = true;
  bool source_ended = false;
  bool sink_writable = true;
  bool finished = false;
};

struct Connection {
  std::array<Flow, 2> flows;
  /// A connection that is made during a cut does not reach the target until that heals.
  bool dialled = false;
  Time wakes_at = never;
};

class Proxy {
 public:
  Proxy(const HostPort& listen_on, HostPort target, Clock::duration rtt) : target_(std::move(target)), rtt_(rtt) {
    auto [address, size] = listen_on.resolve();
    auto* raw = reinterpret_cast<sockaddr*>(&address);
    listener_ = open_socket(address.ss_family);
    const int on = 1;
    setsockopt(listener_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
    checked(bind(listener_, raw, size), "can't listen on " + listen_on.host + ":" + listen_on.port);
    checked(listen(listener_, SOMAXCONN), "can't listen");
    getsockname(listener_, raw, &size);

    // PID 1 gets no default action, but a blocked signal reaches it.
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigprocmask(SIG_BLOCK, &signals, nullptr);
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGTTIN, SIG_IGN);
    watch(checked(signalfd(-1, &signals, SFD_CLOEXEC), "can't watch signals"), signal_tag, EPOLLIN);
    watch(listener_, listener_tag, EPOLLIN | EPOLLET);
    watch(timer_, timer_tag, EPOLLIN | EPOLLET);
    say(std::to_string(ntohs(reinterpret_cast<sockaddr_in*>(&address)->sin_port)));
    // epoll takes no file, and no /dev/null. They never block.
    if (!watch(STDIN_FILENO, command_tag, EPOLLIN)) {
      while (read_commands()) {
      }
    }
  }

  void run() {
    std::array<epoll_event, 256> events{};
    while (true) {
      const int count = epoll_wait(epoll_, events.data(), events.size(), accept_again_ ? 100 : -1);
      if (accept_again_) accept_all();
      for (int at = 0; at < count; ++at) {
        const epoll_event event = events[static_cast<std::size_t>(at)];
        if (event.data.u64 == signal_tag) return;
        dispatch(event.data.u64, event.events);
      }
      for (const Time turn = Clock::now(); !wakes_.empty() && wakes_.begin()->first < turn;)
        pump(wakes_.begin()->second);
      set_timer();
    }
  }

 private:
  /// A socket's tag is its connection's id, which is even, plus the direction that it is the source of.
  enum Tag : std::uint8_t { signal_tag, listener_tag, timer_tag, command_tag, first_id };
  static constexpr std::uint32_t socket_events = EPOLLIN | EPOLLOUT | EPOLLET;

  bool watch(int fd, std::uint64_t tag, std::uint32_t events) const {
    epoll_event event{.events = events, .data = {.u64 = tag}};
    return epoll_ctl(epoll_, EPOLL_CTL_ADD, fd, &event) == 0;
  }

  void dispatch(std::uint64_t tag, std::uint32_t events) {
    if (tag == listener_tag) return accept_all();
    if (tag == command_tag && !read_commands()) epoll_ctl(epoll_, EPOLL_CTL_DEL, STDIN_FILENO, nullptr);
    const auto found = connections_.find(tag - tag % 2);
    if (found == connections_.end()) return;
    auto& flows = found->second.flows;
    const auto direction = static_cast<Direction>(tag % 2);
    if ((events & (EPOLLIN | EPOLLERR | EPOLLHUP)) != 0) flows[direction].source_readable = true;
    if ((events & (EPOLLOUT | EPOLLERR | EPOLLHUP)) != 0) flows[opposite(direction)].sink_writable = true;
    pump(found->first);
  }

  void set_timer() {
    const Time next = wakes_.empty() ? never : wakes_.begin()->first;
    if (next == never || (next > Clock::now() && next == timer_set_for_)) return;
    timer_set_for_ = next;
    const auto since_boot = next.time_since_epoch();
    const itimerspec setting{.it_value = {.tv_sec = since_boot / 1s, .tv_nsec = (since_boot % 1s) / 1ns}};
    timerfd_settime(timer_, TFD_TIMER_ABSTIME, &setting, nullptr);
  }

  void accept_all() {
    for (int client = -1; (client = accept4(listener_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0;) {
      const std::uint64_t id = std::exchange(next_id_, next_id_ + 2);
      connections_[id].flows[up].source = client;
      watch(client, id + up, socket_events);
    }
    accept_again_ = errno != EAGAIN;
  }

  void dial(std::uint64_t id, Connection& connection) {
    connection.dialled = true;
    Flow& back = connection.flows[down];
    try {
      auto [address, size] = target_.resolve();
      back.source = open_socket(address.ss_family);
      const int result = connect(back.source, reinterpret_cast<sockaddr*>(&address), size);
      if (errno != EINPROGRESS) checked(result, "can't connect to " + target_.host + ":" + target_.port);
      watch(back.source, id + down, socket_events);
    } catch (const std::runtime_error& error) {
      std::fprintf(stderr, "delay_proxy: %s\n", error.what());
      hold(back, Piece::reset, {});
    }
  }

  void hold(Flow& flow, Piece::Kind kind, std::string bytes) const {
    flow.held += bytes.size() + piece_overhead;
    flow.source_ended = kind != Piece::data;
    flow.pieces.push_back({kind, Clock::now() + rtt_ / 2, std::move(bytes)});
  }

  /// Reads once, so that one busy connection delays no other.
  void take_in(Flow& flow) {
    if (!wants_input(flow)) return;
    const ssize_t got = recv(flow.source, scratch_.data(), scratch_.size(), 0);
    if (got > 0) return hold(flow, Piece::data, scratch_.substr(0, static_cast<std::size_t>(got)));
    flow.source_readable = false;
    if (got == 0 || errno != EAGAIN) hold(flow, got == 0 ? Piece::end : Piece::reset, {});
  }

  static bool wants_input(const Flow& flow) {
    return flow.source >= 0 && flow.source_readable && !flow.source_ended && flow.held < most_held;
  }

  [[nodiscard]] Time next_delivery(const Connection& connection, Direction direction) const {
    const Flow& flow = connection.flows[direction];
    return cut_[direction] || flow.pieces.empty() || !flow.sink_writable ? never : flow.pieces.front().due;
  }

  /// Only the first piece is looked at, so a shorter round trip keeps the order. False if the connection is to be
  /// reset.
  bool deliver(Connection& connection, Direction direction) {
    Flow& flow = connection.flows[direction];
    Flow& back = connection.flows[opposite(direction)];
    while (next_delivery(connection, direction) <= Clock::now()) {
      const Piece& piece = flow.pieces.front();
      if (piece.kind == Piece::reset) return false;
      if (piece.kind == Piece::end) {
        // To shut down a socket that is still connecting would abort it.
        if (send(back.source, "", 0, 0) < 0 && errno == EAGAIN) {
          flow.sink_writable = false;
          break;
        }
        shutdown(back.source, SHUT_WR);
        flow.finished = true;
      } else if (const ssize_t put = send(back.source, &piece.bytes[flow.sent], piece.bytes.size() - flow.sent, 0);
                 put >= 0) {
        flow.sent += static_cast<std::size_t>(put);
        if (flow.sent < piece.bytes.size()) continue;
      } else if (errno == EAGAIN) {
        flow.sink_writable = false;
        break;
      } else if (back.source_ended && (back.pieces.empty() || back.pieces.back().kind != Piece::reset)) {
        // The sink had closed, and has now refused these bytes. Otherwise reading from it tells.
        hold(back, Piece::reset, {});
        back.finished = false;
      }
      flow.held -= piece.bytes.size() + piece_overhead;
      flow.sent = 0;
      flow.pieces.pop_front();
    }
    return true;
  }

  void pump(std::uint64_t id) {
    Connection& connection = connections_.at(id);
    wakes_.erase({connection.wakes_at, id});
    if (!connection.dialled && !cut_[up]) dial(id, connection);
    for (const Direction direction : {up, down}) {
      take_in(connection.flows[direction]);
      if (!deliver(connection, direction)) return drop(id, Piece::reset);
    }
    if (connection.flows[up].finished && connection.flows[down].finished) return drop(id, Piece::end);
    const bool has_input = std::ranges::any_of(connection.flows, wants_input);
    connection.wakes_at =
        std::min({next_delivery(connection, up), next_delivery(connection, down), has_input ? Clock::now() : never});
    if (connection.wakes_at != never) wakes_.emplace(connection.wakes_at, id);
  }

  void drop(std::uint64_t id, Piece::Kind how) {
    const auto entry = connections_.extract(id);
    wakes_.erase({entry.mapped().wakes_at, id});
    for (const Flow& flow : entry.mapped().flows) {
      const linger abort{.l_onoff = 1, .l_linger = 0};
      if (flow.source < 0) continue;
      if (how == Piece::reset) setsockopt(flow.source, SOL_SOCKET, SO_LINGER, &abort, sizeof(abort));
      close(flow.source);
    }
  }

  /// False at the end of the input.
  bool read_commands() {
    constexpr std::size_t longest_line = 4096;
    const ssize_t got = read(STDIN_FILENO, scratch_.data(), longest_line);
    if (got > 0) commands_.append(scratch_, 0, static_cast<std::size_t>(got));
    if (commands_.size() > 2 * longest_line || (got <= 0 && !commands_.empty())) commands_ += '\n';
    for (auto end = commands_.find('\n'); end != std::string::npos; end = commands_.find('\n')) {
      try {
        obey(commands_.substr(0, end));
        say("ok");
      } catch (const std::runtime_error& error) {
        say(std::string("error: ") + error.what());
      }
      commands_.erase(0, end + 1);
    }
    return got > 0;
  }

  void obey(const std::string& command) {
    if (command.starts_with("rtt ")) {
      rtt_ = parse_rtt(std::string_view(command).substr(4));
    } else if (command == "reset") {
      accept_all();
      while (!connections_.empty()) drop(connections_.begin()->first, Piece::reset);
    } else if (command == "cut" || command == "cut up" || command == "cut down") {
      cut_[up] = cut_[up] || command != "cut down";
      cut_[down] = cut_[down] || command != "cut up";
    } else if (command == "heal") {
      cut_ = {};
      for (auto next = connections_.begin(); next != connections_.end();) pump((next++)->first);
    } else {
      throw std::runtime_error("the commands are rtt MS, reset, cut, cut up, cut down and heal");
    }
  }

  HostPort target_;
  Clock::duration rtt_;
  std::array<bool, 2> cut_{};
  int epoll_ = checked(epoll_create1(EPOLL_CLOEXEC), "can't make an epoll");
  int timer_ = checked(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "can't make a timer");
  int listener_ = -1;
  /// After a failure such as running out of descriptors.
  bool accept_again_ = false;
  Time timer_set_for_ = never;
  std::uint64_t next_id_ = first_id;
  std::map<std::uint64_t, Connection> connections_;
  std::set<std::pair<Time, std::uint64_t>> wakes_;
  std::string scratch_ = std::string(std::size_t{64} << 10U, '\0');
  std::string commands_;
};

}  // namespace

int main(int argc, char** argv) {
  try {
    std::map<std::string, std::string> options;
    for (int at = 1; at + 1 < argc; at += 2) options[argv[at]] = argv[at + 1];
    if (argc != 7 || !options.contains("--listen") || !options.contains("--to") || !options.contains("--rtt")) {
      std::fputs(usage, stderr);
      return 2;
    }
    Proxy(HostPort(options["--listen"]), HostPort(options["--to"]), parse_rtt(options["--rtt"])).run();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "delay_proxy: %s\n", error.what());
    return 1;
  }
}
