//go:build !purego

#include "textflag.h"

// A byte b is in one of these two sets when set[b%64] == b.
// The spaces of ASCII: 09 to 0d, and 20.
DATA spaces<>+0(SB)/8, $0x0000000000000001
DATA spaces<>+8(SB)/8, $0x00000d0c0b0a0900
DATA spaces<>+16(SB)/8, $0x0000000000000000
DATA spaces<>+24(SB)/8, $0x0000000000000000
DATA spaces<>+32(SB)/8, $0x0000000000000020
DATA spaces<>+40(SB)/8, $0x0000000000000000
DATA spaces<>+48(SB)/8, $0x0000000000000000
DATA spaces<>+56(SB)/8, $0x0000000000000000
GLOBL spaces<>(SB), RODATA|NOPTR, $64

// The first bytes of all other spaces: c2, e1, e2 and e3.
DATA leads<>+0(SB)/8, $0x0000000000c20001
DATA leads<>+8(SB)/8, $0x0000000000000000
DATA leads<>+16(SB)/8, $0x0000000000000000
DATA leads<>+24(SB)/8, $0x0000000000000000
DATA leads<>+32(SB)/8, $0x00000000e3e2e100
DATA leads<>+40(SB)/8, $0x0000000000000000
DATA leads<>+48(SB)/8, $0x0000000000000000
DATA leads<>+56(SB)/8, $0x0000000000000000
GLOBL leads<>(SB), RODATA|NOPTR, $64

// The numbers 0 to 127.
DATA offsets<>+0(SB)/8, $0x0706050403020100
DATA offsets<>+8(SB)/8, $0x0f0e0d0c0b0a0908
DATA offsets<>+16(SB)/8, $0x1716151413121110
DATA offsets<>+24(SB)/8, $0x1f1e1d1c1b1a1918
DATA offsets<>+32(SB)/8, $0x2726252423222120
DATA offsets<>+40(SB)/8, $0x2f2e2d2c2b2a2928
DATA offsets<>+48(SB)/8, $0x3736353433323130
DATA offsets<>+56(SB)/8, $0x3f3e3d3c3b3a3938
DATA offsets<>+64(SB)/8, $0x4746454443424140
DATA offsets<>+72(SB)/8, $0x4f4e4d4c4b4a4948
DATA offsets<>+80(SB)/8, $0x5756555453525150
DATA offsets<>+88(SB)/8, $0x5f5e5d5c5b5a5958
DATA offsets<>+96(SB)/8, $0x6766656463626160
DATA offsets<>+104(SB)/8, $0x6f6e6d6c6b6a6968
DATA offsets<>+112(SB)/8, $0x7776757473727170
DATA offsets<>+120(SB)/8, $0x7f7e7d7c7b7a7978
GLOBL offsets<>(SB), RODATA|NOPTR, $128

// func fieldEdgesAVX512(s string, edges *[65][2]uint8) int
//
// Both halves of 128 bytes are always done, since a branch on the length of a line
// cannot be predicted. Masks keep the loads inside s. Only registers from Z16 up are
// used, which need no VZEROUPPER.
TEXT ·fieldEdgesAVX512(SB), NOSPLIT, $0-32
	MOVQ s_base+0(FP), SI
	MOVQ s_len+8(FP), CX
	MOVQ edges+16(FP), DI

	// R8 and R9 have a bit for each byte of s in the first and second half.
	MOVQ    $-1, AX
	XORL    BX, BX
	BZHIQ   CX, AX, R8
	MOVQ    CX, DX
	SUBQ    $64, DX
	CMOVQLT BX, DX
	BZHIQ   DX, AX, R9
	KMOVQ   R8, K1
	KMOVQ   R9, K2
	VMOVDQU8.Z (SI), K1, Z16
	VMOVDQU8.Z 64(SI), K2, Z17

	VPERMB   leads<>(SB), Z16, Z18
	VPERMB   leads<>(SB), Z17, Z19
	VPCMPEQB Z16, Z18, K3
	VPCMPEQB Z17, Z19, K4
	KORTESTQ K3, K4
	JNZ      unicode

	// R8 and R9 keep the bytes that are not spaces.
	VPERMB spaces<>(SB), Z16, Z18
	VPERMB spaces<>(SB), Z17, Z19
	VPCMPB $4, Z16, Z18, K1, K1
	VPCMPB $4, Z17, Z19, K2, K2
	KMOVQ  K1, R8
	KMOVQ  K2, R9

	// An edge is a bit that differs from the one before it.
	MOVQ R8, AX
	MOVQ R9, BX
	ADDQ AX, AX
	ADCQ BX, BX
	XORQ AX, R8
	XORQ BX, R9

	KMOVQ         R8, K1
	KMOVQ         R9, K2
	POPCNTQ       R8, R8
	POPCNTQ       R9, R9
	VMOVDQU8      offsets<>(SB), Z16
	VMOVDQU8      offsets<>+64(SB), Z17
	VPCOMPRESSB   Z16, K1, Z16
	VPCOMPRESSB   Z17, K2, Z17
	VMOVDQU8      Z16, (DI)
	VMOVDQU8      Z17, (DI)(R8*1)

	// A field that reaches byte 128 has no edge to end it.
	ADDQ R9, R8
	MOVB CX, (DI)(R8*1)
	INCQ R8
	SHRQ $1, R8
	MOVQ R8, ret+24(FP)
	RET

unicode:
	MOVQ $-1, ret+24(FP)
	RET

// func packStringsAVX512(first unsafe.Pointer, stride uintptr, keys []Packed)
TEXT ·packStringsAVX512(SB), NOSPLIT, $0-40
	MOVQ first+0(FP), SI
	MOVQ stride+8(FP), R8
	MOVQ keys_base+16(FP), DI
	MOVQ keys_len+24(FP), BX
	LEAQ prefixes<>(SB), DX
	MOVL $16, R9
	SHLQ $4, BX
	ADDQ DI, BX
	JMP  test

next:
	// CX is the length, or 16 for a long string, of which no byte is loaded.
	MOVQ       8(SI), CX
	MOVQ       (SI), AX
	CMPQ       CX, R9
	CMOVQHI    R9, CX
	KMOVW      (DX)(CX*2), K1
	VMOVDQU8.Z (AX), K1, X16
	VMOVDQU8   X16, (DI)
	MOVB       CX, 15(DI)
	ADDQ       R8, SI
	ADDQ       $16, DI

test:
	CMPQ DI, BX
	JNE  next
	RET

// Sixteen-bit masks of the first 0 to 15 bytes, and then of none.
DATA prefixes<>+0(SB)/8, $0x0007000300010000
DATA prefixes<>+8(SB)/8, $0x007f003f001f000f
DATA prefixes<>+16(SB)/8, $0x07ff03ff01ff00ff
DATA prefixes<>+24(SB)/8, $0x7fff3fff1fff0fff
DATA prefixes<>+32(SB)/8, $0x0000000000000000
GLOBL prefixes<>(SB), RODATA|NOPTR, $40

// func hashAVX512(keys []Packed, hashes []uint32)
//
// Packed.Hash for eight keys at a time; len(keys) is a multiple of eight. The hashes come
// out in the order 0 4 1 5 2 6 3 7, each in the high half of a lane, and Y23 sorts them.
TEXT ·hashAVX512(SB), NOSPLIT, $0-48
	MOVQ            keys_base+0(FP), SI
	MOVQ            keys_len+8(FP), CX
	MOVQ            hashes_base+24(FP), DI
	VBROADCASTI32X4 ·seed(SB), Z20
	MOVQ            $0x9e3779b97f4a7c15, AX
	VPBROADCASTQ    AX, Z21
	MOVL            $0x80000000, AX
	VPBROADCASTD    AX, Y22
	MOVQ            $0x0f0b07030d090501, AX
	VMOVQ           AX, X23
	VPMOVZXBD       X23, Y23
	JMP             test

next:
	VPADDD      (SI), Z20, Z16
	VPADDD      64(SI), Z20, Z17
	VPSRLQ      $32, Z16, Z18
	VPSRLQ      $32, Z17, Z19
	VPMULUDQ    Z18, Z16, Z16
	VPMULUDQ    Z19, Z17, Z17
	VPUNPCKLQDQ Z17, Z16, Z18
	VPUNPCKHQDQ Z17, Z16, Z19
	VPADDQ      Z18, Z19, Z16
	VPSRLQ      $32, Z16, Z17
	VPXORQ      Z17, Z16, Z16
	VPMULLQ     Z21, Z16, Z16
	VPERMD      Z16, Z23, Z16
	VPORD       Y22, Y16, Y16
	VMOVDQU32   Y16, (DI)
	ADDQ        $128, SI
	ADDQ        $32, DI

test:
	SUBQ $8, CX
	JGE  next
	RET
