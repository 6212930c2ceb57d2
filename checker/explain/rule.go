package explain

// Rule names a promise that a store can break. The names are stable: archived
// results are compared by them.
type Rule string

// The rules. [Rule.Promise] states each.
const (
	LostWrite      Rule = "lost-write"
	CameBack       Rule = "version-came-back"
	NeverExisted   Rule = "content-never-existed"
	StaleRead      Rule = "stale-read"
	WrongBitmap    Rule = "wrong-bitmap"
	WrongVersion   Rule = "wrong-version"
	BadRollback    Rule = "bad-rollback"
	OutOfOrder     Rule = "out-of-order"
	OperationError Rule = "error"
	Died           Rule = "died"
	NoStart        Rule = "no-start"
	Hang           Rule = "hang"
	NotIdle        Rule = "not-idle"
	DeviceMisuse   Rule = "device-misuse"
	Unavailable    Rule = "unavailable"

	// A command can break these, and LostWrite and Hang.
	OldOrNew Rule = "old-or-new"
	Rejected Rule = "rejected"
	Flood    Rule = "flood"
)

var promises = map[Rule]string{
	LostWrite:      "An outage never takes a change that the store had guaranteed against it.",
	CameBack:       "A change that was lost, refused or rolled back stays gone.",
	NeverExisted:   "A read returns one version of the object, whole: never a mixture, another object's bytes or garbage.",
	StaleRead:      "A read returns the object's current version.",
	WrongBitmap:    "A read returns the bitmap that was written with the version that it returns.",
	WrongVersion:   "A read returns the version number of the content that it returns.",
	BadRollback:    "A rollback succeeds only to a version that the object still has, at or above the durable one.",
	OutOfOrder:     "Changes that carry version numbers take effect in the order of their submission.",
	OperationError: "An operation fails only after the device has reported an error.",
	Died:           "The store does not panic or exit unless the device has reported an error.",
	NoStart:        "The store opens on whatever an outage leaves.",
	Hang:           "Every operation completes.",
	NotIdle:        "The store's disk traffic stops once it has no more work.",
	DeviceMisuse:   "The store sends its device only valid requests, and no overlapping writes at once.",
	Unavailable:    "On an idle store whose device has reported no error, a change and a sync soon succeed.",
	OldOrNew:       "After an outage each file is as it was before the command, as it is after, or as it was renamed into place.",
	Rejected:       "The verification accepts whatever an outage leaves.",
	Flood:          "The command and its verification print no more than the limit.",
}

// Promise returns the sentence that the rule stands for.
func (r Rule) Promise() string { return promises[r] }
