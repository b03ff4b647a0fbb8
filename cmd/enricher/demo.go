package main

import (
	"context"
	"errors"
)

func runDemo(context.Context, console) error { return errors.ErrUnsupported }
