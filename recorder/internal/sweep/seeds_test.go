package sweep

import (
	"slices"
	"testing"
)

func TestShardsSplitOneEvenSweep(t *testing.T) {
	seeds := Seeds{Fixed: Range{1, DefaultFixed}, Random: DefaultRandom, Configs: 24}
	for _, count := range []int{1, 2, 7, 24, 300} {
		var all []uint64
		perConfig := make([]int, seeds.Configs)
		for index := range count {
			shard := seeds.Draw(Shard{index, count})
			if share := 200 / count; len(shard) != share && len(shard) != share+1 {
				t.Errorf("shard %d/%d has %d seeds", index, count, len(shard))
			}
			for _, seed := range shard {
				all = append(all, seed)
				perConfig[seed%24]++
			}
		}
		slices.Sort(all)
		all = slices.Compact(all)
		if len(all) != 200 || all[0] != 1 || all[47] != 48 || all[199] >= 1<<53 {
			t.Errorf("%d shards give %d seeds: %v", count, len(all), all)
		}
		if slices.Min(perConfig) != 8 || slices.Max(perConfig) != 9 {
			t.Errorf("%d shards spread unevenly: %v", count, perConfig)
		}
	}
}

func TestRandomSeedsAreFresh(t *testing.T) {
	seeds := Seeds{Fixed: Range{1, 1}, Random: 5, Configs: 1}
	if a, b := seeds.Draw(Shard{0, 1}), seeds.Draw(Shard{0, 1}); slices.Equal(a, b) {
		t.Errorf("two sweeps both drew %v", a)
	}
}
