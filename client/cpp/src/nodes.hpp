// What the client's parts share: the settings, the transport, and the node in use.
#pragma once

#include <random>

#include "lobbynode/client.hpp"

namespace lobbynode::client::detail {

using namespace std::chrono_literals;
using api::json::Document;
using api::json::Value;

Error unavailable(std::string message);
Error bad_request(std::string message);
// Reads an error that a node has given.
Error refusal(Value error);

// 128 random bits, in hex.
std::string random_id();

// Checks the options, and takes off the spaces and slashes that people leave on them.
Error tidy(Options& options);

class Nodes {
 public:
  Nodes(Options tidied, std::unique_ptr<Transport> transport);

  const Options options;
  const std::unique_ptr<Transport> transport;

  Time now() const { return transport->now(); }
  Channel new_channel() { return ++last_channel_; }
  const std::string& current() const { return options.nodes[index_]; }
  std::size_t index() const { return index_; }
  std::size_t after(std::size_t index) const { return (index + 1) % options.nodes.size(); }
  void use(std::size_t index) { index_ = index; }
  void move_on() { use(after(index_)); }
  // The pause after so many failures in a row. It is random, so that a dead node's clients do not return as one.
  api::Duration pause(const Error& last, int failures, api::Duration longest);

 private:
  std::minstd_rand random_{std::random_device()()};
  std::size_t index_;
  Channel last_channel_ = 0;
};

}  // namespace lobbynode::client::detail
