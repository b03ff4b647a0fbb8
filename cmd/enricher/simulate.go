package main

import (
	"context"
	"errors"
)

func runSimulate(context.Context, console) error { return errors.ErrUnsupported }
