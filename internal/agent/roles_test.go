package agent

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/lobbynode/lobbynode/api/control"
)

// roleArg makes the test binary a game server, its child, or an agent. Each ends
// when its connection to the test does, so no test can leave one behind.
const roleArg = "play-role"

func TestMain(m *testing.M) {
	if len(os.Args) < 4 || os.Args[1] != roleArg {
		m.Run()
		return
	}
	switch role, arg := os.Args[2], os.Args[3]; role {
	case "game":
		(&puppet{}).run(arg)
	case "squatter":
		signal.Ignore(syscall.SIGTERM)
		_, _ = io.Copy(io.Discard, os.Stdin)
	case "agent":
		var cfg Config
		must(0, json.Unmarshal([]byte(arg), &cfg))
		must(Start(cfg))
		_, _ = io.Copy(io.Discard, os.Stdin)
	}
	syscall.Exit(0)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// birth is a puppet's first line to the test.
type birth struct {
	PID, Group int
	Args, Env  []string
	Dir        string
}

// puppet is a game server process that does what the test tells it. The test
// speaks on the control link in its name.
type puppet struct {
	test net.Conn
	game net.PacketConn

	mu     sync.Mutex
	health string
	misses int
}

func (p *puppet) run(testAddr string) {
	p.test = must(net.Dial("tcp", testAddr))
	terms := make(chan os.Signal, 1)
	signal.Notify(terms, syscall.SIGTERM)
	must(0, json.NewEncoder(p.test).Encode(birth{os.Getpid(), syscall.Getpgrp(), os.Args[4:], os.Environ(), must(os.Getwd())}))
	go func() {
		<-terms
		fmt.Fprintln(p.test, "SIGTERM")
		if os.Getenv("STUBBORN") == "" {
			syscall.Exit(143)
		}
	}()
	for lines := bufio.NewScanner(p.test); lines.Scan(); {
		verb, arg, _ := strings.Cut(lines.Text(), " ")
		fmt.Fprintln(p.test, p.do(verb, must(strconv.Unquote(arg))))
	}
}

func (p *puppet) do(verb, arg string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	n, _ := strconv.Atoi(arg)
	switch verb {
	case "health":
		if p.health = arg; p.game == nil {
			p.game = must(net.ListenPacket("udp", "127.0.0.1:"+os.Getenv(control.EnvPort)))
			go p.serveHealth(must(net.Listen("tcp", "127.0.0.1:"+os.Getenv(control.EnvHealthPort))))
		}
	case "miss":
		p.misses = n
	case "print":
		fmt.Fprint(os.Stderr, arg)
	case "spew":
		fmt.Print(strings.Repeat("x", n))
	case "fork":
		child := exec.Command(os.Args[0], roleArg, "squatter", "-")
		child.Stdin, child.ExtraFiles = must(p.test.(*net.TCPConn).File()), []*os.File{must(p.game.(*net.UDPConn).File())}
		must(0, child.Start())
		return strconv.Itoa(child.Process.Pid)
	case "last-words":
		must(io.WriteString(must(net.Dial("tcp", os.Getenv(control.EnvControlAddr))), arg))
		syscall.Exit(0)
	case "exit":
		syscall.Exit(n) // unlike os.Exit, this does not linger under the race detector
	}
	return "done"
}

func (p *puppet) serveHealth(ln net.Listener) {
	for {
		conn := must(ln.Accept())
		p.mu.Lock()
		line := p.health
		if p.misses > 0 {
			p.misses, line = p.misses-1, ""
		}
		p.mu.Unlock()
		go func() {
			defer conn.Close()
			switch line {
			case "mute":
				_, _ = io.Copy(io.Discard, conn)
			case "endless":
				for err := error(nil); err == nil; time.Sleep(time.Millisecond) {
					_, err = conn.Write(make([]byte, 512))
				}
			default:
				_, _ = io.WriteString(conn, line)
			}
		}()
	}
}
