package histories

// A command's history has no invocations. It tells one run of the command after another,
// and after each the states that an outage could have left of it:
//
//	run  (call | output | fault | unmodelled)...  exit  version...  state...   without a fault
//	run  (call | output | fault | unmodelled)...  exit  state...               with one, any number of times
//	state...  coverage  end                                                    the controls, if any
//
// A state belongs to the last run before it.

// OfCommand reports whether only a command's history has events of this type.
func (t Type) OfCommand() bool { return t >= Began && t <= Coverage }

// Observation is what an event of a command's history has besides Status, Detail and Lost.
type Observation struct {
	Call Call // Called; its Number counts the run's calls from 1, and a long run leaves some out

	Role Role      // Held
	File NamedFile // Held

	// The rest, up to LeftOut, is of a State.
	Origin StateOrigin
	// Point is how many of the run's calls had been made. All the output before the next was printed.
	Point uint64
	// Finished says that the command had exited with 0.
	Finished bool
	// Files are those that are not as after the run without faults. Where Status says what
	// a verification returned, only a failure has them, and only the first few. Otherwise
	// they are all such files that are there before or after that run, but an unfinished state
	// leaves out those that are as before. MoreFiles counts the ones past a limit.
	Files     []NamedFile
	MoreFiles uint64
	// Strays says that the verification left processes behind, which were killed.
	Strays bool

	LeftOut LeftOut // Coverage
}

// The statuses of a run or a verification that did not end by itself. Otherwise one has [OK],
// or words such as "exit status 1". A state that nothing verified has none.
const (
	TimedOut Status = "timeout"
	Flooded  Status = "flood" // it printed more than the limit
)

// Role says when a file had some content, in the run without faults.
type Role uint8

// The roles. Each file that the run touched, and that is there before or after it, has one
// version Before and one After. The zero Role is invalid.
const (
	Before  Role = iota + 1
	Renamed      // as it was renamed or linked into place
	After
)

// StateOrigin says where a state came from.
type StateOrigin uint8

// The origins. The last two are controls, which a verification that can fail does not both
// accept. The zero StateOrigin is invalid.
const (
	Crashed StateOrigin = iota + 1 // an outage; one without losses is a kill
	Emptied
	Garbled
)

// NamedFile is a name and what it leads to.
type NamedFile struct {
	Name string
	Content
}

// Content identifies what a name leads to. Two are the same if Kind, Size and Digest are.
type Content struct {
	Kind   FileKind
	Size   uint64 // of a regular file, or of a link's target
	Digest uint64
	Head   string // its first bytes, at most [MaxHeadBytes], for display only
}

// MaxHeadBytes bounds [Content.Head].
const MaxHeadBytes = 48

// Same reports whether two contents are the same.
func (c Content) Same(other Content) bool {
	return c.Kind == other.Kind && c.Size == other.Size && c.Digest == other.Digest
}

// FileKind is the type of a file. The zero FileKind is that of a name which leads to nothing.
type FileKind uint8

// The kinds of files.
const (
	Regular FileKind = iota + 1
	Directory
	Symlink
	Special // a socket or a FIFO
)

// LeftOut counts what a budget left untried. Before a run's states are listed, nobody knows
// which of them are equal, so these are upper bounds.
type LeftOut struct {
	Points  uint64 // at which no state was listed
	States  uint64 // at the other points: all or nothing lost, one change lost or landed alone, a torn write
	Subsets uint64 // other subsets of the changes, at points that have few
	Faults  uint64 // runs with a failing call
	// AfterFailure says that the search was cut short because it had found failures already.
	AfterFailure bool
}
