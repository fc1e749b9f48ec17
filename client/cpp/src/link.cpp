#include "link.hpp"

namespace lobbynode::client::detail {
namespace {

// The first frame and every ping have this ID, and the answer to each reads as a ping does.
constexpr std::uint32_t kOwnFrame = 1;
constexpr std::string_view kPing = R"({"id":1})";
// A socket that lasts this long resets the back-off. One that is cut at once does not.
constexpr auto kSteady = 5s;

}  // namespace

void Link::start(std::string session_token) {
  session_token_ = std::move(session_token);
  due_ = nodes_.now();
  give_up_at_ = due_ + nodes_.options.retry_for;
}

void Link::stop() {
  if (channel_ != 0) nodes_.transport->close(channel_);
  if (move_.channel != 0) nodes_.transport->close(move_.channel);
  channel_ = 0;
  move_ = {};
  live_ = may_ping_ = false;
  due_ = Time::max();
}

// Each wait counts from the poll that began it, so a game that stops polling for a while blames no node.
void Link::tick() {
  const Time now = nodes_.now();
  if (now >= move_.due) advance_move();
  if (now < due_) return;
  if (channel_ == 0) {
    last_frame_ = last_left_behind_ = kOwnFrame;
    dialed_at_ = now;
    due_ = now + 2 * nodes_.options.ping_after;
    channel_ = dial(nodes_.current());
  } else if (may_ping_) {
    may_ping_ = false;
    due_ = now + nodes_.options.ping_after;
    nodes_.transport->send(channel_, kPing);
  } else {
    drop(unavailable(nodes_.current() + " is silent"));
  }
}

Channel Link::dial(const std::string& node) {
  const Channel channel = nodes_.new_channel();
  nodes_.transport->open(channel, "ws" + node.substr(4) + "/v1/socket");
  return channel;
}

void Link::greet(Channel channel, std::uint32_t below) {
  const std::string wish = below == 0 ? "" : R"(,"below":)" + std::to_string(below);
  nodes_.transport->send(channel, R"({"id":1,"deltas":true,"movable":true,"credential":)" + api::to_json(session_token_) + wish + "}");
}

void Link::take(const Arrival& arrival) {
  if (arrival.channel == move_.channel) return take_in_move(arrival);
  if (arrival.channel != channel_) return;
  if (arrival.kind == Arrival::Opened) {
    due_ = nodes_.now() + 2 * nodes_.options.ping_after;
    greet(channel_, 0);
  } else if (arrival.kind != Arrival::Message) {
    drop(unavailable(nodes_.current() + ": " + arrival.text));
  } else if (arrival.text == kPing) {
    heard();  // without parsing it, which would allocate
  } else {
    read_frame(arrival.text);
  }
}

// A node that answers pings but never brings the session is no use.
void Link::heard() {
  if (!live_) return;
  may_ping_ = true;
  due_ = nodes_.now() + nodes_.options.ping_after;
}

void Link::read_frame(const std::string& text) {
  const Document document(text);
  const Value frame = document.root();
  if (!frame.is_object()) return drop(unavailable(nodes_.current() + " sent a frame that could not be read"));
  std::uint32_t id = 0;
  frame["id"].read(id);
  if (!live_ && frame["update"]) {
    live_ = true;
    give_up_at_ = Time::max();
    owner_.on_connected();
  }
  heard();
  if (frame["update"]) {
    owner_.on_update(frame["update"]);
  } else if (id > kOwnFrame) {
    owner_.on_reply(frame);
  } else if (frame["error"]) {
    drop(refusal(frame["error"]));
  } else if (frame["move"]) {
    begin_move(frame["move"]);
  }
}

void Link::begin_move(Value asked) {
  if (!live_ || move_.channel != 0) return;
  asked["below"].read(move_.below);
  asked["tries"].read(move_.tries);
  move_.node = nodes_.index();
  advance_move();
}

// Gives up the socket that is not in use, and makes the next try if one is due.
void Link::advance_move() {
  if (move_.channel != 0) nodes_.transport->close(move_.channel);
  if (move_.taken_over) owner_.on_departed();
  if (move_.taken_over || move_.tries == 0) {
    move_ = {};
    return;
  }
  --move_.tries;
  move_.node = nodes_.after(move_.node);
  move_.due = nodes_.now() + 2 * nodes_.options.ping_after;
  move_.channel = dial(nodes_.options.nodes[move_.node]);
}

void Link::take_in_move(const Arrival& arrival) {
  if (arrival.kind == Arrival::Opened && !move_.taken_over) return greet(move_.channel, move_.below);
  if (arrival.kind != Arrival::Message) return advance_move();
  const Document document(arrival.text);
  const Value frame = document.root();
  std::uint32_t id = 0;
  frame["id"].read(id);
  if (move_.taken_over && id > kOwnFrame) return owner_.on_reply(frame);
  if (frame["error"]) return advance_move();
  if (move_.taken_over || !frame["update"]) return;
  // It must begin where the old socket has got to. Otherwise either could be behind, and the session might go back.
  if (!owner_.is_present_session(frame["update"])) return advance_move();

  nodes_.transport->send(channel_, R"({"id":1,"moved":true})");
  std::swap(channel_, move_.channel);
  move_.taken_over = true;
  move_.due = nodes_.now() + 2 * nodes_.options.ping_after;
  last_left_behind_ = last_frame_;
  nodes_.use(move_.node);
  heard();
}

void Link::drop(const Error& why) {
  if (why.code == "unauthenticated") return owner_.end(why);
  const bool was_live = live_;
  const Time now = nodes_.now();
  stop();
  if (was_live && now - dialed_at_ > kSteady) failures_ = 0;
  due_ = now + nodes_.pause(why, failures_++, 3s);
  if (due_ > give_up_at_) return owner_.end(why);
  nodes_.move_on();
  if (was_live) owner_.on_disconnected(why);
}

std::uint32_t Link::send(const char* method, const std::string& body, std::optional<std::uint32_t> age_ms) {
  std::string frame = R"({"id":)" + std::to_string(++last_frame_) + R"(,"method":")" + method + R"(","body":)" + body;
  if (age_ms) frame += R"(,"ageMs":)" + std::to_string(*age_ms);
  nodes_.transport->send(channel_, frame + "}");
  return last_frame_;
}

}  // namespace lobbynode::client::detail
