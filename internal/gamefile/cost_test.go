package gamefile

import (
	"fmt"
	"strings"
	"testing"
)

// manyTitles has n fleets, each with three plain modes and one that has a rule.
func manyTitles(n int) []byte {
	var file strings.Builder
	for i := range n {
		fmt.Fprintf(&file, "[fleet.f%d]\ncommand = ['/server', '{port}']\n", i)
		for j := range 4 {
			fmt.Fprintf(&file, "[mode.m%d-%d]\nfleets = ['f%d']\nteam_size = 2\n", i, j, i)
		}
		fmt.Fprintf(&file, "rule = [{ name = 'near', require = 'a.level - b.level < %d.0' }]\n", i)
	}
	return []byte(file.String())
}

func TestTheCostOfAFileAndOfAChange(t *testing.T) {
	const titles = 20
	file := manyTitles(titles)
	before, err := Parse(file)
	after, _ := Parse(append(file, "[lobby]\nmax_rooms = 1"...))
	if err != nil || len(Changes(before, after)) != 1 {
		t.Fatal(err, Changes(before, after))
	}
	if each := testing.AllocsPerRun(1, func() { _, _ = Parse(file) }) / titles; each > 4000 {
		t.Errorf("a fleet, four modes and a rule take %.0f allocations to parse", each)
	}
	if each := testing.AllocsPerRun(1, func() { Changes(before, after) }) / titles; each > 200 {
		t.Errorf("a fleet and four modes that are the same take %.0f allocations to compare", each)
	}
}

func BenchmarkParse(b *testing.B) {
	file := manyTitles(160)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := Parse(file); err != nil {
			b.Fatal(err)
		}
	}
}
