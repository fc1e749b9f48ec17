package rules_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the transcripts with what the rules do now")

// TestTranscripts plays each story in testdata. A story is blocks, separated by
// blank lines, of commands, then "----", then what they caused: answers, events,
// and the entities that changed. [script.run] lists the commands.
func TestTranscripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no transcripts: %v", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txt"), func(t *testing.T) {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			s := newScript(t)
			blocks := strings.Split(strings.TrimSpace(string(text)), "\n\n")
			for i, block := range blocks {
				commands, _, _ := strings.Cut(block, "\n----")
				for line := range strings.SplitSeq(commands, "\n") {
					if line == "restart" {
						s = newScript(t)
					} else {
						s.run(line)
					}
				}
				blocks[i] = commands + "\n----\n" + s.flush()
				if blocks[i] != block && !*update {
					t.Fatalf("%s says:\n%s\n\nbut the rules say:\n%s\n\nIf they are right: go test ./fsm/rules -run %s -update", file, block, blocks[i], t.Name())
				}
			}
			if *update {
				if err := os.WriteFile(file, []byte(strings.Join(blocks, "\n\n")+"\n"), 0o644); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}
