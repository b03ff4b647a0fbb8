package main

import (
	"context"
	"errors"
)

func runJoin(context.Context, console) error { return errors.ErrUnsupported }
