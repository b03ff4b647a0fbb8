package main

import (
	"context"
	"errors"
)

func runTally(context.Context, console) error { return errors.ErrUnsupported }
