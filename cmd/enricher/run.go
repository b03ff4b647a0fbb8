package main

import (
	"context"
	"errors"
)

func runService(context.Context, console) error { return errors.ErrUnsupported }
