package main

import (
	"context"
	"errors"
)

func runCheck(context.Context, console) error { return errors.ErrUnsupported }
