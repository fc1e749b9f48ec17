// Package pagecache keeps bulk writes from piling up in the kernel's memory, where they
// would push out what is in use, and later stand in front of another file's sync. It is
// part of lobbynode's implementation, not its public API.
//
// Nothing here makes a file durable. Only Linux has the calls, and elsewhere they do nothing.
package pagecache
