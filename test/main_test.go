package test

import (
	"testing"

	"enricher/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }
