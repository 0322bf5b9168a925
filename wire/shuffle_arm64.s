//go:build !purego && !race

#include "go_asm.h"
#include "textflag.h"

// LOAD reads the shuffle at R2: indexes into V0 and V1, maxValue into V2, source
// offsets into R8 and R9, and the destination offset into R10.
#define LOAD \
	VLD1  (R2), [V0.B16, V1.B16, V2.B16]; \
	MOVWU shuffle_src(R2), R8;            \
	MOVWU shuffle_src+4(R2), R9;          \
	MOVD  shuffle_dst(R2), R10

// APPLY runs the loaded shuffle from the element at R1 to the one at R0.
#define APPLY \
	ADD   R1, R8, R11;              \
	ADD   R1, R9, R12;              \
	ADD   R0, R10, R13;             \
	VLD1  (R11), [V3.B16];          \
	VLD1  (R12), [V4.B16];          \
	VTBL  V0.B16, [V3.B16], V3.B16; \
	VTBL  V1.B16, [V4.B16], V4.B16; \
	VORR  V4.B16, V3.B16, V3.B16;   \
	VUMIN V2.B16, V3.B16, V3.B16;   \
	VST1  [V3.B16], (R13)

// func shuffleOne(dst, src unsafe.Pointer, s *shuffle, n int)
TEXT ·shuffleOne(SB), NOSPLIT, $0-32
	MOVD dst+0(FP), R0
	MOVD src+8(FP), R1
	MOVD s+16(FP), R2
	MOVD n+24(FP), R3

next:
	LOAD
	APPLY
	ADD  $shuffle__size, R2
	SUBS $1, R3
	BNE  next
	RET

// func shuffleMany(dst, src unsafe.Pointer, s *shuffle, n, count, dstSize, srcSize int)
TEXT ·shuffleMany(SB), NOSPLIT, $0-56
	MOVD s+16(FP), R2
	MOVD n+24(FP), R3
	MOVD dstSize+40(FP), R5
	MOVD srcSize+48(FP), R6

next:
	LOAD
	MOVD dst+0(FP), R0
	MOVD src+8(FP), R1
	MOVD count+32(FP), R4

element:
	APPLY
	ADD  R5, R0
	ADD  R6, R1
	SUBS $1, R4
	BNE  element
	ADD  $shuffle__size, R2
	SUBS $1, R3
	BNE  next
	RET

// func detectShuffleSupport() bool
TEXT ·detectShuffleSupport(SB), NOSPLIT, $0-1
	MOVD $1, R0 // every arm64 has NEON
	MOVB R0, ret+0(FP)
	RET
