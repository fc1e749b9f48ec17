#include "calls.hpp"

#include <algorithm>

namespace lobbynode::client::detail {
namespace {

constexpr std::size_t kMaxCalls = 1024;

// Patience doubles with each attempt that runs out of it. The longest lets a lost
// answer be asked for again while it is still stored.
constexpr api::Duration kLoginPatience = 5s, kSocketPatience = 10s, kLongestPatience = 30s;

// These refuse one attempt at the door, and say nothing of what became of an earlier one.
bool turned_away(const Error& error) { return error.reason == "rate_limited" || error.reason == "overloaded"; }

// Only an error with a reason is a node's. A proxy's says nothing of what became of the call.
Error http_refusal(const std::string& node, const Arrival& response, Value body) {
  Error error = refusal(body);
  for (std::size_t i = 0; i < body["details"].items(); ++i) {
    const Value detail = body["details"].item(i);
    if (detail["type"].string() != "lobby.v1.ErrorReason") continue;
    api::ErrorReason given;
    detail["debug"].read(given);
    error.reason = given.reason;
    error.retry_after = given.retry_after;
    error.penalty = given.penalty;
  }
  return error.reason.empty() ? unavailable(node + " gave HTTP " + std::to_string(response.status) + ", and not a node's answer") : error;
}

}  // namespace

CallId Calls::begin(Over over, std::string_view method, std::string_view json, Callback<std::string> done) {
  Call call;
  call.id = ++last_id_;
  call.over = over;
  call.done = std::move(done);
  call.patience = over == Over::Http ? kLoginPatience : kSocketPatience;
  Error error = ended_ ? ended_ : prepare(method, json, latencies, call.request);
  if (!error && calls_.size() >= kMaxCalls) error = {"resource_exhausted", "overloaded", std::to_string(kMaxCalls) + " calls are pending already"};
  if (error) {
    error.outcome_unknown = false;
    finish(call, std::move(error));
  } else {
    advance(calls_.emplace_back(std::move(call)));
  }
  return last_id_;
}

void Calls::cancel(CallId id) {
  for (Call& call : calls_) {
    if (call.id == id && !call.finished) give_up(call, {"canceled", "canceled", "the call was canceled"});
  }
}

void Calls::end(const Error& why) {
  ended_ = why;
  for (Call& call : calls_) {
    if (!call.finished) give_up(call, why);
  }
}

void Calls::tick() {
  calls_.remove_if([](const Call& call) { return call.finished; });
  for (Call& call : calls_) advance(call);
}

void Calls::run_callbacks() {
  std::vector<std::function<void()>> due;
  due.swap(callbacks_);
  for (const auto& callback : due) callback();
}

void Calls::advance(Call& call) {
  const Time now = nodes_.now();
  if (call.finished || now < call.due) return;
  if (call.attempt != 0) {
    call.patience = std::min(2 * call.patience, kLongestPatience);
    attempt_failed(call, unavailable("no answer came from " + nodes_.current() + " in time"));
  } else if (call.over == Over::Http || link_.live()) {
    attempt(call);
  } else if (!link_.session_token().empty()) {  // Until then, the login's own time is running.
    call.give_up_at = std::min(call.give_up_at, now + nodes_.options.retry_for);
    if (now > call.give_up_at) give_up(call, unavailable("no node is connected"));
  }
}

void Calls::attempt(Call& call) {
  const api::Method& method = call.request.method;
  call.sent = {nodes_.now(), std::chrono::system_clock::now()};
  call.due = call.sent.steady + call.patience;
  if (call.over == Over::Socket) {
    call.attempt = link_.send(method.path, call.request.body(), method.write ? std::optional(age_ms(call)) : std::nullopt);
    return;
  }
  HttpRequest request{"POST", nodes_.current() + "/" + method.path, {}, call.request.body()};
  request.headers.emplace_back("Content-Type", "application/json");
  request.headers.emplace_back("Lobby-Age-Ms", std::to_string(age_ms(call)));
  call.attempt = nodes_.new_channel();
  nodes_.transport->fetch(call.attempt, request);
}

// With this, a node refuses a retry that has outlived its answer. It asks both
// clocks, as the steady one can stand still while a device sleeps.
std::uint32_t Calls::age_ms(const Call& call) const {
  if (!call.doubt) return 0;
  const auto steady = std::chrono::duration_cast<api::Duration>(nodes_.now() - call.doubt->steady);
  const auto wall = std::chrono::duration_cast<api::Duration>(std::chrono::system_clock::now() - call.doubt->wall);
  return static_cast<std::uint32_t>(std::min<std::int64_t>(std::max(steady, wall).count() + 1, UINT32_MAX));
}

Calls::Call* Calls::find(Over over, std::uint64_t attempt) {
  for (Call& call : calls_) {
    if (call.over == over && call.attempt == attempt) return &call;
  }
  return nullptr;
}

void Calls::take_reply(Value frame, const api::Room& room) {
  std::uint32_t id = 0;
  frame["id"].read(id);
  Call* call = find(Over::Socket, id);
  if (!call) return;
  if (frame["error"]) {
    const Error error = refusal(frame["error"]);
    attempt_failed(*call, error);
    // A node that is cut off from the others still answers pings.
    if (error.code == "unauthenticated" || (error.code == "unavailable" && nodes_.options.nodes.size() > 1 && !link_.left_behind(id))) link_.drop(error);
    return;
  }
  const Value body = frame["body"];
  std::string text = body.is_object() ? body.text() : "{}";
  if (const auto pushed = frame["pushedRoomId"].string(); !pushed.empty() && call->done) {
    // The answer to a retry has its room.
    if (pushed != room.id || link_.left_behind(id)) return attempt_failed(*call, unavailable("the player changed rooms or nodes just before the reply"));
    api::json::Writer whole(true);
    whole.out = "{";
    whole("room", room);
    for (std::size_t i = 0; i < body.entries(); ++i) {
      if (body.key(i) == "room") continue;
      whole.key(body.key(i));
      whole.out += body.entry(i).text();
    }
    text = whole.out + "}";
  }
  finish(*call, {}, std::move(text));
}

void Calls::take(const Arrival& arrival) {
  Call* call = find(Over::Http, arrival.channel);
  if (!call) return;
  if (arrival.kind != Arrival::Response) return attempt_failed(*call, unavailable(nodes_.current() + ": " + arrival.text));
  const Document body(arrival.text);
  // Only logins go over HTTP.
  if (arrival.status == 200 && !body.root()["sessionToken"].string().empty()) return finish(*call, {}, arrival.text);
  attempt_failed(*call, http_refusal(nodes_.current(), arrival, body.root()));
}

// Why a socket closed is no answer to the calls that were on it.
void Calls::socket_lost(const Error& why) {
  for (Call& call : calls_) {
    if (call.over == Over::Socket && call.attempt != 0) attempt_failed(call, unavailable("the socket was lost: " + why.message));
  }
}

void Calls::departed() {
  for (Call& call : calls_) {
    if (call.over == Over::Socket && call.attempt != 0 && link_.left_behind(call.attempt)) attempt_failed(call, unavailable("the socket has moved"));
  }
}

void Calls::attempt_failed(Call& call, const Error& error) {
  if (error.outcome_unknown && !call.doubt) call.doubt = call.sent;
  if (error.outcome_unknown && call.over == Over::Http) nodes_.move_on();
  abandon_attempt(call);
  if (error.code == "unauthenticated" && call.over == Over::Socket) return give_up(call, error);
  if (error.reason == "outcome_unknown" || !(error.outcome_unknown || turned_away(error))) return finish(call, error);

  const Time now = nodes_.now();
  call.give_up_at = std::min(call.give_up_at, now + nodes_.options.retry_for);
  call.due = now + nodes_.pause(error, call.failures++, 1s);
  const bool too_long = !call.doubt && error.retry_after > nodes_.options.max_retry_after;
  if (too_long || call.due > call.give_up_at) return give_up(call, call.doubt ? unavailable(error.message) : error);
  // A refusal can be stored as the ID's answer.
  if (!call.doubt && call.request.own_id) call.request.request_id = random_id();
}

void Calls::abandon_attempt(Call& call) {
  if (call.over == Over::Http && call.attempt != 0) nodes_.transport->close(call.attempt);
  call.attempt = 0;
}

void Calls::give_up(Call& call, Error error) {
  error.outcome_unknown = call.doubt || call.attempt != 0;
  finish(call, std::move(error));
}

void Calls::finish(Call& call, Error error, std::string body) {
  abandon_attempt(call);
  call.finished = true;
  if (!call.done) return;
  later([done = std::move(call.done), error = std::move(error), body = std::move(body)] { done(error, body); });
}

}  // namespace lobbynode::client::detail
