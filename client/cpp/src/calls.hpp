// Turns each call into attempts, until one is answered or the time for retries is up.
#pragma once

#include "link.hpp"
#include "request.hpp"

namespace lobbynode::client::detail {

class Calls {
 public:
  Calls(Nodes& nodes, Link& link) : nodes_(nodes), link_(link) {}

  enum class Over { Socket, Http };
  CallId begin(Over over, std::string_view method, std::string_view json, Callback<std::string> done);
  void cancel(CallId id);
  // Fails every call, now and later.
  void end(const Error& why);
  const Error& ended() const { return ended_; }

  // The room is the last that the socket has pushed.
  void take_reply(Value frame, const api::Room& room);
  void take(const Arrival& arrival);
  void socket_lost(const Error& why);
  // Sends again what the socket from before a move has left unanswered.
  void departed();
  void tick();

  // The game's code runs only in run_callbacks, where nothing of the client's is half done.
  void later(std::function<void()> callback) { callbacks_.push_back(std::move(callback)); }
  void run_callbacks();

  Latencies latencies;

 private:
  struct Moment {
    Time steady;
    std::chrono::system_clock::time_point wall;
  };
  struct Call {
    CallId id = 0;
    Over over = Over::Socket;
    Request request;
    Callback<std::string> done;
    std::uint64_t attempt = 0;  // the frame's ID or the HTTP channel, or 0 between attempts
    Moment sent{};
    std::optional<Moment> doubt;  // when the first attempt that may have taken effect was sent
    Time due{};                   // for the next attempt, or for giving this one up
    Time give_up_at = Time::max();
    api::Duration patience{};
    int failures = 0;
    bool finished = false;
  };

  Call* find(Over over, std::uint64_t attempt);
  void advance(Call& call);
  void attempt(Call& call);
  void abandon_attempt(Call& call);
  void attempt_failed(Call& call, const Error& error);
  void give_up(Call& call, Error error);
  void finish(Call& call, Error error, std::string body = "{}");
  std::uint32_t age_ms(const Call& call) const;

  Nodes& nodes_;
  Link& link_;
  std::list<Call> calls_;
  std::vector<std::function<void()>> callbacks_;
  CallId last_id_ = 0;
  Error ended_;
};

}  // namespace lobbynode::client::detail
