#include "tests/sim/harness/worker_host.hpp"

#include <algorithm>
#include <utility>

#include "common/overloaded.hpp"
#include "serialization/codec.hpp"
#include "tests/sim/harness/show.hpp"

namespace dorami::sim {
namespace {

// As the real worker dials.
constexpr Duration dial_timeout = 5s;
constexpr Duration first_backoff = 20ms;
constexpr Duration longest_backoff = 500ms;

}  // namespace

WorkerHost::WorkerHost(World& world, Auditor& auditor, Endpoint& coordinator, WorkerPlan initial)
    : Process(world, initial.self.name), plan(std::move(initial)), auditor_(auditor), coordinator_(coordinator) {
  route.rtt = plan.round_trip;
}

void WorkerHost::start(DataFolder folder) {
  trace(folder == DataFolder::same ? "starts" : "starts with a new data folder");
  plan.self.boot = std::to_string(world_.random.below(std::uint64_t{1} << 40));
  if (folder == DataFolder::fresh || plan.self.identity.empty()) plan.self.identity = plan.self.boot;
  begin_life();
  record_ = {plan.self};
  executor_.emplace(plan.self, plan.grace);
  machine_.emplace(world_, *this, auditor_, plan, record_, [this](exec::Event event) { tell(std::move(event)); });
  failed_dials_ = 0;
  dial();
}

void WorkerHost::kill(Death death) {
  if (!alive()) return;
  trace("is gone");
  machine_->halt();
  if (connection_ && death == Death::noticed) connection_->send(Way::up, {Packet::Kind::close});
  connection_.reset();
  open_ = false;
  end_life();
}

void WorkerHost::sigterm() {
  trace("gets SIGTERM");
  deliver([this] { tell(exec::StopRequested{}); });
}

void WorkerHost::reset_link(std::initializer_list<Way> told) {
  if (!connection_) return;
  trace("has its link reset");
  connection_->sever();
  for (const Way way : told) connection_->send(way, {Packet::Kind::close});
}

bool WorkerHost::is_clean() const {
  return machine_->is_clean() && executor_->running() == 0 && executor_->waiting() == 0;
}

void WorkerHost::dial() {
  connection_ = std::make_shared<Connection>(world_, route, coordinator_, *this);
  connection_->worker_name = name();
  connection_->worker_boot = plan.self.boot;
  connection_->send(Way::up, {Packet::Kind::open});
  after(dial_timeout, [this, dialled = connection_] {
    if (connection_ == dialled && !open_) hang_up();
  });
}

void WorkerHost::hang_up() {
  if (!connection_) return;
  std::exchange(connection_, nullptr)->send(Way::up, {Packet::Kind::close});
  if (std::exchange(open_, false)) tell(exec::LinkClosed{});
  const Duration backoff = std::min(longest_backoff, first_backoff * (1 << std::min(failed_dials_++, 10U)));
  after(backoff / 2 + world_.random.up_to(backoff / 2), [this] { dial(); });
}

void WorkerHost::arrive(const ConnectionPtr& connection, Packet packet) {
  deliver([this, connection, packet = std::move(packet)] {
    if (connection == connection_) receive(packet);
  });
}

void WorkerHost::receive(const Packet& packet) {
  if (packet.kind == Packet::Kind::close) return hang_up();
  if (packet.kind == Packet::Kind::open) {
    open_ = true;
    connection_->stall(Way::up, std::exchange(next_hello_delay, {}));
    return tell(exec::LinkOpened{});
  }
  for (std::string_view frame = packet.bytes; !frame.empty();) {
    auto message = decode_front<wire::ToWorker>(frame);
    if (std::holds_alternative<wire::Welcome>(message)) failed_dials_ = 0;
    if (world_.tracing && packet.kind == Packet::Kind::frame) trace("hears " + show(message));
    tell(exec::Received{message});
    // After a long silence the executor hangs up, and takes no notice of what lay in the socket.
    if (executor_->joined()) auditor_.worker_received(record_, message);
  }
  record_.heard_as_of = std::max(record_.heard_as_of, packet.complete_as_of);
}

TimePoint WorkerHost::step() {
  const exec::Effects effects = executor_->step(clock());
  send(effects);
  for (const exec::Action& action : effects.actions) {
    std::visit(Overloaded{
                   [&](const exec::HangUp& order) {
                     trace("hangs up: " + order.reason);
                     expect(order.reason.starts_with("heard nothing"), "the coordinator keeps to the protocol");
                     hang_up();
                   },
                   [&](const exec::Quit& quit) {
                     trace(quit.error ? quit.error->what() : "has drained");
                     kill();
                     if (on_exit) on_exit();
                   },
                   [&](const auto& work) { machine_->perform(work); },
               },
               action);
  }
  return effects.wake;
}

void WorkerHost::send(const exec::Effects& effects) {
  if (!open_) return;
  for (const wire::Pong& pong : effects.pongs) {
    connection_->send(Way::up, {Packet::Kind::urgent_frame, encode(wire::FromWorker(pong))});
  }
  std::string frame;
  for (const wire::FromWorker& message : effects.messages) {
    if (world_.tracing) trace("says " + show(message));
    if (const auto* hello = std::get_if<wire::Hello>(&message)) last_hello_ = *hello;
    auditor_.worker_sent(record_, message);
    encode_to(frame, message);
    if (frame.size() >= limits::frame_target || world_.random.chance(frame_splits)) {
      connection_->send(Way::up, {.bytes = std::exchange(frame, {})});
    }
  }
  if (!frame.empty()) connection_->send(Way::up, {.bytes = std::move(frame)});
}

}  // namespace dorami::sim
