package geo

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/bits"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/oschwald/maxminddb-golang/v2"
	"github.com/oschwald/maxminddb-golang/v2/mmdbdata"
)

// care is how much time can be spent on opening a file. Whatever is not checked
// then is checked by the lookup that meets it, which fails if it is damaged.
type care int

const (
	glance   care = iota // for a few lookups: map it in place and read a sample of its records
	startUp              // copy it, and check every link of the tree and the start of every record
	thorough             // also read every record, while the file that it replaces is serving
)

const (
	// A file this small is always opened thoroughly.
	smallFile = 1 << 20

	// The format puts the metadata, after a marker, in a file's last 128 KiB.
	metadataMarker = "\xab\xcd\xefMaxMind.com"
	metadataRoom   = 128 << 10
)

// An mmdb is a MaxMind DB file in memory.
type mmdb struct {
	*tree
	image   []byte
	reader  *maxminddb.Reader
	data    *mmdbdata.Decoder
	locales []string
}

func openDatabase(path string, locales []string, c care) (*source, error) {
	file, size, err := openFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w. %s", err, howToGetOne(path))
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := recognize(file, size); err != nil {
		return nil, err
	}
	if size <= smallFile {
		c = thorough
	}
	db, mapFile := &mmdb{locales: locales}, mapCopy
	if c == glance {
		mapFile = mapInPlace
	}
	if db.image, err = mapFile(file, int(size)); err != nil {
		return nil, err
	}
	s, err := db.load(c)
	if err != nil {
		db.close()
	}
	return s, err
}

func howToGetOne(path string) string {
	advice := "Set ENRICHER_GEOIP_DB to an .mmdb file: GeoLite2 City is free with an account at " +
		"https://www.maxmind.com/en/geolite2/signup, and docs/databases.md lists others. \"enricher demo\" needs none"
	if nearby, _ := filepath.Glob(filepath.Join(filepath.Dir(path), "*.mmdb")); len(nearby) > 0 && !slices.Contains(nearby, path) {
		advice += ". That directory has " + strings.Join(nearby[:min(len(nearby), 5)], ", ")
	}
	return advice
}

// recognize refuses what is plainly not a whole database, before memory is spent on it.
func recognize(file *os.File, size int64) error {
	head, tail := make([]byte, min(size, 512)), make([]byte, min(size, metadataRoom))
	_, headErr := file.ReadAt(head, 0)
	_, tailErr := file.ReadAt(tail, size-int64(len(tail)))
	switch {
	case headErr != nil || tailErr != nil:
		return errors.Join(headErr, tailErr)
	case bytes.HasPrefix(head, []byte("\x1f\x8b\x08")), bytes.HasPrefix(head, []byte("PK\x03\x04")), bytes.Contains(head, []byte("ustar")):
		return errors.New("it is an archive: unpack it and name the .mmdb file inside")
	case !bytes.Contains(tail, []byte(metadataMarker)):
		return errors.New("it is cut short or is not in the MaxMind DB format (.mmdb): download it again")
	case size > math.MaxInt32:
		return errors.New("it is larger than the limit of 2 GiB")
	}
	return nil
}

func damaged(cause error) error { return fmt.Errorf("it is damaged, so download it again: %w", cause) }

func (db *mmdb) load(c care) (_ *source, err error) {
	if db.reader, err = maxminddb.OpenBytes(db.image, maxminddb.DisableStringCache()); err != nil {
		return nil, damaged(err)
	}
	m := db.reader.Metadata
	data := db.image[m.NodeCount*(m.RecordSize/4)+separatorSize : bytes.LastIndex(db.image, []byte(metadataMarker))]
	db.data = mmdbdata.NewDecoder(data, 0)
	jumpBits := min(max(bits.Len(m.NodeCount), 8), 18)
	if c == glance {
		jumpBits = 1
	}
	if db.tree, err = newTree(db.image, m, len(data), jumpBits); err != nil {
		return nil, damaged(err)
	}
	s := &source{records: db, info: Info{Type: m.DatabaseType, Built: m.BuildTime().UTC()}}
	if s.holds, err = db.survey(); err != nil {
		return nil, damaged(err)
	}
	if s.holds == 0 {
		return nil, fmt.Errorf("it is a %q database, with no places, network operators or anonymity flags in a layout that is known here: "+
			"docs/databases.md lists those that are", m.DatabaseType)
	}
	if c != glance {
		if s.recordCount, err = db.check(c); err != nil {
			return nil, damaged(err)
		}
	}
	return s, nil
}

// survey finds out which fields the file holds: from every record of a small
// file, and from a sample that is spread over a large one.
func (db *mmdb) survey() (holds fieldSet, err error) {
	spots, nodesPerSpot := uint32(128), uint32(8)
	if len(db.image) <= smallFile {
		spots, nodesPerSpot = 1, db.nodeCount
	}
	var p facts
	seen := map[uint32]bool{}
	for spot := range spots {
		first := uint32(uint64(spot) * uint64(db.nodeCount) / uint64(spots))
		for node := first; node < min(first+nodesPerSpot, db.nodeCount); node++ {
			left, right := db.links(node)
			for _, ref := range [...]uint32{db.ref(left), db.ref(right)} {
				if ref >= brokenLink || seen[ref] || !db.startsMap(ref) {
					continue
				}
				if err := db.read(ref, &p); err != nil {
					return 0, err
				}
				seen[ref] = true
				holds |= p.has
			}
		}
	}
	return holds, nil
}

// check looks for what a broken download or two writers leave: holes, noise and
// parts of different files. The library's Verify takes seconds for a City file,
// and refuses sound ones for their metadata.
func (db *mmdb) check(c care) (recordCount int, err error) {
	marks, err := reserve(int(db.dataSize/64+1) * 8)
	if err != nil {
		return 0, err
	}
	defer unmap(marks)
	if err := db.markRecords(words(marks)); err != nil {
		return 0, err
	}
	var p facts
	for i, word := range words(marks) {
		for ; word != 0; word &= word - 1 {
			recordCount++
			if ref := uint32(i*64 + bits.TrailingZeros64(word)); c == thorough || !db.startsMap(ref) {
				if err := db.read(ref, &p); err != nil {
					return 0, err
				}
			}
		}
	}
	return recordCount, nil
}

func (db *mmdb) startsMap(ref uint32) bool {
	kind, _ := db.data.CursorAt(uint(ref)).Kind()
	return kind == mmdbdata.KindMap
}

func (db *mmdb) read(ref uint32, p *facts) error {
	if ref == brokenLink {
		return errors.New("its search tree leads nowhere")
	}
	p.reset()
	d := decoding{facts: p, locales: db.locales}
	if d.record(db.data.CursorAt(uint(ref)), true); d.err != nil {
		return fmt.Errorf("the record at offset %d: %w", ref, d.err)
	}
	p.finish()
	return nil
}

func (db *mmdb) network(addr netip.Addr) netip.Prefix { return db.reader.Lookup(addr).Prefix() }

func (db *mmdb) close() { unmap(db.image) }
