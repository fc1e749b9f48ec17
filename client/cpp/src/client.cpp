#include "keeper.hpp"
#include "play.hpp"
#include "state.hpp"
#include "survey.hpp"

namespace lobbynode::client {

using detail::Calls;
using detail::Value;

struct Client::Impl final : detail::Link::Owner {
  Impl(Options options, std::unique_ptr<Transport> transport) : nodes(std::move(options), std::move(transport)) {}

  template <class Request> void log_in(Request request) {
    request.version = nodes.options.version;
    calls.begin(Calls::Over::Http, Request::kMethod.path, api::to_json(request, false), [this](const Error& error, const std::string& body) {
      if (error || calls.ended()) return end(error);
      link.start(std::string(detail::Document(body).root()["sessionToken"].string()));
    });
  }

  void on_update(Value update) override {
    if (!state.update(update)) link.drop(detail::unavailable(nodes.current() + " sent a delta for a room that it had not sent"));
  }
  void on_reply(Value frame) override { calls.take_reply(frame, state.pushed_room()); }
  void on_connected() override { state.tell(EventType::Connected); }
  void on_disconnected(const Error& why) override {
    state.tell(EventType::Disconnected);
    calls.socket_lost(why);
  }
  bool is_present_session(Value given) const override {
    api::Update update;
    given.read(update);
    return update.session && api::to_json(*update.session) == api::to_json(state.session());
  }
  void on_departed() override { calls.departed(); }
  void end(const Error& why) override {
    if (calls.ended()) return;
    link.stop();
    calls.end(why);
    state.tell(EventType::Ended);
  }

  void take_arrivals() {
    nodes.transport->collect(arrivals);
    for (const Arrival& arrival : arrivals) {
      link.take(arrival);
      calls.take(arrival);
      for (auto& survey : surveys) survey.take(arrival);
    }
    arrivals.clear();
  }

  void finish_surveys() {
    for (auto survey = surveys.begin(); survey != surveys.end();) {
      if (!survey->is_over()) {
        ++survey;
        continue;
      }
      survey->done({}, survey->finish());
      survey = surveys.erase(survey);
    }
  }

  detail::Nodes nodes;
  detail::Link link{nodes, *this};
  Calls calls{nodes, link};
  detail::State state;
  detail::Keeper keeper;
  std::list<detail::Play> plays;  // At most one is not finished.
  std::list<detail::Survey> surveys;
  std::vector<Arrival> arrivals;
};

std::unique_ptr<Client> Client::start(const Options& given, std::unique_ptr<Transport> transport, Error& error) {
  Options options = given;
  error = transport ? detail::tidy(options) : detail::bad_request("there is no transport");
  if (error) return nullptr;
  auto impl = std::make_unique<Impl>(options, std::move(transport));
  if (options.guest) {
    api::LoginAsGuestRequest request;
    request.guest_secret = options.guest_secret;
    impl->log_in(request);
  } else if (!options.token.empty()) {
    api::LoginWithTokenRequest request;
    request.token = options.token;
    request.login = options.login;
    impl->log_in(request);
  } else {
    impl->link.start(options.session_token);
  }
  return std::unique_ptr<Client>(new Client(std::move(impl)));
}

Client::Client(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}

Client::~Client() { impl_->end({"canceled", "canceled", "the client was closed"}); }

// What has arrived comes first, so that no timeout ends a wait that is already over.
std::vector<Event> Client::poll() {
  impl_->take_arrivals();
  impl_->calls.run_callbacks();
  impl_->link.tick();
  impl_->calls.tick();
  impl_->finish_surveys();
  if (!impl_->plays.empty()) impl_->plays.back().tick();
  impl_->plays.remove_if([](const detail::Play& play) { return play.finished(); });
  impl_->keeper.tick(*this, impl_->nodes);
  impl_->calls.run_callbacks();
  return impl_->state.take_events();
}

const api::GetSessionResponse& Client::session() const { return impl_->state.session(); }
const api::Room* Client::room() const { return impl_->state.room() ? &impl_->state.room()->get() : nullptr; }
const api::Member* Client::member(const std::string& player_id) const { return room() ? impl_->state.room()->member(player_id) : nullptr; }
const api::QueueStatus* Client::queue() const { return room() && room()->queue ? &*room()->queue : nullptr; }
const api::Ticket* Client::ticket() const { return impl_->state.ticket(); }
std::string_view Client::node() const { return impl_->link.live() ? std::string_view(impl_->nodes.current()) : ""; }
const Error& Client::ended() const { return impl_->calls.ended(); }
const std::string& Client::session_token() const { return impl_->link.session_token(); }
const std::string& Client::guest_secret() const { return impl_->nodes.options.guest_secret; }

CallId Client::call_json(std::string_view method, std::string_view request, Callback<std::string> done) {
  return impl_->calls.begin(Calls::Over::Socket, method, request, std::move(done));
}

void Client::cancel(CallId call) { impl_->calls.cancel(call); }

void Client::play(const api::QuickPlayRequest& request, Callback<api::Ticket> done) { play_json(api::to_json(request, false), std::move(done)); }

void Client::play_json(std::string_view request, Callback<api::Ticket> done) {
  if (impl_->plays.empty() || impl_->plays.back().finished()) {
    impl_->plays.emplace_back(*this, impl_->nodes, request, std::move(done));
  } else if (done) {
    impl_->calls.later([done] { done({"failed_precondition", "wrong_state", "an earlier play is still pending"}, {}); });
  }
}

void Client::play(std::string_view mode, Callback<api::Ticket> done) {
  api::QuickPlayRequest request;
  request.mode = mode;
  play(request, std::move(done));
}

void Client::cancel_play() {
  if (!impl_->plays.empty()) impl_->plays.back().cancel();
}

void Client::rejoin(Callback<std::optional<api::Ticket>> done) {
  call(api::GetJoinTicketRequest{}, [done = std::move(done)](const Error& error, const api::GetJoinTicketResponse& response) {
    if (done) done(error.reason == "no_seat" ? Error{} : error, error ? std::nullopt : std::optional(response.ticket));
  });
}

void Client::measure_regions(Callback<Latencies> done) {
  if (!done) done = [](const Error&, const Latencies&) {};
  const auto tell_room = [this, done](const Error&, const Latencies& measured) {
    if (measured.empty()) return done({}, measured);
    impl_->calls.latencies = measured;
    // Asked for, since the push of a room that was just entered may be on its way.
    call(api::GetSessionRequest{}, [this, done, measured](const Error& error, const api::GetSessionResponse& session) {
      if (error || session.room_id.empty()) return done(error, error ? Latencies() : measured);
      api::UpdateMemberRequest request;
      request.room_id = session.room_id;
      call(request, [done, measured](const Error& failure, const api::UpdateMemberResponse&) { done(failure, failure ? Latencies() : measured); });
    });
  };
  call(api::ListRegionsRequest{}, [this, done, tell_room](const Error& error, const api::ListRegionsResponse& response) {
    if (error) return done(error, {});
    impl_->surveys.emplace_back(impl_->nodes, response.regions, tell_room);
  });
}

void Client::keep_room_open(bool on) { impl_->keeper.keep_waiting_room = on; }

void Client::logout(std::function<void(const Error&)> done) {
  call(api::LogoutRequest{}, [this, done = std::move(done)](const Error& error, const api::LogoutResponse&) {
    impl_->end({"unauthenticated", "session_expired", "the player has logged out"});
    // The news that the session is over can overtake the answer.
    if (done) done(error.code == "unauthenticated" ? Error{} : error);
  });
}

}  // namespace lobbynode::client
