// Package lobbyv1 holds the messages of lobbynode's public API. The .proto
// files beside it are the reference.
package lobbyv1
