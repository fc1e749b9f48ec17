// Package agentv1 holds the messages between a game host's agent and the
// cluster. Games and backends have no use for them.
package agentv1
