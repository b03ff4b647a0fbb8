package main

import (
	"context"
	"errors"
)

func runHelp(context.Context, console) error { return errors.ErrUnsupported }
