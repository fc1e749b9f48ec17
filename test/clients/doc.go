// Package clients is the one suite that every client must pass. Its scenarios drive a small
// program in each language, called a driver, against real clusters:
//
//	make test-clients                                   # every language
//	go test -tags clients ./test/clients -drivers go,ts # some, once they are built
//
// # What a client does
//
// docs/socket.md has the frames, and the Go client is the model for what is left open here.
//
// Connecting. It logs in over HTTP, and then keeps one socket, which takes deltas and answers
// the node's pings. It counts as connected once the socket has brought the session. It starts
// with a random node, and moves to the next when its own refuses, closes, answers `unavailable`,
// or is silent for 2 or 3 s and as long again after a ping. An idle one that sees the node's pings
// may wait until one of those is late. The pause between tries is random,
// grows to 3 s at most, and includes any `retryAfter`. Only the first connection is ever given
// up. After that the client ends only when it is closed, or with `session_replaced`,
// `session_expired` or `bad_credentials`. Then every pending and later call fails.
//
// Moving. Its socket is `movable`, and it follows a `move` as docs/socket.md says. The game sees
// no outage, and no call fails.
//
// Calls. A request that has a `requestId` field is a write, and gets a random ID. While its
// outcome is unknown, it is sent again with that ID and its age (`ageMs`, or the header
// Lobby-Age-Ms), for about 45 s. An attempt over HTTP that has no answer in 10 s is made
// again. An answer with no reason in it is a proxy's, and says nothing of the outcome.
// `outcome_unknown` is final. A short `retryAfter` is waited out. An error has a code, a reason,
// and whether the outcome is unknown, which it is if any attempt may have taken effect and none
// has been answered. A reply's `pushedRoomId` is replaced by the room.
//
// State. The session with its invitations, the room with its queue, and the ticket can be read at
// any time, and each change is an event. A room never goes back to a lower version. It is
// forgotten when the session names another, and the ticket when the session names another
// instance. Messages and notifications are events, each once and in order, though a new socket
// repeats them, as does a return to one of the last 32 rooms. A game that is slow to take events
// ends on the newest state.
//
// Measuring regions sends the figures to the player's room, and with each later request that
// has a `member` with no latencies. docs/regions.md has the probes.
//
// Rejoin is GetJoinTicket, with `no_seat` as an answer and not an error. A game calls it as it
// starts, to get back into the match that it was playing.
//
// Play goes from a mode to a ticket:
//
//  1. Call QuickPlay. If it gets `already_in_match`, return the ticket of Rejoin, or try again
//     with a new ID if that gets `no_seat` or `wrong_state`. Any other error is Play's.
//  2. Follow the answer's room, from that version on. When it is in its game, return the ticket
//     of GetJoinTicket, or go on if that gets `no_seat` or `wrong_state`. When it is waiting,
//     fail with the code `no_match` and the room's `lastReason`. The game answers any offer
//     itself, with AcceptMatch.
//  3. While the pushed session does not name that room, call GetSession once a second. If that
//     does not name it either, return the ticket of Rejoin if there is one. Otherwise fail with
//     `no_match` and the `leftReason`, or `left` if that is empty.
//  4. A cancellation lets QuickPlay finish, and calls CancelStart. If that is refused and Rejoin
//     has a ticket, it came too late: return the ticket. Otherwise fail with `canceled`.
//  5. Before failing with `no_match` or `canceled`, call LeaveRoom, so that nothing is left behind.
//     If its outcome is unknown, fail with its error instead.
//
// KeepRoomOpen is a switch, and is off at first. While it is on and the player owns a waiting
// room that has a `timeLeft`, the client calls TouchRoom: at once, and again after a third of each
// answer's `timeLeft`, or a second after an error. Whatever the switch says, the owner of a
// peer-hosted game calls TouchRoom each minute.
//
// # What a driver does
//
// A driver is one player, and uses only its client's public API. It reads commands from its
// standard input and writes to its standard output, each as one line of JSON in UTF-8. The API's
// messages are in protobuf's JSON, and may leave out what is empty. When its input ends, it closes
// the client without logging out, frees what it has, and exits with status 0. Any other status
// fails the test, which then shows its standard error.
//
// A command has a number and a verb. The driver begins it and reads on, so several may be pending.
// Each gets one answer, with `ok` or with `error`:
//
//	→ {"id":2,"do":"call","method":"JoinRoom","request":{"code":"X7P33Q"}}
//	← {"id":2,"ok":{"room":{"id":"X7P33Q-tqn61902f",…}}}
//	← {"id":2,"error":{"code":"not_found","reason":"room_not_found","message":"…","outcomeUnknown":false}}
//
// These are the verbs, their other fields, and what `ok` holds:
//
//	login           nodes, guestSecret, retryForMs   {}, once it is connected
//	loginWithToken  nodes, token, login, retryForMs  {}, once it is connected
//	connect         nodes, sessionToken, retryForMs  {}, once it is connected
//	call            method, request                  the response
//	play            mode                             {"ticket":{…}}
//	cancel                                           {}, at once; it cancels the pending play
//	rejoin                                           {"ticket":{…}}, or {} with no seat
//	measure                                          {"latencies":{"eu":25}}
//	keepRoomOpen    on                               {}
//	stall           until                            {}; then the game's thread takes no events
//	                                                 until the file of that name exists
//	logout                                           {}
//
// The first is always one of the top three. `nodes` is a list of http:// URLs, and `retryForMs`
// is how long a call is retried. `method` is one of RoomService's, without the service's name.
//
// The driver writes these lines from its client's events, and never by looking for changes itself.
// The suite attends to the newest `state`, of which one must follow the login and each change:
//
//	{"event":"state","connected":true,"session":{…},"room":{…},"ticket":{…}}
//	{"event":"message","message":{"number":1,"playerId":"ana","text":"hi"}}
//	{"event":"notification","notification":{"number":"1","subject":"gift"}}
//	{"event":"end","reason":"session_replaced"}
//
// A state leaves out what the player does not have, or gives null.
//
// # Adding a language
//
// Put the driver's source in testdata/NAME, and give test-clients a prerequisite in the Makefile
// that builds it. Then add one file, NAME_test.go, with the build tag `clients`, that says how to run
// it from this directory:
//
//	var _ = register(driver{name: "mono", args: []string{"mono", "../../bin/clients/driver.exe"}})
//
// A driver may also have `env`, a list of NAME=VALUE.
package clients
