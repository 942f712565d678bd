//go:build !purego

#include "textflag.h"

// A byte b is in one of these two sets when set[b%16] == b.
// The spaces of ASCII: 09 to 0d, and 20.
DATA spaces<>+0(SB)/8, $0x0000000000000020
DATA spaces<>+8(SB)/8, $0x00000d0c0b0a0900
GLOBL spaces<>(SB), RODATA|NOPTR, $16

// The first bytes of other spaces: e1, e2 and e3. The last, c2, is compared apart.
DATA leads<>+0(SB)/8, $0x00000000e3e2e101
DATA leads<>+8(SB)/8, $0x0000000000000000
GLOBL leads<>(SB), RODATA|NOPTR, $16

DATA bytes<>+0(SB)/4, $0x0f0f0f0f
DATA bytes<>+4(SB)/4, $0xc2c2c2c2
GLOBL bytes<>(SB), RODATA|NOPTR, $8

// EDGES writes the places of the low eight bits of AX at DI, and moves both on. Each byte of R10 is
// the place of the lowest.
#define EDGES \
	MOVBLZX AX, CX         \
	SHRL    $8, AX         \
	MOVQ    (R9)(CX*8), DX \
	POPCNTL CX, CX         \
	ADDQ    R10, DX        \
	MOVQ    DX, (DI)       \
	ADDQ    R11, R10       \
	ADDQ    CX, DI

// func fieldEdgesAVX2(s string, edges *[65][2]uint8) int
//
// s has at least 32 bytes. Its last 32 are loaded from its end, so that no load leaves it.
TEXT ·fieldEdgesAVX2(SB), NOSPLIT, $0-32
	MOVQ           s_base+0(FP), SI
	MOVQ           s_len+8(FP), R8
	MOVQ           edges+16(FP), DI
	LEAQ           ·bitPlaces(SB), R9
	XORL           R10, R10
	MOVQ           $0x0808080808080808, R11
	LEAQ           -32(R8), R12
	XORL           R13, R13 // the byte before this block is not a space
	XORL           BX, BX
	VBROADCASTI128 spaces<>(SB), Y2
	VBROADCASTI128 leads<>(SB), Y3
	VPBROADCASTD   bytes<>(SB), Y4
	VPBROADCASTD   bytes<>+4(SB), Y5
	VPXOR          Y6, Y6, Y6

block:
	MOVQ    BX, DX
	CMPQ    BX, R12
	CMOVQGT R12, DX
	VMOVDQU (SI)(DX*1), Y0
	MOVQ    BX, CX
	SUBQ    DX, CX

	VPAND    Y4, Y0, Y1
	VPSHUFB  Y1, Y3, Y1
	VPCMPEQB Y0, Y1, Y1
	VPCMPEQB Y0, Y5, Y7
	VPOR     Y1, Y6, Y6
	VPOR     Y7, Y6, Y6

	// An edge is a bit that differs from the one before it.
	VPSHUFB   Y0, Y2, Y1
	VPCMPEQB  Y0, Y1, Y1
	VPMOVMSKB Y1, DX
	NOTL      DX
	SHRXL     CX, DX, DX
	LEAL      (R13)(DX*2), AX
	XORL      DX, AX
	SHRL      $31, DX
	MOVL      DX, R13
	EDGES
	EDGES
	EDGES
	EDGES
	ADDQ      $32, BX
	CMPQ      BX, R8
	JLT       block

	// A field that reaches the end of the last block has no edge to end it.
	MOVB    R8, (DI)
	SUBQ    edges+16(FP), DI
	INCQ    DI
	SHRQ    $1, DI
	MOVQ    $-1, AX
	VPTEST  Y6, Y6
	CMOVQEQ DI, AX
	MOVQ    AX, ret+24(FP)
	VZEROUPPER
	RET

// Sixteen bytes from 12-4n have their first n words of four set.
DATA words<>+0(SB)/8, $0xffffffffffffffff
DATA words<>+8(SB)/8, $0x00000000ffffffff
DATA words<>+16(SB)/8, $0
DATA words<>+24(SB)/8, $0
GLOBL words<>(SB), RODATA|NOPTR, $32

// func packStringsAVX2(first unsafe.Pointer, stride uintptr, keys []Packed)
//
// A masked load takes a string's whole words of four bytes, and three single bytes cover the rest.
TEXT ·packStringsAVX2(SB), NOSPLIT, $0-40
	MOVQ  first+0(FP), SI
	MOVQ  stride+8(FP), R8
	MOVQ  keys_base+16(FP), DI
	MOVQ  keys_len+24(FP), BX
	LEAQ  words<>+12(SB), R9
	VPXOR X1, X1, X1
	SHLQ  $4, BX
	ADDQ  DI, BX
	JMP   test

emptyOrLong:
	VMOVDQU X1, (DI)
	TESTQ   CX, CX
	JZ      advance
	MOVB    $16, 15(DI)
	JMP     advance

next:
	MOVQ 8(SI), CX
	MOVQ (SI), AX
	LEAQ -1(CX), DX
	CMPQ DX, $15
	JCC  emptyOrLong

	MOVL       CX, R10
	ANDL       $12, R10
	NEGQ       R10
	VMOVDQU    (R9)(R10*1), X0
	VPMASKMOVD (AX), X0, X0
	VMOVDQU    X0, (DI)

	// The last byte, the first of its word, and the one between them if there is one.
	MOVL    DX, R10
	ANDL    $12, R10
	LEAL    (R10)(DX*1), R11
	SHRL    $1, R11
	MOVBLZX (AX)(DX*1), R12
	MOVB    R12, (DI)(DX*1)
	MOVBLZX (AX)(R10*1), R12
	MOVB    R12, (DI)(R10*1)
	MOVBLZX (AX)(R11*1), R12
	MOVB    R12, (DI)(R11*1)
	MOVB    CX, 15(DI)

advance:
	ADDQ R8, SI
	ADDQ $16, DI

test:
	CMPQ DI, BX
	JNE  next
	RET

// func hashAVX2(keys []Packed, hashes []uint32)
//
// Packed.Hash for four keys at a time; len(keys) is a multiple of four. The hashes come out in the
// order 0 2 1 3, each in the high half of a lane, and Y7 sorts them.
TEXT ·hashAVX2(SB), NOSPLIT, $0-48
	MOVQ           keys_base+0(FP), SI
	MOVQ           keys_len+8(FP), CX
	MOVQ           hashes_base+24(FP), DI
	VBROADCASTI128 ·seed(SB), Y4
	MOVQ           $0x9e3779b97f4a7c15, AX
	VMOVQ          AX, X5
	VPBROADCASTQ   X5, Y5
	VPSHUFD        $0xb1, Y5, Y6
	MOVL           $0x07030501, AX
	VMOVQ          AX, X7
	VPMOVZXBD      X7, Y7
	VPCMPEQD       X8, X8, X8
	VPSLLD         $31, X8, X8
	JMP            test

next:
	VPADDD      (SI), Y4, Y0
	VPADDD      32(SI), Y4, Y1
	VPSRLQ      $32, Y0, Y2
	VPSRLQ      $32, Y1, Y3
	VPMULUDQ    Y2, Y0, Y0
	VPMULUDQ    Y3, Y1, Y1
	VPUNPCKLQDQ Y1, Y0, Y2
	VPUNPCKHQDQ Y1, Y0, Y3
	VPADDQ      Y2, Y3, Y0
	VPSRLQ      $32, Y0, Y1
	VPXOR       Y1, Y0, Y0

	// The high half of a 64-bit product, from three 32-bit ones.
	VPMULLD  Y6, Y0, Y1
	VPMULUDQ Y5, Y0, Y0
	VPSLLQ   $32, Y1, Y2
	VPADDD   Y1, Y0, Y0
	VPADDD   Y2, Y0, Y0
	VPERMD   Y0, Y7, Y0
	VPOR     X8, X0, X0
	VMOVDQU  X0, (DI)
	ADDQ     $64, SI
	ADDQ     $16, DI

test:
	SUBQ $4, CX
	JGE  next
	VZEROUPPER
	RET

// func probeAVX2(index []Group, hashes, found []uint32, first unsafe.Pointer, stride uintptr, count uint32)
TEXT ·probeAVX2(SB), NOSPLIT, $0-92
	MOVQ index_base+0(FP), R9
	MOVQ index_len+8(FP), R10
	MOVQ hashes_base+24(FP), SI
	MOVQ hashes_len+32(FP), CX
	MOVQ found_base+48(FP), DI
	MOVQ first+72(FP), R8
	MOVQ stride+80(FP), R11

	// X2 masks an entry's number and X3 holds count.
	LEAQ         -1(R10)(R10*1), AX
	VMOVD        AX, X2
	VPBROADCASTD X2, X2
	MOVL         count+88(FP), AX
	VMOVD        AX, X3
	DECQ         R10

	// An entry may straddle two cache lines: R12 is up to 63 bytes into the first one.
	MOVL    $64, R12
	CMPQ    R11, R12
	CMOVQCS R11, R12
	LEAQ    -1(R8)(R12*1), R12

	XORL  BX, BX
	TESTQ CX, CX
	JZ    test

prefetch:
	MOVL       (SI)(BX*4), AX
	ANDL       R10, AX
	ADDQ       AX, AX
	PREFETCHT0 (R9)(AX*8)
	INCQ       BX
	CMPQ       BX, CX
	JLT        prefetch
	XORL       BX, BX

next:
	MOVL         (SI)(BX*4), AX
	VPBROADCASTD (SI)(BX*4), X0
	ANDL         R10, AX
	ADDQ         AX, AX

	// Group.Match
	VPANDN  X0, X2, X0
	VPXOR   (R9)(AX*8), X0, X0
	VPSHUFD $0x4e, X0, X1
	VPMINUD X1, X0, X0
	VPSHUFD $0xb1, X0, X1
	VPMINUD X3, X0, X0
	VPMINUD X1, X0, X0
	VMOVD   X0, AX
	MOVL    AX, (DI)(BX*4)

	IMULQ      R11, AX
	PREFETCHT0 (R8)(AX*1)
	PREFETCHT0 (R12)(AX*1)
	INCQ       BX

test:
	CMPQ BX, CX
	JLT  next
	RET

// func lineEndsAVX2(s string, ends []uint16) (n int)
//
// s is whole blocks of 64 bytes. Three places are always written, as a loop over so few could not be
// predicted.
TEXT ·lineEndsAVX2(SB), NOSPLIT, $0-48
	MOVQ         s_base+0(FP), SI
	MOVQ         s_len+8(FP), R8
	MOVQ         ends_base+16(FP), DI
	MOVQ         ends_len+24(FP), R9
	SUBQ         $64, R9
	MOVL         $0x0a, AX
	VMOVD        AX, X2
	VPBROADCASTB X2, Y2
	XORL         BX, BX
	XORL         DX, DX

block:
	VPCMPEQB  (SI)(BX*1), Y2, Y0
	VPCMPEQB  32(SI)(BX*1), Y2, Y1
	VPMOVMSKB Y0, AX
	VPMOVMSKB Y1, CX
	SHLQ      $32, CX
	ORQ       CX, AX
	LEAQ      (DI)(DX*2), R10
	POPCNTQ   AX, CX
	ADDQ      CX, DX

three:
	TZCNTQ AX, CX
	ADDL   BX, CX
	MOVW   CX, (R10)
	BLSRQ  AX, AX
	TZCNTQ AX, CX
	ADDL   BX, CX
	MOVW   CX, 2(R10)
	BLSRQ  AX, AX
	TZCNTQ AX, CX
	ADDL   BX, CX
	MOVW   CX, 4(R10)
	ADDQ   $6, R10
	BLSRQ  AX, AX
	JNZ    three

	// The next block may write 66 places.
	ADDQ $64, BX
	LEAQ 2(DX), CX
	CMPQ CX, R9
	JGT  done
	CMPQ BX, R8
	JLT  block

done:
	MOVQ DX, n+40(FP)
	VZEROUPPER
	RET
