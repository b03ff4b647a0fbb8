package jsonscan

import (
	"math/bits"
	"slices"
	"unicode/utf8"
)

// appendString is stringRest, and in the same pass appends the content to dst with its escapes undone.
func appendString(dst, b []byte, i int) (_ []byte, end int) {
	for {
		dst, i = appendBlocks(dst, b, i)
		end = plain(b, i)
		dst, i = append(dst, b[i:end]...), end
		if at(b, i) != '\\' {
			return dst, stringRest(b, i)
		}
		if end = escape(b, i); end < 0 {
			return dst, end
		}
		r, size := DecodeEscape(b[i:])
		dst, i = utf8.AppendRune(dst, r), i+size
	}
}

const blockSize = 32

// appendBlocks passes over the inside of a string for as long as its only escape is \", and appends it without the backslashes.
// It finds those of a block at once, and closes each one's gap by copying a whole block, which takes no branch.
func appendBlocks(dst, b []byte, i int) (_ []byte, end int) {
	for i <= len(b)-2*blockSize {
		dst = slices.Grow(dst, 2*blockSize)
		in, out := (*[2 * blockSize]byte)(b[i:]), (*[2 * blockSize]byte)(dst[len(dst):cap(dst)])
		block := [blockSize]byte(in[:])
		*(*[blockSize]byte)(out[:]) = block
		found := stopBits(in[0:]) | stopBits(in[8:])<<8 | stopBits(in[16:])<<16 | stopBits(in[24:])<<24
		size, dropped := blockSize, 0
		for ; found != 0; dropped++ {
			stop := bits.TrailingZeros64(found) & (blockSize - 1) // the mask spares the checks of bounds
			if string(in[stop:stop+2]) != `\"` {
				return dst[:len(dst)+stop-dropped], i + stop
			}
			block = [blockSize]byte(in[stop+1:])
			*(*[blockSize]byte)(out[(stop-dropped)&(blockSize-1):]) = block
			found &= found - 1 // the backslash
			found &= found - 1 // the quote, which may be the byte after the block
			size = max(size, stop+2)
		}
		dst, i = dst[:len(dst)+size-dropped], i+size
	}
	return dst, i
}

// stopBits is stops with a bit for each byte. It marks every stop, and may mark the bytes right after one, such as a # after
// a quote. appendBlocks ends at such a mark as it does at any other that is not \".
func stopBits(b []byte) uint64 { return stops(b) * 0x0002040810204081 >> 56 }
