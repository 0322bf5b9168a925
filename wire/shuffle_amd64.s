//go:build !purego && !race

#include "go_asm.h"
#include "textflag.h"

// LOAD reads the shuffle at BX: indexes into X0 and X1, maxValue into X2, source
// offsets into R8 and R9, and the destination offset into R10.
#define LOAD \
	MOVOU shuffle_indexes(BX), X0;    \
	MOVOU shuffle_indexes+16(BX), X1; \
	MOVOU shuffle_maxValue(BX), X2;   \
	MOVL  shuffle_src(BX), R8;        \
	MOVL  shuffle_src+4(BX), R9;      \
	MOVQ  shuffle_dst(BX), R10

// APPLY runs the loaded shuffle from the element at SI to the one at DI.
#define APPLY \
	MOVOU  (SI)(R8*1), X3; \
	MOVOU  (SI)(R9*1), X4; \
	PSHUFB X0, X3;         \
	PSHUFB X1, X4;         \
	POR    X4, X3;         \
	PMINUB X2, X3;         \
	MOVOU  X3, (DI)(R10*1)

// func shuffleOne(dst, src unsafe.Pointer, s *shuffle, n int)
TEXT ·shuffleOne(SB), NOSPLIT, $0-32
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ s+16(FP), BX
	MOVQ n+24(FP), CX

next:
	LOAD
	APPLY
	ADDQ $shuffle__size, BX
	DECQ CX
	JNZ  next
	RET

// func shuffleMany(dst, src unsafe.Pointer, s *shuffle, n, count, dstSize, srcSize int)
TEXT ·shuffleMany(SB), NOSPLIT, $0-56
	MOVQ s+16(FP), BX
	MOVQ n+24(FP), CX
	MOVQ dstSize+40(FP), R11
	MOVQ srcSize+48(FP), R12

next:
	LOAD
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ count+32(FP), DX
	PCALIGN $64

element:
	APPLY
	ADDQ R11, DI
	ADDQ R12, SI
	DECQ DX
	JNZ  element
	ADDQ $shuffle__size, BX
	DECQ CX
	JNZ  next
	RET

// func detectShuffleSupport() bool
TEXT ·detectShuffleSupport(SB), NOSPLIT, $0-1
	MOVL  $1, AX
	CPUID
	BTL   $9, CX // SSSE3
	SETCS ret+0(FP)
	RET
