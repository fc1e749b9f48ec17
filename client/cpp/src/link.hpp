// Keeps one session's socket open to some node.
#pragma once

#include "nodes.hpp"

namespace lobbynode::client::detail {

class Link {
 public:
  class Owner {
   public:
    virtual void on_update(Value update) = 0;
    virtual void on_reply(Value frame) = 0;
    virtual void on_connected() = 0;
    virtual void on_disconnected(const Error& why) = 0;
    // Whether a new socket's first update is the session that the game has.
    virtual bool is_present_session(Value update) const = 0;
    // The socket from before a move has closed.
    virtual void on_departed() = 0;
    // The session is over, or the first connection has been given up.
    virtual void end(const Error& why) = 0;

   protected:
    ~Owner() = default;
  };

  Link(Nodes& nodes, Owner& owner) : nodes_(nodes), owner_(owner) {}

  void start(std::string session_token);
  void stop();
  void take(const Arrival& arrival);
  void tick();
  // Leaves the node for the next.
  void drop(const Error& why);

  // Whether the socket has brought the session, and so can take calls.
  bool live() const { return live_; }
  const std::string& session_token() const { return session_token_; }
  // Returns the ID that the reply will have.
  std::uint32_t send(const char* method, const std::string& body, std::optional<std::uint32_t> age_ms);
  // Whether the frame with this ID went to the socket from before a move.
  bool left_behind(std::uint64_t id) const { return id <= last_left_behind_; }

 private:
  // A move is a second socket, which may take over. The first then stays for its replies.
  struct Move {
    Channel channel = 0;  // the one of the two that is not in use, or 0
    bool taken_over = false;
    std::size_t node = 0;
    std::uint32_t below = 0, tries = 0;
    Time due = Time::max();  // to give that socket up
  };

  Channel dial(const std::string& node);
  void greet(Channel channel, std::uint32_t below);
  void read_frame(const std::string& text);
  void heard();
  void begin_move(Value asked);
  void advance_move();
  void take_in_move(const Arrival& arrival);

  Nodes& nodes_;
  Owner& owner_;
  std::string session_token_;
  Channel channel_ = 0;  // 0 between sockets
  bool live_ = false;
  bool may_ping_ = false;
  int failures_ = 0;
  std::uint32_t last_frame_ = 0, last_left_behind_ = 0;
  Move move_;
  Time dialed_at_;
  Time due_ = Time::max();  // to dial, to ping, or to give the node up
  Time give_up_at_ = Time::max();
};

}  // namespace lobbynode::client::detail
