//go:build !purego

#include "textflag.h"

// MARK sets a bit in out for each byte of v that is in the set. It needs only
// SSE2, which every amd64 has. X2 is not zero where a byte is below the bound,
// and adding 127 with saturation converts that to the high bit.
#define MARK(v, out) \
	MOVO     X10, X2 \
	PSUBUSB  v, X2   \
	PADDUSB  X11, X2 \
	MOVO     v, X3   \
	PCMPEQB  X8, X3  \
	PCMPEQB  X9, v   \
	POR      X3, X2  \
	POR      v, X2   \
	PMOVMSKB X2, out

// func copyBlocks(dst, text []byte, s *ByteSet) int
TEXT ·copyBlocks(SB), NOSPLIT, $0-64
	MOVQ    dst_base+0(FP), DI
	MOVQ    text_base+24(FP), SI
	MOVQ    text_len+32(FP), CX
	MOVQ    s+48(FP), AX
	MOVOU   (AX), X8
	MOVOU   16(AX), X9
	MOVOU   32(AX), X10
	MOVOU   sevenBits<>(SB), X11
	XORQ    AX, AX

block:
	MOVOU   (SI)(AX*1), X0
	MOVOU   16(SI)(AX*1), X1
	MOVOU   X0, (DI)(AX*1)
	MOVOU   X1, 16(DI)(AX*1)
	MARK(X0, BX)
	MARK(X1, DX)
	SHLL    $16, DX
	ORL     DX, BX
	JNZ     found
	ADDQ    $32, AX
	CMPQ    AX, CX
	JLT     block
	MOVQ    CX, ret+56(FP)
	RET

found:
	TZCNTL  BX, BX // older processors execute BSF, which is equivalent for a nonzero input
	ADDQ    BX, AX
	CMPQ    AX, CX
	CMOVQGT CX, AX
	MOVQ    AX, ret+56(FP)
	RET

DATA sevenBits<>+0(SB)/8, $0x7f7f7f7f7f7f7f7f
DATA sevenBits<>+8(SB)/8, $0x7f7f7f7f7f7f7f7f
GLOBL sevenBits<>(SB), RODATA|NOPTR, $16
