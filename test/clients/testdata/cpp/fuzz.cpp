// Feeds the client mutated frames and requests. Whatever it keeps or sends must still be JSON, and its index true.
#include <iterator>
#include <random>

#include "checks.hpp"

namespace {

constexpr std::string_view kFrames[] = {
    R"({"update":{"room":{"id":"r","version":"5","state":"ROOM_STATE_WAITING","timeLeft":"59.5s","createdAt":"2027-01-04T12:00:00.25Z",)"
    R"("ownerId":"ana","members":[{"playerId":"ana","team":1},{"playerId":"ben"},{"playerId":"ana"}],"metadata":{"a":"b"}}}})",
    R"({"update":{"delta":{"since":"5","version":"6","room":{"id":"r","members":[{"playerId":"x"}]},"left":["ben"],"removedKeys":["a"],)"
    R"("joined":[{"playerId":"cy"}],"changed":[{"playerId":"ana"}],"flags":[{"playerIds":["ana"],"ready":true}],"queue":{"waited":"-1.001s"}}}})",
    R"({"update":{"session":{"playerId":"ana","roomId":"r","instanceId":"i"}}})",
    R"({"update":{"ticket":{"instanceId":"i","port":57000,"ports":{"query":1}}}})",
    R"({"update":{"messages":{"roomId":"r","messages":[{"number":1,"text":"hi"}]}}})",
    R"({"move":{"below":7,"tries":2}})",
    R"({"id":2,"body":{"created":true,"result":{"x":1.5e3,"y":0.30000000000000004}},"pushedRoomId":"r"})",
    R"({"id":2,"error":{"code":"resource_exhausted","reason":"rate_limited","retryAfter":"0.020s"}})",
};

constexpr std::string_view kSplinters[] = {
    "\"", "\\", "{", "}", "[", "]", ":", ",", "\\u0000", "\\ud800", "\xFF", "null", "-", ".", "0", "e-400", "e308", "99999", "9223372036854775807",
};

std::string mutant(std::minstd_rand& random) {
  std::string text(kFrames[random() % std::size(kFrames)]);
  for (auto edits = random() % 3; edits > 0; edits--) {
    const std::size_t at = random() % text.size(), cut = random() % 3;
    text.replace(at, cut, kSplinters[random() % std::size(kSplinters)]);
  }
  return text;
}

}  // namespace

void fuzz(std::uint32_t seed, int runs) {
  std::minstd_rand random(seed);
  int rooms = 0;
  for (int run = 0; run < runs; ++run) {
    Scene s;
    s.client->call_json("JoinOrCreateRoom", mutant(random), [](const Error&, const std::string&) {});
    CHECK(api::json::Document(s.script->sent).problem().empty());
    for (int i = 0; i < 8 && s.script->socket != 0; ++i) {
      s.push(mutant(random));
      const api::Room* room = s.client->room();
      if (!room) continue;
      ++rooms;
      CHECK(api::json::Document(api::to_json(*room)).problem().empty());
      for (const api::Member& member : room->members) CHECK(s.client->member(member.player_id) == &member);
    }
  }
  CHECK(rooms > runs / 20);
}
