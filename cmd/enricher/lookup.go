package main

import (
	"context"
	"errors"
)

func runLookup(context.Context, console) error { return errors.ErrUnsupported }
