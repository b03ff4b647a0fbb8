package main

import (
	"context"
	"errors"
)

func runPipe(context.Context, console) error { return errors.ErrUnsupported }
