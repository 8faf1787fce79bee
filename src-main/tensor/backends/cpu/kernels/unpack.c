// Dequantizes weights to floats. The most common types have vectorised code here, and all others go through ggml.
#include "unpack.h"
#include "ggml.h"
#include "vector.h"
#ifdef WHETSTONE_AMX
#include <sys/syscall.h>
#include <unistd.h>
#endif

static const type_traits *(*traits_of)(int type);

// Must be called once after loading. The kernels do not link to ggml, so this passes in the one function they need.
// Returns false if the operating system does not let this build run.
EXPORT bool whetstone_start(const type_traits *(*ggml_get_type_traits)(int)) {
  traits_of = ggml_get_type_traits;
#ifdef WHETSTONE_AMX
  // Linux gives a process the AMX registers only on request.
  enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
  return syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
#else
  return true;
#endif
}

typedef uint16_t half;
typedef struct { half scale; uint8_t low[16]; } block_q4_0;
typedef struct { half scale; uint8_t high[4], low[16]; } block_q5_0;
typedef struct { half scale; int8_t values[32]; } block_q8_0;
typedef struct { half scale, minimum; uint8_t factors[12], low[128]; } block_q4_k;
typedef struct { half scale, minimum; uint8_t factors[12], high[32], low[128]; } block_q5_k;
typedef struct { uint8_t low[128], high[64]; int8_t factors[16]; half scale; } block_q6_k;

// A K-quant block (Q4_K, Q5_K, Q6_K) holds eight groups.
enum { K_GROUPS = 8 };

INLINE ivec bits_of(ivec source, ivec shift, int width) {
  return and_bits(shift_down(source, shift), splat_integer((1 << width) - 1));
}

// Loads LANES bytes, and extracts from each the field of `width` bits that starts at bit `shift`.
INLINE ivec field(const uint8_t *bytes, int shift, int width) {
  return bits_of(load_bytes(bytes), splat_integer(shift), width);
}

INLINE ivec above_nibble(ivec low, ivec high) { return add_integers(low, shift_up(high, 4)); }
INLINE vec affine(ivec values, float scale, float offset) {
  return mul_add(to_floats(values), splat(scale), splat(offset));
}

// Q4_K and Q5_K give each group a 6-bit scale (`which` is 0) and a 6-bit minimum (`which` is 1). The last four groups
// store their top two bits in the spare bits of the first four.
INLINE float factor(const uint8_t factors[12], int group, int which) {
  if (group < 4) return factors[4 * which + group] & 63;
  return (factors[4 + group] >> 4 * which & 15) | factors[4 * which + group - 4] >> 6 << 4;
}

// Each of the following dequantizes LANES values of a row's group `index`, starting at value `at` within the group.

INLINE vec from_q4_0(const block_q4_0 *row, int index, int at) {
  const float scale = from_half(row[index].scale);
  return affine(field(row[index].low + at % 16, at / 16 * 4, 4), scale, -8 * scale);
}

INLINE vec from_q5_0(const block_q5_0 *row, int index, int at) {
  uint32_t high;
  memcpy(&high, row[index].high, sizeof high);
  const ivec fifth = bits_of(splat_integer(high >> at), lane_numbers(), 1);
  const float scale = from_half(row[index].scale);
  return affine(above_nibble(field(row[index].low + at % 16, at / 16 * 4, 4), fifth), scale, -16 * scale);
}

INLINE vec from_q8_0(const block_q8_0 *row, int index, int at) {
  return affine(load_signed_bytes(row[index].values + at), from_half(row[index].scale), 0);
}

INLINE vec from_q4_k(const block_q4_k *row, int index, int at) {
  const block_q4_k *block = row + index / K_GROUPS;
  const int group = index % K_GROUPS;
  return affine(field(block->low + group / 2 * 32 + at, group % 2 * 4, 4),
                from_half(block->scale) * factor(block->factors, group, 0),
                -from_half(block->minimum) * factor(block->factors, group, 1));
}

INLINE vec from_q5_k(const block_q5_k *row, int index, int at) {
  const block_q5_k *block = row + index / K_GROUPS;
  const int group = index % K_GROUPS;
  const ivec low = field(block->low + group / 2 * 32 + at, group % 2 * 4, 4);
  return affine(above_nibble(low, field(block->high + at, group, 1)),
                from_half(block->scale) * factor(block->factors, group, 0),
                -from_half(block->minimum) * factor(block->factors, group, 1));
}

INLINE vec from_q6_k(const block_q6_k *row, int index, int at) {
  const block_q6_k *block = row + index / K_GROUPS;
  const int group = index % K_GROUPS, side = group / 4, quarter = group % 4;
  const ivec low = field(block->low + side * 64 + quarter % 2 * 32 + at, quarter / 2 * 4, 4);
  const ivec high = field(block->high + side * 32 + at, quarter * 2, 2);
  const float scale = from_half(block->scale) * block->factors[2 * group + at / 16];
  return affine(above_nibble(low, high), scale, -32 * scale);
}

INLINE vec from_f16(const half *row, int index, int at) { return load_halves(row + index * GROUP + at); }

INLINE vec from_bf16(const half *row, int index, int at) {
  return as_floats(shift_up(load_shorts(row + index * GROUP + at), 16));
}

static void unpack_by_ggml(int type, const char *row, int first, int count, float *out) {
  const type_traits *traits = traits_of(type);
  const int size = traits->block_values;
  while (count > 0) {
    const char *block = row + first / size * traits->block_bytes;
    const int skipped = first % size;
    int taken = count / size * size;
    if (skipped == 0 && taken > 0) {
      traits->to_float(block, out, taken);
    } else {
      float whole[K_GROUPS * GROUP];
      traits->to_float(block, whole, size);
      taken = min_int(count, size - skipped);
      memcpy(out, whole + skipped, taken * sizeof(float));
    }
    first += taken, count -= taken, out += taken;
  }
}

// Rows are unpacked in order, but each in too short a piece for the CPU to fetch ahead by itself.
enum { ROWS_AHEAD = 8 };

#define VECTORISED(type, from, group_bytes)                                                                            \
  case type:                                                                                                           \
    for (done = count / GROUP * GROUP; line < rows; line++) {                                                          \
      const void *blocks = row + line * stride;                                                                        \
      for (int at = 0; at < done; at += GROUP) {                                                                       \
        vec values[GROUP / LANES];                                                                                     \
        const int index = (unsigned)(first + at) / GROUP;                                                              \
        prefetch_to_read((const char *)blocks + ROWS_AHEAD * stride + index * (group_bytes));                          \
        UNROLL for (int i = 0; i < GROUP / LANES; i++) values[i] = from(blocks, index, i * LANES);                     \
        UNROLL for (int i = 0; i < GROUP / LANES; i++) store(out + line * count + at + i * LANES, values[i]);          \
      }                                                                                                                \
    }                                                                                                                  \
    break

void unpack(int type, const char *row, ptrdiff_t stride, int rows, int first, int count, float *out) {
  int done = 0, line = 0;
  switch (type) {
    VECTORISED(Q4_0, from_q4_0, sizeof(block_q4_0));
    VECTORISED(Q5_0, from_q5_0, sizeof(block_q5_0));
    VECTORISED(Q8_0, from_q8_0, sizeof(block_q8_0));
    VECTORISED(Q4_K, from_q4_k, sizeof(block_q4_k) / K_GROUPS);
    VECTORISED(Q5_K, from_q5_k, sizeof(block_q5_k) / K_GROUPS);
    VECTORISED(Q6_K, from_q6_k, sizeof(block_q6_k) / K_GROUPS);
    VECTORISED(F16, from_f16, GROUP * sizeof(half));
    VECTORISED(BF16, from_bf16, GROUP * sizeof(half));
  }
  for (line = 0; line < rows && done < count; line++) {
    unpack_by_ggml(type, row + line * stride, first + done, count - done, out + line * count + done);
  }
}
