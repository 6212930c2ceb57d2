package reference

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/powercut/powercut/blockstore"
	"github.com/powercut/powercut/histories"
	"github.com/powercut/powercut/recorder"
	"github.com/powercut/powercut/recorder/block"
)

// variant is one of the blockstore's configurations.
type variant struct {
	block.Config
	engine        blockstore.Engine
	checksumBlock int
}

// variants lists the 24 configurations, in the order of their numbers.
func variants() []variant {
	var all []variant
	for _, engine := range []struct {
		blockstore.Engine
		name string
	}{{blockstore.Heap, "heap"}, {blockstore.Journal, "journal"}} {
		for _, writes := range []histories.WriteStyle{histories.TwoPhase, histories.Instant} {
			for _, commit := range []histories.Commit{histories.CommitImmediate, histories.CommitSync} {
				for _, checksumBlock := range []int{0, 4096, 16384} {
					all = append(all, variant{engine: engine.Engine, checksumBlock: checksumBlock, Config: block.Config{
						Name:   fmt.Sprintf("%s, %v, %v, csum %d", engine.name, writes, commit, checksumBlock),
						Commit: commit, Writes: writes, NoCache: commit == histories.CommitImmediate,
					}})
				}
			}
		}
	}
	return all
}

// Blockstore is the store on the simulated disk, with both of its engines.
func Blockstore() recorder.Block {
	all := variants()
	target := recorder.Block{
		Name: "blockstore", Versioned: true,
		Open: func(env block.Env) block.Store { return all[env.Config].open(env) },
	}
	for _, v := range all {
		target.Configs = append(target.Configs, v.Config)
	}
	return target
}

func (v variant) open(env block.Env) block.Store {
	store, err := blockstore.Open(env.Queue, env.Device, v.layout(env), blockstore.Events{Ready: env.Ready, Failed: env.Fatal})
	if err != nil {
		env.Ready(err)
		return nil
	}
	a := adapter{Store: store, write: blockstore.WriteStable}
	if v.Writes == histories.TwoPhase {
		a.write = blockstore.Write
	}
	return a
}

// layout is the usual geometry, unless the workload asks for a tighter one or
// needs a larger one.
func (v variant) layout(env block.Env) blockstore.Config {
	const roomy = 64 // spare blocks
	usual := blockstore.DefaultConfig()
	config := usual
	config.Engine, config.ChecksumBlock, config.ObjectSize, config.CompactAfter = v.engine, v.checksumBlock, env.ObjectSize, env.CompactAfter
	if env.LogSize == 0 && env.SpareBlocks == 0 && env.ObjectSize == usual.ObjectSize && int64(2*env.Objects*env.ObjectSize) <= usual.Data.Size {
		return config
	}
	return config.Layout(env.Objects, cmp.Or(int64(env.LogSize), usual.Log.Size), cmp.Or(env.SpareBlocks, roomy))
}

// adapter is a [block.Store] and a [block.Inspector].
type adapter struct {
	*blockstore.Store
	write blockstore.Kind
}

var kinds = map[histories.Op]blockstore.Kind{
	histories.Write: blockstore.Write, histories.Delete: blockstore.Delete, histories.Read: blockstore.Read, histories.Sync: blockstore.Sync,
	histories.Stabilize: blockstore.Stabilize, histories.Rollback: blockstore.Rollback,
	histories.Put: 0, // it is for keys, and the blockstore refuses it
}

func (a adapter) Submit(request block.Op) {
	op := &blockstore.Op{
		Kind: kinds[request.Kind], Object: request.Obj, Version: request.Version,
		Offset: int(request.Offset), Data: request.Data, Bitmap: string(request.Bitmap),
	}
	if request.Kind == histories.Write {
		op.Kind = a.write
	}
	for _, e := range request.Entries {
		op.Versions = append(op.Versions, blockstore.ObjectVersion{Object: e.Obj, Version: e.Version})
	}
	done := request.Done
	op.Done = func(err error) { done(result(op, err)) }
	a.Store.Submit(op)
}

func (a adapter) Background() bool { return a.Compacting() }

func result(op *blockstore.Op, err error) block.Result {
	if err == nil {
		return block.Result{Status: histories.OK, Version: op.Version, Bitmap: []byte(op.Bitmap)}
	}
	errno, _ := errors.AsType[blockstore.Errno](err)
	r := block.Result{Status: histories.Status(errno)}
	if err.Error() != errno.Error() {
		r.Detail = err.Error()
	}
	return r
}
