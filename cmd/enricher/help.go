package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/mitchellh/go-wordwrap"

	"enricher/internal/config"
)

func runHelp(_ context.Context, c console) error {
	fmt.Fprint(c.stdout, "enricher adds a place to each tracking event on a Kafka topic.\n\nCommands\n")
	for _, command := range commands() {
		fmt.Fprintf(c.stdout, "  %-24s %s\n", command.name+" "+command.args, command.summary)
	}
	fmt.Fprint(c.stdout, "\nSettings are environment variables. Each is shown with its default.\n")
	for _, section := range config.Catalog() {
		fmt.Fprintf(c.stdout, "\n%s\n", section.Title)
		for _, s := range section.Settings {
			fmt.Fprintf(c.stdout, "  %s=%s\n      %s\n", s.Name, s.Default, strings.ReplaceAll(wordwrap.WrapString(s.Meaning, 90), "\n", "\n      "))
		}
	}
	return nil
}
