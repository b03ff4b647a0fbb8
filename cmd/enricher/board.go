package main

import (
	"context"
	"errors"
)

func runBoard(context.Context, console) error { return errors.ErrUnsupported }
