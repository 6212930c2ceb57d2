package volume

import (
	"github.com/powercut/powercut/fakedev/faultfs"
	"github.com/powercut/powercut/histories"
)

// The fault filesystem knows nothing of histories, so its facts are put in their terms here.

var callKinds = map[faultfs.Op]histories.CallKind{
	faultfs.OpOpen: histories.CallOpen, faultfs.OpRead: histories.CallRead, faultfs.OpReadDir: histories.CallReadDir,
	faultfs.OpStat: histories.CallStat, faultfs.OpClose: histories.CallClose, faultfs.OpCreate: histories.CallCreate,
	faultfs.OpWrite: histories.CallWrite, faultfs.OpTruncate: histories.CallTruncate, faultfs.OpAllocate: histories.CallAllocate,
	faultfs.OpSync: histories.CallSync, faultfs.OpSyncDir: histories.CallSyncDir, faultfs.OpMkdir: histories.CallMkdir,
	faultfs.OpRemove: histories.CallRemove, faultfs.OpRename: histories.CallRename, faultfs.OpLink: histories.CallLink,
	faultfs.OpSymlink: histories.CallSymlink, faultfs.OpMknod: histories.CallMknod, faultfs.OpExchange: histories.CallExchange,
	faultfs.OpPunch: histories.CallPunch, faultfs.OpSetAttr: histories.CallSetAttr, faultfs.OpSyncAll: histories.CallSyncAll,
	faultfs.OpUnmodelled: 0, // it is an event of its own
}

var lossKinds = map[faultfs.Kind]histories.LossKind{
	faultfs.Created: histories.LostCreate, faultfs.MadeDir: histories.LostMkdir, faultfs.Linked: histories.LostLink,
	faultfs.Removed: histories.LostRemove, faultfs.Renamed: histories.LostRename, faultfs.MovedIn: histories.LostRename,
	faultfs.MovedOut: histories.LostOldName, faultfs.Resized: histories.LostLength, faultfs.Extended: histories.LostLength,
	faultfs.Written: histories.LostBytes, faultfs.Exchanged: histories.LostExchange, faultfs.Punched: histories.LostPunch,
	faultfs.Attributed: histories.LostAttr,
}

// Fact returns a call as a history has it.
func Fact(c faultfs.Call) histories.Call {
	if c.Number == 0 {
		return histories.Call{}
	}
	if c.Name == wholeDisk {
		return DiskFact(diskRequest(c))
	}
	kind := callKinds[c.Op]
	if c.Op == faultfs.OpSync && c.Length > 0 {
		kind = histories.CallSyncRange
	} else if c.DataOnly {
		kind = histories.CallDatasync
	}
	// A store may ask for a negative offset or length, which the call then refuses.
	return histories.Call{Number: c.Number, Kind: kind, Name: c.Name, To: c.To, Offset: uint64(max(c.Offset, 0)), Length: uint64(max(c.Length, 0))}
}

// LossFact returns a loss as a history has it.
func LossFact(l faultfs.Loss) histories.Loss {
	return histories.Loss{Kind: lossKinds[l.Kind], Call: Fact(l.Call), Name: l.Name, To: l.To, Offset: uint64(l.Offset), Length: uint64(l.Length)}
}
