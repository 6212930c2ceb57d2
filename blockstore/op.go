package blockstore

// Kind says what an [Op] asks for.
type Kind uint8

// The operations. Each comment names the fields of [Op] that it uses.
const (
	// Write adds an unstable version, readable once it is acknowledged: Object,
	// Version, Offset, Data, Bitmap. Versions grow, may skip, and may restart
	// after a delete.
	Write Kind = iota + 1
	// WriteStable is a Write that is stable by itself. It gets EINVAL over an
	// unstable version.
	WriteStable
	// Delete removes Object, with its unstable versions. It is stable by itself,
	// and does nothing to an absent object.
	Delete
	// Sync makes the changes acknowledged before it survive a power cut. It
	// stabilizes nothing.
	Sync
	// Stabilize commits each object in Versions up to the version named, and is
	// durable on return. A version that is stable already, or that a delete in
	// flight takes away, is no error; an unknown one gets ENOENT.
	Stabilize
	// Rollback drops the unstable versions above each of Versions, and is durable
	// on return. It gets EBUSY if a stable one is above.
	Rollback
	// Read fills Data from Offset of Object's newest acknowledged version, with
	// zeros where nothing was written, and sets Version and Bitmap.
	Read
	// List sets Versions to each object's newest stable version and Unstable to
	// the versions above those, both in order.
	List
)

// Op is one operation. It belongs to the store, Data and Versions included,
// from [Store.Submit] until Done runs or the store is dropped.
type Op struct {
	Kind    Kind
	Object  uint64
	Version uint64
	// Offset and len(Data) are multiples of [Granule], and name a range inside
	// the object that is not empty.
	Offset int
	Data   []byte
	// Bitmap is at most [MaxBitmap] opaque bytes that travel with a version.
	Bitmap   string
	Versions []ObjectVersion
	Unstable []ObjectVersion
	// Done gets nil, or an error that is or wraps an [Errno]. It may run inside
	// Submit, and may submit further operations.
	Done func(error)
}

// ObjectVersion names one version of one object.
type ObjectVersion struct {
	Object, Version uint64
}

// Errno is the class of an error, under its POSIX name. Find it with
// [errors.Is] or [errors.As].
type Errno string

// The classes of error. An operation that gets one had no effect.
const (
	EINVAL  Errno = "EINVAL"  // a malformed request or configuration
	ENOENT  Errno = "ENOENT"  // no such object or version
	EAGAIN  Errno = "EAGAIN"  // full of versions that cannot be compacted yet
	ENOSPC  Errno = "ENOSPC"  // the objects themselves fill the data area
	EBUSY   Errno = "EBUSY"   // a rollback below a stable version
	EDOM    Errno = "EDOM"    // data does not match its checksum
	EIO     Errno = "EIO"     // the device failed a request
	EUCLEAN Errno = "EUCLEAN" // the disk holds what no outage can leave
)

// Error returns the name.
func (e Errno) Error() string { return string(e) }
