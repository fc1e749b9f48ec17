package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"text/tabwriter"
)

const chartPath = "images/etcd.svg"

// writeDocs puts the figures into the page, between pairs of marks. What has no
// figures in the files is left as it is.
func writeDocs(args []string) error {
	flags := flag.NewFlagSet("versus docs", flag.ExitOnError)
	benchFile := flags.String("bench", "bin/bench.json", "the `file` that make bench wrote")
	growthFile := flags.String("growth", "bin/growth.json", "the `file` that make bench-growth wrote")
	pageFile := flags.String("page", "docs/performance.md", "the `file` to fill in")
	if err := parseFlags(flags, args); err != nil {
		return err
	}
	var compared results
	var found findings
	text, err := os.ReadFile(*pageFile)
	if err := errors.Join(err, readJSON(*benchFile, &compared), readJSON(*growthFile, &found)); err != nil {
		return err
	}
	if len(compared) == 0 && found.Machine == "" {
		return fmt.Errorf("neither %s nor %s has figures; run make bench or make bench-growth first", *benchFile, *growthFile)
	}
	page := string(text)
	for _, s := range append(found.sections(), compared.sections()...) {
		if len(s.rows) == 0 {
			fmt.Printf("%s has no figures, and is left as it was\n", s.mark)
		} else if page, err = s.fill(page); err != nil {
			return fmt.Errorf("%s: %w", *pageFile, err)
		}
	}
	if len(compared.sections()[0].rows) > 0 {
		if err := os.WriteFile(filepath.Join(filepath.Dir(*pageFile), chartPath), []byte(compared.chart()), 0o644); err != nil {
			return err
		}
	}
	return os.WriteFile(*pageFile, []byte(page), 0o644)
}

// A section is a table, whose first row is its head, and the words around it.
type section struct {
	mark          string
	before, after string
	rows          [][]string
}

func (s *section) row(cells ...string) { s.rows = append(s.rows, cells) }

func (s section) fill(page string) (string, error) {
	begin, end := "<!-- begin "+s.mark+" -->", "<!-- end "+s.mark+" -->"
	head, rest, _ := strings.Cut(page, begin)
	_, tail, found := strings.Cut(rest, end)
	if !found {
		return "", fmt.Errorf("there is no %s with an %s after it", begin, end)
	}
	var table strings.Builder
	for i, cells := range s.rows {
		fmt.Fprintf(&table, "| %s |\n", strings.Join(cells, " | "))
		if i == 0 {
			fmt.Fprintf(&table, "|%s\n", strings.Repeat("---|", len(cells)))
		}
	}
	body := strings.TrimSpace(s.before + "\n\n" + table.String() + "\n" + s.after)
	return head + begin + "\n\n" + body + "\n\n" + end + tail, nil
}

func (s section) print(to io.Writer) error {
	if len(s.rows) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%s\n", strings.TrimSpace(strings.ToUpper(s.mark)+"\n"+s.before))
	for _, cells := range s.rows {
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	if s.after != "" {
		fmt.Fprintln(table, s.after)
	}
	return table.Flush()
}

func number(x float64) string {
	if x < 1 {
		return hundredths(x)
	}
	if x < 100 {
		return fmt.Sprintf("%.1f", x)
	}
	return count(int(x + 0.5))
}

func count(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
}

func hundredths(x float64) string { return fmt.Sprintf("%.2f", x) }

func percent(share float64) string {
	if 0 < share && share < 0.1 {
		return fmt.Sprintf("%.1f%%", 100*share)
	}
	return fmt.Sprintf("%.0f%%", 100*share)
}

func verdict(target string, met bool) string {
	if met {
		return target
	}
	return target + ", missed"
}
