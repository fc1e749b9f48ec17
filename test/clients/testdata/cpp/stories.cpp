#include <cmath>

#include "checks.hpp"

namespace {

std::string types(const std::vector<Event>& events) {
  std::string all;
  for (const Event& event : events) all += std::to_string(static_cast<int>(event.type)) + " ";
  return all;
}

Error start_error(Options options) {
  Error error;
  const auto client = Client::start(options, std::make_unique<Script>(), error);
  CHECK(!client == bool(error));
  return error;
}

void wrong_options_are_named() {
  Options options;
  options.guest = true;
  CHECK(has(start_error(options).message, "nodes is empty"));
  for (const char* url : {"", "a.test", "ws://a.test", "http://", "http:///x", "http://u:secret@a.test", "http://a.test/?x", "http://a.test/\r\nX: y"}) {
    options.nodes = {"http://a.test", url};
    CHECK(has(start_error(options).message, "nodes[1]") && !has(start_error(options).message, "secret"));
  }
  options.nodes = {"\xEF\xBB\xBF HTTPS://a.test/lobby/\r\n"};
  CHECK(!start_error(options));
  options.token = "jwt";
  CHECK(has(start_error(options).message, "exactly one"));
  options.guest = false;
  options.ping_after = 0s;
  CHECK(has(start_error(options).message, "ping_after"));
}

void a_token_login_names_its_issuer() {
  Options options;
  options.nodes = {"http://a.test"};
  options.token = " jwt\n";
  options.login = "epic";
  options.version = "7";
  auto* script = new Script;
  Error error;
  const auto client = Client::start(options, std::unique_ptr<Transport>(script), error);
  CHECK(has(script->sent, R"("token":"jwt")") && has(script->sent, R"("login":"epic")") && has(script->sent, R"("version":"7")"));
  // A captive portal answers 200 to anything.
  script->deliver({script->request, Arrival::Response, "{}", 200});
  CHECK(client->poll().empty() && script->socket == 0);
}

// Each of these would make a node close the socket, and every other node in turn.
void a_bad_request_is_never_sent() {
  Scene s;
  const int sends = s.script->sends;
  std::string reasons;
  const auto note = [&](const Error& error, const std::string&) { reasons += error.reason + (error.outcome_unknown ? "? " : " "); };
  api::CreateRoomRequest text, value;
  text.name = "\xC3";
  value.member.preferences["map"].text = R"(1,"other":2)";
  api::ListRoomsRequest number;
  number.compare["skill"].above = NAN;
  const std::string deep = R"({"a":)" + std::string(100'000, '[') + std::string(100'000, ']') + "}";
  for (const std::string& json : {api::to_json(text), api::to_json(value), api::to_json(number), deep, std::string(R"({"name":"\udc00"})"), std::string("[]")}) {
    s.client->call_json("CreateRoom", json, note);
  }
  s.client->call_json("CreateRoom", std::string(300'000, ' '), note);
  s.client->call_json("BanPlayer", "{}", note);
  CHECK(reasons.empty());  // Callbacks wait for poll.
  s.client->poll();
  CHECK(reasons == "bad_request bad_request bad_request bad_request bad_request bad_request too_large unknown_method ");
  CHECK(s.script->sends == sends);
}

void a_request_has_only_what_is_set() {
  api::SetTeamRequest request;
  request.room_id = "0";
  request.team = 0;
  CHECK(api::to_json(request, false) == R"({"roomId":"0","team":0})");
}

void awkward_values_survive() {
  Scene s;
  s.update("room", R"({"id":"r","version":"18446744073709551615","state":"ROOM_STATE_LATER","later":[{}],"timeLeft":"1.5s",)"
                   R"("createdAt":"2028-02-29T23:59:59.25Z","metadata":{"a\u0000b":"\ud83c\udfae"}})");
  const api::Room& room = *s.client->room();
  CHECK(room.version == UINT64_MAX && room.state == api::RoomState::Unspecified && room.time_left == 1500ms);
  CHECK(api::json::Document("[0.9868011474609375,0e-400,1e-400,-7]").root().text() == "[0.9868011474609375,0.0,0.0,-7]");
  CHECK(room.created_at->time_since_epoch() == 1835481599250ms);
  CHECK(room.metadata.at(std::string("a\0b", 3)) == "\xF0\x9F\x8E\xAE");
}

void each_change_has_its_event() {
  Scene s;
  CHECK(types(s.update("room", R"({"id":"r","version":"1"})")) == "5 ");
  CHECK(types(s.update("delta", R"({"since":"1","version":"2","queue":{"step":"searching"}})")) == "5 6 ");
  CHECK(types(s.update("session", R"({"playerId":"ana","roomId":"r"})")).empty());
  CHECK(types(s.update("session", R"({"playerId":"ana","roomId":"r","invitations":[{"roomId":"x"}]})")) == "4 7 ");
  CHECK(types(s.update("ticket", R"({"instanceId":"i"})")) == "8 ");
  CHECK(types(s.update("session", R"({"playerId":"ana"})")) == "4 7 5 6 ");
}

void a_node_that_is_behind_takes_no_room_back() {
  Scene s;
  s.update("room", R"({"id":"r","version":"5","members":[{"playerId":"ana"},{"playerId":"ben"}]})");
  s.update("delta", R"({"since":"6","version":"7"})");  // which does not suit, and costs the socket
  CHECK(s.client->node().empty());
  s.connect();
  CHECK(s.update("room", R"({"id":"r","version":"3","members":[{"playerId":"ana"}]})").empty());
  CHECK(s.update("delta", R"({"since":"3","version":"4","joined":[{"playerId":"cy"}]})").empty());
  CHECK(s.client->room()->version == 5 && s.client->member("ben") && !s.client->member("cy"));
  s.update("delta", R"({"since":"4","version":"6","joined":[{"playerId":"ana"}]})");
  CHECK(!s.client->member("ben") && s.client->room()->members.size() == 2 && s.client->room()->members.back().player_id == "ana");
}

void a_game_that_stalls_blames_no_node() {
  Scene s;
  s.pass(10min);
  CHECK(!s.client->node().empty() && s.script->sent == R"({"id":1})");
  s.script->time += 10min;
  CHECK(s.push(R"({"id":1})").empty());
  s.pass(3s);
  s.pass(3s);
  CHECK(s.client->node().empty());
}

void a_refusal_after_a_lost_answer_claims_nothing() {
  Scene s;
  Error got;
  const CallId call = s.client->call_json("CreateRoom", "", [&](const Error& error, const std::string&) { got = error; });
  const std::string first = s.script->sent, body = first.substr(first.find("\"body\""), 55);
  CHECK(has(first, R"("ageMs":0)") && has(body, "requestId"));
  s.reply(R"("error":{"code":"deadline_exceeded","reason":"deadline_exceeded"})");
  s.pass(1s);
  CHECK(has(s.script->sent, body) && !has(s.script->sent, R"("ageMs":0)"));
  s.reply(R"("error":{"code":"resource_exhausted","reason":"rate_limited","retryAfter":"20s"})");
  CHECK(!got);
  s.client->cancel(call);
  s.client->poll();
  CHECK(got.code == "canceled" && got.outcome_unknown);
}

void a_callback_may_play_again() {
  Scene s;
  std::string reasons;
  const auto note = [&](const Error& error, const api::Ticket&) { reasons += error.reason + " "; };
  s.client->play("duel", [&](const Error& error, const api::Ticket& ticket) {
    note(error, ticket);
    s.client->play("other", note);
  });
  s.client->play("duel", note);
  s.client->poll();
  s.reply(R"("error":{"code":"not_found","reason":"mode_not_found"})");
  CHECK(reasons == "wrong_state mode_not_found " && has(s.script->sent, "other"));
}

void an_outage_ends_no_search() {
  Scene s;
  Error got;
  bool over = false;
  s.client->play("duel", [&](const Error& error, const api::Ticket&) { got = error, over = true; });
  s.client->poll();
  s.reply(R"("body":{"room":{"id":"r","version":"1"}})");
  s.update("room", R"({"id":"r","version":"2","state":"ROOM_STATE_IN_GAME"})");
  CHECK(has(s.script->sent, "GetJoinTicket"));
  for (int second = 0; second < 200; ++second) s.pass(1s);
  CHECK(!over);
  s.client->cancel_play();
  for (int second = 0; second < 200; ++second) s.pass(1s);
  CHECK(got.outcome_unknown);
}

void a_room_that_may_be_left_behind_is_owned_up_to() {
  Scene s;
  Error got;
  s.client->play("duel", [&](const Error& error, const api::Ticket&) { got = error; });
  s.client->poll();
  s.reply(R"("body":{"room":{"id":"r","version":"1"}})");
  s.update("room", R"({"id":"r","version":"2","state":"ROOM_STATE_WAITING","lastReason":"queue_timeout"})");
  CHECK(has(s.script->sent, "LeaveRoom"));
  for (int second = 0; second < 200; ++second) s.pass(1s);
  CHECK(got.outcome_unknown);
}

void a_seat_that_has_just_gone_costs_the_request_id() {
  Scene s;
  s.client->play_json(R"({"mode":"duel","member":{"preferences":{"map":["a",1]}},"requestId":"mine"})", nullptr);
  s.client->poll();
  CHECK(has(s.script->sent, "mine"));
  s.reply(R"("error":{"code":"failed_precondition","reason":"already_in_match"})");
  s.reply(R"("error":{"code":"failed_precondition","reason":"no_seat"})");
  s.pass(1s);
  CHECK(has(s.script->sent, "duel") && has(s.script->sent, R"({"map":["a",1]})") && !has(s.script->sent, "mine"));
}

void a_peer_hosted_game_is_touched_each_minute() {
  Scene s;
  s.update("room", R"({"id":"r","version":"1","ownerId":"ana","state":"ROOM_STATE_IN_GAME"})");
  int touches = 0;
  for (int second = 0; second < 150; ++second) {
    touches += has(s.script->sent, "TouchRoom");
    if (has(s.script->sent, "TouchRoom")) s.reply(R"("body":{"room":{"timeLeft":"600s"}})");
    s.script->sent.clear();
    s.script->time += 1s;
    s.push(R"({"id":1})");
  }
  CHECK(touches == 3);
}

void a_move_loses_no_call_and_takes_no_session_back() {
  Scene s;
  const Channel first = s.script->socket;
  const std::string node(s.client->node());
  int answers = 0;
  for (const char* name : {R"({"name":"answered"})", R"({"name":"unanswered"})"}) {
    s.client->call_json("CreateRoom", name, [&](const Error& error, const std::string&) { answers += !error; });
  }
  s.push(R"({"move":{"below":7,"tries":3}})");
  s.client->poll();
  CHECK(s.script->socket != first && has(s.script->sent, R"("below":7)"));
  CHECK(s.push(R"({"error":{"code":"resource_exhausted","reason":"overloaded"}})").empty());
  CHECK(s.update("session", R"({"playerId":"ana"})").empty() && s.client->session().room_id == "r" && s.client->node() == node);
  CHECK(s.update("session", R"({"playerId":"ana","roomId":"r"})").empty() && s.client->node() != node && has(s.script->sent, "moved"));

  s.script->deliver({first, Arrival::Message, R"({"update":{"session":{"playerId":"ana"}}})"});
  s.script->deliver({first, Arrival::Message, R"({"id":2,"body":{}})"});
  s.script->deliver({first, Arrival::Closed});
  CHECK(s.client->poll().empty() && answers == 1);
  s.pass(1s);
  CHECK(has(s.script->sent, "unanswered"));
  s.reply(R"("body":{})");
  CHECK(answers == 2);
}

}  // namespace

void check_stories() {
  wrong_options_are_named();
  a_token_login_names_its_issuer();
  a_bad_request_is_never_sent();
  a_request_has_only_what_is_set();
  awkward_values_survive();
  each_change_has_its_event();
  a_node_that_is_behind_takes_no_room_back();
  a_game_that_stalls_blames_no_node();
  a_refusal_after_a_lost_answer_claims_nothing();
  a_callback_may_play_again();
  an_outage_ends_no_search();
  a_room_that_may_be_left_behind_is_owned_up_to();
  a_seat_that_has_just_gone_costs_the_request_id();
  a_peer_hosted_game_is_touched_each_minute();
  a_move_loses_no_call_and_takes_no_session_back();
}
