//go:build linux

// Command rebuild measures what a user pays at each edit: the CPU time and the compiler's peak memory
// of building a program again while all its dependencies are cached.
//
//	rebuild [-root DIR] [-base DIR] [-runs 3] [-program readme|clickstream]
//
// The programs are the README's word count and testdata/clickstream.go. With -base, both checkouts
// build the same text in turn. Each figure is the median of the runs.
package main

import (
	"cmp"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"text/tabwriter"
)

var (
	root = flag.String("root", ".", "the checkout to measure, as a `directory`")
	base = flag.String("base", "", "another checkout to compare it with, as a `directory`")
	runs = flag.Int("runs", 3, "edits of each program, for each checkout")
	only = flag.String("program", "", "measure only this `program`: readme or clickstream")
)

//go:embed testdata/clickstream.go
var clickstream string

type program struct{ name, text string }

func main() {
	log.SetFlags(0)
	var err error
	if os.Getenv(usageFileVariable) != "" {
		err = runTool(os.Args[1:])
	} else {
		flag.Parse()
		err = run(os.Stdout)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer) error {
	if *runs < 1 || flag.NArg() > 0 {
		return errors.New("usage: rebuild [-root DIR] [-base DIR] [-runs N] [-program readme|clickstream], with N at least 1")
	}
	programs, err := choosePrograms()
	if err != nil {
		return err
	}
	checkouts, labels := []string{*root}, []string{"root"}
	if *base != "" {
		checkouts, labels = append(checkouts, *base), append(labels, "base")
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "program\tcheckout\tbuild CPU s\tcompiler CPU s\tcompiler peak MB")
	for _, p := range programs {
		costs, err := measure(p, checkouts)
		if err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
		for i, c := range costs {
			fmt.Fprintf(table, "%s\t%s\t%.1f\t%.1f\t%.0f\n", p.name, labels[i], c.build, c.compiler, c.peak/1e6)
		}
		if len(costs) == 2 {
			ours, theirs := costs[0], costs[1]
			fmt.Fprintf(table, "%s\troot/base\t%.2f\t%.2f\t%.2f\n",
				p.name, ours.build/theirs.build, ours.compiler/theirs.compiler, ours.peak/theirs.peak)
		}
	}
	return table.Flush()
}

var programBlock = regexp.MustCompile("(?s)```go\r?\n(package main.*?)```")

func choosePrograms() ([]program, error) {
	readme, err := os.ReadFile(filepath.Join(*root, "README.md"))
	if err != nil {
		return nil, fmt.Errorf("%w; give the repository's root with -root", err)
	}
	block := programBlock.FindSubmatch(readme)
	if block == nil {
		return nil, fmt.Errorf("the README in %s has no program; give the repository's root with -root", *root)
	}
	programs := []program{{"readme", string(block[1])}, {"clickstream", clickstream}}
	programs = slices.DeleteFunc(programs, func(p program) bool { return p.name != cmp.Or(*only, p.name) })
	if len(programs) == 0 {
		return nil, fmt.Errorf("there is no program %q; use readme or clickstream", *only)
	}
	return programs, nil
}

// measure returns the median cost of rebuilding p against each checkout.
func measure(p program, checkouts []string) ([]cost, error) {
	dir, err := os.MkdirTemp("", "millrace-rebuild-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	w := workspace{dir: dir, text: p.text}
	for _, checkout := range checkouts {
		if err := w.cacheDependencies(checkout); err != nil {
			return nil, err
		}
	}
	samples := make([][]cost, len(checkouts))
	for range *runs {
		for i, checkout := range checkouts {
			c, err := w.rebuild(checkout)
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], c)
		}
	}
	medians := make([]cost, len(checkouts))
	for i, costs := range samples {
		medians[i] = median(costs)
	}
	return medians, nil
}

func median(costs []cost) cost {
	var builds, compilers, peaks []float64
	for _, c := range costs {
		builds, compilers, peaks = append(builds, c.build), append(compilers, c.compiler), append(peaks, c.peak)
	}
	middle := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	return cost{middle(builds), middle(compilers), middle(peaks)}
}
