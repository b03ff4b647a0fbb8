package consumer

import (
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/segmentio/kafka-go"
	"pgregory.net/rapid"
)

func TestTasksAreSpreadEvenlyAndMoveOnlyWhenTheyMust(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	rapid.Check(t, func(t *rapid.T) {
		b := &balancer{topics: []string{"left", "right"}, coPartitioned: true}
		count := rapid.IntRange(1, 30).Draw(t, "partitions")
		var last kafka.GroupMemberAssignments
		for range 4 {
			var members []kafka.GroupMember
			for _, n := range rapid.SliceOfNDistinct(rapid.IntRange(0, 7), 1, 8, rapid.ID).Draw(t, "members") {
				id := fmt.Sprint(n)
				data, _ := json.Marshal(claim{Counts: map[string]int{"left": count, "right": count}, Owned: last[id]})
				members = append(members, kafka.GroupMember{ID: id, Topics: b.topics, UserData: data})
			}
			next, share := b.AssignGroups(members, nil), count/len(members)
			var all []int
			for id, got := range next {
				kept := len(slices.DeleteFunc(slices.Clone(got["left"]), func(p int) bool { return !slices.Contains(last[id]["left"], p) }))
				if n := len(got["left"]); n < share || n > share+1 || !slices.Equal(got["left"], got["right"]) || kept < min(share, len(last[id]["left"])) {
					t.Fatalf("member %s went from %v to %v", id, last[id], got)
				}
				all = append(all, got["left"]...)
			}
			if slices.Sort(all); len(all) != count || len(slices.Compact(all)) != count {
				t.Fatalf("assigned %v of %d", next, count)
			}
			last = next
		}
	})
}

func TestAMemberThatHasSeenNewPartitionsGetsThemAssigned(t *testing.T) {
	b := &balancer{topics: []string{"in"}}
	got := b.AssignGroups([]kafka.GroupMember{
		{ID: "stale", Topics: b.topics, UserData: []byte(`{"counts":{"in":1},"owned":{"in":[0]}}`)},
		{ID: "fresh", Topics: b.topics, UserData: []byte(`{"counts":{"in":2}}`)},
	}, nil)
	if !slices.Equal(got["stale"]["in"], []int{0}) || !slices.Equal(got["fresh"]["in"], []int{1}) {
		t.Errorf("got %v", got)
	}
}
