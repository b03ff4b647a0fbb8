package main

import (
	"context"
	"errors"
)

func runHealth(context.Context, console) error { return errors.ErrUnsupported }
