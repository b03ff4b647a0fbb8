package main

import (
	"context"
	"errors"
)

func runVersion(context.Context, console) error { return errors.ErrUnsupported }
