package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// printTable writes a Markdown table whose first row is the heading.
func printTable(rows [][]string) {
	fmt.Println()
	for i, row := range rows {
		fmt.Println("|", strings.Join(row, " | "), "|")
		if i == 0 {
			fmt.Println(strings.Repeat("|---", len(row)) + "|")
		}
	}
}

// median is the middle value of one figure over the runs.
func median[Run any](runs []Run, figure func(Run) float64) float64 {
	values := make([]float64, len(runs))
	for i, run := range runs {
		values[i] = figure(run)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// count keeps three digits, which is more than two runs agree on.
func count(n float64) string {
	unit := math.Pow(10, max(0, math.Floor(math.Log10(n))-2))
	return message.NewPrinter(language.English).Sprintf("%.0f", math.Round(n/unit)*unit)
}

// ratio is blank when there is nothing to compare with.
func ratio(a, b float64) string {
	if b == 0 {
		return ""
	}
	return fmt.Sprintf("%.2fx", a/b)
}

func (r result) cells() []string {
	return []string{count(r.perCPUSecond), count(r.perSecond), fmt.Sprintf("%.0f MiB", r.peakMiB),
		fmt.Sprintf("%.2f s", r.firstOutput), fmt.Sprintf("%.0f", r.storedBytes)}
}

// resultHeadings go above the cells of a result.
func resultHeadings() []string {
	return []string{"Events per CPU-second", "Events a second", "Peak memory", "First output", "Bytes stored an event"}
}
